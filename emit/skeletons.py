"""The templates that place finished text in a file."""

from __future__ import annotations

from importlib import resources

from jinja2 import Environment, StrictUndefined


def render_skeleton(name: str, **parts: object) -> str:
    skeleton = (resources.files("mapal.emit") / name).read_text(encoding="utf-8")
    layout = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    return layout.from_string(skeleton).render(parts)

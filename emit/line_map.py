"""For `--debug`: `#line` directives, by which NVIDIA's tools show Mapal source for device code."""

from __future__ import annotations

import re
from pathlib import Path

from mapal.emit.code import comment_line, string_literal

_RESUME = "#line RESUME"


def in_source_lines(definition: str, path: str) -> str:
    """Each line of code gets the number in the last comment that quotes the source."""
    quote = re.compile(rf" *{re.escape(comment_line(f'{Path(path).name}:'))}(\d+)")
    file, number, lines = string_literal(str(Path(path).absolute())), "", []
    for line in definition.split("\n"):
        if quoted := quote.match(line):
            number = quoted[1]
        elif number and not line.lstrip().startswith(("//", "#")):
            lines.append(f"#line {number} {file}".rstrip())
            file = ""  # it holds from now on
        lines.append(line)
    return "\n".join([*lines, _RESUME])


def resume_own_lines(text: str, name: str) -> str:
    """What follows each such definition is numbered as a line of the file `name` again."""
    return "\n".join(
        f"#line {number + 1} {string_literal(name)}" if line == _RESUME else line
        for number, line in enumerate(text.split("\n"), 1)
    )

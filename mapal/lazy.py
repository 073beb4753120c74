"""A package's public names, each imported when it is first used."""

import sys
from importlib import import_module


def export(package: str, homes: dict[str, str]) -> None:
    """`homes` gives the module of each name."""
    names = vars(sys.modules[package])

    def find(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return names.setdefault(name, getattr(import_module(homes[name]), name))

    names.update(__all__=list(homes), __dir__=lambda: list(homes), __getattr__=find)

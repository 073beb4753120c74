"""A loaded program, as Python sees it."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from mapal.api.function import Function
from mapal.api.recipe import Loaded
from mapal.backends.receipts import Receipt
from mapal.diagnostics import did_you_mean


class Module:
    """A loaded program. Each `pub fn`, and `main`, is an attribute and also `module["name"]`.

    It can be pickled, and is then loaded again, from the same text, wherever it is unpickled.
    """

    def __init__(self, loaded: Loaded) -> None:
        self.__loaded = loaded
        self.__functions = {e.name: Function(loaded, e) for e in loaded.outline.entries}
        sections = [textwrap.indent(f.__doc__ or "", "    ") for f in self.__functions.values()]
        self.__doc__ = "\n\n".join([f"Compiled from {loaded.recipe.source.path}.", *sections])
        vars(self).update(self.__functions)  # which `dir` then lists, and Python finds quickly

    @property
    def backend(self) -> str:
        """The name of the one that runs it."""
        return self.__loaded.ledger.backend

    @property
    def receipts(self) -> tuple[Receipt, ...]:
        """How each stage of loading it went, and each stage of the latest call."""
        return self.__loaded.ledger.receipts

    def __getitem__(self, name: str) -> Function:
        return self.__functions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.__functions)

    def __getattr__(self, name: str) -> Function:
        names = list(self.__functions)
        hint = did_you_mean(name, names) or f"it has {', '.join(names)}"
        raise AttributeError(f"{self.__loaded.recipe.source.path} has no `pub fn {name}`; {hint}")

    def __reduce__(self) -> tuple[object, ...]:
        return Module, (self.__loaded,)

    def __repr__(self) -> str:
        path = self.__loaded.recipe.source.path
        return f"<mapal.Module {path!r} on {self.backend}: {', '.join(self.__functions)}>"

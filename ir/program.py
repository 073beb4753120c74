"""Functions, the entry points that the outside world calls, and the program that holds both."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from mapal.ir.forms import Form
from mapal.ir.nodes import Call, Node, Region, Span
from mapal.ir.poly import Poly, Symbol
from mapal.ir.types import Type


@dataclass(frozen=True, slots=True, eq=False)
class Function:
    """A named morphism, polymorphic in its sizes. It reads nothing but its parameters."""

    name: str  # any text, unique in the program
    sizes: tuple[Symbol, ...]
    body: Region
    span: Span = field(default_factory=Span)

    def callees(self) -> list[str]:
        """One name for each call, in the order written."""
        nodes = self.body.walk() if self.body.holds(Call) else ()
        return [node.callee for node in nodes if isinstance(node, Call)]


@dataclass(frozen=True, slots=True)
class Port:
    """One split argument or result of an entry point, such as `x`, `bodies.mass` or `result.0`."""

    name: str
    type: Type
    is_size: bool = False  # a `size` parameter: it gives the size `name`, and is not a value

    @property
    def type_text(self) -> str:
        """As the source spells it."""
        return "size" if self.is_size else str(self.type)


@dataclass(frozen=True, slots=True)
class Entry:
    """`main` or a `pub fn`, as its callers see it."""

    name: str
    function: str  # takes the sizes that are not pinned, and the arguments that are not sizes
    sizes: tuple[Symbol, ...] = ()  # those in `<...>`, then the `size` parameters
    pinned: Mapping[Symbol, int] = field(default_factory=dict)
    arguments: tuple[Port, ...] = ()  # their types mention pinned sizes by name
    results: tuple[Port, ...] = ()
    form: Form | None = None  # how the results print
    # A call is refused unless each of these is in 0..MAX_DIMENSION. They cover the callees too.
    dimensions: Mapping[Poly, Span] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, eq=False)
class Program:
    functions: Mapping[str, Function]
    entries: tuple[Entry, ...]
    path: str = "program.mapal"  # as traps name it
    lines: tuple[str, ...] = ()  # the source text, to quote beside emitted code

    def holds(self, kind: type[Node]) -> bool:
        """Whether any function has such a node. A rewrite with nothing to do need not plan."""
        return any(function.body.holds(kind) for function in self.functions.values())

    def callees_first(self) -> list[Function]:
        """The functions that an entry point can reach, each after all that it calls."""
        ordered: list[Function] = []
        seen: set[str] = set()
        pending = [(entry.function, False) for entry in reversed(self.entries)]
        while pending:
            name, is_finished = pending.pop()
            if is_finished:
                ordered.append(self.functions[name])
            elif name not in seen:
                seen.add(name)
                pending.append((name, True))
                pending += [(callee, False) for callee in self.functions[name].callees()[::-1]]
        return ordered

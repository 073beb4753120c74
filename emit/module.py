"""The definitions of one file, as they are gathered, and what each function's emitters share."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from itertools import count
from pathlib import PurePath
from textwrap import fill, shorten

from mapal.emit import expressions
from mapal.emit.account import Account
from mapal.emit.code import IDENTIFIER, Definition, print_definition
from mapal.emit.names import Names
from mapal.emit.options import Options
from mapal.ir import nodes
from mapal.ir.analysis.effects import Effect
from mapal.ir.analysis.placement import Instance, Role
from mapal.ir.analysis.plans import Plans
from mapal.ir.nodes import Region, Span, Value
from mapal.ir.program import Function


@dataclass(frozen=True, slots=True)
class Callee:
    """How to call an emitted function: `name(*services, *sizes, *arguments, *results)`."""

    name: str
    services: tuple[str, ...]  # those of `ctx`, `traps` and `arena` that it takes
    returns_result: bool  # its one scalar result is its value, and not an argument
    scratch: str | None  # the function that gives its arena's bytes, from its sizes


class Module:
    def __init__(self, plans: Plans, options: Options) -> None:
        self.plans, self.options = plans, options
        self.names = Names()
        self.callees: dict[tuple[str, Role], Callee] = {}
        self.tables: dict[str, str] = {}  # by name. The code may have come not to need some.
        self.twins: dict[str, str] = {}  # by name, callees first
        self.kernels: list[str] = []
        self.hosts: list[str] = []
        self.accounts: dict[Instance, Account] = {}  # of the host's functions
        self.step_numbers = count()
        self._table_names: dict[tuple[bool, str, bytes], str] = {}
        self._kernel_names: dict[str, str] = {}
        self._file = PurePath(plans.program.path).name

    def quote(self, span: Span) -> str:
        """A source line, for a comment."""
        lines = self.plans.program.lines
        line = lines[span.line - 1] if span.line <= len(lines) else ""
        text = " ".join(line[:1000].split())[:200]
        shown = text if len(text) <= 72 else shorten(text, 72, placeholder=" ...")
        return f"{self._file}:{span.line}  {shown}"

    def table(self, node: nodes.Table, on_device: bool) -> str:
        """The name of an array with the node's data, which the CUDA loader uploads once."""
        scalar = node.result.type.scalar
        key = (on_device, scalar.value, node.data.tobytes())
        if key not in self._table_names:
            name = self._table_names[key] = self.names.fresh(f"{node.result.name}_data")
            numbers = ", ".join(expressions.number(scalar, value) for value in node.data.flat)
            body = fill(
                numbers, 100, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
            )
            head = f"{'__device__ ' * on_device}const {scalar.cxx} {name}[{max(node.data.size, 1)}]"
            self.tables[name] = f"{head} = {{\n{body}\n}};"
        return f"tables::{self._table_names[key]}"

    def kernel(self, definition: Definition, local_names: set[str]) -> str:
        """The name of a kernel that does what `definition` does, but for names and comments."""
        lines = print_definition(replace(definition, name="")).splitlines()
        if not self.options.debug:  # which needs a kernel for each place in the source
            lines = [line for line in lines if not line.lstrip().startswith("//")]
        code = " ".join(map(str.strip, lines))
        numbers, aliases = count(), dict[str, str]()

        def alias(name: str) -> str:
            if name in local_names and name not in aliases:
                aliases[name] = f"${next(numbers)}"
            return aliases.get(name, name)

        key = IDENTIFIER.sub(lambda match: alias(match[0]), code)
        if key not in self._kernel_names:
            name = self._kernel_names[key] = self.names.fresh(definition.name)
            self.kernels.append(print_definition(replace(definition, name=name)))
        return self._kernel_names[key]


class Routine:
    """One IR function. Its kernels and its host code spell its sizes alike."""

    def __init__(self, module: Module, function: Function) -> None:
        self.module, self.function = module, function
        self.plans = plans = module.plans
        self.uses, self.storage = plans.uses[function.name], plans.storage[function.name]
        self.names = Names(module.names)
        self.sizes = {size: self.names.fresh(size.name) for size in function.sizes}
        self.inlined = _used_once_soon(function.body)

    def takes_traps(self, effect: Effect) -> bool:
        """Whether device code with this effect needs the trap record."""
        return Effect.TRAP in effect or (self.plans.traps.polled and Effect.DIVERGE in effect)


_EXPRESSIONS = nodes.Prim | nodes.Size | nodes.Index
_CARRYING = nodes.Switch | nodes.Loop | nodes.Fold


def _used_once_soon(body: Region) -> frozenset[Value]:
    """Values that can be written into the one expression that uses them.

    Only other expressions stand between the two, so no memory changes on the way. A named value
    keeps its line, unless it only goes into a variable that control flow carries.
    """
    owners = {region: node for node in body.walk() for region in node.regions}
    regions = [body, *owners]
    uses = Counter(value for node in body.walk() for value in node.inputs)
    uses.update(value for region in regions for value in region.results)
    found: set[Value] = set()
    for region in regions:
        recent: set[Value] = set()
        for node in region.nodes:
            used = recent.intersection(node.inputs)
            found.update(v for v in used if not v.name or isinstance(node, nodes.Loop | nodes.Fold))
            if not isinstance(node, _EXPRESSIONS):
                recent.clear()
            elif uses[node.result] == 1:
                recent.add(node.result)
        is_carried = isinstance(owners.get(region), _CARRYING)
        found.update(v for v in recent.intersection(region.results) if is_carried or not v.name)
    return frozenset(found)

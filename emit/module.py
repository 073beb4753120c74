"""The definitions of one file, as they are gathered."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import count
from pathlib import PurePath
from textwrap import fill, shorten

from mapal.emit import expressions
from mapal.emit.account import Account
from mapal.emit.code import IDENTIFIER, Definition, comment_line, print_definition
from mapal.emit.names import Names
from mapal.emit.options import Options
from mapal.ir import nodes
from mapal.ir.analysis.placement import Instance, Role
from mapal.ir.analysis.plans import Plans
from mapal.ir.nodes import Span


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

    @property
    def origin(self) -> str:
        """The first line of the file, and of its header."""
        return comment_line(f"Compiled by mapalc from {self._file}.")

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

"""The names at the top level of a file. Each is resolved when first needed, in any order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from mapal.check import builtins, expressions, limits, signatures, typed, types
from mapal.check.constants import Constants
from mapal.check.context import Context
from mapal.diagnostics import Note, SourceError
from mapal.ir.nodes import Span
from mapal.ir.types import Scalar
from mapal.library import EXPORTS
from mapal.syntax import tree

if TYPE_CHECKING:
    from mapal.check.library import Library

CORE_SCALARS = ("i32", "i64", "u8", "f32", "f64", "bool")

_Named = TypeVar("_Named", tree.Function, tree.Struct, tree.Constant, tree.Field)


class Module:
    def __init__(
        self,
        items: Sequence[tree.Item],
        defines: Mapping[str, str],
        library: Library,
        file: str = "",
    ) -> None:
        self.library = library
        self.file = file  # of the library; empty for the program's own
        self.functions = _by_name("function", (i for i in items if isinstance(i, tree.Function)))
        self.structs = _by_name("type", (i for i in items if isinstance(i, tree.Struct)))
        constants = _by_name("constant", (i for i in items if isinstance(i, tree.Constant)))
        self.constants = Constants(self, constants, defines)
        self._struct_types: dict[str, types.Struct] = {}
        self._signatures: dict[str, typed.Signature] = {}
        self._being_defined: set[tuple[str, str]] = set()

    def defines(self, name: str) -> bool:
        """Whether this file has the function, or in the library its bodies for floats."""
        return name in self.functions or bool(self.file and f"{name}_f32" in self.functions)

    def imports(self, name: str) -> bool:
        """Whether a library file exports the function to this one."""
        return name in EXPORTS and bool(self.file or not name.startswith("_"))

    def body(self, instance: typed.Instance) -> tuple[tree.Function, typed.Instance]:
        """The text of an instance, and what stands for that text's generics."""
        special = "_".join((instance.name, *map(str, instance.arguments))) if self.file else ""
        if special in self.functions:
            return self.functions[special], typed.Instance(special)
        return self.functions[instance.name], instance

    def check_declaration(self, item: tree.Item) -> None:
        span, name = item.span, item.name
        if name in CORE_SCALARS and not isinstance(item, tree.Constant):
            raise SourceError(span, f"`{name}` is a built-in type", "choose another name")
        match item:
            case tree.Constant():
                self.constants.summary(name, span)
            case tree.Struct():
                self.struct(name, span)
            case tree.Function() if name in builtins.CORE:
                raise SourceError(span, f"`{name}` is a built-in function", "choose another name")
            case tree.Function():
                self.signature(name, span)

    @contextmanager
    def defining(self, kind: str, name: str, use: Span) -> Iterator[None]:
        """Refuses a definition that needs itself."""
        if (kind, name) in self._being_defined:
            raise SourceError(use, f"the {kind} `{name}` depends on itself")
        self._being_defined.add((kind, name))
        try:
            yield
        finally:
            self._being_defined.remove((kind, name))

    def struct(self, name: str, use: Span) -> types.Struct:
        if name not in self._struct_types:
            fields, context = _by_name("field", self.structs[name].fields), Context(self)
            with self.defining("type", name, use):
                slots = tuple(expressions.resolve_type(context, f.type) for f in fields.values())
            context.finish()
            self._struct_types[name] = types.Struct(name, tuple(fields), slots)
            limits.require_modest_type(self.structs[name].span, self._struct_types[name])
        return self._struct_types[name]

    def signature(self, name: str, use: Span) -> typed.Signature:
        if name not in self.functions and self.defines(name):
            return signatures.generalised(self.signature(f"{name}_f32", use), Scalar.F32)
        if name not in self._signatures:
            context = Context(self, name)
            with self.defining("signature of", name, use):
                self._signatures[name] = signatures.signature(context, self.functions[name])
            context.finish()
        return self._signatures[name]


def _by_name(kind: str, nodes: Iterable[_Named]) -> dict[str, _Named]:
    found: dict[str, _Named] = {}
    for node in nodes:
        if node.name in found:
            first = Note(found[node.name].span, "the first is here")
            raise SourceError(node.span, f"there is already a {kind} `{node.name}`", "", first)
        found[node.name] = node
    return found

"""A caller's array of `bool` is taken as bytes, and any but 0 is true.

Bounds proofs and C++ both rely on a `bool` being 0 or 1, and nothing checks a caller's buffer.
The comparison is a map like any other, so it is usually computed where it is read.
"""

from __future__ import annotations

from dataclasses import replace

from mapal.ir.nodes import Constant, Value
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import Rebuilder
from mapal.ir.types import I32, Scalar


def take_truths_as_bytes(program: Program) -> Program:
    functions, entries = dict(program.functions), []
    for entry in program.entries:
        function = functions[entry.function]
        if any(param.type != param.type.from_caller for param in function.body.params):
            if any(function.name in caller.callees() for caller in functions.values()):
                entry = replace(entry, function=f"{function.name}.entry")  # they keep the original
            functions[entry.function] = replace(
                _FromBytes().function(function), name=entry.function
            )
        entries.append(entry)
    return replace(program, functions=functions, entries=tuple(entries))


class _FromBytes(Rebuilder):
    def function(self, function: Function) -> Function:
        params = function.body.params
        self.out.span = function.span
        with self.nested(*(Value(param.type.from_caller, param.name) for param in params)) as body:
            pairs = zip(params, body.params, strict=True)
            arguments = [new if new.type == old.type else self._truths(new) for old, new in pairs]
            return replace(function, body=body.finish(*self.splice(function.body, arguments)))

    def _truths(self, bytes_: Value) -> Value:
        if not bytes_.is_array:
            return self.out.prim("not_equal", bytes_, Constant(Scalar.U8, 0))
        with self.nested(index := Value(I32)) as element:
            body = element.finish(self._truths(element.index(bytes_, index)))
        (truths,) = self.out.map(bytes_.type.shape[0], body)
        truths.name = bytes_.name
        return truths

"""A check that is proved to pass is the identity."""

from __future__ import annotations

from collections.abc import Sequence

from mapal.ir.analysis.bounds import plan_bounds
from mapal.ir.nodes import CheckDivisor, CheckIndex, Node, Value
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import Rebuilder, each_function


def remove_proved_checks(program: Program) -> Program:
    def without_checks(function: Function) -> Function:
        if not any(isinstance(node, CheckIndex | CheckDivisor) for node in function.body.walk()):
            return function
        proved = plan_bounds(function).proved
        return _Remover(proved).function(function) if proved else function

    return each_function(program, without_checks)


class _Remover(Rebuilder):
    def __init__(self, proved: frozenset[Node]) -> None:
        super().__init__()
        self._proved = proved

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node not in self._proved:
            return super().rebuild(node)
        (value,) = self.new(node.inputs)
        wanted = node.result.type
        return (value if value.type == wanted else self.out.prim("cast", value, to=wanted.scalar),)

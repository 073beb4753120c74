"""The checks that are left in a program, and why each could not be proved."""

from __future__ import annotations

from collections.abc import Iterator

from mapal.insight.explanation import Check
from mapal.ir import nodes
from mapal.ir.analysis.bounds import Doubt, find_doubts
from mapal.ir.nodes import Constant, Node, Region, Value
from mapal.ir.program import Function

_FOLLOWED = {"add", "sub", "mul", "neg", "div", "rem", "min", "max", "and", "cast", "select"}


def kept_checks(function: Function) -> Iterator[Check]:
    checks = [
        n for n in function.body.walk() if isinstance(n, nodes.CheckIndex | nodes.CheckDivisor)
    ]
    if not checks:
        return
    doubts, origins = find_doubts(function), _Origins(function.body)
    for node in checks:
        reason = "it always passes, but this level of optimisation keeps it"
        if node in doubts:
            cause = origins.cause(node.inputs[0]) or "no guard or extent rules that out"
            reason = f"{_risk(node, doubts[node])}: {cause}"
        kind = "index_oob" if isinstance(node, nodes.CheckIndex) else "div_zero"
        yield Check(node.span.line, node.span.column, kind, function.name, reason)


def _risk(node: Node, doubt: Doubt) -> str:
    is_spelt = all(symbol.name for symbol in doubt.operand.symbols)
    spelling = node.inputs[0].name or (str(doubt.operand) if is_spelt else "")
    subject = f" `{spelling}`" if spelling else ""
    if isinstance(node, nodes.CheckDivisor):
        return f"the divisor{subject} may be 0"
    sides = ["be negative"] * doubt.may_be_low + [f"reach {node.extent}"] * doubt.may_be_high
    return f"the index{subject} may {' or '.join(sides) or 'wrap round'}"


class _Origins:
    """Traces an integer back to the nearest value that the prover knows nothing of."""

    def __init__(self, body: Region) -> None:
        self._arguments = set(body.params)
        self._makers = {value: node for node in body.walk() for value in node.results}
        self._carriers = {
            value: node
            for node in body.walk()
            if isinstance(node, nodes.Fold | nodes.Loop)
            for value in node.body.params[isinstance(node, nodes.Fold) :]
        }

    def cause(self, operand: Value) -> str | None:
        pending, seen = [operand], {operand}
        for value in pending:
            if origin := self._origin(value):
                named = f"`{value.name}`, " if value.name else ""
                return f"it is {origin}" if value is operand else f"it depends on {named}{origin}"
            if node := self._makers.get(value):
                pending += (v for v in node.inputs if v not in seen)
                seen.update(node.inputs)
        return None

    def _origin(self, value: Value) -> str | None:
        if isinstance(value, Constant):
            return None
        if value in self._arguments:
            return "an argument"
        if value in self._carriers:
            return f"a variable of the loop on line {self._carriers[value].span.line}"
        match node := self._makers.get(value):
            case None | nodes.Size() | nodes.CheckIndex() | nodes.CheckDivisor():
                return None
            case nodes.Index():
                array = node.array
                while not array.name and isinstance(row := self._makers.get(array), nodes.Index):
                    array = row.array
                return f"an element of {f'`{array.name}`' if array.name else 'an array'}"
            case nodes.Prim() if value.type.scalar.is_float:
                return "a float"
            case nodes.Prim(op=op):
                return (
                    None if op in _FOLLOWED else f"a result of `{op}`, whose range is not followed"
                )
            case nodes.Call(callee=callee):
                return f"the result of `{callee}`"
            case nodes.Switch():
                return f"the value of the guard on line {node.span.line}"
        return f"a result of line {node.span.line}"

"""The checks that are left in a program, and why each could not be proved."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from mapal.insight.explanation import Check
from mapal.insight.naming import owner_name
from mapal.insight.surroundings import find_surroundings
from mapal.ir import nodes
from mapal.ir.analysis.bounds import Doubt, find_doubts
from mapal.ir.nodes import Constant, Node, Value
from mapal.ir.program import Function

_CHECKS = nodes.CheckIndex | nodes.CheckDivisor
_FOLLOWED = {"add", "sub", "mul", "neg", "div", "rem", "min", "max", "and", "cast", "select"}


def kept_checks(functions: Sequence[Function]) -> Iterator[Check]:
    origins = _Origins(functions)
    for function in functions:
        checks = [node for node in function.body.walk() if isinstance(node, _CHECKS)]
        if not checks:
            continue
        doubts, around = find_doubts(function), find_surroundings(function.body)
        for node in checks:
            reason = "it always passes, but this level of optimisation keeps it"
            if doubt := doubts.get(node):
                reason = f"{_risk(node, doubt)}: {origins.cause(node.inputs[0], doubt)}"
            kind = "index_oob" if isinstance(node, nodes.CheckIndex) else "div_zero"
            line, column = node.span.line, node.span.column
            name, when = owner_name(function), around[node]
            yield Check(line, column, kind, name, when.notable_sizes, when.is_huge, reason)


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

    def __init__(self, functions: Sequence[Function]) -> None:
        everything = [node for function in functions for node in function.body.walk()]
        self._makers = {value: node for node in everything for value in node.results}
        self._carriers = {
            value: node
            for node in everything
            if isinstance(node, nodes.Fold | nodes.Loop)
            for value in node.body.params[isinstance(node, nodes.Fold) :]
        }
        # A stream's consumer is a function that the source does not show, so look past it.
        params = {function.name: function.body.params for function in functions}
        self._passed = {
            param: value
            for node in everything
            if isinstance(node, nodes.StreamCall)
            for param, value in zip(params[node.callee], node.inputs, strict=True)
        }
        self._arguments = {value for values in params.values() for value in values}

    def cause(self, operand: Value, doubt: Doubt) -> str:
        pending, seen = [operand], {operand}
        for value in pending:
            if value not in self._passed and (origin := self._origin(value)):
                named = f"`{value.name}`, " if value.name else ""
                return f"it is {origin}" if value is operand else f"it depends on {named}{origin}"
            maker = self._makers.get(value)
            sources = maker.inputs if maker else [self._passed.get(value, value)]
            pending += (source for source in sources if source not in seen)
            seen.update(sources)
        if not seen.isdisjoint(doubt.wrapping):
            return "its arithmetic may overflow, at sizes that `-D` would rule out"
        return "no guard or extent rules that out"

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

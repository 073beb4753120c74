"""Shifts and masks that take a map's index apart are divisions and remainders.

That holds for any number that is not negative. Bounds proofs and schedules know only the second.
"""

from __future__ import annotations

from collections.abc import Sequence

from mapal.ir.nodes import Constant, Map, Node, Prim, Value
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import each_function
from mapal.ir.rewrite.spelling import Speller


def spell_digits(program: Program) -> Program:
    def spelt(function: Function) -> Function:
        found = _find_digits(function) if function.body.holds(Map) else {}
        return _DigitSpeller(found).function(function) if found else function

    return each_function(program, spelt)


def _find_digits(function: Function) -> dict[Node, tuple[str, int]]:
    """Each such node, with the arithmetic that it stands for."""
    counts: dict[Value, int] = {}  # of the values that an index or a digit takes, from 0 on
    found: dict[Node, tuple[str, int]] = {}
    for node in function.body.walk():
        match node:
            case Map() if node.extent.constant:
                counts[node.body.params[0]] = node.extent.constant
            case Prim(inputs=(whole, Constant() as constant)) if whole in counts:
                op, base = _arithmetic(node.op, int(constant.number))
                if op == "mul":
                    found[node] = op, base
                elif op and counts[whole] % base == 0:
                    found[node] = op, base
                    counts[node.result] = base if op == "rem" else counts[whole] // base
    return found


def _arithmetic(op: str, number: int) -> tuple[str, int]:
    if op in ("shift_left", "shift_right") and 0 < number < 31:
        return "mul" if op == "shift_left" else "div", 1 << number
    if op == "and" and number > 0 and number & number + 1 == 0:
        return "rem", number + 1
    return "", 0


class _DigitSpeller(Speller):
    def __init__(self, found: dict[Node, tuple[str, int]]) -> None:
        super().__init__()
        self._found = found

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node not in self._found:
            return super().rebuild(node)
        op, base = self._found[node]
        return [self.op(op, *self.new(node.inputs[:1]), base)]

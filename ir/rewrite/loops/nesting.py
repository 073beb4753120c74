"""One loop that counts in two digits is two loops, one inside the other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from mapal.ir.analysis.congruence import Congruences, is_natural
from mapal.ir.analysis.loops import carried, through
from mapal.ir.analysis.slices import values_read
from mapal.ir.builder import like
from mapal.ir.nodes import FALSE, TRUE, Fold, Loop, Node, Prim, Region, Switch, Update, Value
from mapal.ir.poly import Poly
from mapal.ir.program import Function
from mapal.ir.rewrite.loops.passes import find_fork, is_arithmetic
from mapal.ir.rewrite.spelling import Speller, Values
from mapal.ir.types import BOOL, I32


@dataclass(frozen=True, slots=True)
class _Carry:
    """After `before`, a pass takes `inner` many times, and then `outer`, which resets a counter."""

    before: tuple[Node, ...]
    test: Value
    truth: bool  # of the test, for `inner`
    inner: Region  # each arm gives the results of the pass
    outer: Region
    handed: tuple[Value, ...]  # for each piece of state, what the inner loop leaves in it
    redone: tuple[Node, ...]  # the arithmetic of `before` that `outer` needs


def nest_loops(function: Function) -> Function:
    """`loop { A; if p { B } else { C } }` is `loop { loop { A; if p { B } else { leave } }; C }`.

    A test around it all may stand, if `A` and `B` cannot change its outcome.
    """
    carries: dict[Node, tuple[Region, _Carry]] = {}
    for loop in (node for node in function.body.walk() if isinstance(node, Loop)):
        if any(value.is_array for value in loop.inputs) and (found := _where_it_carries(loop)):
            carries[loop] = found
    return _Nester(carries).function(function) if carries else function


def _where_it_carries(loop: Loop) -> tuple[Region, _Carry] | None:
    body, fork = loop.body, find_fork(loop.body)
    if fork is None:
        carry = _find_carry(loop, body)
        return (body, carry) if carry else None
    if not (fork.staying.nodes and is_arithmetic(fork.before)):
        return None
    carry = _find_carry(loop, Region((), fork.staying.nodes, (TRUE, *fork.staying.results)))
    tested = {fork.test, *(value for node in fork.before for value in node.inputs)}
    if carry is None:
        return None
    state = zip(body.params, carry.inner.results[1:], carry.handed, strict=True)
    if any(param in tested and not (param is after is handed) for param, after, handed in state):
        return None
    return body.nodes[-1].regions[not fork.truth], carry


def _find_carry(loop: Loop, region: Region) -> _Carry | None:
    nodes = list(region.nodes)
    tail: list[Node] = []
    while nodes and is_arithmetic(nodes[-1:]):
        tail.insert(0, nodes.pop())
    switch = nodes.pop() if nodes else None
    if not (isinstance(switch, Switch) and switch.selector.type == BOOL):
        return None
    if not values_read(tail).isdisjoint(switch.results):
        return None
    before = (*nodes, *tail)
    arms = [through(switch, arm, region.results) for arm in switch.regions]
    for truth in (True, False):
        inner, outer = arms if truth else arms[::-1]
        rows = zip(carried(loop), inner.results[1:], outer.results[1:], strict=True)
        resets = any(
            param.type == I32 and reset == first and stepped not in (first, param)
            for (first, param, _), stepped, reset in rows
        )
        if resets and inner.results[0] == TRUE and outer.results[0] != FALSE:
            handing = _hand_over(loop, before, inner, outer)
            return handing and _Carry(before, switch.selector, truth, inner, outer, *handing)
    return None


def _hand_over(
    loop: Loop, before: tuple[Node, ...], inner: Region, outer: Region
) -> tuple[tuple[Value, ...], tuple[Node, ...]] | None:
    """All that `outer` reads must come out of the inner loop in its state."""
    made = {value for node in before for value in node.results}
    needed = values_read(outer.nodes) | set(outer.results)
    handed = tuple(
        after if after in made and after in needed else param
        for param, after in zip(loop.body.params, inner.results[1:], strict=True)
    )
    redone: list[Node] = []
    for node in reversed(before):
        if needed.difference(handed).intersection(node.results):
            redone.insert(0, node)
            needed.update(node.inputs)
    if not is_arithmetic(redone) or needed.difference(handed).intersection(loop.body.params):
        return None
    return handed, tuple(redone)


class _Nester(Speller):
    def __init__(self, carries: dict[Node, tuple[Region, _Carry]]) -> None:
        super().__init__()
        self._carries = carries

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node not in self._carries:
            return super().rebuild(node)
        body, (where, carry) = node.body, self._carries[node]

        def one_pass(*state: Value) -> Values:
            if where is body:
                return self._nested(body.params, state, carry)
            *tests, guard = body.nodes
            assert isinstance(guard, Switch)
            (test,) = self.splice(Region(body.params, tuple(tests), guard.inputs), state)
            arms = {
                arm: self.region(through(guard, arm, body.results))
                for arm in guard.regions
                if arm is not where
            }
            arms[where] = self.body((), lambda: self._nested(body.params, state, carry))
            return self.out.switch(test, (1,), [arms[arm] for arm in guard.regions])

        return self.out.loop(self.new(node.inputs), self.body(like(body.params), one_pass))

    def _nested(self, params: tuple[Value, ...], state: Values, carry: _Carry) -> Values:
        def inner_pass(*state: Value) -> Values:
            (test,) = self.splice(Region(params, carry.before, (carry.test,)), state)
            arms = [self.region(carry.inner), Region((), (), (FALSE, *self.new(carry.handed)))]
            return self.out.switch(test, (1,), arms if carry.truth else arms[::-1])

        finals = self.out.loop(state, self.body(like(params), inner_pass))
        rest = Region(carry.handed, carry.redone + carry.outer.nodes, carry.outer.results)
        return self.splice(rest, finals)


def split_folds(function: Function) -> Function:
    """A fold over `t < m * n` that updates by `t / n` or `t % n` is two, over `m` and over `n`."""
    polys = Congruences(function.body.walk())
    folds = {node.body.params[0]: node for node in function.body.walk() if isinstance(node, Fold)}
    widths: dict[Node, Poly] = {}
    for update in (node for node in function.body.walk() if isinstance(node, Update)):
        for symbol in polys.of(update.indices[0]).symbols:
            match polys.definitions.get(polys.values[symbol]) if symbol.rank else None:
                case Prim(op="div" | "rem", inputs=(t, divisor)) if t in folds:
                    width = polys.of(divisor)
                    height = folds[t].extent.divided_by(width) if width.terms else None
                    if height and all(map(_is_plain_length, (height, width))):
                        widths.setdefault(folds[t], width)
    return _Splitter(widths, polys).function(function) if widths else function


def _is_plain_length(poly: Poly) -> bool:
    """A factor of a length is in range too, unless another factor is 0."""
    is_size = poly.atoms and poly == Poly.of(poly.atoms[0])
    return is_natural(poly) and bool(is_size or poly.constant)


class _Splitter(Speller):
    def __init__(self, widths: dict[Node, Poly], polys: Congruences) -> None:
        super().__init__()
        self._widths, self._polys = widths, polys
        self._digits: dict[tuple[str, Value, Poly], Value] = {}

    def rebuild(self, node: Node) -> Sequence[Value]:
        match node:
            case Prim(op="div" | "rem", inputs=(t, divisor)) if t.type == I32:
                if digit := self._digits.get((node.op, t, self._polys.of(divisor))):
                    return (digit,)
        if node not in self._widths:
            return super().rebuild(node)
        t, width = node.body.params[0], self._widths[node]
        height = node.extent.divided_by(width)
        assert height is not None

        def row(i: Value, state: Values) -> Values:
            def cell(j: Value, state: Values) -> Values:
                self._digits |= {("div", t, width): i, ("rem", t, width): j}
                flat = self.op("add", self.op("mul", i, self.out.size(width)), j)
                return self.splice(node.body, [flat, *state])

            return self.repeat(width, state, cell)

        return self.repeat(height, self.new(node.inputs), row)

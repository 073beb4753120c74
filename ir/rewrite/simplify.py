"""Local laws, and the sharing of repeated computations.

No law here touches float arithmetic but to evaluate it: `x + 0.0` is not `x` when `x` is -0.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from mapal.ir import nodes
from mapal.ir.analysis.loops import carried, invariants
from mapal.ir.analysis.orderings import ORDERS
from mapal.ir.builder import Builder
from mapal.ir.nodes import Constant, Node, Region, Value
from mapal.ir.poly import Poly
from mapal.ir.program import Program
from mapal.ir.rewrite.rebuild import Rebuilder, each_function
from mapal.ir.scalar_ops import row_of
from mapal.ir.types import Scalar

Definitions: TypeAlias = Mapping[Value, Node]


def simplify(program: Program) -> Program:
    return each_function(program, lambda function: _Simplifier().function(function))


def constant_operation(node: Node, _: Definitions) -> Value | None:
    """An operation on constants is a constant."""
    numbers = [value.number for value in node.inputs if isinstance(value, Constant)]
    if isinstance(node, nodes.Prim) and len(numbers) == len(node.inputs):
        op = row_of(node)
        return Constant(node.result.type.scalar, op.evaluate(numbers, node.result.type.scalar))
    if isinstance(node, nodes.Size) and node.extent.constant is not None:
        return Constant(Scalar.I32, node.extent.constant)
    return None


def unit_operand(node: Node, _: Definitions) -> Value | None:
    """`x + 0`, `x - 0`, `x * 1` and `x / 1` are the integer `x`; so is a cast to its own type."""
    match node:
        case nodes.Prim(op="cast", inputs=(x,)) if x.type == node.result.type:
            return x
        case nodes.Prim(op=op, inputs=(x, y)) if x.type.scalar.is_integer:
            unit = {"add": 0, "sub": 0, "mul": 1, "div": 1}.get(op)
            if isinstance(y, Constant) and y.number == unit:
                return x
            if isinstance(x, Constant) and x.number == unit and op in ("add", "mul"):
                return y
    return None


def constant_check(node: Node, _: Definitions) -> Value | None:
    """A check that a constant passes is that constant."""
    match node:
        case nodes.CheckDivisor(inputs=(Constant() as divisor,)) if divisor.number != 0:
            return divisor
        case nodes.CheckIndex(inputs=(Constant() as index,)):
            if 0 <= int(index.number) < (node.extent.constant or 0):
                return Constant(Scalar.I32, index.number)
    return None


def literal_element(node: Node, definitions: Definitions) -> Value | None:
    """`[a, b, c][1]` is `b`."""
    match node:
        case nodes.Index(inputs=(array, Constant() as index)) if not node.result.is_array:
            match definitions.get(array):
                case nodes.Pack(inputs=elements) if 0 <= index.number < len(elements):
                    return elements[int(index.number)]
                case nodes.Table(data=data) if 0 <= index.number < len(data):
                    return Constant(array.type.scalar, data[index.number])
    return None


def constant_array(node: Node, definitions: Definitions) -> nodes.Table | None:
    """An array of constants is one table, which no thread has to build."""
    if not isinstance(node, nodes.Pack):
        return None
    rows = []
    for value in node.inputs:
        if isinstance(value, Constant):
            rows.append(value.number)
        elif isinstance(row := definitions.get(value), nodes.Table):
            rows.append(row.data)
        else:
            return None
    return nodes.Table(data=np.stack(rows), results=node.results, span=node.span)


def integer_choice(node: Node, definitions: Definitions) -> nodes.Prim | None:
    """Choosing the lesser of two integers is `min`, and the greater `max`."""
    match node:
        case nodes.Prim(op="select", inputs=(test, *options)):
            pass
        case nodes.Switch(
            inputs=(test,), regions=(Region(nodes=(), results=(a,)), Region(nodes=(), results=(b,)))
        ):
            options = [a, b]
        case _:
            return None
    comparison = definitions.get(test)
    if not (isinstance(comparison, nodes.Prim) and comparison.op in ORDERS):
        return None
    if set(comparison.inputs) != set(options) or not options[0].type.scalar.is_integer:
        return None
    op = "min" if comparison.inputs[ORDERS[comparison.op][0]] == options[0] else "max"
    return nodes.Prim(op=op, inputs=tuple(options), results=node.results, span=node.span)


def symmetric_clamp(node: Node, definitions: Definitions) -> nodes.Prim | None:
    """`min(max(x, -c), c)` only limits a float's magnitude, which recent GPUs do in one step."""
    match node:
        case nodes.Prim(op="min", inputs=(raised, Constant() as c)) if c.type.scalar.is_float:
            match definitions.get(raised):
                case nodes.Prim(op="max", inputs=(x, Constant() as low)) if (
                    -low.number == c.number > 0
                ):
                    return replace(node, op="limit", inputs=(x, c))
    return None


def unit_dividend(node: Node, _: Definitions) -> nodes.Prim | None:
    """`1 / x` rounds the same as an operation of its own, which takes fewer steps."""
    match node:
        case nodes.Prim(op="div", inputs=(Constant(number=1), x)) if x.type.scalar.is_float:
            return replace(node, op="inverse", inputs=(x,))
    return None


# These give a cheaper node in a node's place, and the laws below a value that needs no node.
REPLACEMENTS: tuple[Callable[[Node, Definitions], Node | None], ...] = (
    constant_array,
    integer_choice,
    symmetric_clamp,
    unit_dividend,
)
LAWS: tuple[Callable[[Node, Definitions], Value | None], ...] = (
    constant_operation,
    unit_operand,
    constant_check,
    literal_element,
)
# Equal nodes of these kinds give equal results, and a check that passed once passes again.
_SHAREABLE = nodes.Prim | nodes.Size | nodes.Index | nodes.CheckIndex | nodes.CheckDivisor


@dataclass(slots=True)
class _Scope:
    out: Builder
    extent: Poly | None  # of its first parameter, if that is an index
    shared: list[object] = field(default_factory=list)


class _Simplifier(Rebuilder):
    def __init__(self) -> None:
        super().__init__()
        self._definitions: dict[Value, Node] = {}
        self._available: dict[object, Value] = {}
        self._scopes: list[_Scope] = []
        self._depths: dict[Value, int] = {}
        self._extents: dict[Region, Poly] = {}

    def splice(self, region: Region, arguments: Sequence[Value]) -> tuple[Value, ...]:
        if self._scopes and self._scopes[-1].out is self.out:
            return super().splice(region, arguments)
        self._depths |= dict.fromkeys(self.out.params, len(self._scopes))
        self._scopes.append(_Scope(self.out, self._extents.get(region)))
        results = super().splice(region, arguments)
        for key in self._scopes.pop().shared:
            del self._available[key]
        return results

    def rebuild(self, node: Node) -> Sequence[Value]:
        match node:
            case nodes.Switch(labels=()):
                return self.splice(node.body, ())
            case nodes.Switch() if isinstance(choice := self.new(node.inputs)[0], Constant):
                return self.splice(_arm_taken(node, int(choice.number)), ())
            case nodes.Map() | nodes.Fold() | nodes.Combining():
                self._extents[node.regions[0]] = node.extent
        if isinstance(node, nodes.Loop | nodes.Fold):
            return self._without_invariants(node)
        node = self.copy(node)
        for replacement in REPLACEMENTS:
            node = replacement(node, self._definitions) or node
        for law in LAWS:
            if (value := law(node, self._definitions)) is not None:
                return (value,)
        if isinstance(node, _SHAREABLE):
            return (self._shared(node),)
        self._add(node, len(self._scopes) - 1)
        if isinstance(node, nodes.Map):
            return _uncopied_results(node)
        return _agreed_results(node) if isinstance(node, nodes.Switch) else node.results

    def _add(self, node: Node, depth: int) -> None:
        self._scopes[depth].out.add(node)
        self._definitions |= dict.fromkeys(node.results, node)
        self._depths |= dict.fromkeys(node.results, depth)

    def _shared(self, node: Node) -> Value:
        op = node.op if isinstance(node, nodes.Prim) else type(node)
        key = (op, node.inputs, node.sizes, node.result.type)
        if key not in self._available:
            depth = self._home(node)
            self._add(node, depth)
            self._scopes[depth].shared.append(key)
            self._available[key] = node.result
        return self._available[key]

    def _home(self, node: Node) -> int:
        """The row `a[i]` moves out to where `i` ranges over `a`, so that rows can fuse."""
        if isinstance(node, nodes.Index) and node.result.is_array and len(node.indices) == 1:
            depth = self._depths.get(node.indices[0], 0)
            scope = self._scopes[depth]
            ranges_over = (
                scope.out.params[:1] == node.indices and scope.extent == node.array.type.shape[0]
            )
            if ranges_over and self._depths[node.array] <= depth:
                return depth
        return len(self._scopes) - 1

    def _without_invariants(self, node: nodes.Loop | nodes.Fold) -> Sequence[Value]:
        """State that never changes is read from outside instead of being carried."""
        fixed, state, body = invariants(node), list(carried(node)), node.body
        self.bind(list(fixed), self.new(fixed.values()))
        moving = [k for k, (_, param, _) in enumerate(state) if param not in fixed]
        trimmed = Region(
            tuple(param for param in body.params if param not in fixed),
            body.nodes,
            body.results[: isinstance(node, nodes.Loop)] + tuple(state[k][2] for k in moving),
        )
        if body in self._extents:
            self._extents[trimmed] = node.extent
        inputs, results = (tuple(old[k] for k in moving) for old in (node.inputs, node.results))
        copy = self.copy(replace(node, inputs=inputs, regions=(trimmed,), results=results))
        self._add(copy, len(self._scopes) - 1)
        finals = dict(zip(moving, copy.results, strict=True))
        return [finals.get(k, first) for k, first in enumerate(self.new(node.inputs))]


def _arm_taken(node: nodes.Switch, choice: int) -> Region:
    return node.regions[node.labels.index(choice) if choice in node.labels else -1]


def _uncopied_results(node: nodes.Map) -> list[Value]:
    """`map(i -> a[i])` over the whole of `a` is `a`."""
    body = node.body
    own = {value for inner in body.nodes for value in inner.results}
    copied = {
        read.result: read.array
        for read in body.nodes
        if isinstance(read, nodes.Index) and read.indices == body.params and read.array not in own
    }
    return [
        copied[element] if element in copied and copied[element].type == array.type else array
        for element, array in zip(body.results, node.results, strict=True)
    ]


def _agreed_results(node: nodes.Switch) -> list[Value]:
    """A result on which all arms agree does not depend on the choice."""
    by_result = zip(*(arm.results for arm in node.regions), strict=True)
    return [
        given[0] if len(set(given)) == 1 else result
        for result, given in zip(node.results, by_result, strict=True)
    ]

"""How much work each node is, and of what kind. The estimates steer choices, never results."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import NamedTuple

from mapal.ir import nodes, tuning
from mapal.ir.analysis.loops import plan_loop
from mapal.ir.nodes import Node, Region, Value
from mapal.ir.poly import Poly
from mapal.ir.program import Program
from mapal.ir.scalar_ops import row_of

_MOST_STEPS = 1 << 62


class Work(NamedTuple):
    steps: int = 0  # if one thread did it all
    is_wide: bool = False  # it holds parallel work that is worth a launch
    uses_arrays: bool = False  # or parallel operators. Reading a literal does not count.
    makes_arrays: bool = False  # it needs storage
    has_open_loop: bool = False  # a `Loop` or a stream, whose length may be data

    @property
    def is_light(self) -> bool:
        """Whether it needs no storage and hides behind a memory access, so is cheap to repeat."""
        return not self.makes_arrays and self.steps <= tuning.LIGHT_STEPS


@dataclass(frozen=True, slots=True)
class WorkPlan:
    nodes: Mapping[Node, Work]  # through bodies and calls too
    functions: Mapping[str, Work]
    literals: Set[Value]  # tables and their rows, which host and device can each have a copy of

    def of(self, *nodes: Node) -> Work:
        return self.nodes[nodes[0]] if len(nodes) == 1 else _total(self.nodes[n] for n in nodes)


def estimate(size: Poly) -> int:
    """A stand-in for a size that may be known only at run time."""
    if size.constant is not None:
        return size.constant
    value = size.evaluate(dict.fromkeys(size.symbols, tuning.UNKNOWN_EXTENT))
    return max(value, tuning.UNKNOWN_EXTENT)


def estimated_bytes(value: Value) -> int:
    return estimate(value.type.count) * value.type.scalar.bytes


def is_view(node: Node) -> bool:
    """Whether the node gives a subarray, which shares its array's storage."""
    return isinstance(node, nodes.Index) and node.result.is_array


def is_mostly_parallel(region: Region, work: WorkPlan) -> bool:
    """Whether the host could run it without leaving one thread much to do."""

    def is_fit(node: Node) -> bool:
        if not work.of(node).is_wide:
            return work.of(node).steps <= tuning.LAUNCH_STEPS
        is_control = isinstance(node, nodes.Fold | nodes.Loop | nodes.Switch)
        return not is_control or all(is_mostly_parallel(inner, work) for inner in node.regions)

    return all(map(is_fit, region.nodes))


def plan_work(program: Program) -> WorkPlan:
    by_node: dict[Node, Work] = {}
    functions: dict[str, Work] = {}
    literals: set[Value] = set()
    plan = WorkPlan(by_node, functions, literals)
    for function in program.callees_first():
        body = function.body
        walked = list(body.walk())
        for node in walked:
            if isinstance(node, nodes.Table) or (is_view(node) and node.inputs[0] in literals):
                literals.add(node.result)
        for node in reversed(walked):
            by_node[node] = _work(node, plan)
        signature = Work(
            uses_arrays=any(value.is_array for value in body.params),
            makes_arrays=any(value.is_array for value in body.results),
        )
        functions[function.name] = _total([plan.of(*body.nodes), signature])
    return plan


def _total(parts: Iterable[Work]) -> Work:
    steps, is_wide, uses_arrays, makes_arrays, has_open_loop = 0, False, False, False, False
    for part in parts:
        steps += part.steps
        is_wide |= part.is_wide
        uses_arrays |= part.uses_arrays
        makes_arrays |= part.makes_arrays
        has_open_loop |= part.has_open_loop
    return Work(steps, is_wide, uses_arrays, makes_arrays, has_open_loop)


def _work(node: Node, plan: WorkPlan) -> Work:
    if isinstance(node, nodes.StreamCall):
        return plan.functions[node.callee]._replace(has_open_loop=True)
    if isinstance(node, nodes.Call):
        return plan.functions[node.callee]
    if isinstance(node, nodes.Prim):
        return Work(row_of(node).cost)
    inside = plan.of(*(inner for region in node.regions for inner in region.nodes))
    width, steps = _width_and_steps(node, inside.steps)
    reads_literal = isinstance(node, nodes.Index) and node.array in plan.literals
    if reads_literal or isinstance(node, nodes.Table):
        return Work(steps)
    is_parallel = isinstance(node, nodes.Map | nodes.Combining)
    takes_array = any(value.is_array for value in node.inputs)
    gives_array = any(value.is_array for value in node.results)
    return Work(
        steps=min(steps, _MOST_STEPS),
        is_wide=inside.is_wide or (width > 1 and steps > tuning.LAUNCH_STEPS),
        uses_arrays=inside.uses_arrays or is_parallel or takes_array or gives_array,
        makes_arrays=inside.makes_arrays or (gives_array and not isinstance(node, nodes.Index)),
        has_open_loop=inside.has_open_loop or isinstance(node, nodes.Loop),
    )


def _width_and_steps(node: Node, inside: int) -> tuple[int, int]:
    """How many threads the node itself could keep busy, and its steps in all."""
    match node:
        case nodes.Size() | nodes.Table() | nodes.Blank():
            return 1, 0
        case nodes.Index():
            return 1, 0 if is_view(node) else tuning.LOAD_STEPS
        case nodes.Copy() | nodes.Pack() | nodes.Update():
            width = estimate(node.inputs[-1].type.count)
            copies = len(node.inputs) if isinstance(node, nodes.Pack) else 1
            return width, width * copies * tuning.LOAD_STEPS
        case nodes.Map() | nodes.Combining():
            written = max((estimate(value.type.count) for value in node.results), default=0)
            width = max(estimate(node.extent), written, 1)
            return width, max(estimate(node.extent), 1) * inside + width
        case nodes.Sort():
            width = estimate(node.result.type.count)
            return width, width * tuning.SORT_STEPS
        case nodes.Mma(inputs=(a, _)):
            width = estimate(node.result.type.count)
            return width, width * max(estimate(a.type.shape[1]), 1) * tuning.MMA_STEPS
        case nodes.MmaSum():
            return 1, max(estimate(node.extent), 1) * tuning.MMA_STEPS
        case nodes.Fold():
            return 1, max(estimate(node.extent), 1) * (inside + 1)
        case nodes.Loop():
            return 1, (plan_loop(node).passes or tuning.UNKNOWN_TRIPS) * (inside + 1)
    return 1, inside + 1

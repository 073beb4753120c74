"""A scalar that only kernels make and use goes through the host's loops and guards in an array.

Arrays stay on the device, where the scalar itself would be read back on every pass.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace

from mapal.ir.analysis.effects import Effect, EffectPlan, plan_effects
from mapal.ir.analysis.loops import carried
from mapal.ir.analysis.slices import values_read
from mapal.ir.analysis.work import WorkPlan, is_view, plan_work
from mapal.ir.builder import Builder
from mapal.ir.nodes import (
    ZERO,
    Call,
    Combining,
    Fold,
    Loop,
    Map,
    Node,
    Region,
    Switch,
    Value,
)
from mapal.ir.poly import Poly
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import Rebuilder, each_function

_CONTROL = Loop | Fold | Switch


def box_device_scalars(program: Program) -> Program:
    if not any(map(program.holds, (Loop, Fold, Switch))):
        return program
    effects, work = plan_effects(program), plan_work(program)
    called = {name for function in program.functions.values() for name in function.callees()}

    def boxed(function: Function) -> Function:
        if not work.functions[function.name].is_wide:
            return function
        flow = _Flow(effects, work)
        flow.region(function.body)
        flow.wanted.update(function.body.results if function.name in called else ())
        boxes = flow.boxes()
        return _Boxer(boxes, flow.control).function(function) if boxes else function

    return each_function(program, boxed)


class _Flow:
    """How scalars flow through host code, from where kernels give them to where the host must."""

    def __init__(self, effects: EffectPlan, work: WorkPlan) -> None:
        self._effects, self._work = effects, work
        self.control: set[Node] = set()
        self.wanted: set[Value] = set()  # by the host
        self._given: set[Value] = set()  # by kernels
        self._passing: set[Value] = set()  # the parameters and results of `control`
        self._feeds: dict[Value, list[Value]] = defaultdict(list)
        self._needs: dict[Value, list[Value]] = defaultdict(list)

    def _link(self, sources: Iterable[Value], targets: Sequence[Value]) -> None:
        for source in (value for value in sources if not value.is_array):
            self._feeds[source] += targets
            for target in targets:
                self._needs[target].append(source)

    def region(self, region: Region) -> None:
        for node in region.nodes:
            work = self._work.of(node)
            if isinstance(node, _CONTROL) and work.is_wide:
                self._control(node)
            elif (
                self._effects.of(node) & Effect.HOST
                or is_view(node)
                or (isinstance(node, Call) and work.is_wide)
            ):
                self.wanted.update(values_read([node]))
            elif work.uses_arrays or isinstance(node, Map | Combining):
                self._given.update(node.results)
            else:
                self._link(values_read([node]), node.results)

    def _control(self, node: Node) -> None:
        self.control.add(node)
        self._passing.update(node.results)
        if isinstance(node, Loop | Fold):
            self.wanted.update(node.body.results[: isinstance(node, Loop)])
            last = node.body.nodes[-1]  # a guard must stay last, so no box can be filled after it
            for (first, param, after), result in zip(carried(node), node.results, strict=True):
                self._passing.add(param)
                self._link([first, after, result], [param])
                self._link([param], [result, after] if after in last.results else [result])
        else:
            self.wanted.update(node.inputs)
            for arm in node.regions:
                for value, result in zip(arm.results, node.results, strict=True):
                    self._link([value], [result])
        for inner in node.regions:
            self.region(inner)

    def boxes(self) -> set[Value]:
        on_device = _reached(self._given, self._feeds) - _reached(self.wanted, self._needs)
        return {value for value in on_device & self._passing if not value.is_array}


def _reached(starts: Set[Value], edges: Mapping[Value, list[Value]]) -> set[Value]:
    reached, pending = set(starts), list(starts)
    while pending:
        fresh = set(edges.get(pending.pop(), ())) - reached
        reached |= fresh
        pending += fresh
    return reached


class _Boxer(Rebuilder):
    def __init__(self, boxed: Set[Value], control: Set[Node]) -> None:
        super().__init__()
        self._boxed, self._control = boxed, control
        self._boxes: dict[Value, Value] = {}
        self._opened: dict[Value, Builder] = {}  # where the scalar was last taken out

    def function(self, function: Function) -> Function:
        body = function.body
        return replace(function, body=self._host_region(body, [False] * len(body.results)))

    def _host_region(self, region: Region, in_boxes: Sequence[bool]) -> Region:
        with self.nested(*self._define(region.params)) as out:
            for node in region.nodes:
                out.span = node.span
                if node in self._control:
                    self._rebuild_control(node)
                else:
                    read = values_read([node])
                    self._open(value for value in self._boxes if value in read)
                    self.bind(node.results, self.rebuild(node))
            return out.finish(*self._pass(region.results, in_boxes))

    def _rebuild_control(self, node: Node) -> None:
        marks = [result in self._boxed for result in node.results]
        inputs = self._pass(node.inputs, [False] if isinstance(node, Switch) else marks)
        in_boxes = [False] * isinstance(node, Loop) + marks
        regions = tuple(self._host_region(region, in_boxes) for region in node.regions)
        results = self._define(node.results)
        self.out.add(replace(node, inputs=inputs, regions=regions, results=results))

    def _define(self, values: Sequence[Value]) -> tuple[Value, ...]:
        made = tuple(
            Value(v.type.repeated(Poly.of(1)) if v in self._boxed else v.type, v.name)
            for v in values
        )
        self.bind(values, made)
        self._boxes |= {
            old: new for old, new in zip(values, made, strict=True) if old in self._boxed
        }
        return made

    def _open(self, values: Iterable[Value]) -> None:
        for value in values:
            if self._opened.get(value) is not self.out:
                self._opened[value] = self.out
                self.bind([value], [self.out.index(self._boxes[value], ZERO)])

    def _pass(self, values: Sequence[Value], in_boxes: Sequence[bool]) -> tuple[Value, ...]:
        pairs = list(zip(values, in_boxes, strict=True))
        self._open(value for value, in_box in pairs if value in self._boxes and not in_box)
        return tuple(
            self._box(value) if in_box else self.new([value])[0] for value, in_box in pairs
        )

    def _box(self, value: Value) -> Value:
        """A new box is filled as soon as can be, so by the kernel that makes its scalar."""
        if value in self._boxes:
            return self._boxes[value]
        (scalar,), nodes = self.new([value]), self.out.nodes
        box = self.out.pack(scalar)
        box.name = scalar.name
        maker = next((at for at, node in enumerate(nodes) if scalar in node.results), -1)
        nodes.insert(maker + 1, nodes.pop())
        return box

"""Where each node and each function runs.

Arrays live on the device. Host code is a list of steps: its own nodes, parallel launches, and runs
of serial nodes that share one thread. A scalar that a kernel computes stays on the device unless
the host needs it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto

from mapal.ir import nodes, tuning
from mapal.ir.analysis.effects import Effect, EffectPlan
from mapal.ir.analysis.folds import can_relay
from mapal.ir.analysis.last_use import LastUsePlan
from mapal.ir.analysis.sequels import Sequels
from mapal.ir.analysis.work import WorkPlan, is_view
from mapal.ir.nodes import Node, Region, Value, walk
from mapal.ir.program import Function, Program


class Place(Enum):
    HOST = auto()  # one node on the host; its bodies have steps of their own
    SERIAL = auto()  # one node and all inside it on the host, with its arrays mirrored
    THREAD = auto()  # a kernel of one thread
    GRID = auto()  # a parallel kernel: one node, and perhaps sequels to it


class Role(Enum):
    """What a copy of a function is for."""

    ENTRY = auto()  # host steps, whose scalar results go to the caller's device buffers
    HOST = auto()  # host steps
    SERIAL = auto()  # called under a `SERIAL` step
    DEVICE = auto()  # called by kernels: a twin


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    place: Place
    nodes: tuple[Node, ...]
    outputs: tuple[Value, ...] = ()  # the results that are read after a kernel
    fetched: tuple[Value, ...] = ()  # the scalars among them that the host needs

    @property
    def is_kernel(self) -> bool:
        return self.place in (Place.THREAD, Place.GRID)


@dataclass(frozen=True, slots=True)
class Instance:
    """One copy of a function in the emitted file."""

    function: Function
    role: Role


@dataclass(frozen=True, slots=True)
class PlacementPlan:
    instances: tuple[Instance, ...]  # callees first
    steps: Mapping[Instance, Mapping[Region, tuple[Step, ...]]]  # of the regions that the host runs

    def all_steps(self, instance: Instance) -> Iterator[Step]:
        for steps in self.steps.get(instance, {}).values():
            yield from steps


def plan_placement(
    program: Program, effects: EffectPlan, work: WorkPlan, uses: Mapping[str, LastUsePlan]
) -> PlacementPlan:
    wanted = {(entry.function, Role.ENTRY) for entry in program.entries}
    instances: list[Instance] = []
    steps: dict[Instance, dict[Region, tuple[Step, ...]]] = {}
    for function in reversed(program.callees_first()):
        for role in (role for role in Role if (function.name, role) in wanted):
            instances.append(instance := Instance(function, role))
            if role in (Role.SERIAL, Role.DEVICE):
                wanted.update(_callees(function.body.nodes, role, work))
                continue
            placer = _Placer(program, effects, work, uses[function.name])
            steps[instance] = placer.place(function.body, returns_to_host=role is Role.HOST)
            for step in (step for region in steps[instance].values() for step in region):
                if step.place is not Place.HOST:
                    inside = Role.DEVICE if step.is_kernel else Role.SERIAL
                    wanted.update(_callees(step.nodes, inside, work))
                elif isinstance(step.nodes[0], nodes.Call):
                    wanted.add((step.nodes[0].callee, Role.HOST))
    return PlacementPlan(tuple(reversed(instances)), steps)


def callee_role(callee: str, caller: Role, work: WorkPlan) -> Role:
    """Without arrays, serial host code is just host code."""
    is_plain = caller is Role.SERIAL and not work.functions[callee].uses_arrays
    return Role.HOST if is_plain else caller


def _callees(within: tuple[Node, ...], role: Role, work: WorkPlan) -> Iterator[tuple[str, Role]]:
    for node in walk(within):
        if isinstance(node, nodes.Call):
            yield node.callee, callee_role(node.callee, role, work)


class _Placer:
    def __init__(
        self, program: Program, effects: EffectPlan, work: WorkPlan, uses: LastUsePlan
    ) -> None:
        self._effects, self._work, self._uses = effects, work, uses
        self._sequels = Sequels(program, effects, work, uses)
        self._places: dict[Node, Place] = {}
        self._host_needs: set[Value] = set()
        self._on_device: set[Value] = set()  # scalars that the host has no copy of
        self._steps: dict[Region, tuple[Step, ...]] = {}

    def place(self, body: Region, returns_to_host: bool) -> dict[Region, tuple[Step, ...]]:
        if returns_to_host:
            self._host_needs.update(body.results)
        self._find_needs(body)
        self._group(body)
        return self._steps

    def _forced_place(self, node: Node) -> Place | None:
        """None for work on scalars, which may run wherever its operands are."""
        work = self._work.of(node)
        has_host_effect = self._effects.of(node) & Effect.HOST
        is_serial_on_host = has_host_effect and not work.is_wide
        match node:
            case nodes.Map() | nodes.Combining():
                return Place.GRID
            case nodes.Sort() if work.is_wide:
                return Place.GRID
            case nodes.Fold() if can_relay(node, self._effects, self._work, self._uses):
                return Place.GRID
            case nodes.Print() | nodes.Loop() | nodes.Fold() if is_serial_on_host:
                return Place.SERIAL if work.uses_arrays else Place.HOST
            case nodes.Table() | nodes.Blank() | nodes.Copy():
                return Place.HOST
        if has_host_effect or work.is_wide or is_view(node):
            return Place.HOST
        if work.uses_arrays and not isinstance(node, nodes.Index):
            return Place.THREAD
        return None

    def _find_needs(self, region: Region) -> None:
        """Works back from what must be on the host to what must be computed there."""
        for node in reversed(region.nodes):
            place = self._forced_place(node)
            if place is None and self._host_needs.intersection(node.results):
                place = Place.HOST
            if place is not None:
                self._places[node] = place
            is_all_on_host = place is Place.HOST and not self._work.of(node).uses_arrays
            if place is Place.SERIAL or is_all_on_host:
                self._host_needs.update(self._uses.reads(node))
            if place is Place.HOST:
                self._host_needs.update(node.inputs)
                self._find_needs_inside(node)

    def _find_needs_inside(self, node: Node) -> None:
        for inner in node.regions:
            self._host_needs.update(inner.results)
            self._find_needs(inner)

    def _group(self, region: Region) -> None:
        steps: list[Step] = []
        run: list[Node] = []
        made_in_run: set[Value] = set()

        def end_run() -> None:
            if run:
                steps.append(self._kernel(Place.THREAD, run, region, positions[run[-1]]))
            run.clear()
            made_in_run.clear()

        positions = {node: at for at, node in enumerate(region.nodes)}
        for node in region.nodes:
            place = self._places.get(node) or self._follow_operands(node)
            if place is Place.THREAD:
                if len(run) == tuning.THREAD_RUN_NODES:
                    end_run()
                run.append(node)
                made_in_run.update(node.results)
                self._on_device.update(v for v in node.results if v not in self._host_needs)
                continue
            if not self._may_overtake(node, made_in_run):
                end_run()
            if place is Place.GRID:
                self._on_device.update(v for v in node.results if v not in self._host_needs)
                steps.append(self._kernel(place, [node], region, positions[node]))
                continue
            steps.append(Step(place, (node,)))
            for inner in node.regions if place is Place.HOST else ():
                self._group(inner)
        end_run()
        self._steps[region] = tuple(self._with_sequels(steps, region, positions))

    def _with_sequels(
        self, steps: list[Step], region: Region, positions: Mapping[Node, int]
    ) -> Iterator[Step]:
        """Joins each kernel to the one before, if it can follow. The host's sums go first."""
        sequels, first = self._sequels, None
        for step in steps:
            if first and step.is_kernel and sequels.can_follow(first.nodes, step.nodes, region):
                run = [*first.nodes, *step.nodes]
                first = self._kernel(Place.GRID, run, region, positions[run[-1]])
                continue
            is_sum = not step.is_kernel and isinstance(step.nodes[0], nodes.Prim | nodes.Size)
            if first and not (is_sum and set(first.outputs).isdisjoint(step.nodes[0].inputs)):
                yield first
                first = None
            if step.place is Place.GRID:
                first = step
            else:
                yield step
        yield from filter(None, [first])

    def _follow_operands(self, node: Node) -> Place:
        operands = (v for v in self._uses.reads(node) if v not in self._work.literals)
        if any(value.is_array or value in self._on_device for value in operands):
            return Place.THREAD
        self._find_needs_inside(node)
        return Place.HOST

    def _may_overtake(self, node: Node, made_in_run: set[Value]) -> bool:
        """Whether the host can do `node` before the serial run that precedes it."""
        touches_memory = self._work.of(node).uses_arrays and not is_view(node)
        return not (
            touches_memory
            or node.regions
            or isinstance(node, nodes.Call)
            or self._effects.of(node)
            or made_in_run.intersection(node.inputs)
        )

    def _kernel(self, place: Place, run: list[Node], region: Region, end: int) -> Step:
        last_read = self._uses.last_read[region]
        # A parallel kernel writes its one node's results, or its last map's, even if none is read.
        maps = [node for node in run if isinstance(node, nodes.Map) or len(run) == 1]
        written = maps[-1:] if place is Place.GRID else []
        outputs = tuple(
            value
            for node in run
            for value in node.results
            if last_read.get(value, -1) > end or node in written
        )
        fetched = tuple(v for v in outputs if not v.is_array and v in self._host_needs)
        return Step(place, tuple(run), outputs, fetched)

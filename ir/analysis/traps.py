"""Where a trap may be waiting on the device, so that only there does code look for one.

A kernel records its trap and the host runs on. Later kernels must then do nothing, and the host
must *settle*, that is wait and look, before it does anything that can be seen.
"""

from __future__ import annotations

from dataclasses import dataclass

from mapal.ir import nodes
from mapal.ir.analysis.effects import Effect, EffectPlan
from mapal.ir.analysis.placement import Instance, Place, PlacementPlan, Role, Step
from mapal.ir.nodes import Region


@dataclass(frozen=True, slots=True)
class TrapPlan:
    recording: frozenset[Instance]  # they or their callees launch a kernel that can trap
    with_record: frozenset[Instance]  # those, and any that share a callee which looks for a trap
    guarded: frozenset[Step]  # kernels that may follow a trapped one
    settle_before: frozenset[Step]
    settle_after: frozenset[Step]  # kernels whose results the host fetches
    polled: bool  # in some launch, a later element's endless loop could hide a trap


def plan_traps(placement: PlacementPlan, effects: EffectPlan) -> TrapPlan:
    planner = _Planner(placement, effects)
    for instance in reversed(placement.instances):
        if instance in placement.steps and planner.recording:
            planner.walk(instance)
    looking = planner.guarded | planner.settle_before | planner.settle_after
    both = Effect.TRAP | Effect.DIVERGE
    return TrapPlan(
        frozenset(planner.recording),
        frozenset(planner.recording | _reaching(looking, placement)),
        frozenset(planner.guarded),
        frozenset(planner.settle_before),
        frozenset(planner.settle_after),
        polled=any(
            step.place is Place.GRID and both in effects.of(*step.nodes)
            for instance in placement.instances
            for step in placement.all_steps(instance)
        ),
    )


def _reaching(steps: set[Step], placement: PlacementPlan) -> set[Instance]:
    """The host functions that take one of the steps, themselves or in a callee."""
    found: set[Instance] = set()
    callees: set[str] = set()

    def reaches(step: Step) -> bool:
        match step:
            case Step(Place.HOST, (nodes.Call(callee=callee),)) if callee in callees:
                return True
        return step in steps

    for instance in placement.instances:  # callees first
        if any(map(reaches, placement.all_steps(instance))):
            found.add(instance)
            if instance.role is Role.HOST:
                callees.add(instance.function.name)
    return found


class _Planner:
    def __init__(self, placement: PlacementPlan, effects: EffectPlan) -> None:
        self._placement, self._effects = placement, effects
        # A kernel that may never end is awaited like one that traps, if anything could tell.
        can_tell = any(effect & ~Effect.DIVERGE for effect in effects.functions.values())
        self._awaited = Effect.TRAP | Effect.DIVERGE if can_tell else Effect.TRAP
        self.recording: set[Instance] = set()
        self.guarded: set[Step] = set()
        self.settle_before: set[Step] = set()
        self.settle_after: set[Step] = set()
        self._recording_callees: set[str] = set()
        self._called_while_waiting: set[str] = set()
        for instance in placement.instances:
            if instance in placement.steps and self._records(instance, instance.function.body):
                self.recording.add(instance)
                if instance.role is Role.HOST:
                    self._recording_callees.add(instance.function.name)

    def _records(self, instance: Instance, region: Region) -> bool:
        steps = self._placement.steps[instance][region]
        return any(self._step_records(instance, step) for step in steps)

    def _step_records(self, instance: Instance, step: Step) -> bool:
        if step.place is not Place.HOST:
            return step.is_kernel and bool(self._awaited & self._effects.of(*step.nodes))
        (node,) = step.nodes
        if isinstance(node, nodes.Call):
            return node.callee in self._recording_callees
        return any(self._records(instance, region) for region in node.regions)

    def walk(self, instance: Instance) -> None:
        is_callee = instance.role is Role.HOST
        waiting = is_callee and instance.function.name in self._called_while_waiting
        self._region(instance, instance.function.body, waiting)

    def _region(self, instance: Instance, region: Region, waiting: bool) -> bool:
        """Whether a trap may be waiting after the region, given whether one may before."""
        for step in self._placement.steps[instance][region]:
            if not step.is_kernel:
                waiting = self._host_step(instance, step, waiting)
                continue
            if waiting:
                self.guarded.add(step)
            waiting |= self._step_records(instance, step)
            if waiting and step.fetched:
                self.settle_after.add(step)
                waiting = False
        return waiting

    def _host_step(self, instance: Instance, step: Step, waiting: bool) -> bool:
        (node,) = step.nodes
        effect, records = self._effects.of(node), self._step_records(instance, step)
        launches = records or any(value.is_array for value in (*node.inputs, *node.results))
        downloads = isinstance(node, nodes.Index) and not node.result.is_array
        is_plain = step.place is Place.SERIAL or not (
            node.regions or (isinstance(node, nodes.Call) and launches)
        )
        if waiting and (downloads or (is_plain and effect) or _may_hang(node, effect)):
            self.settle_before.add(step)
            waiting = False
        if step.place is Place.SERIAL:
            return waiting
        if isinstance(node, nodes.Call) and waiting:
            self._called_while_waiting.add(node.callee)
        if isinstance(node, nodes.Switch):
            return True in [self._region(instance, arm, waiting) for arm in node.regions]
        if node.regions:
            if records and _may_hang(node, effect):  # every pass settles the one before
                self.settle_before.add(self._placement.steps[instance][node.body][0])
            self._region(instance, node.body, waiting or records)
        return waiting or records


def _may_hang(node: nodes.Node, effect: Effect) -> bool:
    return isinstance(node, nodes.Loop) and Effect.DIVERGE in effect

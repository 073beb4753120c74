"""A nest of maps with a team of threads for each cell, which share the cell's operators."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from mapal.emit import expressions
from mapal.emit.body import Body
from mapal.emit.code import Declare, Let, call
from mapal.emit.kernels.elements import combine_lambda, element_type, fields, packed
from mapal.emit.kernels.kernel import Kernel, Variants
from mapal.emit.kernels.sources import Source, swept, taking_operands
from mapal.emit.routine import Routine
from mapal.emit.schedules.sweeps import Sweep
from mapal.emit.schedules.teams import Operand, Teams
from mapal.ir import tuning
from mapal.ir.analysis.effects import Effect
from mapal.ir.analysis.links import makers_of
from mapal.ir.analysis.operators import is_orderless
from mapal.ir.analysis.placement import Step
from mapal.ir.nodes import (
    STREAM_LENGTH,
    Call,
    CheckDivisor,
    CheckIndex,
    Constant,
    Index,
    Map,
    Node,
    Prim,
    Reduce,
    Region,
    Scan,
    Size,
    StreamCall,
    Value,
)
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar


def launch_teams(host: Body, step: Step, schedule: Teams) -> None:
    kernel, plan = Kernel(host, step, "cells"), _plan(host, schedule)
    teams, phase = host.names.fresh("teams"), host.names.fresh("phase")
    joins = [node for node in schedule.operands if not isinstance(node, Map)]
    may_split = bool(joins) and "may_trap" not in schedule.traits
    if may_split:
        host.frame.lend(" + ".join(f"{plan}.scratch<{element_type(n.results)}>()" for n in joins))

    # With constant sizes the kernel knows its shape, and all that depends on it folds away.
    variants = None
    if all(size.constant is not None for size in _sizes(schedule)):
        kernel.out.add(Declare("constexpr Teams", shape := kernel.names.fresh("teams"), plan))
        traits = f"{shape}.traits"
    else:
        shape, traits = kernel.parameter("Teams", "teams", teams), _traits(*schedule.traits)
        if choices := {f"{teams}.has({some})": some for some in _layouts(schedule)}:
            layout = kernel.names.fresh("layout")
            variants, traits = Variants(f"int {layout}", choices, "0"), f"{traits} | {layout}"
    arguments = (shape, kernel.parameter("int", "phase", phase), "arena")[: 1 + 2 * may_split]
    team = kernel.names.fresh("team")
    kernel.out.do(f"Team<{traits}, {schedule.slots}, {schedule.length}> {call(team, *arguments)}")
    _TeamWriter(kernel, schedule, team).write()

    is_large = "columns" not in schedule.traits and {"rereads", "scans"} & {*schedule.traits}
    host.out.add(Let("Teams", teams, plan))
    with host.out.block(f"for (int {phase} = 0; {phase} < {teams}.phases; ++{phase})"):
        kernel.launch(
            f"{teams}.blocks({phase})",
            tuning.TEAM_MOST_THREADS if is_large else tuning.BLOCK_THREADS,
            tuning.TEAM_COLUMN_BLOCKS if {"columns", "stores"} <= {*schedule.traits} else 0,
            note="A team for each cell: lanes, warps or blocks, as the sizes ask.",
            fewer_threads=f"{teams}.threads()",
            variants=variants,
        )


def _traits(*names: str) -> str:
    return " | ".join(f"Teams::{name}" for name in names) or "0"


def _layouts(schedule: Teams) -> Iterator[str]:
    """The traits of sizes that are worth a copy of the kernel, the most telling first."""
    if "streams" in schedule.traits or ("columns" in schedule.traits and schedule.length == 1):
        yield _traits("alone")
        return
    holds = ["holds"] * ("rereads" in schedule.traits)
    if "mixed" not in schedule.traits and schedule.length > 1:
        yield _traits(*holds, "whole", *["warps"] * ("columns" not in schedule.traits))
    if holds and schedule.slots > 1:
        yield _traits(*holds, "brief")
    if holds:
        yield _traits(*holds)


def _sizes(schedule: Teams) -> Iterator[Poly]:
    yield from (axis.extent for axis in schedule.nest.axes)
    for node in schedule.operands:
        yield Poly.of(STREAM_LENGTH) if isinstance(node, StreamCall) else node.extent


def _plan(host: Body, schedule: Teams) -> str:
    """The runtime's `Teams`, which depends on the sizes alone."""
    cells = expressions.product([host.size(axis.extent) for axis in schedule.nest.axes])
    extents, inside = [], {v for axis in schedule.nest.axes for n in axis.nodes for v in n.results}
    for node in schedule.operands:
        if not isinstance(node, StreamCall):
            extents.append(host.size(node.extent))
        elif arrays := [value for value in node.inputs if value.is_array]:
            # A stream is likely to be the cell's part of the longest array that it reads.
            counts = call("longest", *dict.fromkeys(host.size(v.type.count) for v in arrays))
            is_shared = not inside.intersection(arrays)
            extents.append(f"{counts} / {call('at_least_one', cells)}" if is_shared else counts)
        else:
            extents.append(str(tuning.UNKNOWN_EXTENT))
    extent, *others = dict.fromkeys(extents)
    joins = sum(not isinstance(node, Map) for node in schedule.operands)
    numbers = (schedule.slots, schedule.length, schedule.least, schedule.most, joins)
    longest = call("longest", extent, *others) if others else extent
    return call("Teams", cells, longest, *map(str, numbers), _traits(*schedule.traits))


def _row_divisions(element: Region) -> Iterator[Node]:
    """Those of `f32` by something that the cell has computed, such as the row's sum."""
    own = makers_of(element.nodes)
    for node in element.nodes:
        if isinstance(node, Prim) and (node.op, node.result.type.scalar) == ("div", Scalar.F32):
            _, divisor = node.inputs
            if not (divisor in own or isinstance(divisor, Constant)):
                yield node


class _TeamWriter:
    def __init__(self, kernel: Kernel, schedule: Teams, team: str) -> None:
        self._kernel, self._schedule, self._team = kernel, schedule, team
        self._sources: dict[Operand, tuple[Source, str]] = {}  # and how to get it from an element
        nest = schedule.nest
        self._outputs = dict(zip(nest.body.results, nest.arrays, strict=True))

    def write(self) -> None:
        kernel, nest, cell = self._kernel, self._schedule.nest, f"{self._team}.cell"
        kernel.out.do(f"if ({self._team}.is_done) return")
        kernel.number_element(cell)
        indices = expressions.coordinates(cell, [kernel.size(axis.extent) for axis in nest.axes])
        for depth, (axis, index) in enumerate(zip(nest.axes, indices, strict=True)):
            kernel.let(axis.index, f"int32_t({index})", "ijk"[depth % 3])
            for node in axis.nodes:
                kernel.quote(node)
                if node in self._schedule.operands:
                    self._operator(node, self._schedule.operands[node])
                else:
                    kernel.node(node)
        scalars = [p for p in zip(nest.body.results, nest.arrays, strict=True) if not p[0].is_array]
        if scalars:
            with kernel.out.block(f"if ({self._team}.leads())"):
                for value, array in scalars:
                    kernel.store(kernel.text(array), cell, kernel.text(value))

    def _operator(self, node: Node, operands: Mapping[Index, Operand]) -> None:
        kernel, team = self._kernel, self._team
        may_trap = Effect.TRAP in kernel.plans.effects.of(node)
        if may_trap:
            kernel.out.do(call("hold_traps", team, "traps"))
        if isinstance(node, StreamCall):
            with self._inlined(node) as operator:
                self._operator_itself(operator, {})
        else:
            self._operator_itself(node, operands)
        kernel.give_up = "return"
        if may_trap:
            kernel.out.do(f"if (record_first_trap({team}, traps)) return")
        if not isinstance(node, Map):
            kernel.out.do(f"if ({team}.is_done) return")

    def _operator_itself(self, node: Node, operands: Mapping[Index, Operand]) -> None:
        kernel, team = self._kernel, self._team
        elements, extent = self._elements(node, operands), kernel.size(node.extent)
        match node:
            case Reduce():
                arguments = (packed(kernel, node.inputs), extent, elements.text)
                method = f"{team}.template reduce<{str(is_orderless(node.combine)).lower()}>"
                total = call(method, *arguments, combine_lambda(kernel, node.combine))
                name = kernel.names.fresh(node.results[0].name, "total")
                kernel.out.add(Declare(f"const {elements.type}", name, total))
                kernel.texts |= zip(node.results, fields(name, len(node.results)), strict=True)
            case Scan():
                combine = combine_lambda(kernel, node.combine)
                rows = map(self._row, node.results)
                kernel.out.do(call("scan_in_team", team, extent, elements.text, combine, *rows))
            case _:
                self._map(node, elements, extent)

    def _map(self, node: Node, elements: Source, extent: str) -> None:
        """A map that later operators read is held, and one that is a result is stored."""
        kernel, width = self._kernel, len(node.results)
        read = {operand for reads in self._schedule.operands.values() for operand in reads.values()}
        if read.intersection(node.results):
            elements = self._held(node.results[0].name, extent, elements)
        patterns = dict(zip(node.results, fields("{}", width), strict=True))
        self._sources |= {value: (elements, pattern) for value, pattern in patterns.items()}
        if not self._outputs.keys().isdisjoint(node.results):
            rows = map(self._row, node.results)
            kernel.out.do(call(f"{self._team}.store", extent, elements.text, *rows))

    def _row(self, value: Value) -> str:
        if value not in self._outputs:
            return "Nowhere{}"
        kernel, cell = self._kernel, f"{self._team}.cell"
        array, length = kernel.text(self._outputs[value]), kernel.size(value.type.count)
        if self._schedule.turns:
            width = kernel.size(self._schedule.nest.axes[-1].extent)
            return call("column_of", array, length, width, cell)
        return expressions.shifted(array, f"{cell} * {length}")

    def _held(self, wish: str, extent: str, source: Source) -> Source:
        name = self._kernel.names.fresh(f"{wish}_held")
        self._kernel.out.add(
            Declare("const auto", name, call(f"{self._team}.hold", extent, source.text))
        )
        return Source(name, source.type)

    def _source(self, operand: Operand) -> tuple[Source, str]:
        if operand not in self._sources:
            assert isinstance(operand, Sweep)
            source = swept(self._kernel, operand)
            if operand in self._schedule.reread:
                extent = self._kernel.size(operand.extent)
                source = self._held(self._kernel.text(operand.array), extent, source)
            self._sources[operand] = source, "{}"
        return self._sources[operand]

    def _elements(self, node: Node, operands: Mapping[Index, Operand]) -> Source:
        kernel, region = self._kernel, node.regions[0]
        reads = {read: self._source(operand) for read, operand in operands.items()}
        for read, (source, pattern) in reads.items():
            if region.nodes == (read,) and region.results == read.results and pattern == "{}":
                return source
        kernel.row_divisions.update(_row_divisions(region))
        name = kernel.names.fresh(node.results[0].name * isinstance(node, Map), "elements")
        type_, kernel.give_up = element_type(region.results), "return {}"
        opening = f"{'' if self._is_used(node) else '[[maybe_unused]] '}const auto {name} = "
        if self._can_hope(region):
            hopeful, passes = kernel.names.fresh("hopeful"), kernel.names.fresh("passes")
            with taking_operands(
                kernel, f"const auto {hopeful} = ", region.params[0], reads, type_, passes
            ):
                kernel.region(region)
                kernel.out.do(f"return {packed(kernel, region.results)}")
            opening += f"each_or_trap({hopeful}, "
        else:
            opening += "each_of("
        with taking_operands(kernel, opening, region.params[0], reads, type_):
            if kernel.plans.effects.of(node):
                kernel.number_element(f"uint32_t({kernel.text(region.params[0])})")
            kernel.region(region)
            kernel.out.do(f"return {packed(kernel, region.results)}")
        return Source(name, type_)

    def _can_hope(self, element: Region) -> bool:
        """Whether it checks what it reads, and could go on harmlessly past a check that fails."""
        effects = self._kernel.plans.effects

        def is_harmless(node: Node) -> bool:
            if isinstance(node, Call):
                return not (effects.of(node) or self._kernel.plans.work.of(node).uses_arrays)
            return isinstance(node, Prim | Size | Index | CheckIndex | CheckDivisor)

        is_checked = any(isinstance(node, CheckIndex) for node in element.nodes)
        return is_checked and all(map(is_harmless, element.nodes))

    def _is_used(self, node: Node) -> bool:
        read = self._kernel.host.routine.uses.last_read[self._schedule.nest.body]
        return not isinstance(node, Map) or any(value in read for value in node.results)

    @contextmanager
    def _inlined(self, node: StreamCall) -> Iterator[Node]:
        """The one operator of a stream's function, written here for the team to share it."""
        kernel, caller = self._kernel, self._kernel.routine
        callee = kernel.plans.program.functions[node.callee]
        sizes = [kernel.atom(node.inputs[0]), *map(kernel.size, node.sizes[1:])]
        arguments = [kernel.text(v) if v.is_array else kernel.atom(v) for v in node.inputs]
        kernel.texts |= zip(callee.body.params, arguments, strict=True)
        kernel.routine = Routine(kernel.module, callee)
        kernel.routine.sizes = {
            size: f"int64_t({text})" if text.isdigit() else text
            for size, text in zip(callee.sizes, sizes, strict=True)
        }
        yield callee.body.nodes[0]
        results = [kernel.text(value) for value in callee.body.results]
        kernel.routine = caller
        kernel.texts |= zip(node.results, results, strict=True)

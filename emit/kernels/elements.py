"""Elements as C++ values, and the lambdas through which the runtime's templates handle them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mapal.emit.code import Assign, bare, call
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.runs import each_in_run, map_on_run, store_runs
from mapal.emit.schedules.line import Line
from mapal.ir.analysis.cellwise import cell_operator
from mapal.ir.analysis.folds import FoldPlan
from mapal.ir.analysis.slices import values_read
from mapal.ir.nodes import Fold, Map, Region, Value


def element_type(values: Sequence[Value]) -> str:
    types = [value.type.scalar.cxx for value in values]
    return types[0] if len(types) == 1 else f"Fields<{', '.join(types)}>"


def packed(kernel: Kernel, values: Sequence[Value]) -> str:
    return element_of([kernel.text(value) for value in values])


def element_of(texts: Sequence[str]) -> str:
    return bare(texts[0]) if len(texts) == 1 else call("make_fields", *texts)


def fields(element: str, count: int) -> list[str]:
    return [element] if count == 1 else [f"field_of<{k}>({element})" for k in range(count)]


@contextmanager
def run_lambda(kernel: Kernel, line: Line, name: str, *more: str) -> Iterator[str]:
    """`name(first, count, ...)`, at the point where an element is computed. Gives its lane.

    A map that leads the step is computed and stored first.
    """
    first, count = kernel.names.fresh("first"), kernel.names.fresh("count")
    parameters = ", ".join([f"[[maybe_unused]] int64_t {first}", f"int {count}", *more])
    kernel.give_up = "return"
    with kernel.out.block(f"const auto {name} = [&]({parameters})", ";"):
        leader = kernel.step.nodes[0]
        held = map_on_run(kernel, line, leader, first, count, {}) if isinstance(leader, Map) else {}
        store_runs(kernel, held, first, count)
        with each_in_run(kernel, line, first, count, held) as lane:
            yield lane


def load_lambda(kernel: Kernel, line: Line, values: Sequence[Value]) -> str:
    """`load(first, count, run)` fills the run with `values` of that many elements."""
    load, run = kernel.names.fresh("load"), kernel.names.fresh("run")
    with run_lambda(kernel, line, load, f"auto& {run}") as lane:
        kernel.out.add(Assign(f"{run}.at[{lane}]", packed(kernel, values)))
    return load


def store_lambda(kernel: Kernel, line: Line, arrays: Sequence[Value]) -> str:
    """`store(first, count, run)` writes the arrays, or else those of the map that ends the step."""
    store, first, count, run = map(kernel.names.fresh, ("store", "first", "count", "run"))
    head = f"const auto {store} = [&](int64_t {first}, int {count}, const auto& {run})"
    with kernel.out.block(head, ";"):
        runs = [f"run_of_field<{k}>({run})" for k in range(len(arrays))]
        held = dict(zip(arrays, runs if len(runs) > 1 else [run], strict=True))
        for sequel in kernel.step.nodes[1:]:
            held = map_on_run(kernel, line, sequel, first, count, held)
        store_runs(kernel, held, first, count)
    return store


def advance_lambda(kernel: Kernel, fold: Fold, plan: FoldPlan, state: Sequence[str]) -> str:
    """`advance(k, element)` takes the `state` one step on, given what was computed ahead."""
    advance, at, element = map(kernel.names.fresh, ("advance", "at", "element"))
    parameters = f"[[maybe_unused]] int64_t {at}, {element_type(plan.handed)} {element}"
    with kernel.out.block(f"const auto {advance} = [&]({parameters})", ";"):
        kernel.let(fold.body.params[0], f"int32_t({at})", "k")
        kernel.texts |= zip(plan.handed, fields(element, len(plan.handed)), strict=True)
        kernel.sequence(plan.chain)
        kernel.assign(state, fold.body.results)
    return advance


def combine_lambda(kernel: Kernel, region: Region) -> str:
    """`combine(left, right)` on scalars, or on one cell of arrays that are joined cell by cell."""
    operator = cell_operator(region)
    assert operator is not None, "spell_out_operators leaves a kernel no other"
    type_, width = element_type(region.results), len(region.results)
    combine, *sides = map(kernel.names.fresh, ("combine", "left", "right"))
    read = {*operator.results, *values_read(operator.nodes)}
    used = {sides[k // width] for value, k in operator.operands.items() if value in read}
    operands = [f"{type_} {side}" if side in used else type_ for side in sides]
    texts = [field for side in sides for field in fields(side, width)]
    kernel.give_up, returns = "return {}", f" -> {type_}" * kernel.has_traps
    with kernel.out.block(f"const auto {combine} = [&]({', '.join(operands)}){returns}", ";"):
        kernel.texts |= {value: texts[k] for value, k in operator.operands.items()}
        kernel.sequence(operator.nodes)
        kernel.out.do(f"return {packed(kernel, operator.results)}")
    return combine

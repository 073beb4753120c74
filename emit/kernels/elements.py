"""Elements as C++ values, and the lambdas through which the runtime's templates handle them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mapal.emit.code import Assign, bare, call
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.runs import each_in_run
from mapal.emit.kernels.schedule import Line
from mapal.ir.nodes import Region, Value


def element_type(values: Sequence[Value]) -> str:
    types = [value.type.scalar.cxx for value in values]
    return types[0] if len(types) == 1 else f"Fields<{', '.join(types)}>"


def packed(kernel: Kernel, values: Sequence[Value]) -> str:
    texts = [bare(kernel.text(value)) for value in values]
    return texts[0] if len(texts) == 1 else call("make_fields", *texts)


def fields(element: str, count: int) -> list[str]:
    return [element] if count == 1 else [f"field_of<{k}>({element})" for k in range(count)]


@contextmanager
def run_lambda(kernel: Kernel, line: Line, name: str, *more: str) -> Iterator[str]:
    """`name(first, count, ...)`, at the point where an element is computed. Gives its lane."""
    first, count = kernel.names.fresh("first"), kernel.names.fresh("count")
    parameters = ", ".join([f"[[maybe_unused]] int64_t {first}", f"int {count}", *more])
    kernel.give_up = "return"
    with (
        kernel.out.block(f"const auto {name} = [&]({parameters})", ";"),
        each_in_run(kernel, line.axis, line.runs, first, count, first) as lane,
    ):
        yield lane


def load_lambda(kernel: Kernel, line: Line, values: Sequence[Value]) -> str:
    """`load(first, count, run)` fills the run with `values` of that many elements."""
    load, run = kernel.names.fresh("load"), kernel.names.fresh("run")
    with run_lambda(kernel, line, load, f"auto& {run}") as lane:
        kernel.out.add(Assign(f"{run}.at[{lane}]", packed(kernel, values)))
    return load


def combine_lambda(kernel: Kernel, region: Region) -> str:
    type_, width = element_type(region.results), len(region.results)
    combine, left, right = map(kernel.names.fresh, ("combine", "left", "right"))
    read = kernel.routine.uses.last_read[region]
    sides = {left: region.params[:width], right: region.params[width:]}
    operands = [
        f"{type_} {side}" if read.keys() & set(params) else type_ for side, params in sides.items()
    ]
    kernel.give_up, returns = "return {}", f" -> {type_}" * kernel.has_traps
    with kernel.out.block(f"const auto {combine} = [&]({', '.join(operands)}){returns}", ";"):
        for side, params in sides.items():
            kernel.texts |= zip(params, fields(side, width), strict=True)
        kernel.region(region)
        kernel.out.do(f"return {packed(kernel, region.results)}")
    return combine

"""The kernel for products on tensor cores: the runtime multiplies, and this adds the epilogue."""

from __future__ import annotations

from mapal.emit import expressions
from mapal.emit.account import Launch
from mapal.emit.body import Body
from mapal.emit.code import Block, Parameter, bare, call, lambda_head, string_literal
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.schedules.product import Factor, Product
from mapal.ir.analysis.placement import Step
from mapal.ir.poly import Poly

_INTEGER_NOTE = "Tiles on tensor cores, in a build for sm_80 or later. Else slow software."
_FLOAT_NOTE = "Tiles on Hopper's tensor cores, in a build for sm_90 or sm_90a. Else slow software."


def launch_product(host: Body, step: Step, product: Product) -> None:
    kernel = Kernel(host, step, "product")
    given, tile = kernel.names.fresh("product"), kernel.names.fresh("tile")
    with kernel.out.block(f"each_product_tile({given}, [&](auto&& {tile})", ");"):
        _write_tile(kernel, product, tile)
    scalar = product.factors[0].array.type.scalar
    along_k = (str(factor.step == Poly.of(1)).lower() for factor in product.factors)
    type_ = f"Product<{scalar.cxx}, {', '.join(along_k)}>"
    note = _FLOAT_NOTE if scalar.is_float else _INTEGER_NOTE
    parameter = Parameter(f"const __grid_constant__ {type_}", given)
    name, arguments = kernel.finish(
        f"__global__ void MAPAL_PRODUCT_BOUNDS({type_})", note, parameter
    )
    host.account.events.append(
        Launch(name, note, "", 0, True, "", None, frozenset([product.total]))
    )
    launch = (string_literal(name), f"kernels::{name}", _described(host, product, type_))
    host.out.do(call("launch_product", "ctx", *launch, *arguments))


def _described(host: Body, product: Product, type_: str) -> str:
    *batch, rows, columns = (axis.extent for axis in product.nest.axes)

    def side(factor: Factor, extent: Poly) -> str:
        sizes = map(host.size, (extent, factor.stride, factor.step))
        return f"{{{', '.join(map(bare, (host.text(factor.array), *sizes)))}}}"

    sides = map(side, product.factors, (rows, columns))
    count = expressions.product([host.size(extent) for extent in batch])
    return call(type_, *sides, host.size(product.total.extent), count)


def _first_offset(kernel: Kernel, factor: Factor) -> str:
    terms = (kernel.offset(r.array, [*map(kernel.text, r.indices)]) for r in factor.reads)
    return " + ".join(term for term in terms if term != "0") or "0"


def _write_tile(kernel: Kernel, product: Product, tile: str) -> None:
    *batch, rows, columns = product.nest.axes
    kernel.locate(batch, f"{tile}.batch", "batch")
    kernel.sequence([node for axis in batch for node in axis.nodes])
    kernel.texts |= dict.fromkeys([rows.index, columns.index, *product.total.body.params], "0")
    for node in product.arithmetic:
        kernel.node(node)
    starts = [_first_offset(kernel, factor) for factor in product.factors]
    given = {rows.index: "i", columns.index: "j", product.total.result: "sum"}
    kernel.texts |= {value: kernel.names.fresh(wish) for value, wish in given.items()}
    with kernel.out.aside() as epilogue:
        kernel.sequence([n for n in (*rows.nodes, *columns.nodes) if n is not product.total])
        kernel.out.do(f"return {call('make_fields', *map(kernel.text, product.nest.body.results))}")
    parameters = {kernel.text(value): value.type.scalar.cxx for value in given}
    head = f"{tile}.multiply({', '.join(starts)}, {lambda_head(parameters, epilogue)}"
    arrays = "".join(f", {kernel.text(array)}" for array in product.nest.arrays)
    kernel.out.add(Block(head, epilogue, f"{arrays});"))

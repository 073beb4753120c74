"""A nest of maps around an `MmaSum`: a batch of matrix products, each with its epilogue."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from mapal.emit import expressions
from mapal.emit.account import Launch
from mapal.emit.body import Body
from mapal.emit.code import Block, Parameter, bare, call, names_used, string_literal
from mapal.emit.kernels.kernel import Kernel
from mapal.emit.kernels.nest import Addresses, Axis, Nest, find_nest
from mapal.ir.analysis.placement import Step
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.products import is_worth_tiles
from mapal.ir.nodes import Index, Map, MmaSum, Node, Prim, Size, Value
from mapal.ir.poly import Poly
from mapal.ir.program import Function

_INTEGER_NOTE = "Tiles on tensor cores, in a build for sm_80 or later. Else slow software."
_FLOAT_NOTE = "Tiles on Hopper's tensor cores, in a build for sm_90 or sm_90a. Else slow software."


@dataclass(frozen=True, slots=True)
class Factor:
    """A matrix whose elements lie `stride` apart by row or column, and `step` apart by `k`."""

    reads: tuple[Index, ...]  # from the array, through its subarrays, to an element
    stride: Poly
    step: Poly

    @property
    def array(self) -> Value:
        return self.reads[0].array


@dataclass(frozen=True, slots=True)
class Product:
    """The last two axes are the rows and the columns, and those before them the batch."""

    nest: Nest
    total: MmaSum
    factors: tuple[Factor, Factor]
    arithmetic: tuple[Node, ...]  # what their indices need, after the batch's own nodes


def find_product(node: Node, function: Function, plans: Plans) -> Product | None:
    if not isinstance(node, Map) or plans.effects.of(node):
        return None
    nest = find_nest(node, plans)
    inside = nest.axes[-1].nodes
    totals = [inner for inner in inside if isinstance(inner, MmaSum)]
    if len(totals) != 1 or len(nest.axes) < 2 or plans.work.of(*inside).makes_arrays:
        return None
    (total,), (*_, rows, columns) = totals, nest.axes
    if not is_worth_tiles(rows.extent, columns.extent, total.extent):
        return None
    addresses, values = Addresses(node, function, plans), plans.bounds[function.name].values
    accesses = {access.node.result: access for access in addresses.of(total.body.nodes)}
    makers = {value: inner for inner in node.body.walk() for value in inner.results}
    moving = [*rows.nodes, *columns.nodes, *total.body.nodes]
    positions = [rows.index, columns.index, *total.body.params]
    local = {*positions, *(value for inner in moving for value in inner.results)}

    def factor(element: Value, axis: Axis) -> Factor | None:
        access = accesses.get(element)
        by_axis = access and access.offset.linear_in(addresses.symbol(axis.index))
        by_step = by_axis and by_axis[1].linear_in(addresses.symbol(positions[-1]))
        if not (access and by_axis and by_step):
            return None
        stride, (step, start) = by_axis[0], by_step
        are_sizes = values.keys().isdisjoint([*stride.symbols, *step.symbols])
        if not are_sizes or not local.isdisjoint(map(values.get, start.symbols)):
            return None
        reads = [access.node]
        while isinstance(view := makers.get(reads[0].array), Index):
            reads.insert(0, view)
        return Factor(tuple(reads), stride, step)

    a, b = map(factor, total.body.results, (rows, columns))
    if not (a and b):
        return None
    arithmetic = _needed(moving, {index for read in a.reads + b.reads for index in read.indices})
    is_plain = all(isinstance(inner, Prim | Size) for inner in arithmetic)
    return Product(nest, total, (a, b), arithmetic) if is_plain else None


def _needed(nodes: Sequence[Node], wanted: set[Value]) -> tuple[Node, ...]:
    found = []
    for node in reversed(nodes):
        if wanted.intersection(node.results):
            found.append(node)
            wanted = wanted.union(node.inputs)
    return tuple(reversed(found))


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
    indices = expressions.coordinates(f"{tile}.batch", [kernel.size(a.extent) for a in batch])
    for axis, index in zip(batch, indices, strict=True):
        kernel.let(axis.index, f"int32_t({index})", "batch")
        kernel.sequence(axis.nodes)
    kernel.texts |= dict.fromkeys([rows.index, columns.index, *product.total.body.params], "0")
    for node in product.arithmetic:
        kernel.node(node)
    starts = [_first_offset(kernel, factor) for factor in product.factors]
    given = {rows.index: "i", columns.index: "j", product.total.result: "sum"}
    kernel.texts |= {value: kernel.names.fresh(wish) for value, wish in given.items()}
    with kernel.out.aside() as epilogue:
        kernel.sequence([n for n in (*rows.nodes, *columns.nodes) if n is not product.total])
        kernel.out.do(f"return {call('make_fields', *map(kernel.text, product.nest.body.results))}")
    used = names_used(epilogue)
    parameters = (
        v.type.scalar.cxx + f" {kernel.text(v)}" * (kernel.text(v) in used) for v in given
    )
    head = f"{tile}.multiply({', '.join(starts)}, {call('[&]', *parameters)}"
    arrays = "".join(f", {kernel.text(array)}" for array in product.nest.arrays)
    kernel.out.add(Block(head, epilogue, f"{arrays});"))

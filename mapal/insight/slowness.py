"""Warnings of what will be slow, each with its mend."""

from __future__ import annotations

from collections.abc import Iterator

from mapal.emit.account import Crossing, DeviceCopy, Launch, Transfer
from mapal.emit.schedules.addresses import Addresses
from mapal.insight.explanation import Slowness
from mapal.ir import tuning
from mapal.ir.analysis.loops import plan_loop
from mapal.ir.analysis.placement import Place, Step
from mapal.ir.analysis.plans import Plans
from mapal.ir.analysis.products import is_large_product
from mapal.ir.nodes import Fold, Loop, MmaSum, Node, Span, walk
from mapal.ir.program import Function

_SECTOR_BYTES = 32  # memory is fetched in these, so from this stride on no two threads share one


def _at(span: Span, kind: str, message: str, hint: str) -> Slowness:
    return Slowness(span.line, span.column, kind, message, hint)


def slow_in_a_loop(event: Transfer | DeviceCopy, span: Span, loop: Span) -> Iterator[Slowness]:
    each = f"on every pass of the loop on line {loop.line}"
    match event:
        case DeviceCopy():
            hint = "read an array first and update it last, and then it is updated in place"
            yield _at(span, "copy_in_loop", f"an array is copied {each}", hint)
        case Transfer(Crossing.READ_BACK | Crossing.MIRROR):
            message = f"the host waits to read a value back from the device {each}"
            hint = "count the passes, test only after several, or print after the loop"
            yield _at(span, "read_back_in_loop", message, hint)
        case Transfer(Crossing.TRAP_CHECK):
            message = f"the host waits to look for a trap {each}"
            hint = "guard or `clamp` the indices whose checks are kept, or count the passes"
            yield _at(span, "read_back_in_loop", message, hint)


def slow_in_a_kernel(
    launch: Launch, step: Step, function: Function, plans: Plans
) -> Iterator[Slowness]:
    yield from _software_products(launch, step)
    for node in step.nodes:
        if step.place is Place.THREAD or isinstance(node, Fold):
            yield from _serial(node, plans)
        elif launch.lanes is not None and plans.work.of(node).is_wide:
            yield from _strided(launch, node, Addresses(node, function, plans))


def _software_products(launch: Launch, step: Step) -> Iterator[Slowness]:
    products = filter(is_large_product, walk(step.nodes))
    sums = (
        node for product in products for node in product.body.walk() if isinstance(node, MmaSum)
    )
    for span in dict.fromkeys(node.span for node in sums if node not in launch.staged):
        message = "this `mma` is in serial code, where slow software stands in for the tensor cores"
        hint = "within a map, keep it out of guards, folds and loops, and from between two checks"
        yield _at(span, "software_mma", message, hint)


def _serial(node: Node, plans: Plans) -> Iterator[Slowness]:
    """The outermost long folds and loops of one thread."""
    is_long = plans.work.of(node).steps > tuning.LAUNCH_STEPS
    if isinstance(node, Fold) and is_long:
        message = "this fold runs on one thread, as each step needs the one before"
        hint = "`reduce`, `sum` and `scan` run in parallel, in a fixed order of their own"
        yield _at(node.span, "serial_fold", message, hint)
    elif isinstance(node, Loop) and (is_long or plan_loop(node).passes is None):
        hint = "`map`, `scan` and `scatter` spread such work over the whole GPU"
        yield _at(node.span, "serial_loop", "this loop runs on one thread of the GPU", hint)
    else:
        for inner in (inner for region in node.regions for inner in region.nodes):
            yield from _serial(inner, plans)


def _strided(launch: Launch, node: Node, addresses: Addresses) -> Iterator[Slowness]:
    assert launch.lanes is not None
    plain = (inner for inner in walk([node]) if inner not in launch.staged)
    for access in addresses.of(plain):
        line = access.offset.linear_in(addresses.symbol(launch.lanes))
        if line is None:
            continue
        stride, array = line[0], access.array
        if (
            stride.constant is None
            or abs(stride.constant) * array.type.scalar.bytes >= _SECTOR_BYTES
        ):
            name = f"`{array.name}`" if array.name else "an array"
            apart = stride if all(symbol.name for symbol in stride.symbols) else "many"
            message = f"neighbouring threads read {name} {apart} elements apart"
            hint = "let the innermost map run along the last axis, or `transpose` the array once"
            yield _at(access.node.span, "strided_access", message, hint)

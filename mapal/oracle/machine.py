"""What each node does."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mapal.ir import nodes
from mapal.ir.nodes import Node, Region
from mapal.ir.poly import Symbol
from mapal.ir.program import Entry, Program
from mapal.ir.scalar_ops import ScalarOp, row_of
from mapal.oracle import orders, products
from mapal.oracle.batches import MAX_LANES, Fuel, Stalled, run_in_order
from mapal.oracle.frames import Dimensions, Frame
from mapal.oracle.lanes import (
    SERIAL,
    Datum,
    Lanes,
    Selection,
    View,
    contents,
    from_rows,
    index,
    select,
    to_rows,
    update,
    varies,
)
from mapal.oracle.outcome import Finished, Outcome, OutOfFuel, Stop, Trapped
from mapal.oracle.scopes import Scopes
from mapal.oracle.store import Store
from mapal.oracle.text import form_text

REDUCE_BLOCK = 1 << 20  # a power of two, so that each block is a subtree

Data: TypeAlias = Sequence[Datum]
# A body's arguments, from an element's number and the arrays that are being walked.
Arguments: TypeAlias = Callable[[Datum, Data], Data]


def run(
    program: Program,
    entry: Entry,
    sizes: Mapping[Symbol, int],
    arguments: Sequence[Any],
    output: Callable[[str], object],
    fuel: int | None = None,
) -> Outcome:
    """Calls `entry` with one argument for each port that is not a size. They must fit.

    `output` gets what the program prints. `fuel` limits the passes of all loops together, counted
    in program order; folds always end, and are free.
    """
    body = program.functions[entry.function].body
    given = [
        SERIAL.adopt(np.asarray(argument, param.type.scalar.dtype))
        for param, argument in zip(body.params, arguments, strict=True)
    ]
    machine = _Machine(program, output, Fuel(math.inf if fuel is None else fuel))
    try:
        results = machine.region(body, Frame(SERIAL, Dimensions(sizes)), given)
    except Stop as stop:
        return stop.outcome
    return Finished(tuple(np.array(contents(result), order="C") for result in results))


def _number(element: Datum, arrays: Data) -> Data:
    return [element]


def _at(element: Datum, arrays: Data) -> Data:
    return [index(array, [element]) for array in arrays]


def _neighbours(pair: Datum, arrays: Data) -> Data:
    return [index(array, [2 * pair + side]) for side in (0, 1) for array in arrays]


def _along(lanes: Lanes, position: int | slice) -> tuple[int | slice, ...]:
    """The NumPy index of `position` in the array of every lane."""
    return (slice(None), position) if lanes.shape else (position,)


def _write(targets: Sequence[NDArray[Any]], position: Any, data: Data) -> None:
    for target, datum in zip(targets, data, strict=True):
        target[position] = contents(datum)


class _Machine:
    def __init__(self, program: Program, output: Callable[[str], object], fuel: Fuel) -> None:
        self._functions = program.functions
        self._output = output
        self._fuel = fuel
        self._scopes = Scopes()
        self._operations: dict[Node, ScalarOp] = {}
        self._dimensions: dict[tuple[tuple[Symbol, int], ...], Dimensions] = {}

    def region(self, region: Region, frame: Frame, arguments: Data = ()) -> Data:
        values = frame.values
        values.update(zip(region.params, arguments, strict=True))
        for node, dead in self._scopes[region].steps:
            results = self._node(node, frame, frame.read(node.inputs))
            values.update(zip(node.results, results, strict=True))
            for value in dead:
                del values[value]
        return frame.read(region.results)

    def _node(self, node: Node, frame: Frame, inputs: Data) -> Data:
        match node:
            case nodes.Prim():
                if node not in self._operations:
                    self._operations[node] = row_of(node)
                return [self._operations[node].evaluate(inputs, node.result.type.scalar)]
            case nodes.Index():
                return [index(inputs[0], inputs[1:])]
            case nodes.CheckIndex():
                return [_check_index(node, inputs[0], frame.dimensions[node.extent])]
            case nodes.Switch():
                return self._switch(node, frame, inputs[0])
            case nodes.Update():
                return [update(frame.lanes, inputs[0], inputs[1:-1], inputs[-1])]
            case nodes.CheckDivisor():
                if not inputs[0].all():
                    raise Stop(Trapped("div_zero", node.span, "division by zero"))
                return inputs
            case nodes.Size():
                return [np.int32(frame.dimensions[node.extent])]
            case nodes.StreamCall():
                return self._stream_call(node, frame, inputs)
            case nodes.Call():
                return self._call(node, frame, inputs)
            case nodes.Map():
                return self._map(node, frame)
            case nodes.Fold():
                for element in range(frame.dimensions[node.extent]):
                    inputs = self.region(node.body, frame, [np.int32(element), *inputs])
                return inputs
            case nodes.Reduce():
                return self._reduce(node, frame, inputs)
            case nodes.Scan():
                prefixes = orders.scan(self._combine(node, frame), self._elements(node, frame))
                return [from_rows(frame.lanes, rows) for rows in prefixes]
            case nodes.Filter():
                counts, *kept = orders.compact(*self._elements(node, frame))
                count = counts if frame.lanes.shape else counts[0]
                return [count, *(from_rows(frame.lanes, rows) for rows in kept)]
            case nodes.Scatter():
                return self._scatter(node, frame, inputs)
            case nodes.Sort():
                numbers = to_rows(frame.lanes, inputs[0])
                order = orders.argsort(numbers).astype(np.int32)
                rows = order if node.gives_positions else np.take_along_axis(numbers, order, 1)
                return [from_rows(frame.lanes, rows)]
            case nodes.Mma():
                lanes = frame.lanes if any(map(varies, inputs)) else SERIAL
                return [_multiply(node, replace(frame, lanes=lanes), inputs)]
            case nodes.MmaSum():
                factors = self._tabulate(node.body, frame, range(frame.dimensions[node.extent]))
                return [_multiply(node, frame, factors)]
            case nodes.Loop():
                return self._loop(node, frame, inputs)
            case nodes.Table():
                return [View(Store(node.data))]
            case nodes.Pack():
                return [_pack(node, frame, inputs)]
            case nodes.Blank():
                zero = node.result.type.scalar.dtype.type(0)
                return [View(Store(np.broadcast_to(zero, frame.shape(node.result))))]
            case nodes.Copy():
                return inputs
            case nodes.Print():
                self._output(form_text(node.form, [contents(datum) for datum in inputs]))
                return []
            case nodes.Time():
                return [np.float64(time.perf_counter() * 1000)]
        raise TypeError(f"unknown node {type(node).__name__}")

    def _call(self, node: nodes.Call, frame: Frame, arguments: Data, *length: int) -> Data:
        callee = self._functions[node.callee]
        given = [*length, *(frame.dimensions[size] for size in node.sizes[len(length) :])]
        sizes = tuple(zip(callee.sizes, given, strict=True))
        if sizes not in self._dimensions:
            self._dimensions[sizes] = Dimensions(dict(sizes))
        return self.region(callee.body, Frame(frame.lanes, self._dimensions[sizes]), arguments)

    def _stream_call(self, node: nodes.StreamCall, frame: Frame, arguments: Data) -> Data:
        """Lanes whose streams have one length run together."""
        lengths = arguments[0]
        if not varies(lengths):
            return self._call(node, frame, arguments, int(lengths))
        merged = frame.allocate(node.results)
        for length in np.unique(lengths):
            taken = np.flatnonzero(lengths == length)
            given = [select(argument, taken) for argument in arguments]
            _write(merged, taken, self._call(node, frame.select(taken, ()), given, int(length)))
        return [frame.lanes.adopt(data) for data in merged]

    def _switch(self, node: nodes.Switch, frame: Frame, selector: Datum) -> Data:
        """Each arm runs on just the lanes that take it."""
        labels = node.labels
        if not varies(selector) or (selector == selector[0]).all():
            label = int(selector[0] if varies(selector) else selector)
            return self.region(node.regions[labels.index(label) if label in labels else -1], frame)
        masks = [selector == label for label in labels]
        masks.append(np.isin(selector, np.array(labels, selector.dtype), invert=True))
        merged = frame.allocate(node.results)
        for arm, mask in zip(node.regions, masks, strict=True):
            if (taken := np.flatnonzero(mask)).size:
                inner = frame.select(taken, self._scopes[arm].captures)
                _write(merged, taken, self.region(arm, inner))
        return [frame.lanes.adopt(data) for data in merged]

    def _loop(self, node: nodes.Loop, frame: Frame, carried: Data) -> Data:
        """Lanes drop out as they leave the loop, and their results wait in `merged`."""
        inner, running = frame, frame.lanes.numbers
        merged = None
        passes = 0
        while True:
            self._fuel.left -= inner.lanes.count
            if self._fuel.left < 0:
                raise Stop(OutOfFuel(node.span))
            if (passes := passes + 1) > inner.lanes.patience:
                raise Stalled(int(inner.lanes.origins[0]))
            again, *carried = self.region(node.body, inner, carried)
            if again.all() if varies(again) else again:
                continue
            if not again.any():
                break
            merged = merged or frame.allocate(node.results)
            staying, leaving = np.flatnonzero(again), np.flatnonzero(~again)
            _write(merged, running[leaving], [select(datum, leaving) for datum in carried])
            carried = [select(datum, staying) for datum in carried]
            inner = inner.select(staying, self._scopes[node.body].captures)
            running = running[staying]
        if merged is None:
            return carried
        _write(merged, running, carried)
        return [frame.lanes.adopt(data) for data in merged]

    def _map(self, node: nodes.Map, frame: Frame) -> Data:
        scope = self._scopes[node.body]
        # What all lanes agree on is computed once, unless each of them must pay fuel for it.
        if not (scope.may_loop or any(map(varies, frame.read(scope.captures)))):
            frame = replace(frame, lanes=SERIAL)
        return self._tabulate(node.body, frame, range(frame.dimensions[node.extent]))

    def _reduce(self, node: nodes.Reduce, frame: Frame, initial: Data) -> Data:
        elements = range(frame.dimensions[node.extent])
        blocks = [elements[start : start + REDUCE_BLOCK] for start in elements[::REDUCE_BLOCK]]
        if not blocks:
            return initial
        subtrees = frame.allocate(node.results, len(blocks))
        for at, block in enumerate(blocks):
            leaves = self._tabulate(node.element, frame, block)
            _write(subtrees, _along(frame.lanes, at), self._tree(node, frame, leaves, len(block)))
        tree = self._tree(node, frame, [frame.lanes.adopt(data) for data in subtrees], len(blocks))
        return self.region(node.combine, frame, [*initial, *tree])

    def _tree(self, node: nodes.Reduce, frame: Frame, level: Data, count: int) -> Data:
        while count > 1:
            pairs, odd = divmod(count, 2)
            above = frame.allocate(node.results, pairs + odd)
            if odd:
                last = [index(array, [np.int32(count - 1)]) for array in level]
                _write(above, _along(frame.lanes, pairs), last)
            self._fill(above, node.combine, frame, range(pairs), _neighbours, level)
            level, count = [frame.lanes.adopt(data) for data in above], pairs + odd
        return [index(array, [np.int32(0)]) for array in level]

    def _scatter(self, node: nodes.Scatter, frame: Frame, arrays: Data) -> Data:
        slots, *sent = self._elements(node, frame)
        targets = [to_rows(frame.lanes, array) for array in arrays]
        combine = self._combine(node, frame) if node.regions[1:] else None
        orders.scatter(combine, targets, slots, sent)
        return [from_rows(frame.lanes, rows) for rows in targets]

    def _elements(self, node: nodes.Combining, frame: Frame) -> orders.Arrays:
        arrays = self._tabulate(node.element, frame, range(frame.dimensions[node.extent]))
        return [to_rows(frame.lanes, array) for array in arrays]

    def _combine(self, node: nodes.Combining, frame: Frame) -> orders.Combine:
        """Each pair is an element of a map of its own, within the lane that it belongs to."""
        body = node.combine

        def combine(
            owners: Selection, lefts: orders.Arrays, rights: orders.Arrays
        ) -> orders.Arrays:
            results = [np.empty_like(right) for right in rights]
            sides = [View(Store(side)) for side in (*lefts, *rights)]
            if frame.lanes.shape:
                inner = frame.select(owners, self._scopes[body].captures)
                if owners.size:
                    given = _at(inner.lanes.numbers, sides)
                    _write(results, slice(None), self.region(body, inner, given))
            else:
                self._fill(results, body, frame, range(len(owners)), _at, sides)
            return results

        return combine

    def _tabulate(self, body: Region, frame: Frame, elements: range) -> Data:
        """The arrays of `body(i)`, for `i` in `elements`."""
        arrays = frame.allocate(body.results, len(elements))
        self._fill(arrays, body, frame, elements, _number, ())
        return [frame.lanes.adopt(data) for data in arrays]

    def _fill(
        self,
        targets: Sequence[NDArray[Any]],
        body: Region,
        frame: Frame,
        elements: range,
        arguments: Arguments,
        arrays: Data,
    ) -> None:
        """Writes the results of `body` for each of `elements` to the start of `targets`."""

        def attempt(batch: range, lanes: Lanes) -> None:
            start = batch.start - elements.start
            numbers = lanes.origins if lanes.shape else np.int64(batch.start).astype(np.int32)
            results = self.region(body, replace(frame, lanes=lanes), arguments(numbers, arrays))
            _write(targets, slice(start, start + len(batch)), results)

        if not frame.lanes.shape:
            run_in_order(elements, self._fuel, attempt)
            return
        # Some map further out keeps the order, so here the lanes only multiply.
        width = max(1, MAX_LANES // frame.lanes.count)
        for start in range(0, len(elements), width):
            batch = elements[start : start + width]
            outer = np.repeat(frame.lanes.numbers, len(batch))
            numbers = np.tile(np.arange(batch.start, batch.stop, dtype=np.int32), frame.lanes.count)
            inner = frame.select(outer, self._scopes[body].captures)
            given = arguments(numbers, [select(array, outer) for array in arrays])
            for target, result in zip(targets, self.region(body, inner, given), strict=True):
                part, data = target[:, start : start + len(batch)], contents(result)
                part[...] = data.reshape(part.shape) if varies(result) else data


def _check_index(node: nodes.CheckIndex, position: Datum, extent: int) -> Datum:
    for extreme in (position.min(), position.max()) if varies(position) else (position,):
        if not 0 <= int(extreme) < extent:
            raise Stop(Trapped("index_oob", node.span, f"index {extreme} is outside 0..{extent}"))
    return position.astype(np.int32, copy=False) if varies(position) else np.int32(position)


def _multiply(node: Node, frame: Frame, factors: Data) -> Datum:
    """Two matrices, or a row and a column."""
    (result,), (a, b) = frame.allocate(node.results), (to_rows(frame.lanes, f) for f in factors)
    matrices = (a, b) if node.result.is_array else (a[:, np.newaxis], b[..., np.newaxis])
    result[...] = products.multiply(*matrices).reshape(result.shape)
    return frame.lanes.adopt(result)


def _pack(node: nodes.Pack, frame: Frame, elements: Data) -> Datum:
    lanes = frame.lanes if any(map(varies, elements)) else SERIAL
    data = lanes.allocate(frame.shape(node.result), node.result.type.scalar.dtype)
    for at, element in enumerate(elements):
        data[_along(lanes, at)] = contents(element)
    return lanes.adopt(data)

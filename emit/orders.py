"""The parallel operators and `mma` as one thread does them, in the language's order."""

from __future__ import annotations

from collections.abc import Sequence

from mapal.emit.body import Body
from mapal.emit.code import Assign, Declare, bare, call
from mapal.ir.analysis.operators import exact_operators, is_orderless
from mapal.ir.nodes import Combining, Constant, Filter, MmaSum, Reduce, Scan, Scatter, Value


def reduce_serially(body: Body, node: Reduce) -> None:
    if is_orderless(node.combine):  # any order gives the same bits
        pairs = zip(node.results, node.inputs, strict=True)
        totals = [body.variable(result, body.text(first)) for result, first in pairs]
        with body.counting(node.element.params[0], node.extent, "i"):
            body.region(node.element)
            elements = [body.text(value) for value in node.element.results]
            body.assign(totals, _combined(body, node, totals, elements))
        return
    stack = _Stack(body, node)
    stack.put(stack.subtrees, "0", node.inputs)
    body.out.add(Declare("int", stack.depth, "1"))
    with body.counting(node.element.params[0], node.extent, "i") as index:
        stack.push(call("subtrees_to_join", index, body.size(node.extent), stack.depth))
        body.out.do(f"++{stack.depth}")
    for result, subtrees in zip(node.results, stack.subtrees, strict=True):
        body.let(result, f"{subtrees}[0]")


def scan_serially(body: Body, node: Scan) -> None:
    """Beside each subtree on the stack stands the prefix that ends with it."""
    stack = _Stack(body, node)
    prefixes, depth = stack.arrays("prefixes"), stack.depth
    body.out.add(Declare("int", depth, "0"))
    with body.counting(node.element.params[0], node.extent, "i") as index:
        tops = stack.push(call("subtrees_completed", index))
        with body.out.block(f"if ({depth} > 0)"):
            below = [f"{prefix}[{depth} - 1]" for prefix in prefixes]
            body.assign(tops, _combined(body, node, below, tops))
        for array, prefix, top in zip(node.results, prefixes, tops, strict=True):
            body.out.add(Assign(f"{prefix}[{depth}]", top))
            body.store(body.text(array), index, top)
        body.out.do(f"++{depth}")


def filter_serially(body: Body, node: Filter) -> None:
    (test, *values), (total, *arrays) = node.element.results, node.results
    count, rest = body.variable(total, "0", total.name or "passed"), body.names.fresh("rest")
    with body.counting(node.element.params[0], node.extent, "i"):
        body.region(node.element)
        with body.out.block(f"if ({bare(body.text(test))})"):
            for array, value in zip(arrays, values, strict=True):
                body.put(body.text(array), count, value)
            body.out.do(f"++{count}")
    head = f"int32_t {rest} = {count}; {rest} < {bare(body.size(node.extent))}; ++{rest}"
    with body.out.block(f"for ({head})"):
        for array in arrays:
            body.put(body.text(array), rest, Constant(array.type.scalar, 0))


def scatter_serially(body: Body, node: Scatter) -> None:
    """Each value can go straight in."""
    assert exact_operators(node.combine), "spell_out_operators leaves a thread no other"
    with body.counting(node.element.params[0], node.extent, "i"):
        body.region(node.element)
        slot, *sent = node.element.results
        at, arrays = body.atom(slot), [body.text(array) for array in node.results]
        held = [body.load(array, at) for array in arrays]
        joined = _combined(body, node, held, [body.text(value) for value in sent])
        for array, value in zip(arrays, joined, strict=True):
            body.put(array, at, value)


def sum_products(body: Body, node: MmaSum) -> None:
    total = body.names.fresh("products")
    body.out.do(f"MmaSum<{node.body.results[0].type.scalar.cxx}> {total}")
    with body.counting(node.body.params[0], node.extent, "k"):
        body.region(node.body)
        body.out.do(call(f"{total}.add_product", *map(body.text, node.body.results)))
    body.hold(node.result, f"{total}.total()")


def _combined(
    body: Body, node: Combining, lefts: Sequence[str], rights: Sequence[str]
) -> Sequence[Value]:
    for param, text in zip(node.combine.params, [*lefts, *rights], strict=True):
        body.let(param, text)
    body.region(node.combine)
    return node.combine.results


class _Stack:
    """The subtrees that are finished but not yet joined, largest first."""

    def __init__(self, body: Body, node: Combining) -> None:
        self._body, self._node = body, node
        self.subtrees, self.depth = self.arrays("subtrees"), body.names.fresh("depth")

    def arrays(self, wish: str) -> list[str]:
        height = (self._node.extent.constant or 1 << 32).bit_length() + 1
        names = [self._body.names.fresh(f"{result.name}_{wish}") for result in self._node.results]
        for name, result in zip(names, self._node.results, strict=True):
            self._body.out.add(Declare(result.type.scalar.cxx, name, suffix=f"[{height}]"))
        return names

    def put(self, arrays: Sequence[str], position: str, values: Sequence[Value]) -> None:
        for array, value in zip(arrays, values, strict=True):
            self._body.out.add(Assign(f"{array}[{position}]", self._body.text(value)))

    def push(self, joins: str) -> list[str]:
        """Joins the next element to that many subtrees, and gives the variables that hold it."""
        body, node, left = self._body, self._node, self._body.names.fresh("joins")
        body.region(node.element)
        tops = [Value(value.type, "top") for value in node.element.results]
        pairs = zip(tops, node.element.results, strict=True)
        names = [body.variable(top, body.text(value)) for top, value in pairs]
        with body.out.block(f"for (int {left} = {joins}; {left} > 0; --{left})"):
            body.out.do(f"--{self.depth}")
            below = [f"{subtrees}[{self.depth}]" for subtrees in self.subtrees]
            body.assign(names, _combined(body, node, below, names))
        self.put(self.subtrees, self.depth, tops)
        return names

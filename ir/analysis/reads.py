"""Where the scalars of a map's arrays are read, in what order, and how often."""

from __future__ import annotations

from dataclasses import dataclass

from mapal.ir.analysis.links import LinkPlan, makers_of
from mapal.ir.analysis.work import is_view
from mapal.ir.nodes import CheckIndex, Index, Loop, Node, Prim, Region, Size, Switch, Value
from mapal.ir.poly import Poly


@dataclass(frozen=True, slots=True)
class Read:
    """A read of one scalar, followed through the subarrays that lead to it."""

    node: Index
    indices: tuple[Value, ...] = ()
    around: tuple[Node, ...] = ()  # the nodes that enclose it but not the map, outermost first
    in_order: bool = True  # it visits every element exactly once, by rising index
    is_bounded: bool = True  # along each axis, it takes no more rows or elements than there are


class Reads:
    def __init__(self, body: Region, links: LinkPlan) -> None:
        self._links, self._makers = links, makers_of(body.walk())

    def of(self, source: Node) -> list[Read] | None:
        """None if its arrays have any other use."""
        reads = []
        for array in source.results:
            for user in self._links.users[array]:
                if not isinstance(user, Index) or len(user.indices) != 1:
                    return None
                if (deeper := self.of(user) if is_view(user) else [Read(user)]) is None:
                    return None
                around = self._links.around(user, self._links.regions[source])
                in_order = _visits_all(around, user)
                is_bounded = _at_most(around, array.type.shape[0])
                for read in deeper:
                    place = read.node, user.indices + read.indices, around + read.around
                    reads.append(
                        Read(*place, in_order and read.in_order, is_bounded and read.is_bounded)
                    )
        return reads

    def is_one_pass(self, read: Read, array: Value) -> bool:
        """Whether it takes no more elements in all than the array has.

        A transpose or a flattening makes no more steps. A concatenation or a padding does, but its
        indices are the steps, shifted, so it can take no element twice.
        """
        if any(isinstance(node, Loop) for node in read.around):
            return False
        counters = {node.regions[0].params[0] for node in read.around if node.sizes}
        shifted = {self._unshifted(index, read) for index in read.indices}
        return counters <= shifted or _at_most(read.around, array.type.count)

    def _unshifted(self, index: Value, read: Read) -> Value:
        while True:
            match self._makers.get(index):
                case CheckIndex(inputs=(checked,)):
                    index = checked
                case Prim(op="add" | "sub", inputs=(left, right)) if self._is_fixed(right, read):
                    index = left
                case Prim(op="add" | "sub", inputs=(left, right)) if self._is_fixed(left, read):
                    index = right
                case _:
                    return index

    def _is_fixed(self, value: Value, read: Read) -> bool:
        """Whether it is plainly the same at every step around the read."""
        if (maker := self._makers.get(value)) is None:
            return not any(value in r.params for node in read.around for r in node.regions)
        return isinstance(maker, Size) or set(read.around).isdisjoint(self._links.around(maker))


def _at_most(around: tuple[Node, ...], extent: Poly) -> bool:
    """Whether code inside these nodes runs no more than `extent` times."""
    if any(isinstance(node, Loop) for node in around):
        return False
    extents = [node.extent for node in around if not isinstance(node, Switch)]
    spare = (extent - Poly.product(extents)).constant
    return not extents or (spare is not None and spare >= 0)


def _visits_all(around: tuple[Node, ...], read: Index) -> bool:
    if len(around) != 1 or isinstance(around[0], Switch | Loop):
        return False
    (consumer,) = around
    index = consumer.regions[0].params[0]
    return read.indices == (index,) and consumer.extent == read.array.type.shape[0]

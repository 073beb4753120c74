"""Where the scalars of a map's arrays are read, in what order, and how often."""

from __future__ import annotations

from dataclasses import dataclass, replace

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
    is_one_pass: bool = True  # of the array and of each subarray, it takes no more than they have


class Reads:
    def __init__(self, body: Region, links: LinkPlan) -> None:
        self._links, self._makers = links, makers_of(body.walk())

    def of(self, source: Node) -> list[Read] | None:
        """None if its arrays have any other use."""
        reads: list[Read] = []
        for array in source.results:
            for user in self._links.users[array]:
                if not isinstance(user, Index) or len(user.indices) != 1:
                    return None
                if (deeper := self.of(user) if is_view(user) else [Read(user)]) is None:
                    return None
                around = self._links.around(user, self._links.regions[source])
                reads += (self._through(user, around, read) for read in deeper)
        return reads

    def _through(self, first: Index, around: tuple[Node, ...], rest: Read) -> Read:
        """The whole of a read that begins with `first`."""
        read = Read(
            rest.node,
            first.indices + rest.indices,
            around + rest.around,
            rest.in_order and _visits_all(around, first),
            rest.is_bounded and _at_most(around, first.array.type.shape[0]),
        )
        return replace(read, is_one_pass=rest.is_one_pass and self._is_one_pass(read, first.array))

    def _is_one_pass(self, read: Read, array: Value) -> bool:
        """A transpose or a flattening makes no more steps than there are elements.

        A concatenation or a padding does, but its indices are its steps, shifted, so none repeats.
        """
        if read.is_bounded or _at_most(read.around, array.type.count):
            return True
        counters = {node.regions[0].params[0] for node in read.around if node.sizes}
        has_loop = any(isinstance(node, Loop) for node in read.around)
        return not has_loop and counters <= {self._unshifted(i, read) for i in read.indices}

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

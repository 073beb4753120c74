"""The IR functions made so far: the source's own, and those outlined from them."""

from __future__ import annotations

from collections.abc import Iterable

from mapal.ir import nodes
from mapal.ir.nodes import Constant, Node
from mapal.ir.program import Function


class Functions:
    def __init__(self) -> None:
        self.by_name: dict[str, Function] = {}
        self._is_quiet: dict[str, bool] = {}

    def add(self, function: Function) -> Function:
        self.by_name[function.name] = function
        return function

    def are_quiet(self, run: Iterable[Node]) -> bool:
        """Whether the nodes plainly cannot trap, spin, print or read the clock."""
        return all(
            self._is_quiet_itself(node) and all(self.are_quiet(r.nodes) for r in node.regions)
            for node in run
        )

    def _is_quiet_itself(self, node: Node) -> bool:
        match node:
            case nodes.CheckIndex(inputs=[Constant(number=index)]):
                return 0 <= int(index) < (node.extent.constant or 0)
            case nodes.CheckDivisor(inputs=[Constant(number=divisor)]):
                return bool(divisor)
            case nodes.CheckIndex() | nodes.CheckDivisor() | nodes.Loop():
                return False
            case nodes.Call(callee=name):
                if name not in self._is_quiet:
                    self._is_quiet[name] = self.are_quiet(self.by_name[name].body.nodes)
                return self._is_quiet[name]
        return not isinstance(node, nodes.Print | nodes.Time)

"""The loops around each node of a function, and the conditions on which it runs."""

from __future__ import annotations

from typing import NamedTuple

from mapal.insight.conditions import Condition, find_conditions
from mapal.ir.nodes import Fold, Loop, Node, Region, Span, Switch
from mapal.ir.types import BOOL


class Surroundings(NamedTuple):
    loops: tuple[Span, ...] = ()  # the outermost first
    sizes: tuple[Condition, ...] = ()
    guards: tuple[str, ...] = ()  # the arms of other guards, but for those that end a loop's pass

    @property
    def only_if(self) -> tuple[str, ...]:
        return (*(test.text for test in self.sizes), *self.guards)

    @property
    def notable_sizes(self) -> tuple[str, ...]:
        """The tests of the sizes, but for those that go without saying."""
        return tuple(test.text for test in self.sizes if not test.is_usual)

    @property
    def is_huge(self) -> bool:
        return any(test.is_huge for test in self.sizes)


def find_surroundings(body: Region) -> dict[Node, Surroundings]:
    tests, found = find_conditions(body), dict[Node, Surroundings]()

    def visit(region: Region, around: Surroundings, is_pass: bool) -> None:
        for node in region.nodes:
            found[node] = around
            for number, inner in enumerate(node.regions):
                inside = around
                if isinstance(node, Loop | Fold):
                    inside = around._replace(loops=(*around.loops, node.span))
                elif inner in tests:
                    inside = around._replace(sizes=(*around.sizes, tests[inner]))
                elif isinstance(node, Switch) and not (is_pass and node is region.nodes[-1]):
                    inside = around._replace(guards=(*around.guards, _arm(node, number)))
                visit(inner, inside, is_pass=isinstance(node, Loop))

    visit(body, Surroundings(), is_pass=False)
    return found


def _arm(guard: Switch, number: int) -> str:
    labels = ("true", "false") if guard.selector.type == BOOL else (*guard.labels, "_")
    return f"the guard on line {guard.span.line} takes `-{labels[number]}->`"

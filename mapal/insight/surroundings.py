"""The loops around each node of a function, and the conditions on which it runs."""

from __future__ import annotations

import re
from typing import NamedTuple

from mapal.emit.code import bare
from mapal.emit.size_guards import guards_of_arms
from mapal.ir.nodes import Fold, Loop, Node, Region, Span, Switch


class Surroundings(NamedTuple):
    loops: tuple[Span, ...] = ()  # the outermost first
    sizes: tuple[str, ...] = ()  # tests of the sizes alone
    guards: tuple[Span, ...] = ()  # the other guards, but for those that end a loop's pass


def find_surroundings(body: Region) -> dict[Node, Surroundings]:
    tests, found = guards_of_arms(body, str), dict[Node, Surroundings]()

    def visit(region: Region, around: Surroundings, is_pass: bool) -> None:
        for node in region.nodes:
            found[node] = around
            for inner in node.regions:
                inside = around
                if isinstance(node, Loop | Fold):
                    inside = around._replace(loops=(*around.loops, node.span))
                elif inner in tests:
                    inside = around._replace(sizes=(*around.sizes, _plain(tests[inner])))
                elif isinstance(node, Switch) and not (is_pass and node is region.nodes[-1]):
                    inside = around._replace(guards=(*around.guards, node.span))
                visit(inner, inside, is_pass=isinstance(node, Loop))

    visit(body, Surroundings(), is_pass=False)
    return found


def _plain(test: str) -> str:
    """A test in C++, without its conversions and needless parentheses."""
    text = re.sub(r"int32_t\(([^()]*)\)", r"\1", test)
    is_negated, text = text.startswith("!"), bare(text.removeprefix("!"))
    text = re.sub(r"(?<![\w!])\(([^()&|]* [<>=!]=? [^()&|]*)\)", r"\1", text)
    return f"not ({text})" if is_negated else text

"""The host's choice among the kernels of one step, by sizes that are known only at run time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from mapal.emit.body import Body
from mapal.emit.code import bare
from mapal.ir.poly import Poly


@dataclass(frozen=True, slots=True)
class Condition:
    """In C++, and in the words that `explain` has for it and for its opposite."""

    cxx: str
    holds: str
    fails: str


def compared(host: Body, size: Poly, sign: Literal["<=", ">="], limit: int) -> Condition:
    opposite = ">" if sign == "<=" else "<"
    test = f"{sign} {limit}"
    return Condition(f"{host.size(size)} {test}", f"{size} {test}", f"{size} {opposite} {limit}")


def each_arm(host: Body, *arms: Sequence[Condition]) -> Iterator[int]:
    """Gives the number of each arm while it is being written. Only the one taken gets scratch.

    The host takes the first whose conditions all hold, so the last has none.
    """
    if not arms[0]:
        yield 0
        return
    outer, tests, words = host.frame.guard, list[str](), list[str]()
    for number, conditions in enumerate(arms):
        test = " && ".join(condition.cxx for condition in conditions)
        head = " ".join(filter(None, ("else" if number else "", test and f"if ({bare(test)})")))
        when = " && ".join([*words, *(condition.holds for condition in conditions)])
        host.frame.guard = f"({' && '.join(filter(None, (outer, *tests, test)))})"
        with host.out.block(head), host.account.only_if(when):
            yield number
        tests.append(f"!({test})")
        words.append(" || ".join(condition.fails for condition in conditions))
    host.frame.guard = outer

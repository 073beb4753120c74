"""Control flow as a tree of paths, whose switches are built only when the paths must meet.

A guard forks a path into one for each arm. While the fork is open, how each path ends is known
without a flag, and the statements after the guard can go on in the one arm that falls through.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TypeAlias

from mapal.check import typed, types
from mapal.ir.builder import Builder
from mapal.ir.nodes import Constant, Span, Value
from mapal.ir.types import Scalar

Leaves: TypeAlias = tuple[Value, ...]
Row: TypeAlias = list[Value | None]  # `None` where a path has no value, and none is read


class Ending(IntEnum):
    FALLS_THROUGH = 0
    NEXT_PASS = 1
    RETURNS = 2


@dataclass(frozen=True, slots=True)
class Fork:
    span: Span
    selector: Value
    labels: tuple[int, ...]
    arms: tuple[Path, ...]


@dataclass(eq=False, slots=True)
class Path:
    """Straight-line code in one region, which then forks or ends."""

    builder: Builder
    parent: Path | None = None
    depth: int = 0
    written: dict[typed.Variable, Leaves] = field(default_factory=dict)
    fork: Fork | None = None
    ending: Ending = Ending.FALLS_THROUGH
    result: Leaves = ()

    def nested(self, *params: Value) -> Path:
        return Path(Builder(*params, span=self.builder.span), self, self.depth + 1)

    def find(self, variable: typed.Variable) -> Leaves | None:
        path: Path | None = self
        while path is not None and variable not in path.written:
            path = path.parent
        return path.written[variable] if path else None

    def read(self, variable: typed.Variable) -> Leaves:
        values = self.find(variable)
        assert values is not None
        return values

    def write(self, variable: typed.Variable, values: Sequence[Value]) -> None:
        """Also lends the variable's name to the values that have none."""
        self.written[variable] = tuple(values)
        if variable.name.strip("_"):
            for value, (fields, _) in zip(values, types.leaves(variable.type), strict=True):
                if not value.name and not isinstance(value, Constant):
                    value.name = "_".join((variable.name, *fields))

    def split(self, selector: Value, labels: Sequence[int]) -> tuple[Path, ...]:
        arms = tuple(self.nested() for _ in range(len(labels) + 1))
        self.fork = Fork(self.builder.span, selector, tuple(labels), arms)
        return arms

    def tree(self) -> Iterator[Path]:
        """This path and all that fork from it, in the order written."""
        pending = [self]
        while pending:
            path = pending.pop()
            yield path
            if path.fork:
                pending += reversed(path.fork.arms)

    def tips(self) -> list[Path]:
        return [path for path in self.tree() if path.fork is None]

    def endings(self) -> list[Ending]:
        return sorted({tip.ending for tip in self.tips()})

    def row_of(self, variable: typed.Variable) -> Row:
        return list(self.find(variable) or [None] * types.leaf_count(variable.type))

    def result_row(self, width: int) -> Row:
        return list(self.result or [None] * width)

    def merge(self, row_at: Callable[[Path], Row]) -> Row:
        """Closes every fork. What is the same in all arms passes by their switch."""
        fork, self.fork = self.fork, None
        if fork is None:
            return row_at(self)
        rows = [arm.merge(row_at) for arm in fork.arms]
        columns = list(zip(*rows, strict=True))
        varying = [at for at, column in enumerate(columns) if any(v != column[0] for v in column)]
        kinds = {at: next(value for value in columns[at] if value).type for at in varying}
        regions = [
            arm.builder.finish(*(row[at] or arm.builder.blank(kinds[at]) for at in varying))
            for arm, row in zip(fork.arms, rows, strict=True)
        ]
        self.builder.span = fork.span
        merged = self.builder.switch(fork.selector, fork.labels, regions)
        results = dict(zip(varying, merged, strict=True))
        return [results.get(at, column[0]) for at, column in enumerate(columns)]

    def scatter(self, variables: Sequence[typed.Variable], row: Row) -> None:
        """Writes the variables from consecutive parts of `row`."""
        start = 0
        for variable in variables:
            end = start + types.leaf_count(variable.type)
            self.write(variable, present(row[start:end]))
            start = end

    def end_as(self, flag: Value | None, endings: Sequence[Ending], result: Leaves) -> None:
        """Forks on a flag from `flag_for`, so that each path's ending is known again."""
        tips: tuple[Path, ...] = (self,)
        if len(endings) > 1:
            assert flag is not None
            flag.name = flag.name or ("returned", "jumped")[Ending.NEXT_PASS in endings]
            tips = self.split(flag, range(len(endings) - 1, 0, -1))
        for tip, ending in zip(tips, reversed(endings), strict=True):
            tip.ending, tip.result = ending, result if ending is Ending.RETURNS else ()


def flag_for(ending: Ending, endings: Sequence[Ending]) -> Constant:
    return Constant(Scalar.BOOL if len(endings) <= 2 else Scalar.I32, endings.index(ending))


def present(row: Row) -> Leaves:
    return tuple(value for value in row if value is not None)


def survivors(root: Path, is_live: Callable[[typed.Variable], bool]) -> list[typed.Variable]:
    """The variables written under `root`'s fork that are still to be read."""
    paths = (path for path in root.tree() if path is not root)
    return list(dict.fromkeys(v for path in paths for v in path.written if is_live(v)))


def join(root: Path, is_live: Callable[[typed.Variable], bool]) -> None:
    """Closes `root`'s forks, and leaves at most one path for each way to end."""
    variables, endings = survivors(root, is_live), root.endings()
    width = max(len(tip.result) for tip in root.tips())

    def row_at(tip: Path) -> Row:
        values = (value for variable in variables for value in tip.row_of(variable))
        return [flag_for(tip.ending, endings), *tip.result_row(width), *values]

    flag, *row = root.merge(row_at)
    root.scatter(variables, row[width:])
    root.end_as(flag, endings, present(row[:width]))

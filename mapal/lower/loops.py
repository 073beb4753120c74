"""A loop as a trace: its state is what the body changes, and what leaves the loop rides along."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from mapal.check import typed
from mapal.ir.nodes import Constant, Region, Value
from mapal.ir.types import Scalar
from mapal.lower.paths import Ending, Path, Row, flag_for, present
from mapal.lower.usage import Usage


@dataclass(frozen=True, slots=True)
class _State:
    """The leaves of outer variables that a loop changes."""

    leaves: Mapping[typed.Variable, list[int]]

    def read(self, path: Path) -> list[Value]:
        return [path.read(variable)[k] for variable, ks in self.leaves.items() for k in ks]

    def write(self, path: Path, values: Sequence[Value]) -> None:
        remaining = iter(values)
        for variable, ks in self.leaves.items():
            updated = list(path.read(variable))
            for k in ks:
                updated[k] = next(remaining)
            path.write(variable, updated)


def lower_loop(
    path: Path, loop: typed.Loop, usage: Usage, lower_block: Callable[[Path, typed.Block], None]
) -> None:
    state = _State({v: sorted(ks) for v, ks in usage.changes[loop].items() if path.find(v)})
    initial = state.read(path)
    params = [Value(value.type) for value in initial]
    body = path.nested()
    state.write(body, params)
    lower_block(body, loop.blocks[0])

    tips = body.tips()
    endings = [ending for ending in body.endings() if ending is not Ending.NEXT_PASS]
    width = max(len(tip.result) for tip in tips)
    written = dict.fromkeys(variable for point in body.tree() for variable in point.written)
    leaving = [v for v in written if v not in state.leaves and usage.outlives(v, loop)]
    carried: dict[Path, Row] = {tip: [*state.read(tip)] for tip in tips}
    outputs = [_outputs(tip, endings, width, leaving) for tip in tips]
    places = [_carry(column, carried, params) for column in zip(*outputs, strict=True)]

    merged = body.merge(
        lambda tip: [Constant(Scalar.BOOL, tip.ending is Ending.NEXT_PASS), *carried[tip]]
    )
    path.builder.span = loop.span
    blanks = [path.builder.blank(param.type) for param in params[len(initial) :]]
    region = Region(tuple(params), tuple(body.builder.nodes), present(merged))
    results = path.builder.loop([*initial, *blanks], region)

    state.write(path, results)
    flag, *row = (None if place is None else results[place] for place in places)
    path.scatter(leaving, row[width:])
    path.end_as(flag, endings or [Ending.FALLS_THROUGH], present(row[:width]))


def _outputs(
    tip: Path, endings: Sequence[Ending], width: int, leaving: list[typed.Variable]
) -> Row:
    """What must be known after the loop if the pass ends at `tip`, besides the state."""
    leaves_loop = tip.ending is not Ending.NEXT_PASS
    flag = flag_for(tip.ending, endings) if leaves_loop and len(endings) > 1 else None
    values = [value for variable in leaving for value in tip.row_of(variable)]
    goes_on = tip.ending is Ending.FALLS_THROUGH
    return [flag, *tip.result_row(width), *(value if goes_on else None for value in values)]


def _carry(
    column: Sequence[Value | None], carried: dict[Path, Row], params: list[Value]
) -> int | None:
    """Which carried value gives `column` on leaving: one that already does, or a new one."""
    needed = [(row, value) for row, value in zip(carried.values(), column, strict=True) if value]
    if not needed:
        return None
    for place in range(len(params)):
        if all(row[place] == value for row, value in needed):
            return place
    first = needed[0][1]
    params.append(Value(first.type, first.name))
    for row, value in zip(carried.values(), column, strict=True):
        row.append(value or params[-1])
    return len(params) - 1

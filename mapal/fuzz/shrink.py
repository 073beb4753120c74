"""Makes a failing case smaller for as long as it still fails.

Hypothesis's own shrinker needs thousands of attempts, and here each costs a run of a compiler.
These edits follow the program's structure, and the front end refuses most bad ones at once.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from mapal.fuzz.case import SIZES, Case, Setting, Step

T = TypeVar("T")
Lines = tuple[str, ...]

_COUNTER_STEP = re.compile(r"-> n\d+;")  # without which a loop would not end
_OPERAND = r"(?:[\w.]|\[[^\[\]]*\]|\([^()]*\))+"
_OPERATION = re.compile(rf"(?<!\w)\(({_OPERAND}) [-+*/%^&|<>]+ ({_OPERAND})\)")


def shrink(case: Case, still_fails: Callable[[Case], bool], seconds: float) -> Case:
    deadline, tried = time.monotonic() + seconds, {_identity(case)}
    while True:
        before = case
        for edits in (_fewer_calls, _fewer_results, _fewer_steps, _fewer_lines, _simpler, _smaller):
            skipped = 0
            while candidate := next(islice(edits(case), skipped, None), None):
                if time.monotonic() >= deadline:
                    return case
                is_new = _identity(candidate) not in tried
                tried.add(_identity(candidate))
                if is_new and still_fails(candidate):
                    case = candidate
                else:
                    skipped += 1
        if case is before:
            return case


def _identity(case: Case) -> str:
    return f"{case.text()}{case.settings}"


def _without(items: Sequence[T], start: int, count: int = 1) -> tuple[T, ...]:
    return (*items[:start], *items[start + count :])


def _fewer_calls(case: Case) -> Iterator[Case]:
    for setting in reversed(case.settings):
        yield replace(case, settings=(setting,))


def _fewer_results(case: Case) -> Iterator[Case]:
    """The earliest value that is wrong, alone; or else one result less."""
    for at, step in enumerate(case.steps):
        for variable in step.declared:
            yield replace(case, steps=case.steps[: at + 1], results=(variable,))
            if case.results == (variable,):
                return
    for at in range(len(case.results) if len(case.results) > 1 else 0):
        yield replace(case, results=_without(case.results, at))


def _fewer_steps(case: Case) -> Iterator[Case]:
    """What a step declared becomes an argument."""
    for at, step in enumerate(case.steps):
        yield replace(case, steps=_without(case.steps, at), inputs=case.inputs + step.declared)


def _fewer_lines(case: Case) -> Iterator[Case]:
    def deletions(lines: Lines) -> Iterator[Lines]:
        for start in reversed(range(len(lines))):
            depth = 0
            for count, line in enumerate(lines[start:], 1):
                depth += line.count("{") - line.count("}")
                if depth == 0 and not _COUNTER_STEP.search(lines[start]):
                    yield _without(lines, start, count)
                if depth <= 0:
                    break

    return _edited(case, deletions)


def _simpler(case: Case) -> Iterator[Case]:
    """An operation becomes one of its operands."""

    def replacements(lines: Lines) -> Iterator[Lines]:
        for at, line in enumerate(lines):
            for found in _OPERATION.finditer(line):
                for operand in found.groups():
                    simpler = line[: found.start()] + operand + line[found.end() :]
                    yield (*lines[:at], simpler, *lines[at + 1 :])

    return _edited(case, replacements)


def _edited(case: Case, edits: Callable[[Lines], Iterator[Lines]]) -> Iterator[Case]:
    for at, step in reversed(list(enumerate(case.steps))):
        for lines in edits(step.lines):
            steps = (*case.steps[:at], Step(lines, step.declared), *case.steps[at + 1 :])
            yield replace(case, steps=steps)
    for name, text in case.definitions.items():
        for lines in edits(tuple(text.split("\n"))):
            yield replace(case, definitions={**case.definitions, name: "\n".join(lines)})


def _smaller(case: Case) -> Iterator[Case]:
    first, *others = case.settings
    for size in () if others else SIZES:
        for value in (1, 2, 5, 17, first.sizes[size] // 2 + 1):
            if value < first.sizes[size]:
                yield replace(case, settings=(Setting({**first.sizes, size: value}, first.seed),))

"""Runs a hand-built program on the oracle, with the sizes that its arguments have."""

from typing import Any

import numpy as np

from mapal import oracle
from mapal.ir.program import Program


def outcome(program: Program, *arguments: Any, fuel: int | None = None) -> oracle.Outcome:
    (entry,) = program.entries
    sizes = {
        symbol: length
        for port, argument in zip(entry.arguments, arguments, strict=True)
        for extent, length in zip(port.type.shape, np.shape(argument), strict=True)
        for symbol in extent.symbols
    }
    return oracle.run(program, entry, sizes, arguments, print, fuel)


def results(program: Program, *arguments: Any) -> list[Any]:
    finished = outcome(program, *arguments)
    assert isinstance(finished, oracle.Finished), finished
    return [result.tolist() for result in finished.results]

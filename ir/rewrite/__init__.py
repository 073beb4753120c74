"""Rewrites. Each takes a program to one with the same output, results and first trap."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator

from mapal.ir import tuning
from mapal.ir.nodes import Fold, Loop
from mapal.ir.program import Program
from mapal.ir.rewrite.checks import remove_proved_checks
from mapal.ir.rewrite.dead import remove_dead_code
from mapal.ir.rewrite.digits import spell_digits
from mapal.ir.rewrite.exits import move_exits_out_of_loops
from mapal.ir.rewrite.explicit.operators import spell_out_operators
from mapal.ir.rewrite.explicit.ownership import insert_copies
from mapal.ir.rewrite.fuse import fuse_maps
from mapal.ir.rewrite.guards import sink_guards
from mapal.ir.rewrite.hoist import hoist_invariants, hoist_unfused_maps
from mapal.ir.rewrite.inline import inline_calls
from mapal.ir.rewrite.interchange import interchange_lifted_operators
from mapal.ir.rewrite.launches.boxes import box_device_scalars
from mapal.ir.rewrite.launches.distribute import distribute_maps
from mapal.ir.rewrite.launches.early_checks import check_before_nests
from mapal.ir.rewrite.launches.products import fuse_epilogues, fuse_factors, spell_out_products
from mapal.ir.rewrite.launches.rows import merge_row_passes
from mapal.ir.rewrite.launches.sequence import sequence_large_elements
from mapal.ir.rewrite.launches.siblings import merge_siblings
from mapal.ir.rewrite.launches.time_loops import exchange_time_loops
from mapal.ir.rewrite.launches.vectors import write_out_vectors
from mapal.ir.rewrite.launches.versions import version_by_size
from mapal.ir.rewrite.loops import recognise_folds, recognise_maps
from mapal.ir.rewrite.simplify import simplify
from mapal.ir.rewrite.spread import spread_rows
from mapal.ir.rewrite.trees import regroup_exact_folds
from mapal.ir.rewrite.truths import take_truths_as_bytes

Rewrite = Callable[[Program], Program]

FIRST: tuple[Rewrite, ...] = (
    inline_calls,
    simplify,
    recognise_folds,
    recognise_maps,
    move_exits_out_of_loops,
    take_truths_as_bytes,
    remove_dead_code,
)
# Fusing a range shows its indices to the bounds proofs, and a map without checks fuses freely.
ROUND: tuple[Rewrite, ...] = (
    interchange_lifted_operators,
    regroup_exact_folds,
    fuse_maps,
    spell_digits,
    sink_guards,
    spread_rows,
    remove_proved_checks,
    hoist_invariants,
)
TIDY: tuple[Rewrite, ...] = (simplify, remove_dead_code)
# These shape launches, and would stand in fusion's way if they came earlier.
LAST: tuple[Rewrite, ...] = (
    hoist_unfused_maps,
    fuse_factors,
    exchange_time_loops,
    check_before_nests,
    merge_row_passes,
    distribute_maps,
    fuse_epilogues,
    sequence_large_elements,
    write_out_vectors,
    version_by_size,
    merge_siblings,
    box_device_scalars,
)


def optimise(program: Program, keep_checks: bool = False) -> Program:
    ((_, optimised),) = deque(stages(program, keep_checks), maxlen=1)
    return optimised


def make_explicit(program: Program) -> Program:
    """The form that code is emitted from. It optimises nothing, and `-O0` needs it too."""
    return insert_copies(spell_out_operators(spell_out_products(take_truths_as_bytes(program))))


def stages(program: Program, keep_checks: bool = False) -> Iterator[tuple[str, Program]]:
    """The program after each rewrite, with the rewrite's name."""

    def apply(rewrites: tuple[Rewrite, ...]) -> Iterator[tuple[str, Program]]:
        nonlocal program
        for rewrite in rewrites:
            if keep_checks and rewrite in (remove_proved_checks, recognise_maps):
                continue
            program = rewrite(program)
            yield rewrite.__name__, program

    yield from apply(FIRST)
    for _ in range(tuning.REWRITE_ROUNDS):
        before = _census(program)
        yield from apply(ROUND)
        # Tidying again helps only a loop, whose invariants show once its body is simple.
        if _census(program) == before and {Loop, Fold}.isdisjoint(before):
            break
        yield from apply(TIDY)
        if _census(program) == before:
            break
    for rewrite in LAST:
        bodies = {function.body for function in program.functions.values()}
        yield from apply((rewrite,))
        if any(function.body not in bodies for function in program.functions.values()):
            yield from apply((remove_proved_checks, *TIDY))


def _census(program: Program) -> list[type]:
    return [type(node) for function in program.functions.values() for node in function.body.walk()]

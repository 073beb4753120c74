"""Finds the folds, maps and scatters that a program writes as loops.

Each law gives back the very same function where it does not apply.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from mapal.ir import tuning
from mapal.ir.analysis.effects import plan_effects
from mapal.ir.analysis.work import plan_work
from mapal.ir.nodes import Fold, Loop, Node, Update
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.checks import remove_proved_checks
from mapal.ir.rewrite.dead import remove_dead_code
from mapal.ir.rewrite.loops.cells import tabulate_folds
from mapal.ir.rewrite.loops.counting import close_counters, count_loops, rule_out_wrapping
from mapal.ir.rewrite.loops.nesting import nest_loops, split_folds
from mapal.ir.rewrite.loops.tallies import scatter_folds
from mapal.ir.rewrite.rebuild import each_function
from mapal.ir.rewrite.simplify import simplify


def recognise_folds(program: Program) -> Program:
    if program.holds(Loop):
        program = _exhaust(_loops_to_folds, program)
    if not program.holds(Loop):
        return program
    guarded = _apply(partial(rule_out_wrapping, work=plan_work(program)), program)
    return program if guarded is program else _exhaust(_loops_to_folds, guarded)


def recognise_maps(program: Program) -> Program:
    """Checks go first, since those that stay fix the order of the cells."""
    functions = program.functions.values()
    if any(_updates_cells(node) for function in functions for node in function.body.walk()):
        program = _exhaust(_folds_to_maps, remove_proved_checks(program))
    return program


def _updates_cells(node: Node) -> bool:
    return isinstance(node, Fold) and any(isinstance(inner, Update) for inner in node.body.walk())


def _loops_to_folds(program: Program) -> Program:
    program = _apply(nest_loops, program)
    if program.holds(Loop):
        program = _apply(partial(count_loops, work=plan_work(program)), program)
    return _apply(close_counters, program)


def _folds_to_maps(program: Program) -> Program:
    if not program.holds(Update):
        return program
    program = _apply(split_folds, _apply(close_counters, program))
    effects = plan_effects(program)
    maps = _apply(partial(tabulate_folds, effects=effects, work=plan_work(program)), program)
    return _apply(partial(scatter_folds, effects=effects), program) if maps is program else maps


def _exhaust(rewrite: Callable[[Program], Program], program: Program) -> Program:
    """Each round may uncover another level of a nest."""
    for _ in range(tuning.REWRITE_ROUNDS):
        rewritten = rewrite(program)
        if rewritten is program:
            break
        program = remove_dead_code(simplify(rewritten))
    return program


def _apply(law: Callable[[Function], Function], program: Program) -> Program:
    rewritten = each_function(program, law)
    return program if rewritten.functions.items() <= program.functions.items() else rewritten

"""Which folds become trees, and what the others can compute ahead."""

import pytest

from mapal.ir.analysis.folds import plan_fold
from mapal.ir.analysis.last_use import plan_last_use
from mapal.ir.nodes import Fold, Reduce
from tests.ir.analysis.programs import entry_of, nodes_of, optimised


def fold(type_, step):
    return f"""pub fn f<N>(first: {type_}, xs: [{type_}; N]) -> {type_} {{
        (first, xs) -> fold {{ s, x -> {step} }}
    }}"""


@pytest.mark.parametrize(
    ("type_", "step"),
    [
        ("i32", "s + x"),
        ("u8", "x * x * s"),
        ("i64", "1 + s - x"),
        ("i32", "s + 100 / x"),
        ("u32", "s ^ x >> 3"),
        ("i32", "x < s -> { -true-> x; -false-> s; }"),
        ("f32", "max(s, x * x)"),
        ("bool", "s != x"),
    ],
)
def test_an_exact_fold_is_a_tree(type_, step):
    program = optimised(fold(type_, step))
    assert (len(nodes_of(program, Reduce)), len(nodes_of(program, Fold))) == (1, 0)


@pytest.mark.parametrize(
    ("type_", "step"),
    [
        ("f32", "s + x"),
        ("f64", "s * x"),
        ("f32", "x < s -> { -true-> x; -false-> s; }"),  # NaN and -0 tell it from `min`
        ("i32", "x - s"),
        ("i32", "s * 31 + x"),
        ("i32", "s + s + x"),
        ("i32", "1 / s -> unused; s + x"),
        ("i32", "x"),
    ],
)
def test_any_other_stays_in_order(type_, step):
    assert nodes_of(optimised(fold(type_, step)), Reduce) == []


def test_only_what_reads_the_state_waits():
    program = optimised(fold("f32", "x * x -> square; s + square"))
    plan = plan_fold(*nodes_of(program, Fold), plan_last_use(entry_of(program).body))
    assert [value.name for value in plan.handed] == ["square"]
    assert [node.op for node in plan.chain] == ["add"]

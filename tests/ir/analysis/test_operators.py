"""Which operators may be regrouped and reordered."""

import pytest

from mapal.ir.analysis.operators import is_orderless
from mapal.ir.nodes import Reduce
from mapal.ir.rewrite import optimise
from tests.harness.running import raw_ir

PAIRS = "((-1, 0.0), enumerate(xs)) -> reduce { a, b -> %s } -> (i, _); i"


@pytest.mark.parametrize(
    ("type_", "body", "expected"),
    [
        ("f32", "argmin(xs)", True),
        ("f64", "argmax(xs)", True),
        ("u8", "argmax(xs)", True),
        ("i32", "sum(xs)", True),
        ("f32", "maximum(xs) as i32", True),
        ("f32", "sum(xs) as i32", False),
        ("f32", PAIRS % "select(b.1 < a.1, b, a)", False),
        ("f32", PAIRS % "(select(b.1 < a.1, b.0, a.0), min(a.1, b.1))", False),
    ],
)
def test_orderless_operators(type_, body, expected):
    program = optimise(raw_ir(f"pub fn f<N>(xs: [{type_}; N]) -> i32 {{ {body} }}"))
    (node,) = (n for f in program.functions.values() for n in f.body.walk() if type(n) is Reduce)
    assert is_orderless(node.combine) == expected

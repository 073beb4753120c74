"""The verifier names each rule that a program can break."""

from dataclasses import replace

import numpy as np
import pytest

from mapal.ir import nodes
from mapal.ir.forms import Leaf, Rows
from mapal.ir.nodes import Constant, Value
from mapal.ir.program import Function, Program
from mapal.ir.types import BOOL, F64, I32, Scalar
from mapal.ir.verify import InvalidProgram, verify
from tests.harness.building import array, fold, function, i32, loop, map_, program, region, size

VECTOR = array(Scalar.I32, "N")
HALF, TRUE = Constant(Scalar.F64, 0.5), Constant(Scalar.BOOL, True)
NOTHING = region([], lambda b: None)
SHOUT = function("shout", [I32], lambda b, x: b.print(Leaf(), x))


def leaks_from_a_body(b, xs):
    body = region([I32], lambda b, i: b.prim("neg", i))
    b.map(size(2), body)
    return body.results[0]


def prim(b, op, result, *inputs):
    return b.add(nodes.Prim(op=op, inputs=inputs, results=(Value(result),)))


BROKEN = [
    ("outside its scope", lambda b, xs: Value(I32)),
    ("outside its scope", leaks_from_a_body),
    ("defined twice", lambda b, xs: b.add(nodes.Copy(inputs=(xs,), results=(xs,)))),
    ("not a parameter of the function", lambda b, xs: b.size(size("M"))),
    ("`add` does not take", lambda b, xs: prim(b, "add", I32, i32(1), HALF)),
    ("`add` does not take", lambda b, xs: prim(b, "add", I32, xs, xs)),
    ("wrong result types", lambda b, xs: prim(b, "less", I32, i32(1), i32(2))),
    ("takes one integer", lambda b, xs: b.check_divisor(HALF)),
    ("another type", lambda b, xs: b.table(Scalar.I32, np.zeros(2))),
    ("elements differ", lambda b, xs: b.pack(i32(1), HALF)),
    ("not an array", lambda b, xs: b.copy(i32(1))),
    ("number of indices", lambda b, xs: b.index(xs, i32(0), i32(0))),
    ("not an `i32`", lambda b, xs: b.index(xs, Constant(Scalar.I64, 0))),
    ("new element", lambda b, xs: b.update(xs, [i32(0)], HALF)),
    ("takes the wrong types", lambda b, xs: b.map(size(2), region([F64], lambda b, i: i))),
    ("gives the wrong types", lambda b, xs: fold(b, 2, [HALF], lambda b, i, acc: i)),
    ("gives the wrong types", lambda b, xs: loop(b, [HALF], lambda b, acc: acc)),
    ("selector type", lambda b, xs: b.switch(HALF, [], [NOTHING])),
    ("wrong labels", lambda b, xs: b.switch(i32(0), [1, 1], [NOTHING] * 3)),
    ("wrong labels", lambda b, xs: b.switch(Constant(Scalar.U8, 0), [256], [NOTHING] * 2)),
    ("the one label 1", lambda b, xs: b.switch(TRUE, [0], [NOTHING] * 2)),
    ("argument types", lambda b, xs: b.call(SHOUT, [], [HALF])),
    ("no function `lost`", lambda b, xs: b.call(Function("lost", (), NOTHING), [], [])),
    ("`f` is recursive", lambda b, xs: b.call(Function("f", (), NOTHING), [], [])),
    ("form does not fit", lambda b, xs: b.print(Rows(Rows(Leaf())), xs)),
    ("has an effect", lambda b, xs: map_(b, 2, lambda b, i: b.time())),
    ("has an effect", lambda b, xs: map_(b, 2, lambda b, i: b.call(SHOUT, [], [i]))),
]


@pytest.mark.parametrize(("rule", "body"), BROKEN, ids=[rule for rule, _ in BROKEN])
def test_a_broken_rule_is_named(rule, body):
    with pytest.raises(InvalidProgram, match=rule):
        program([VECTOR], body, SHOUT)


def test_the_report_points_at_the_node():
    with pytest.raises(InvalidProgram, match=r"= pack\(1:i32, 0\.5:f64\) +<-- here"):
        program([], lambda b: b.pack(i32(1), HALF))


def test_an_entry_point_must_match_its_function():
    sound = program([BOOL], lambda b, flag: flag)
    with pytest.raises(InvalidProgram, match="entry point `f` does not match"):
        verify(Program(sound.functions, (replace(sound.entries[0], results=()),)))


def test_a_pinned_size_is_a_constant_in_the_function():
    (entry,) = program([VECTOR], lambda b, xs: xs).entries
    fixed = program([array(Scalar.I32, 4)], lambda b, xs: xs).functions
    verify(Program(fixed, (replace(entry, pinned={entry.sizes[0]: 4}),)))
    with pytest.raises(InvalidProgram, match="does not match"):
        verify(Program(fixed, (replace(entry, pinned={entry.sizes[0]: 5}),)))

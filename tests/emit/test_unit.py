"""The emitter as a whole: IR built by hand, `--perf`, `time`, and the imperative form's printer."""

import re

import numpy as np

from mapal import pipeline
from mapal.emit.code import Assign, Declare, Definition, Do, Let, Parameter, print_definition
from mapal.ir.types import Scalar
from tests.harness import building
from tests.harness.running import raw_ir
from tests.runtime import building as native


def test_ir_built_by_hand_compiles(build):
    def squares_and_their_sum(builder, xs):
        squares = building.map_(builder, "N", lambda b, i: b.prim("mul", *[b.index(xs, i)] * 2))
        total = building.reduce(
            builder,
            "N",
            [building.i32(0)],
            lambda b, i: b.index(squares, i),
            lambda b, left, right: b.prim("add", left, right),
        )
        return squares, total

    program = building.program([building.array(Scalar.I32, "N")], squares_and_their_sum)
    squares, total = build(program).check("f", [1, 2, 3]).results
    assert (squares.tolist(), total) == ([1, 4, 9], 14)


def test_a_chosen_index_keeps_its_parentheses(build):
    source = """pub fn f(xs: [i32; 3], c: bool) -> i32 {
        println(xs[select(c, 2, 1)]);
        mut column <- [[1], [2], [3]];
        column[select(c, 2, 1)] <- [xs[0]];
        column[2][0]
    }"""
    run = build(source).check("f", np.array([7, 8, 9], "i4"), True)
    assert (run.output, run.results) == ("9\n", (7,))


def test_perf_times_each_launch_and_no_work_crosses_the_clock(tmp_path):
    source = """fn main() {
        [0..1000] -> map { i -> i * i } -> before;
        time() -> start;
        before -> map { x -> x + 1 } -> during;
        time() >= start -> println;
        during[999] -> println;
    }"""
    text = pipeline.to_cuda(raw_ir(source), perf=True)
    output = native.run(native.build(tmp_path, text)).stdout
    assert re.sub(r"ms=\d+\.\d{4}\n", "ms\n", output).splitlines() == [
        "MAPAL_PERF launch=main_before ms",
        "MAPAL_PERF launch=main_during ms",
        "true",
        "998002",
        "MAPAL_PERF total ms",
    ]
    calls = re.findall(r"launch_kernel\(ctx|clock_ms\(ctx", text)
    assert [call[0] for call in calls] == ["l", "c", "l", "c"]


def test_a_literal_is_data():
    numbers = ", ".join(f"{n}.5" for n in range(5000))
    source = f"pub fn f<N>(at: [i32; N]) -> [f64; N] {{ at -> map {{ i -> [{numbers}][i] }} }}"
    text = pipeline.to_cuda(raw_ir(source), main=False)
    assert "__device__ const double data[5000]" in text
    assert text.count("4999.5") == 1


def test_unread_constants_go_and_unread_variables_are_marked():
    body = [
        Let("int", "read", "x + 1"),
        Let("int", "unread", "read + y"),
        Declare("int", "set"),
        Assign("set", "read"),
        Do('puts("unread")'),
    ]
    parameters = (Parameter("int", "x"), Parameter("int", "y"))
    assert print_definition(Definition("void", "f", parameters, body)).splitlines() == [
        "void f(int x, [[maybe_unused]] int y) {",
        "  const int read = x + 1;",
        "  [[maybe_unused]] int set;",
        "  set = read;",
        '  puts("unread");',
        "}",
    ]


def test_a_constant_array_in_a_kernel_is_one_table():
    source = """const THIRD = 1.0 / 3.0;
    pub fn f<N>(xs: [u8; N]) -> [f64; N] {
        xs -> map { x -> [[THIRD, 2.0 * THIRD], [-PI, 0.5]][x % 2][x / 2 % 2] }
    }"""
    text = pipeline.to_cuda(raw_ir(source), main=False)
    assert len(re.findall(r"__device__ const double \w+\[4\]", text)) == 1
    assert not re.search(r"double \w+\[\d+\] = \{\};", text)


def test_the_host_reads_a_literal_without_a_kernel(build):
    source = "pub fn f(i: i32) { println([[1, 2], [3, 4]][i][1 - i]); }"
    assert build(source).check("f", 1).output == "3\n"
    assert "__device__ const" not in pipeline.to_cuda(raw_ir(source), main=False)

"""Counted loops become folds and maps where that keeps every value and trap, and only there."""

import numpy as np
import pytest

from mapal import pipeline
from mapal.ir.nodes import Fold, Loop, Map, Scatter, Update
from mapal.ir.rewrite.dead import remove_dead_code
from mapal.oracle import Trapped
from tests.emit.test_schedules import kernels, random
from tests.harness.running import build, lowered, raw_ir


def upward(i, n, body, start="0", test="{i} < {n}", step="{i} + 1"):
    test, step = (text.format(i=i, n=n) for text in (test, step))
    arms = f"-true-> {{ {body} {step} -> {i}; -> loop; }} -false-> {{}}"
    return f"mut {i} <- {start}; loop {{ {test} -> {{ {arms} }} }}"


def inclusive(i, n, body, start="1"):
    return upward(i, n, body, start, "{i} <= {n}")


def falling(i, n, body, start):
    return upward(i, n, body, start, "{i} >= {n}", "{i} - 1")


def negated(i, n, body):
    arms = f"-true-> {{}} -false-> {{ {body} {i} + 1 -> {i}; -> loop; }}"
    return f"mut {i} <- 0; loop {{ {i} >= {n} -> {{ {arms} }} }}"


def downward(i, n, body):
    return upward(i, n, body, f"{n} - 1", "{i} >= 0", "{i} - 1")


def checked_last(i, n, body):
    arms = "-true-> -> loop; -false-> {}"
    return f"mut {i} <- 0; loop {{ {body} {i} + 1 -> {i}; {i} != {n} -> {{ {arms} }} }}"


def nest(counting, order, body):
    for i in reversed(order):
        body = counting(i, i.replace("i", "M").replace("j", "N").replace("k", "K"), body)
    return body


TERM = "a[i * K + k] * b[k * N + j]"
CELL = f"""fn cell<M, K, N>(a: [f32; M * K], b: [f32; K * N], m: [u8; M], p: [u8; K], n: [u8; N],
    i: i32, j: i32) -> f32 {{ mut acc <- 0.5; {upward("k", "K", f"acc + {TERM} -> acc;")} acc }}
fn put<N>(mut c: [f32; N], at: i32, x: f32) -> [f32; N] {{ c[at] <- x; c }}
"""
VALUE = "cell(a, b, m, p, n, i, j)"
FLAT, NESTED = "[f32; M * N]", "[[f32; N]; M]"
SET, ADD = f"c[i * N + j] <- {VALUE};", f"c[i][j] <- c[i][j] + {TERM};"
DIGITS = "t / N -> i; t % N -> j;"
RUN_TIME_PRODUCTS = {
    "two counters": (FLAT, nest(upward, "ij", SET)),
    "by columns": (FLAT, nest(negated, "ji", SET)),
    "downward": (FLAT, nest(downward, "ij", SET)),
    "one counter": (FLAT, upward("t", "M * N", f"{DIGITS} put(c, t, {VALUE}) -> c;")),
    "a position": (FLAT, "mut t <- 0;" + nest(upward, "ij", f"c[t] <- {VALUE}; t + 1 -> t;")),
    "in the cell": (NESTED, nest(upward, "ijk", ADD)),
    "row by row": (NESTED, nest(upward, "ikj", ADD)),
    "outer products": (FLAT, nest(upward, "kij", ADD.replace("i][j", "i * N + j"))),
    "from one": (FLAT, inclusive("r", "M", inclusive("s", "N", f"r - 1 -> i; s - 1 -> j; {SET}"))),
    "a machine": (
        FLAT,
        f"""mut i <- 0; mut j <- 0; loop {{ i < M -> {{ -false-> {{}} -true-> j < N -> {{
            -true-> {{ {SET} j + 1 -> j; -> loop; }} -false-> {{ 0 -> j; i + 1 -> i; -> loop; }}
        }} }} }}""",
    ),
}
PRODUCTS = RUN_TIME_PRODUCTS | {
    "one counter, nested": (NESTED, upward("t", "M * N", f"{DIGITS} c[i][j] <- {VALUE};")),
    "tested last": (NESTED, nest(checked_last, "ijk", ADD)),
    "a carry": (
        FLAT,
        f"""mut i <- 0; mut j <- 0; loop {{ i < M -> {{ -false-> {{}} -true-> {{
            {SET} j + 1 -> j; j == N -> {{ -true-> {{ 0 -> j; i + 1 -> i; }} -false-> {{}} }}
            -> loop;
        }} }} }}""",
    ),
}


def product(type_, loops):
    return f"""{CELL} pub fn f<M, K, N>(a: [f32; M * K], b: [f32; K * N], m: [u8; M], p: [u8; K],
        n: [u8; N], mut c: {type_}) -> {type_} {{ {loops} c }}"""


def kinds(program):
    functions = lowered(program, optimised=True).functions.values()
    return [type(node) for function in functions for node in function.body.walk()]


def check_product(program, type_, m, k, n):
    c = random("f4", m, n) if type_ == NESTED else random("f4", m * n)
    witnesses = [np.zeros(size, "u1") for size in (m, k, n)]
    build("oracle", program, True, None).check(
        "f", random("f4", m * k), random("f4", k * n), *witnesses, c
    )


@pytest.mark.parametrize("name", PRODUCTS)
def test_a_product_in_loops_is_a_map_of_a_fold(name):
    type_, loops = PRODUCTS[name]
    program = raw_ir(product(type_, loops), {"M": "3", "K": "2", "N": "4"})
    found = kinds(program)
    assert (found.count(Fold), found.count(Loop), found.count(Update)) == (1, 0, 0)
    check_product(program, type_, 3, 2, 4)


@pytest.mark.parametrize("name", RUN_TIME_PRODUCTS)
def test_its_sizes_may_wait_until_run_time(name):
    type_, loops = PRODUCTS[name]
    source = product(type_, loops)
    assert "A block for each" in kernels(source)
    for sizes in [(3, 2, 4), (0, 2, 2), (2, 0, 1), (2, 2, 0)]:
        check_product(raw_ir(source), type_, *sizes)


@pytest.mark.parametrize("defines", [{}, {"N": "40"}], ids=["run-time", "pinned"])
def test_sweeps_of_an_interior_are_a_loop_of_stencils(defines):
    cell = "v[i][j] <- u[i - 1][j] + 2 * u[i][j + 1];"
    sweep = upward("i", "N - 1", upward("j", "N - 2", cell, "2", "{i} <= {n}"), "1")
    loops = upward("t", "3", f"mut v <- u; {sweep} v -> u;")
    program = raw_ir(f"pub fn f<N>(mut u: [[i32; N]; N]) -> [[i32; N]; N] {{ {loops} u }}", defines)
    assert "Burst<" in pipeline.to_cuda(program)
    for n in [40] if defines else [0, 1, 2, 3, 6]:
        build("oracle", program, True, None).check("f", random("i4", n, n))


@pytest.mark.parametrize(
    ("length", "loops"),
    [
        ("N", inclusive("i", "N", "c[i - 1] <- c[i - 1] * i;")),
        ("N", inclusive("i", "N", "c[N - i] <- i;")),
        ("N", inclusive("i", "N", "c[i - 1] <- d[i - 2];", "2")),
        ("N", inclusive("i", "N - 1", "c[i - 1] <- d[i - 2] - d[i];", "2")),
        ("N + 1", inclusive("i", "N", "c[i] <- i;", "0")),
        ("N", upward("i", "N + 1", "c[i - 1] <- i;", "1")),
        ("N", upward("i", "N + 1", "c[i - 1] <- i;", "1", "{i} != {n}")),
        ("N", falling("i", "1", "c[i - 1] <- i;", "N")),
        ("N", falling("i", "1", "c[i] <- d[i - 1];", "N - 1")),
        ("N", falling("i", "2", "c[i - 1] <- d[i - 2];", "N")),
        ("N", f"mut s <- 0; {inclusive('i', 'N', 's + d[i - 1] * i -> s;')} [s; N] -> c;"),
        ("N", f"mut s <- 0; {inclusive('i', 'N', 's + d[i % N] * i -> s;', '0')} [s; N] -> c;"),
        (
            "(N + 1) * (N + 1)",
            inclusive("i", "N", inclusive("j", "N", "c[i * (N + 1) + j] <- i - j;", "0"), "0"),
        ),
    ],
)
def test_a_loop_may_include_its_limit(length, loops):
    type_ = f"[i32; {length}]"
    program = raw_ir(f"pub fn f(N: size, d: {type_}) -> {type_} {{ mut c <- d; {loops} c }}")
    body = lowered(program, optimised=True).functions["f"].body
    usual = body.nodes[-1].regions[0] if body.holds(Loop) else body
    assert not (usual.holds(Loop) or usual.holds(Fold))
    for n in (0, 1, 2, 7):
        build("oracle", program, True, None).check("f", n, random("i4", eval(length, {"N": n})))


@pytest.mark.parametrize(("n", "traps"), [(5, False), (2**31 - 5, False), (2**31 - 4, True)])
def test_a_counter_still_wraps_at_the_greatest_size(n, traps):
    loop = inclusive("i", "n + 3", "c[i - n] <- i;", "n")
    program = raw_ir(f"pub fn f(n: size, mut c: [i32; 4]) -> [i32; 4] {{ {loop} c }}")
    assert Map in kinds(program)
    outcome = build("oracle", program, True, None).check("f", n, random("i4", 4)).outcome
    assert isinstance(outcome, Trapped) == traps


def on_a_line(loops):
    return raw_ir(f"pub fn f(mut c: [i32; 12], at: [i32; 12]) -> [i32; 12] {{ {loops} c }}")


def grid(body, rows="3", columns="4", counting=upward):
    return counting("i", rows, upward("j", columns, body))


@pytest.mark.parametrize(
    ("loops", "is_map"),
    [
        (upward("i", "11", "c[i] <- c[i] * i;", "1"), True),
        (upward("i", "12", "c[i] <- i;", "1", step="{i} + 3"), True),
        (upward("i", "12", "at[i] > 5 -> { -true-> { c[i] <- i; } -false-> {} }"), True),
        (grid("c[i + j] <- i - j;", "12", "1"), True),
        (grid("c[i * 4 + j + 1] <- i - j;", columns="2"), True),
        (grid("c[i * 4 + j] <- 60 / (at[i * 4 + j] - 7) + at[at[j] + 3 * i];"), True),
        (grid("c[j * 3 + i] <- at[at[j] + 9 * i];"), False),  # the traps come in another order
        (downward("i", "12", "c[i] <- at[at[i] + 5];"), False),
        (upward("i", "12", "c[i] <- c[i - 1] + 1;", "1"), False),
        (upward("i", "13", "c[i] <- i;"), False),
        (grid("c[i * 3 + j] <- c[i * 3 + j] * 2 + i;"), False),  # rows overlap
        (upward("i", "12", "c[i] <- i;" + upward("j", "12", "c[j] <- c[j] + 1;")), False),
        ("mut s <- 1;" + upward("i", "12", "s * 3 -> s; c[i] <- s;"), False),
        (upward("i", "4u8", "c[i % 12] <- i as i32;", "250u8", "{i} != {n}"), False),  # it wraps
    ],
)
def test_only_independent_cells_become_a_map(loops, is_map):
    program = on_a_line(loops)
    assert (Map in kinds(program)) == is_map
    built = build("oracle", program, True, None)
    for at in (np.arange(12), np.arange(12) % 3):
        built.check("f", random("i4", 12), at.astype("i4"))


SWAP = "e <- c; d -> c; e -> d;"


@pytest.mark.parametrize(
    "loops",
    [
        upward("i", "12", f"c[i] <- c[i] + 1; {SWAP}"),
        upward("t", "3", upward("i", "11", "c[i] <- d[i] + 1;", "1") + SWAP),
        upward("t", "3", "old <- c;" + upward("i", "12", "old -> c; c[i] <- c[i] + 1;")),
        upward(
            "i", "12", f"c[i] <- i; d[i] <- 1; i == 4 -> {{ -true-> {{ {SWAP} }} -false-> {{}} }}"
        ),
    ],
    ids=["swapped", "swapped between sweeps", "put back", "swapped once"],
)
def test_a_pass_that_replaces_a_whole_array_changes_every_cell(loops):
    built = build("oracle", on_a_line(f"mut d <- at; {loops}"), True, None)
    built.check("f", random("i4", 12), np.arange(12, dtype="i4"))


def test_the_first_trap_stays_first():
    built = build("oracle", on_a_line(grid("c[i * 4 + j] <- at[at[i * 4 + j]];")), True, None)
    outcome = built.check("f", np.zeros(12, "i4"), np.arange(7, 19, dtype="i4")).outcome
    assert isinstance(outcome, Trapped)
    assert "index 12 " in outcome.message


@pytest.mark.parametrize(
    ("new", "is_scatter"),
    [("c[s] + 1", True), ("max(i, c[s])", True), ("c[s] * 3 + 1", False), ("c[s] + c[0]", False)],
)
def test_a_tally_is_a_scatter(new, is_scatter):
    loop = upward("i", "N", f"at[i] -> s; c[s] <- {new};")
    program = raw_ir(f"pub fn f<N>(mut c: [i32; 9], at: [i32; N]) -> [i32; 9] {{ {loop} c }}")
    assert (Scatter in kinds(program)) == is_scatter
    for slots in (9, 12):
        build("oracle", program, True, None).check("f", random("i4", 9), random("i4", 50) % slots)


def test_a_loop_of_scalars_stays_on_the_host():
    loop = upward("i", "100000", "s + i * i -> s;")
    assert Loop in kinds(raw_ir(f"fn main() {{ mut s <- 0; {loop} println(s); }}"))


def test_a_function_goes_with_its_last_call():
    program = raw_ir("fn g(x: f32) -> f32 { x * x } pub fn f(x: f32) -> f32 { g(x) -> dropped; x }")
    assert (len(program.functions), len(remove_dead_code(program).functions)) == (2, 1)


def test_a_function_whose_last_call_is_dropped_is_left_alone():
    squaring, doubling = upward("k", "8", "s * s -> s;"), upward("i", "N", "c[i] <- c[i] * 2.0;")
    program = raw_ir(f"""fn unused(mut s: f32) -> f32 {{ {squaring} s }}
        pub fn f<N>(mut c: [f32; N]) -> [f32; N] {{ unused(1.0) -> dropped; {doubling} c }}""")
    assert Map in kinds(program)
    build("oracle", program, True, None).check("f", random("f4", 9))

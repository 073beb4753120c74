"""A product takes its batch, its transposes and its epilogue into one launch, where it may."""

import json
import re

import numpy as np
import pytest

from mapal import pipeline
from mapal.cli import main
from mapal.ir.types import Scalar
from mapal.oracle import Trapped
from tests.harness.running import raw_ir
from tests.mma.factors import factor

FUSED = """
pub fn layer<M, K, N>(a: [[bf16; K]; M], w: [[bf16; K]; N], bias: [f32; N], skip: [[f32; N]; M])
    -> [[(bf16, bool); N]; M] {
    zip(mma(a, transpose(w)), skip) -> map { (row, more) ->
        zip(row, bias, more) -> map { (x, b, s) -> tanh(x + b) + s }
    } -> map { row -> row -> map { y -> (y as bf16, y > 0.0) } }
}
pub fn nested<B, H, S, D>(q: [[[[f16; D]; S]; 2 * H]; B], k: [[[[f16; D]; S]; H]; B])
    -> [[[[f32; S]; S]; 2 * H]; B] {
    zip(q, k) -> map { (qs, ks) -> [0..2 * H] -> map { h ->
        mma(qs[h], transpose(ks[min(h / 2, H - 1)])) -> scores;
        [0..S] -> map { i -> [0..S] -> map { j ->
            j <= i -> { -true-> scores[i][j]; -false-> -INF; }
        } }
    } }
}
pub fn heads<S, H, D>(x: [[[i8; D]; H]; S]) -> [[[i32; S]; S]; H] {
    transpose(x) -> by_head;
    by_head -> map { head -> mma(head, transpose(head)) }
}
pub fn shifted<M, K>(a: [[i8; K + 32]; M], by: i32) -> [[i32; M]; M] {
    2 * clamp(by, 0, 16) -> from;
    a -> map { row -> [0..K] -> map { k -> row[from + k] } } -> part;
    mma(part, transpose(part))
}
pub fn columns<S, H, D>(x: [[bf16; H * D]; S], w: [[[bf16; D]; D]; H]) -> [[[f32; D]; S]; H] {
    enumerate(w) -> map { (h, weights) ->
        x -> map { row -> [0..D] -> map { d -> row[h * D + d] } } -> part;
        mma(part, weights)
    }
}
pub fn window<M, K>(a: [[bf16; K + 1]; M]) -> [[f32; M]; M] {
    [0..M] -> map { i -> [0..K] -> map { k -> a[M - 1 - i][k + 1] } } -> left;
    [0..K] -> map { k -> [0..M] -> map { j -> a[j][k] } } -> right;
    mma(left, right)
}
"""

SPLIT = """
pub fn experts<B, E, M, K>(xs: [[[i8; K]; M]; B], ws: [[[i8; K]; K]; E], picks: [i32; B])
    -> [([[i32; K]; M], i32); B] {
    zip(xs, picks) -> map { (x, pick) -> (mma(x, ws[pick]), pick + 1) }
}
pub fn checked_twice<B, M>(xs: [[[i8; M]; M]; B], picks: [i32; B]) -> [i32; B] {
    picks -> map { pick -> 100 / mma(xs[pick], xs[pick])[0][0] }
}
pub fn power<M>(a: [[i8; M]; M], steps: i32) -> [[i8; M]; M] {
    (a, [0..steps]) -> fold { p, _ ->
        mma(transpose(p), a) -> map { row -> row -> map { x -> x as i8 } }
    }
}
pub fn guarded<B, M>(xs: [[[f16; M]; M]; B]) -> [[[f32; M]; M]; B] {
    enumerate(xs) -> map { (b, x) -> b % 2 == 0 -> { -true-> mma(x, x); -false-> [[0.0; M]; M]; } }
}
pub fn printed(a: [[bf16; 2]; 2]) {
    mut n <- 0;
    loop { mma(a, a)[n] -> println; n + 1 -> n; n < 2 -> { -true-> { -> loop; } -false-> {} } }
}
"""


def launches(text, entry):
    """The host's launches, by the function that makes them."""
    only = re.sub(rf"pub fn (?!{entry}\b)", "fn ", text)
    code = pipeline.to_cuda(raw_ir(only), main=False)
    return re.findall(r'launch_(\w+)\(ctx, "', code[code.index("namespace kernels") :])


def i8(*shape):
    return factor(Scalar.I8, "normal", *shape)


def f16(*shape):
    return factor(Scalar.F16, "normal", *shape)


def bf16(*shape):
    return factor(Scalar.BF16, "normal", *shape)


@pytest.mark.parametrize("entry", ["layer", "nested", "heads", "shifted", "columns", "window"])
def test_one_launch(entry):
    assert launches(FUSED, entry) == ["product"]


def test_a_batch_is_split_around_its_product():
    assert sorted(launches(SPLIT, "experts")) == ["kernel", "kernel", "product"]
    assert "product" in launches(SPLIT, "power")


def test_a_long_function_is_inlined_into_every_batch():
    steps = " + ".join(f"x * {n}.5" for n in range(120))
    text = f"""fn layer<M>(a: [[f16; M]; M]) -> [[f16; M]; M] {{
        mma(a, a) -> map {{ row -> row -> map {{ x -> ({steps}) as f16 }} }}
    }}
    pub fn f<B, M>(xs: [[[f16; M]; M]; B]) -> [[[f16; M]; M]; B] {{
        xs -> map {{ x -> layer(layer(x)) }}
    }}"""
    assert launches(text, "f").count("product") == 2


def test_explain_warns_of_software_alone(tmp_path, capsys):
    (path := tmp_path / "split.mapal").write_text(SPLIT)
    assert main(["explain", str(path), "--json"]) == 0
    warnings = json.loads(capsys.readouterr().out)["warnings"]
    lines = [SPLIT.splitlines()[w["line"] - 1] for w in warnings if w["kind"] == "software_mma"]
    assert sorted(re.search(r"mma\(.*?\)", line)[0] for line in lines) == [
        "mma(x, x)",
        "mma(xs[pick], xs[pick])",
    ]


def test_nothing_moves_across_time():
    text = """pub fn f<M>(a: [[f16; M]; M]) -> [[f32; M]; M] {
        transpose(a) -> turned;
        time() -> println;
        mma(a, turned) -> c;
        time() -> println;
        c -> map { row -> row -> map { x -> x + 1.0 } }
    }"""
    assert launches(text, "f")[-3:] == ["kernel", "product", "kernel"]


def test_fused_results(build):
    fused = build(FUSED)
    for m, k, n in (19, 40, 37), (16, 32, 8), (3, 0, 2):
        bias, skip = f16(n).astype(np.float32), f16(m, n).astype(np.float32)
        fused.check("layer", bf16(m, k), bf16(n, k), bias, skip)
        fused.check("nested", f16(2, 4, m, k), f16(2, 2, m, k))
        fused.check("heads", i8(m, 3, k))
        fused.check("shifted", i8(m, k + 32), n)
        fused.check("columns", bf16(m, 3 * k), bf16(3, k, k))
        fused.check("window", bf16(m, k + 1))
        fused.check("window", bf16(m, k + 8))


def test_split_and_serial_results(build):
    split = build(SPLIT)
    split.check("experts", i8(3, 5, 18), i8(2, 18, 18), [1, 0, 1])
    split.check("power", i8(17, 17), 3)
    split.check("guarded", f16(3, 18, 18))
    assert split.check("printed", bf16(2, 2)).output.count("\n") == 2


def test_the_first_trap_stays_first(build):
    split = build(SPLIT)
    outcome = split.check("experts", i8(3, 5, 18), i8(2, 18, 18), [1, 7, -1]).outcome
    assert isinstance(outcome, Trapped)
    assert "index 7 " in outcome.message
    zeros = np.zeros((2, 4, 4), np.int8)
    assert split.check("checked_twice", zeros, [0, 5]).outcome.kind == "div_zero"
    assert split.check("checked_twice", zeros, [5, 0]).outcome.kind == "index_oob"

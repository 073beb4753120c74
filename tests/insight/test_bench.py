"""`mapalc bench` times each kernel and copy without waiting between them."""

import json
import re

import numpy as np
import pytest

from mapal import pipeline
from mapal.cli import main
from mapal.emit.options import Options
from mapal.insight.timing import Part, Timing
from mapal.insight.timing_text import timing_text
from tests.harness.running import raw_ir
from tests.runtime.building import build, run

SOURCE = """\
pub fn f<N>(xs: [f32; N], k: i32) -> [f32; N] {
    xs -> map { x -> x * 3.0 } -> tripled;
    println(xs[0]); time() -> println;
    tripled -> map { x -> x + xs[k] } -> ret;
}"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "p.mapal").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "options", ["--backend emu", pytest.param("--backend cuda --nvtx", marks=pytest.mark.gpu)]
)
def test_kernels_copies_and_the_build_are_timed(options, capfd):
    np.save("xs.npy", np.ones(1000, np.float32))
    assert main(f"bench p.mapal --entry f xs.npy 0 --repeat 3 --json {options}".split()) == 0
    timing = json.loads(capfd.readouterr().out)

    def listed(kind):
        return [(part["name"], part["line"], part["count"], part["bytes"]) for part in timing[kind]]

    assert listed("kernels") == [("f_tripled", 2, 1, 8000), ("f_map", 4, 1, 12000)]
    assert [name for name, *_ in listed("copies")] == ["copy to host"]
    assert listed("transfers") == [("arguments up", None, 1, 4000), ("results down", None, 1, 4000)]
    assert sum(part["share"] for part in timing["kernels"] + timing["copies"]) == pytest.approx(1)
    for kernel in timing["kernels"]:
        assert kernel["gb_per_s"] == pytest.approx(kernel["bytes"] / kernel["ms"] / 1e6)
    assert timing["calls"] == 3
    assert min(timing["total_ms"], timing["first_call_ms"], *timing["build_s"].values()) > 0


def test_the_waits_do_not_grow_with_the_launches(folder):
    source = "pub fn f(n: size) -> [i32; n] { [0..n] -> map { i -> i * i } }"
    text = pipeline.cuda_text(pipeline.emit(raw_ir(source), Options(timed_calls=200)))
    settings = {"MAPAL_EMU_STATS": "1", "MAPAL_TIMELINE": "timeline"}
    counts = run(build(folder, text), "--entry", "f", "9", **settings).stderr
    launches, syncs = map(int, re.search(r"launches=(\d+).*syncs=(\d+)", counts).groups())
    assert launches > 400
    assert syncs < 10


def test_nvtx_ranges_are_named_after_the_source():
    plain, marked = (
        pipeline.cuda_text(pipeline.emit(raw_ir(SOURCE), Options(timed_calls=1, nvtx=nvtx)))
        for nvtx in (False, True)
    )
    assert "nvtx" not in plain
    assert "nvtxRangePushA(step.source)" in marked
    assert '"test.mapal:2  xs -> map { x -> x * 3.0 } -> tripled;"' in marked


def test_the_table():
    kernels = [Part("small", 2, 1, 0.25, 0.2, None, None), Part("large", 4, 10, 1, 0.8, 2**21, 2.1)]
    up = Part("arguments up", None, 1, 3, None, 100, 0.5)
    timing = Timing("p", "f", "cuda", "sm_90", 20, 1.5, 9, kernels, [], [up], {"emit": 0.1})
    assert timing_text(timing, str).splitlines() == [
        "f on cuda (sm_90), median of 20 calls",
        "",
        "kernel or copy  line  count      ms  share  moved  GB/s",
        "large              4     10  1.0000  80.0%  2 MiB   2.1",
        "small              2      1  0.2500  20.0%",
        "whole call                   1.5000",
        "",
        "arguments up              1  3.0000         100 B   0.5",
        "",
        "first call 9.000 ms; build: emit 0.10 s",
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--backend oracle", "no kernels to time"),
        ("--backend emu --nvtx", "needs the `cuda` backend"),
    ],
)
def test_what_cannot_be_timed_is_refused(options, cause, capfd):
    assert main(f"bench p.mapal --entry f [1] 0 {options}".split()) == 2
    assert cause in capfd.readouterr().err


@pytest.mark.gpu
def test_a_trap_is_no_timing(capfd):
    assert main(["bench", "p.mapal", "--entry", "f", "[1]", "5"]) == 101
    assert capfd.readouterr() == ("", "p.mapal:4:33: trap: index_oob: index 5 is outside 0..1\n")

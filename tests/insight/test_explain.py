"""`mapalc explain` tells what the emitted file does."""

import json
import re
from pathlib import Path

import pytest

from mapal.cli import main
from mapal.insight.amounts import of_cxx

ROOT = Path(__file__).parents[2]
BILL = """\
pub fn bill<P, N>(prices: [f32; P], picks: [i32; N], rate: f32) -> [f32; N] {
    picks -> map { pick -> prices[pick] } -> chosen;
    chosen -> map { price -> price * rate } -> ret;
}"""
OVERFLOW = "its arithmetic may overflow, at sizes that `-D` would rule out"
STREAM = "[xs[i]..9] -> map { j -> xs[j] } -> sum"
SETTLE = """\
pub fn settle<N>(mut xs: [f32; N]) -> [f32; N] {
    loop {
        xs -> map { x -> x * 0.5 } -> xs;
        maximum(xs) > 2.5 -> { -true-> -> loop; -false-> xs -> ret; }
    }
}"""


@pytest.fixture
def mapalc(tmp_path, capfd):
    def run(command, source, *options):
        if isinstance(source, str):
            (tmp_path / "p.mapal").write_text(source)
            source = tmp_path / "p.mapal"
        assert main([command, str(source), *options]) == 0
        return capfd.readouterr().out

    return run


@pytest.fixture
def explain(mapalc):
    return lambda source, *options: json.loads(mapalc("explain", source, "--json", *options))


def all_of(part, explanation):
    steps = (step for function in explanation["functions"] for step in function["steps"])
    return [item for step in steps for item in step[part]]


def test_a_kernel_has_its_lines_fusions_shape_and_bytes(explain):
    work, end = explain(BILL, "-D", "N=100000", "-D", "P=10")["functions"][0]["steps"]
    assert (work["lines"], work["fused"]) == ([2, 3], [{"name": "chosen", "line": 2}])
    assert [(read["name"], read["bytes"]) for read in work["reads"]] == [
        ("picks", 400000),
        ("prices", 40),
    ]
    assert work["bytes"] == 800040
    (kernel,) = work["kernels"]
    assert kernel["schedule"]
    assert 100000 / 64 <= kernel["blocks"] * kernel["threads"] < 101000
    assert [crossing["kind"] for crossing in end["crossings"]] == ["trap_check"]


def test_sizes_that_are_not_pinned_stay_formulas(explain):
    assert explain(BILL)["functions"][0]["steps"][0]["bytes"] == "8 * N + 4 * min(P, N)"


def test_level_0_fuses_nothing_and_stores_it_in_the_arena(explain):
    raw = explain(BILL, "-O0", "-D", "N=100")
    assert (len(all_of("kernels", raw)), all_of("fused", raw)) == (2, [])
    assert raw["functions"][0]["arena"] == [
        {"offset": 0, "bytes": 256, "holds": ["the record of traps"]},
        {"offset": 256, "bytes": 512, "holds": ["chosen: [f32; 100]"]},
    ]


@pytest.mark.parametrize(
    ("element", "reason"),
    [
        ("xs[xs[i]]", "the index may be negative or reach N: it is an element of `xs`"),
        ("xs[i + 1]", "the index `i + 1` may reach N: no guard or extent rules that out"),
        ("xs[i - 1]", "the index `i - 1` may be negative: no guard or extent rules that out"),
        ("xs[k % N]", "the index may be negative: it depends on `k`, an argument"),
        ("i / k", "the divisor `k` may be 0: it is an argument"),
        ("xs[(i + N - 1) % N]", f"the index may be negative: {OVERFLOW}"),
        (STREAM, "the index may be negative or reach N: it depends on an element of `xs`"),
        ("xs[N - 1 - i]", None),
    ],
)
def test_each_check_that_is_kept_has_its_reason(explain, element, reason):
    source = (
        f"pub fn f<N>(xs: [i32; N], k: i32) -> [i32; N] {{ [0..N] -> map {{ i -> {element} }} }}"
    )
    assert [check["reason"] for check in explain(source)["checks"]] == [reason] * bool(reason)


def test_a_step_that_may_not_run_says_when_it_does(explain):
    source = """pub fn f<N>(xs: [i32; N], up: bool) -> [i32; N] {
        N < 9 -> {
            -true-> xs -> map { x -> xs[x] };
            -false-> up -> { -true-> xs -> map { x -> x + 1 }; -false-> xs -> map { x -> -x }; };
        }
    }"""
    explanation, arm = explain(source), "the guard on line 4 takes `-{}->`".format
    conditions = [
        step["only_if"] for step in explanation["functions"][0]["steps"] if step["kernels"]
    ]
    assert conditions == [["N < 9"], ["N >= 9", arm("true")], ["N >= 9", arm("false")]]
    assert [check["only_if"] for check in explanation["checks"]] == [["N < 9"]]


def test_an_arm_for_huge_sizes_does_not_drown_the_rest(explain, mapalc):
    source = """pub fn f<M, N>(a: [[i32; N]; M]) -> [i32; M] {
        [0..M] -> map { i -> a[(i + M - 1) % M][0] }
    }"""
    explanation, huge = explain(source), "M > 1072693248 || N > 1072693248"
    steps = [step for step in explanation["functions"][0]["steps"] if step["kernels"]]
    assert [step["only_if_huge"] for step in steps] == [False, True]
    assert [(c["only_if"], c["only_if_huge"]) for c in explanation["checks"]] == [
        ([huge], True),
        ([], False),
    ]
    text = mapalc("explain", source)
    assert text.count("    kernel ") == 1
    assert f"  if {huge}:  f_map2\n" in text
    assert f"  in f, 1 check only if {huge}\n" in text


def test_a_map_that_the_host_may_take_in_turn_says_at_which_sizes(explain):
    explanation = explain("""pub fn f<M, N>(a: [[f32; N]; M]) -> [[f32; N]; M] {
        a -> map { row -> row -> sort -> scan { x, y -> x + y } }
    }""")
    (function,) = explanation["functions"]
    (few,), (many,) = dict.fromkeys(tuple(s["only_if"]) for s in function["steps"] if s["kernels"])
    assert re.fullmatch(r"\d+ \* M <= N", few)
    assert many == few.replace("<=", ">")
    assert function["arena"][0]["holds"] == [f"a temporary [f32; N] if {few}"]
    assert (all_of("fused", explanation), explanation["warnings"]) == ([], [])


def test_kernels_that_the_host_chooses_between_say_so(explain):
    suite = ROOT / "benchmarks/suite"
    tiles = all_of("kernels", explain(suite / "matmul_f32.mapal"))
    sizes = {kernel["name"][13:]: kernel["only_if"][0].split()[-7:-4] for kernel in tiles}
    assert len(sizes) > 1
    for shape, (rows, _, columns) in sizes.items():
        pins = f"-DM={rows}", "-DK=512", f"-DN={columns}"
        (pinned,) = all_of("kernels", explain(suite / "matmul_f32.mapal", *pins))
        assert (pinned["only_if"], shape in pinned["schedule"].replace(" ", "")) == ([], True)
    heat = explain(suite / "heat.mapal")
    assert [bool(kernel["only_if"]) for kernel in all_of("kernels", heat)] == [True] * 3
    assert heat["functions"][0]["replayed_loops"] == [13]


@pytest.mark.parametrize("name", ["suite/transpose", "related/matvec_fold", "related/row_sorts"])
def test_no_two_alternatives_have_the_same_condition(explain, name):
    (function,) = explain(ROOT / f"benchmarks/{name}.mapal")["functions"]
    conditions = [tuple(kernel["only_if"]) for kernel in function["steps"][-1]["kernels"]]
    assert all(conditions)
    assert len(set(conditions)) == len(conditions) > 1


def test_what_the_compiler_made_up_has_the_sources_words(explain):
    source = "pub fn f(n: i32) -> f32 { [0..n] -> map { i -> i as f32 } -> sum }"
    entry, consumer = explain(source)["functions"]
    assert entry["steps"][0]["calls"] == consumer["name"] == "f (its stream on line 1)"
    fused = all_of("fused", explain(ROOT / "examples/palette/palette.mapal"))
    assert {each["name"] for each in fused} == {"", "mean", "singles"}


def test_a_check_that_only_level_0_keeps_is_not_blamed_on_the_program(explain):
    (check,) = explain("pub fn f(n: i32) -> i32 { [4, 5][clamp(n, 0, 1)] }", "-O0")["checks"]
    assert "always passes" in check["reason"]


@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        ("(0.0, flatten(a)) -> fold { s, x -> s + x } -> total; [total; M]", ["serial_fold"]),
        ("[0..M] -> map { i -> a[i][i % N] + a[i][0] }", ["strided_access"]),
        ("[0..M] -> map { i -> flatten(a)[i] }", []),
        ("sum(flatten(a)) -> total; [total; M]", []),
    ],
)
def test_warnings(explain, body, kinds):
    found = explain(f"pub fn f<M, N>(a: [[f32; N]; M]) -> [f32; M] {{ {body} }}")["warnings"]
    assert sorted({warning["kind"] for warning in found}) == kinds
    assert all(warning["hint"] for warning in found)


def test_a_read_back_is_slow_in_a_loop_even_of_a_caller(explain):
    (warning,) = explain(SETTLE)["warnings"]
    assert (warning["kind"], warning["line"]) == ("read_back_in_loop", 4)
    called = "fn top<N>(xs: [f32; N]) -> f32 { maximum(xs) }\n" + SETTLE.replace("maximum", "top")
    (warning,) = explain(called, "-O0")["warnings"]
    assert (warning["line"], warning["message"][-6:]) == (1, "line 3")


def test_the_text_has_it_all(mapalc):
    text = mapalc("explain", f"{BILL}\n{SETTLE}")
    for part in (
        "entry bill",
        "kernel    bill_map: ",
        "fused     `chosen` (line 2)",
        "in the loop on line 6",
        "crossing  the host waits, and reads a number back",
        "p.mapal:2:34: in bill, the index `pick` may be negative or reach P",
        "the record of traps",
        "p.mapal:8:9: warning: the host waits",
    ):
        assert part in text


@pytest.mark.parametrize("path", sorted(ROOT.glob("golden/*.mapal")), ids=lambda path: path.stem)
def test_it_agrees_with_the_emitted_file(explain, mapalc, path):
    explanation, text = explain(path), mapalc("compile", path, "--no-main", "-o", "-")
    own = text[text.index("// ---- Host code") : text.index("// ---- Runtime for the callers")]
    named = [kernel["name"] for kernel in all_of("kernels", explanation) if kernel["most_threads"]]
    assert sorted(named) == sorted(re.findall(r'launch_kernel\(ctx,\s+"(\w+)"', own))
    crossings = [crossing["kind"] for crossing in all_of("crossings", explanation)]
    calls = {"read_back": "read_back(", "upload": "write_to_device(", "trap_check": "settle_traps("}
    assert {k: crossings.count(k) for k in calls} == {k: own.count(c) for k, c in calls.items()}
    places = {(str(check["line"]), str(check["column"])) for check in explanation["checks"]}
    assert places == set(re.findall(r"_trap\((\d+),\s+(\d+)", text))


@pytest.mark.parametrize(
    ("expression", "amount"),
    [
        ("ceil_div(at_least_one(0) * 1000, 256)", 4),
        ("larger_of(bytes_of<double>(3, 11), bytes_of<bool>())", 512),
        ("bytes_of<float>(M, N - 1)", "aligned(4 * M * N - 4 * M)"),
        (
            "ceil_div(ceil_div(N, 4), 256) * ((M + 29) / 32)",
            "ceil_div(M - 2, 32) * ceil_div(N, 1024)",
        ),
        ("bytes_of<Fields<double, int64_t>>(N)", "aligned(16 * N)"),
        ("runs_in_row<4>(8) + runs_in_row<4>(6)", 5),
        ("f_host_scratch(N)", None),
        ("Board<float>::bytes(N) + 256", None),
    ],
)
def test_the_emitters_sizes_are_worked_out_where_they_are_constant(expression, amount):
    assert of_cxx(expression) == amount

"""The library that is written in Mapal: what it costs, what it sees, and what it computes."""

import numpy as np
import pytest

from mapal import pipeline
from mapal.check import library, typed
from mapal.check.functions import check_function
from mapal.ir import nodes
from mapal.library import EXPORTS, Export, text_of
from tests.frontend.programs import error, main, nodes_of, output, program


@pytest.fixture
def install(monkeypatch):
    """Adds a file to the library, which exports `trial`."""

    def add(text):
        monkeypatch.setitem(EXPORTS, "trial", Export("extra"))
        monkeypatch.setattr(library, "text_of", lambda f: text if f == "extra" else text_of(f))

    library._items.cache_clear()
    yield add
    library._items.cache_clear()


@pytest.mark.parametrize("file", sorted({export.file for export in EXPORTS.values()}))
def test_a_file_has_its_exports_and_no_effects(file):
    module = library.Library().module(file)
    assert all(module.defines(name) for name, export in EXPORTS.items() if export.file == file)
    for name, node in module.functions.items():
        if not module.signature(name, node.span).has_type_parameters:
            sites = check_function(module, typed.Instance(name, file=file)).sites
            assert not any(isinstance(s.statement, typed.Print | typed.Time) for s in sites)


def test_only_the_files_that_a_program_uses_are_read():
    library._items.cache_clear()
    program(main("[1, 2] -> sum;"))
    assert library._items.cache_info().currsize == 0
    assert list(program(main("sum([1, 2]) -> println;")).functions) == ["main"]
    assert library._items.cache_info().currsize == 1


def test_the_library_and_the_program_do_not_see_each_other():
    text = """
    const INF = 0.0;
    const KEY_STEP_0 = 1;
    fn sum(x: i32) -> i32 { x }
    fn min(a: i32, b: i32) -> i32 { 77 }
    fn halves(x: i32) -> i32 { x / 2 }
    fn main() {
        xs <- [3, 4];
        N <- 9;
        (dot(xs, xs), minimum(xs), reverse([1, 2, 3]), halves(N)) -> println;
        philox((0, 0), (0, 0, 0, 0)).0 == 0x6627e8d5 -> println;
    }"""
    assert output(text) == ["(25, 3, [3, 2, 1], 4)", "true"]


def test_a_later_line_decides_a_width_through_the_library():
    assert output(main("sum([200, 100]) -> s -> println; s -> small: u8;")) == ["44"]


def test_each_float_type_has_its_own_body(install):
    install("fn trial_f32(x: f32) -> f32 { trial(x as f64) as f32 + 1.0 }"
            "fn trial_f64(x: f64) -> f64 { x * 2.0 }")  # fmt: skip
    body = "trial(3.0) -> println; trial(3.0) -> y -> println; y -> narrow: f32;"
    assert output(main(body)) == ["6", "7"]
    assert "`trial` needs floats" in str(error(main("trial(3) -> y;")))


@pytest.mark.parametrize("signature", ["(xs: [i32; 1])", "<N>(xs: [i32; N])"])
def test_an_error_in_the_library_points_at_the_call(install, signature):
    install(f"\n\n\n\nfn trial{signature} -> i32 {{ lacking }}")
    report = str(error(main("  trial([1]) -> y;")))
    assert report.startswith("test.mapal:2:3: error: there is no variable `lacking`")
    assert "extra.mapal:5:" in report


def test_library_nodes_have_the_position_of_the_call_or_none():
    text = main("argmin([uniform(1, 2)]) -> println;")
    assert {node.span for node in nodes_of(text, nodes.Reduce)} == {nodes.Span(2, 1)}
    functions = [f for f in program(text).functions.values() if f.name != "main"]
    assert {node.span.line for function in functions for node in function.body.walk()} == {0}


def test_the_library_is_total():
    body = "([1, 2], [[3, 4]]) -> reduce { a, b -> reverse(flatten([[a[0]], [b[1]]])) } -> println;"
    assert output(main(body)) == ["[4, 1]"]


def test_shapes_keep_no_check():
    text = """pub fn f<M, N>(a: [[f32; N]; M]) -> [f32; 2 * M * N] {
        concat(flatten(a), reverse(flatten(transpose(a))))
    }"""
    optimised = pipeline.optimise(program(text))
    assert not optimised.holds(nodes.CheckIndex) and not optimised.holds(nodes.CheckDivisor)


def test_empty_shapes():
    body = """[[0; 0]; 2] -> a;
    (flatten(a), transpose(a), transpose(transpose(a))) -> println;
    (reverse(a[0]), concat(a[0], [1])) -> println;"""
    assert output(main(body)) == ["([], [], [[], []])", "([], [1])"]


@pytest.mark.parametrize("type_", ["i8", "u8", "i32", "u32", "i64", "u64"])
def test_extremes_of_integers_start_from_the_limits(type_):
    limits = np.iinfo(f"{type_[0]}{int(type_[1:]) // 8}")
    body = f"""[0{type_}; 0] -> none;
    [{limits.min}{type_}, {limits.max}, {limits.min}, {limits.max}] -> xs;
    (minimum(none), maximum(none), argmin(none), argmin(xs), argmax(xs)) -> println;"""
    assert output(main(body)) == [f"({limits.max}, {limits.min}, -1, 0, 1)"]


# The vectors published with Random123 for Philox4x32-10: counter, key, result.
@pytest.mark.parametrize(
    ("counter", "key", "words"),
    [
        ((0,) * 4, (0, 0), (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
        ((0xFFFFFFFF,) * 4, (0xFFFFFFFF,) * 2, (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)),
        (
            (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344),
            (0xA4093822, 0x299F31D0),
            (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
        ),
    ],
)
def test_philox_gives_its_known_answers(counter, key, words):
    assert output(main(f"philox({key}, {counter}) -> println;")) == [str(words)]

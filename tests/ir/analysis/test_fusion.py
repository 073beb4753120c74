"""Which arrays are stored."""

import pytest

from mapal.ir.nodes import Map
from tests.ir.analysis.programs import entry_of, optimised

HEAVY = "(x, xs) -> fold { s, y -> s * y + x }"


def stored(body, result="[i32; N]"):
    """The names of the arrays that the entry point's own maps make, apart from its result."""
    source = f"pub fn f<N>(xs: [i32; N], m: [[i32; N]; N], d: i32) -> {result} {{ {body} }}"
    function = entry_of(optimised(source))
    made = (v for node in function.body.nodes if isinstance(node, Map) for v in node.results)
    return [value.name for value in made if value not in function.body.results]


@pytest.mark.parametrize(
    "body",
    [
        "zip(iota(N), fill(d, N), enumerate(xs)) -> map { (i, k, (j, x)) -> i * k + j * x }",
        "xs -> map { x -> x * x } -> a -> map { x -> x + d } -> b -> map { x -> x * 3 }",
        "xs -> map { x -> x * x } -> a; [0..N] -> map { i -> a[N - 1 - i] }",
        "xs -> map { x -> (x + 1, x * d) } -> a -> map { (p, q) -> p * q }",
        "xs -> map { x -> x + 1 } -> a; zip(a, a) -> map { (p, q) -> p * q }",
        "xs -> map { x -> d / x } -> a -> map { x -> x + 1 }",
        f"xs -> map {{ x -> {HEAVY} }} -> a -> map {{ x -> x + 1 }}",
    ],
)
def test_single_use_maps_are_not_stored(body):
    assert stored(body) == []


def test_maps_fuse_into_reductions_and_level_by_level():
    squares = "xs -> map { x -> x * x } -> a;"
    assert stored(f"{squares} (0, a) -> reduce {{ p, q -> p + q }}", "i32") == []
    assert stored(f"{squares} (0, a) -> fold {{ p, q -> p - q }}", "i32") == []
    twice = "m -> map { r -> r -> map { x -> x + 1 } } -> a;"
    reread = "[0..N] -> map { i -> [0..N] -> map { j -> a[i][j] * d } }"
    assert stored(twice + reread, "[[i32; N]; N]") == []


@pytest.mark.parametrize(
    "body",
    [
        # Every element would be computed N times.
        "xs -> map { x -> x * x } -> a; xs -> map { x -> (x, a) -> fold { s, y -> s * y } }",
        # The second map could trap before the first had finished.
        "xs -> map { x -> d / x } -> a -> map { x -> 9 / x }",
        # A trap would be lost, or come in another order.
        "xs -> map { x -> d / x } -> a; [0..N] -> map { i -> a[N - 1 - i] }",
        "xs -> map { x -> d / x } -> a; 1 / d -> q; a -> map { x -> x + q }",
        "xs -> map { x -> d / x } -> a; println(d); a -> map { x -> x + 1 }",
        # Work would cross the clock.
        "xs -> map { x -> x * x } -> a; time(); a -> map { x -> x + 1 }",
        # Parallel work would become serial.
        f"xs -> map {{ x -> {HEAVY} }} -> a; (0, a) -> fold {{ s, x -> s - x }} -> s; [s; N]",
    ],
)
def test_what_must_be_stored(body):
    assert stored(body) == ["a"]


def test_ranges_and_fills_cross_the_clock():
    assert (
        stored("[3..N + 3] -> a; [d; N] -> b; time(); zip(a, b) -> map { (p, q) -> p * q }") == []
    )


def test_a_chain_of_stencils_does_not_explode():
    stencil = "[0..N] -> map { i -> a[max(i - 1, 0)] + a[i] + a[min(i + 1, N - 1)] } -> a;"
    source = f"pub fn f<N>(mut a: [i32; N]) -> [i32; N] {{ {stencil * 30} a }}"
    assert len(list(entry_of(optimised(source)).body.walk())) < 30 * 30

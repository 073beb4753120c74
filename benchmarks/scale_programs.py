"""Ten kinds of huge program, each in several spellings and of any length.

Each has the entry point `f`, and computes on its arguments, so that nothing folds away.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

HEAD = "pub fn f<N>(x: i32, xs: [i32; N], m: [[i32; N]; N])"
SCALAR, VECTOR, MATRIX = "i32", "[i32; N]", "[[i32; N]; N]"


@dataclass(frozen=True, slots=True)
class Kind:
    length: int  # in full
    spellings: Mapping[str, Callable[[int], str]]  # from a length to the source text


def repeated(template: str, count: int, separator: str = "\n") -> str:
    """`template` for each number below `count`, with `#` as that number and `$` as the next."""
    return separator.join(
        template.replace("#", str(k)).replace("$", str(k + 1)) for k in range(count)
    )


def entry(result: str, before: str, step: str, after: str) -> Callable[[int], str]:
    """A body that repeats `step`. In `after`, `$` is the length."""

    def source(length: int) -> str:
        end = after.replace("$", str(length))
        return f"{HEAD} -> {result} {{\n{before}\n{repeated(step, length)}\n{end}\n}}\n"

    return source


def calls(type_: str, body: str, use: str, result: str = "") -> Callable[[int], str]:
    """Functions `g0`, `g1`, ... from `v` of `type_` to that type. The last is the identity."""
    signature = f"{'<N>' * ('N' in type_)}(v: {type_}) -> {type_}"

    def source(length: int) -> str:
        chain = repeated(f"fn g#{signature} {{ {body} }}", length)
        last = f"fn g{length}{signature} {{ v }}"
        return f"{chain}\n{last}\n{HEAD} -> {result or type_} {{ {use} }}\n"

    return source


def statements(result: str, first: str, step: str) -> Callable[[int], str]:
    return entry(result, f"{first} -> v0;", f"{step} -> v$;", "v$")


def statements_in_map(step: str) -> Callable[[int], str]:
    return entry(VECTOR, "xs -> map { v0 ->", f"{step} -> v$;", "v$ }")


def counted_loop(body: str) -> str:
    again = f"{body} i# + 1 -> i#; -> loop;"
    return f"mut i# <- 0; loop {{ i# < N -> {{ -true-> {{ {again} }} -false-> {{}} }} }}"


_CLAMPED = "[0..N] -> map { i -> v#[max(i - 1, 0)] + 2 * v#[i] + v#[min(i + 1, N - 1)] }"
_GUARDED = """[0..N] -> map { i -> i == 0 || i == N - 1 -> {
    -true-> v#[i]; -false-> v#[i - 1] + 2 * v#[i] + v#[i + 1]; } }"""
_PERIODIC = "[0..N] -> map { i -> v#[(i + N - 1) % N] + 2 * v#[i] + v#[(i + 1) % N] }"
_PLANE = """[0..N] -> map { i -> [0..N] -> map { j ->
    v#[max(i - 1, 0)][j] + v#[min(i + 1, N - 1)][j] - 3 * v#[i][j]
        + v#[i][max(j - 1, 0)] + v#[i][min(j + 1, N - 1)] } }"""
_EACH = "xs -> map { e -> g0(e) }"

KINDS: Mapping[str, Kind] = {
    "statements": Kind(
        20_000,
        {
            "integers": statements(SCALAR, "x", "v# * 3 + #"),
            "floats": statements("f32", "x as f32", "v# * 0.5 + #.25"),
            "one variable": entry(SCALAR, "mut v <- x;", "v * 3 + # -> v;", "v"),
            "prints": entry(SCALAR, "", "x + # -> println;", "x"),
            "divisions": statements(SCALAR, "x", "v# + # / (v# | 1)"),
            "reads": statements(SCALAR, "x", "v# + xs[(v# + #) & 3]"),
            "updates": entry(VECTOR, "mut a <- xs;", "a[# % 4] <- a[$ % 4] + x;", "a"),
            "guards": statements(SCALAR, "x", "v# < # -> { -true-> v# + 7; -false-> v# - x; }"),
            "in a map": statements_in_map("v# * 3 + #"),
            "reads in a map": statements_in_map("v# + xs[(v# + #) & 3]"),
        },
    ),
    "call chain": Kind(
        2_000,
        {
            "integers": calls(SCALAR, "g$(v * 3 + #) + 1", "g0(x)"),
            "checks": calls(SCALAR, "g$(v + # / (v | 1)) + 1", "g0(x)"),
            "guards": calls(SCALAR, "v == # -> { -true-> v; -false-> g$(v + 2); }", "g0(x)"),
            "in a map": calls(SCALAR, "g$(v + # / (v | 1)) + 1", _EACH, VECTOR),
            "arrays": calls(VECTOR, "v -> map { e -> e * 3 + # } -> g$", "g0(xs)"),
        },
    ),
    "stages": Kind(
        10_000,
        {
            "shorthands": entry(SCALAR, "x", "-> * 3 + #", ""),
            "calls": lambda n: (
                "fn g(v: i32) -> i32 { v * 3 + 1 }\n" + entry(SCALAR, "x", "-> g", "")(n)
            ),
            "in a map": entry(VECTOR, "xs -> map { e -> e", "-> * 3 + #", "}"),
        },
    ),
    "sum": Kind(
        10_000,
        {
            "integers": entry(SCALAR, "x", "+ x * #", ""),
            "floats": entry("f32", "x as f32 -> y; y", "+ y * #.5", ""),
            "reads": entry(SCALAR, "x", "+ xs[# % N]", ""),
            "in a map": entry(VECTOR, "[0..N] -> map { i -> x", "+ xs[(i + #) % N]", "}"),
        },
    ),
    "literal": Kind(
        100_000,
        {
            "integers": entry(SCALAR, "[", "#,", "] -> table; table[x]"),
            "floats": entry("f32", "[", "-#.25e-3,", "] -> table; table[x]"),
            "one variable": entry(SCALAR, "[x,", "#,", "] -> table; table[x]"),
        },
    ),
    "maps": Kind(
        1_000,
        {
            "1-D": entry(VECTOR, "xs", "-> map { e -> e * x + # }", ""),
            "2-D": entry(MATRIX, "m", "-> map { row -> row -> map { e -> e * x + # } }", ""),
            "zips": statements(VECTOR, "xs", "zip(v#, xs) -> map { (a, b) -> a * b + # }"),
            "gathers": statements(VECTOR, "xs", "v# -> map { e -> v#[e & 3] + # }"),
            "reductions": statements(
                VECTOR, "xs", "(#, v#) -> reduce { a, b -> a + b } -> s#; v# -> map { e -> e + s# }"
            ),
        },
    ),
    "stencils": Kind(
        200,
        {
            "clamped": statements(VECTOR, "xs", _CLAMPED),
            "guarded": statements(VECTOR, "xs", _GUARDED),
            "periodic": statements(VECTOR, "xs", _PERIODIC),
            "2-D": statements(MATRIX, "m", _PLANE),
        },
    ),
    "arms": Kind(
        2_000,
        {
            "integers": entry(SCALAR, "x -> {", "-#-> x * # + 1;", "-_-> 0; }"),
            "reads in a map": entry(
                VECTOR, "xs -> map { e -> e -> {", "-#-> xs[e % N] + #;", "-_-> xs[e]; } }"
            ),
            "arrays": entry(VECTOR, "x -> {", "-#-> xs -> map { e -> e + # };", "-_-> xs; }"),
            "in a loop": entry(
                SCALAR,
                "mut v <- x; loop { v -> {",
                "-#-> { v + 1 -> v; -> loop; }",
                "-_-> v -> ret; } }",
            ),
        },
    ),
    "loops": Kind(
        200,
        {
            "integers": entry(SCALAR, "mut v <- x;", counted_loop("v * 3 + i# -> v;"), "v"),
            "updates": entry(VECTOR, "mut a <- xs;", counted_loop("a[i#] <- a[i#] * x + #;"), "a"),
            "maps": entry(
                VECTOR, "mut a <- xs;", counted_loop("a -> map { e -> e * x + i# } -> a;"), "a"
            ),
        },
    ),
    "doubling calls": Kind(
        60,
        {
            "integers": calls(SCALAR, "g$(g$(v) + #)", "g0(x)"),
            "in a map": calls(SCALAR, "g$(v) + g$(# / (v | 1))", _EACH, VECTOR),
            "arrays": calls(VECTOR, "g$(v) -> map { e -> e * 3 + # } -> g$", "g0(xs)"),
        },
    ),
}

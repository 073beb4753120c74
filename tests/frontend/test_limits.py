"""Long programs need no deep stack, explosive ones are refused, and no text gives a traceback."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mapal.diagnostics import CompileError
from mapal.frontend import translate
from mapal.ir.verify import verify
from mapal.source import Source, decode_source
from mapal.syntax.lexer import MAX_NESTING
from tests.frontend.programs import error, main, output, program

LONG = 1200  # above Python's default recursion limit
SAMPLES = sorted((Path(__file__).parents[1] / "conformance").glob("[ce]*/run/*.mapal"))


def repeated(template, count):
    """`template` for each number below `count`, with `#` as that number and `^` as the next."""
    return "".join(template.replace("#", str(k)).replace("^", str(k + 1)) for k in range(count))


@pytest.mark.parametrize(
    "text",
    [
        main(f"1 -> x0; {repeated('x# + 1 -> x^;', LONG)}"),
        main(f"1 {'-> + 1 ' * LONG};"),
        main(f"1 {'+ 1 ' * LONG} -> x;"),
        main(f"1 -> {{ {repeated('-#-> #;', LONG)} -_-> 0; }} -> x;"),
        repeated("fn g#() { g^(); }", LONG) + f"fn g{LONG}() {{}}" + main("g0();"),
    ],
    ids=["statements", "stages", "terms", "arms", "calls"],
)
def test_long_flat_things_need_no_recursion(text):
    assert "main" in translate(Source("long.mapal", text)).program.functions


def test_doubling_calls_and_constants_do_not_explode():
    text = repeated("fn g#(n: size) { g^(n); g^(n + 1); } const C# = C^ + C^;", 60)
    text += "fn g60(n: size) {} const C60 = 1; pub fn f(n: size) -> i64 { g0(n); C0 }"
    (entry,) = program(text).entries
    assert len(entry.dimensions) == 61


def test_nesting_works_up_to_the_limit():
    def nested(depth):
        return main(f"{'true -> { -false-> 0; -true-> ' * depth} 7 {'}' * depth} -> println;")

    assert output(nested(MAX_NESTING - 1)) == ["7"]
    assert f"deeper than the limit of {MAX_NESTING}" in str(error(nested(MAX_NESTING)))


def test_a_size_that_grows_too_complicated_is_still_a_value():
    squares = repeated("n# * n# + 1 -> n^;", 40)
    text = f"fn f(n0: size) -> bool {{ {squares} n40 == n40 }}" + main("println(f(0));")
    assert output(text) == ["true"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (main(f"1 -> t0; {repeated('(t#, t#) -> t^;', 60)}"), "more fields than the limit"),
        (main(f"1 -> t0; {repeated('[t#] -> t^;', 60)}"), "more dimensions than the limit"),
        (main(f"{'(0, [1]) -> reduce { a, b -> ' * 9} a {'}' * 9};"), "the limit of 8"),
        (main(f"{'9' * 5000} -> x;"), "longer than 2000 characters"),
        (
            repeated("fn g#(n: size) { g^(n * n + 1); }", 60)
            + "fn g60(n: size) {} pub fn f(n: size) { g0(n); }",
            "too complicated",
        ),
    ],
    ids=["fields", "rank", "reductions", "digits", "polynomial"],
)
def test_what_would_explode_is_refused(text, words):
    assert words in str(error(text))


def test_running_out_of_stack_is_a_diagnostic():
    with pytest.raises(CompileError, match="nested too deeply"):
        translate(Source("deep.mapal", main(f"{'!' * 5000}true -> x;")))


def translate_or_report(data):
    try:
        verify(translate(decode_source("any.mapal", data)).program)
    except CompileError as caught:
        assert re.match(r"any\.mapal:[1-9]\d*:[1-9]\d*: error: ", str(caught))


@given(st.binary(max_size=40) | st.text(max_size=40).map(lambda text: main(text).encode()))
def test_any_bytes_give_a_program_or_a_diagnostic(data):
    translate_or_report(data)


@settings(max_examples=300)
@given(st.sampled_from(SAMPLES), st.randoms(use_true_random=False))
def test_a_program_with_one_token_changed_gives_a_program_or_a_diagnostic(path, random):
    tokens = re.findall(r"->|\w+|\s+|.", path.read_text(encoding="utf-8"))
    tokens[random.randrange(len(tokens))] = random.choice(tokens)
    translate_or_report("".join(tokens).encode())

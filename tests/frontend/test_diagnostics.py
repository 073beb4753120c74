"""Each mistake is reported where it is, in the programmer's words."""

import pickle

import pytest

from tests.frontend.programs import error, main, output, translation

POINT = "type Point { left: i32, top: i32 }\n"


def test_a_report_has_the_position_the_line_a_caret_and_a_hint():
    assert str(error(main("\t1 -> total;\n\ttotl -> println;"))) == (
        "test.mapal:3:2: error: there is no variable `totl`\n"
        "    3 | \ttotl -> println;\n"
        "      | \t^\n"
        "hint: did you mean `total`?"
    )


def test_a_long_line_is_cut_around_the_caret():
    _, line, caret = str(error(main(f"[{'1, ' * 500}$, {'2, ' * 500}] -> xs;"))).split("\n")
    assert len(line) < 140
    assert line[caret.index("^")] == "$"


def test_an_error_can_cross_processes():
    caught = error(main("x -> println;"))
    assert str(pickle.loads(pickle.dumps(caught))) == str(caught)


# Each first text marks the error's position with `«`.
IN_MAIN = [
    ("«\u201chi\u201d -> println;", "curly quote"),
    ("1«\u00a0-> println;", "no-break space"),
    ("«\x1b[32m1 -> println;", "colour code"),
    ('"a«\\q" -> println;', "not an escape"),
    ("«/* open", "comment does not end"),
    ("«1__0 -> x;", "not a number"),
    ("«1f32 -> x;", "`1.0f32`"),
    ("1 -> x«\n2 -> y;", "expected `;` before `2`"),
    ("let «x = 1;", "declare a variable with `x <- value;`"),
    ("x «= 1;", "assign with `value -> x;`"),
    ("return «1;", "`value -> ret;`"),
    ("x <- 1 «-> println;", "a chain cannot stand"),
    ("(1 «-> f) -> println;", "a chain cannot stand"),
    ("x +«= 1;", "`x + 1 -> x;`"),
    ("x *«* 2 -> y;", "`pow(x, y)`"),
    ("2.0 «^ 2.0 -> y;", "`pow(x, y)`"),
    ("xs.sum«() -> y;", "no methods"),
    ("a «and b -> c;", "`&&`"),
    ("a «? 1 : 2 -> c;", "choose with a guard"),
    ("m[i«, j] -> x;", "`m[i][j]`"),
    ("m[0][1«..3] -> x;", "no slices"),
    ("0«..3 -> xs;", "a range stands in brackets"),
    ("[0..«=3] -> xs;", "stops below its end"),
    ("xs -> map { x «=> x };", "a block names its parameters"),
    ("xs -> map { «|x| x };", "a block names its parameters"),
    ("xs -> map «sqrt;", "a block names its parameters"),
    ("c -> { -true-> 1«, -false-> 2 };", "an arm ends with `;`"),
    ("loop { «break; }", "leaves the loop"),
    ("«(a, b) <- (1, 2);", "`value -> (a, b);`"),
    ("«f32(1) -> x;", "`x as f32`"),
    ("«ln(1.0) -> x;", "logarithm is `log`"),
    ("«max([1, 2]) -> x;", "`maximum(xs)`"),
    ("[1] -> «fold { a, x -> a };", "`(seed, xs) -> fold"),
    ("([1], [2]) -> «map { (a, b) -> a };", "`zip` makes one array"),
    ("«(0, [1.0f32]) -> reduce { a, b -> a };", "give the literal a point"),
    ("b <- 1u8; b «* 0.5 -> x;", "`as f32` or `as f64`"),
    ("true «+ true -> x;", "`b as i32`"),
    ("«-3-> println;", "needs a space"),
    ("[«] -> xs;", "`[0.0; 0]`"),
    ("1 < 2 «< 3 -> b;", "do not chain"),
    ("«1 + 2;", "goes nowhere"),
    ("[1] -> «mapp { x -> x };", "did you mean `map`?"),
    ("«printn(1);", "did you mean `println`?"),
    ("x: «Pont <- 1;", "did you mean `Point`?"),
    ("Point { left: 1, «tpo: 2 } -> p;", "did you mean `top`?"),
    ("«Point { left: 1 } -> p;", "lacks `top`"),
    ("[1].«len -> n;", "`len(xs)`"),
    ("1.0 «* 2 -> x;", "a float literal has a point"),
    ("1i32 + 1 «+ 1i64 -> x;", "write `as i64`"),
    ("x: u8 <- «-0;", "does not fit `u8`"),
    ("1.5 -> «widen_f64;", "takes `i32` or `f32`, not `f64`"),
    ('(«"a", 1) -> println;', "only be named and printed"),
    ('mut s <- "a"; true -> { -true-> "b" -> «s; -false-> {} }', "cannot assign a string"),
    ("«println(1) + 1 -> x;", "gives no value"),
    ("1 -> «time;", "takes no value"),
    ("() -> «seq { 1 } -> x;", "needs a value"),
    ("(1, 2) -> (a, «a);", "bound twice"),
    ("(0, [1]) -> fold { _, «_ -> 1 };", "bound twice"),
    ("true -> { -true-> 1; -false-> 2; «-_-> 3; } -> x;", "can never run"),
    ("1 -> «{ -_-> 3; } -> x;", "besides `-_->`"),
    ("true -> { -true-> 1; «-false-> {} } -> x;", "this arm has none"),
    ("1 -> { -> + 1; «-> seq { -> y; }; } -> x;", "this branch has none"),
    ("1 -> «ret;", "has no result type"),
    ("loop { -> loop -> «x; }", "no stage can follow"),
    ("loop { 1 -> { -0-> 1 -> r; -_-> 2 -> mut «r; } }", "declare `r` alike"),
    ("n <- 4; n «+ 1 -> iota;", "must be a size expression"),
    ("n <- 4; [1] -> map { x -> «n -> iota };", "must be a size expression"),
    ("mut n <- 4; true -> { -true-> 5 -> n; -false-> {} } «n -> iota;", "size expression"),
    ("mut n <- 4; loop { «n -> iota; 5 -> n; -> loop; }", "a loop assigns it"),
    ("«[3..1] -> xs;", "the size -2 is outside"),
    ("(0, [1]) -> reduce { a, b -> «loop {} a };", "cannot loop"),
    ("(0, [1]) -> reduce { a, b -> a «/ (1 - 1) };", "may be zero"),
    ("(0, [1]) -> reduce { a, b -> [a]«[1] };", "may be out of range"),
    ("(0, [1]) -> reduce { a, b -> mut c <- [a]; c«[b] <- 1; a };", "may be out of range"),
    ("2 -> «sqrt -> r;", "`sqrt` needs floats, not an integer"),
    ("«to_bits(1.5) -> bits: u32;", "`to_bits` of `f64` gives `u64`, but it is used as `u32`"),
    ("1.5f16 «== 1.5 -> same;", "`==` does not take `f16`"),
    ("h <- 1.5bf16; «-h -> x;", "`-` does not take `bf16`"),
    ("«sqrt(1.5f16) -> x;", "half floats are for storage"),
    ("h: f16 <- 1.5 «+ 2.0;", "half floats are for storage"),
    ("1.5 -> x; x * x -> y; [1.5f16, «x] -> hs;", "half floats are for storage"),
    ("f32_from_bits(«1u64) -> x;", "must be `u32`"),
    ("[1.0] -> map { x -> x -> «mma };", "`mma` takes 2 values, (a, b)"),
    ("«mma([1i8], [[1i8]]) -> println;", "`mma` needs two matrices of numbers"),
    ("«mma([[1i8, 2]], [[1i8]]) -> println;", "as rows on the right, not 2 and 1"),
    ("«mma([[1i8]], [[1.0f16]]) -> println;", "elements of one type, not `i8` and `f16`"),
    ("«mma([[1.0]], [[1.0]]) -> println;", "`mma` takes `i8`, `f16` or `bf16`, not `f64`"),
    ("(0, [1]) -> «scan { a, b -> a };", "starts from the first element"),
    ("[1] -> «scan { a -> a };", "a `scan` block takes 2 parameters"),
    ("[1] -> scan { a, b -> a «/ b };", "a `scan` block cannot divide"),
    ("[1] -> filter { x -> «x };", "the value of a `filter` block must be `bool`"),
    ("([1], [0.5], [2]) -> «scatter -> r;", "the indices of `scatter` must be integers"),
    ("([1], [0, 0], [2]) -> «scatter -> r;", "as many indices as values, not 2 and 1"),
    ("([1], [0], [true]) -> «scatter { a, b -> a };", "like its destination's"),
    ("[[1]] -> scan { a, b -> «scatter(a, [0], b) };", "a `scan` block cannot scatter"),
    ("«sort([true]) -> r;", "`sort` needs numbers, not `bool`"),
    ("«sum([true]) -> r;", "`sum` needs numbers, not `bool`"),
    ("«sum([1.5f16]) -> r;", "`sum` does not take `f16`"),
    ("«any([1]) -> r;", "`any` needs `bool` values, not an integer"),
    ("«concat([1], [2.0]) -> r;", "the argument `ys` of `concat`"),
    ("«concat([0; 2000000000], [0; 2000000000]) -> r;", "the size 4000000000 is outside"),
    ("«halves(1u64) -> r;", "there is no function `halves`"),
    ("«KEY_STEP_0 -> r;", "there is no variable `KEY_STEP_0`"),
    ("«revers([1]) -> r;", "did you mean `reverse`?"),
    ("n <- 3; [0..n] -> «println;", "`println` cannot take a stream"),
    ("n <- 3; [0..n] -> «enumerate -> r;", "`enumerate` cannot take a stream"),
    ("n <- 3; [0..n] -> «scan { a, b -> a };", "`scan` cannot take a stream"),
    ("n <- 3; [0..n] -> mut «s;", "a stream cannot be `mut`"),
    ("n <- 3; (0, «[0..n]) -> pair;", "a stream cannot be stored"),
    ("n <- 3; [1] -> map { x -> «[x..n] };", "a stream cannot be stored"),
    ("n <- 3; dot(«[0..n], [0..n]) -> r;", "a stream cannot be stored"),
    ("n <- 3; [0..n]«[1] -> r;", "indexing needs an array, not a stream"),
]
IN_FILE = [
    ("«", "no `main` and no `pub fn`"),
    ("«1 -> println;", "expected `fn`, `type` or `const`"),
    ("fn main() «{ 1 -> x;", "never closed"),
    ("fn «main(n: i32) {}", "no parameters and no result"),
    ("@«inline fn main() {}", "unknown attribute"),
    ("«struct P { x: f32 }", "`type Point {"),
    ("«import math", "needs no import"),
    ("fn f(xs: [f32«]) {}", "`fn f<N>(xs: [f32; N])`"),
    ("fn f(xs: [f32; «N]) {}", "as in `fn f<N>(...)`"),
    ("fn f<M, N>(xs: [f32; M«, N]) {}", "`[[f32; N]; M]`"),
    ("fn «zip() {}", "built-in function"),
    ("fn f(a: i32, «a: i32) {}", "two parameters named `a`"),
    ("fn f(mut «n: size) {}", "cannot be `mut`"),
    ("fn f() { g(); } fn g() { «f(); }", "`f` calls itself, through `g`"),
    ("fn f<T>(x: T) { «f((x, x), 1); } fn main() { f(1); }", "`f` calls itself"),
    ("fn f<T>(x: T) -> T { x «+ x } fn main() { f(true); }", "in `f<bool>`, as it is called here"),
    ("fn f<N>(a: [i32; N], b: [i32; N]) {} fn main() { «f([1], [1, 2]); }", "`b` of `f`"),
    ("fn f<M, N>(a: [i32; M], b: [i32; N]) { «zip(a, b); }", "not M and N"),
    ("fn f(n: size) -> [i32; n] { «[0; 2 * n / 2] }", "must be `[i32; n]`"),
    ("fn f(n: size) { [0; n - 2] -> x; } fn g(n: size) { f(n); } fn main() { «g(1); }", "size -1"),
    ("fn f(n: size) { [0; n - 2] -> x; } fn unused() { «f(1); } fn main() {}", "size -1"),
    (
        "fn say(n: i32) -> i32 { print(n); n } fn main() { [1] -> map { x -> «say(x) } }",
        "`say` does",
    ),
    (
        "fn f(a: i32) -> i32 { 1 / a } fn main() { (0, [1]) -> reduce { a, b -> «f(b) } }",
        "`f` does",
    ),
    (
        "fn «f(c: bool) -> (i32, i32) { 1 -> ret.0; c -> { -true-> 2 -> ret.1; -_-> {} } }",
        "`ret.1`",
    ),
    ("const A = 1 «/ 0;", "divides by zero"),
    ("const A = «min(1, 2);", "cannot be part of a constant"),
    ("const A = 0.5 * 3.0; fn main() { h: f16 <- «A; }", "cannot be `f16`"),
    ("const A = 300; fn main() { «A + 1u8 -> x; }", "cannot be `u8`"),
    ("const N: i32 = 4; fn main() { [0; «N] -> x; }", "untyped constants"),
]


@pytest.mark.parametrize(
    ("marked", "words"), [*((POINT + main(body), words) for body, words in IN_MAIN), *IN_FILE]
)
def test_mistake(marked, words):
    before = marked[: marked.index("«")].split("\n")
    report = str(error(marked.replace("«", "")))
    assert report.startswith(f"test.mapal:{len(before)}:{len(before[-1]) + 1}: error: "), report
    assert words in report


def test_a_name_declared_in_mid_chain_and_never_read_draws_a_warning():
    text = "fn double(n: i32) -> i32 { 2 * n }\n" + main("1 -> duoble -> a -> * a -> println;")
    (warning,) = translation(text).warnings
    assert warning.startswith("test.mapal:3:6: warning: `-> duoble` calls nothing")
    assert warning.endswith("did you mean `double`?")
    assert output(text) == ["1"]


@pytest.mark.parametrize(
    ("body", "warns"),
    [
        ("loop { s <- s + 1; s -> println; }", True),
        ("2 -> s; true -> { -true-> { s <- 3; } -false-> {} }", True),
        ("2 -> s; loop { s <- s + 1; s -> println; }", False),
        ("loop { mut s <- s; s -> println; }", False),
        ("s <- s + 1;", False),
    ],
)
def test_a_declaration_that_was_meant_to_assign_draws_a_warning(body, warns):
    warnings = translation(main(f"mut s <- 1; {body} s -> println;")).warnings
    assert ["assign with `value -> s;`" in warning for warning in warnings] == [True] * warns


def test_an_entry_point_that_drops_its_value_draws_a_warning():
    (warning,) = translation("pub fn square(x: f32) { x * x }").warnings
    assert "`square` has no result type, so it drops `f32`" in warning
    assert translation("pub fn show(x: f32) { x -> println }").warnings == ()

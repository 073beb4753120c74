"""Rules of the language that the conformance programs do not reach."""

import pytest

from tests.frontend.programs import main, output

CASES = {
    "a library name is a call only if its value is used": (
        """
        fn least(p: (i32, i32)) -> i32 { p -> min }
        fn main() {
            (2, 1) -> min -> r;
            [1, 2] -> sum;
            (3, 4) -> { -> min; -> max; } -> both;
            (5, 6) -> { -> min; -> max; };
            loop { true -> { -true-> 7 -> sqrt; -false-> -> loop; } }
            (r, least((9, 8)), sum, both, min, sqrt, min(max)) -> println;
        }""",
        ["(1, 8, [1, 2], (3, 4), (5, 6), 7, 5)"],
    ),
    "the program's own names hide the library's and the new types": (
        """
        const PI = 3;
        type u32 { as: i32, const: i32 }
        fn sqrt(size: u32) -> i32 { size.as + size.const }
        fn main() {
            as <- PI;
            u32 { as, const: as as i32 } -> sqrt -> reduce -> println;
            reduce -> println;
        }""",
        ["6", "6"],
    ),
    "a wire keeps its value while its variable changes": (
        main("""
            mut x <- 1;
            x -> seq { 2 -> x; -> println; };
            3 -> { -> seq { x }; -> x; } -> println;
            x -> { -3-> { 4 -> x; -> + x } -_-> 0; } -> println;"""),
        ["1", "(2, 3)", "7"],
    ),
    "an unused guard or fanout needs no value": (
        main("""
            mut again <- true;
            loop {
                again -> { -false-> -> ret; -true-> { false -> again; println("pass"); } }
                1 -> { -> { -0-> 1; -_-> 2; }; -> + 1; } -> loop;
            }"""),
        ["pass"],
    ),
    "a string can be named and replaced": (
        main('mut s <- "a"; s -> t; "b" -> s; print(t); println(s);'),
        ["ab"],
    ),
    "counts pass through variables": (
        main("""
            mut n <- 2;
            (7, n) -> pair;
            3 -> n;
            (iota(n), fill(pair)) -> println;
            loop { n - 1 -> n; n > 0 -> { -true-> -> loop; -false-> {} } }"""),
        ["([0, 1, 2], [7, 7])"],
    ),
    "a loop lets out what every leaving arm declares": (
        main("""
            mut i <- 0;
            loop {
                i + 1 -> i;
                i -> { -3-> (i, [i, 1]) -> (a, b); -9-> { (0, [0, 0]) -> (a, b); } -_-> -> loop; }
            }
            loop { i > 0 -> { -true-> { -> mut test; } -false-> -> loop; } }
            !test -> test;
            (a, b, test) -> println;"""),
        ["(3, [3, 1], false)"],
    ),
    "slots are recorded in loops and into arrays": (
        """
        fn f(mut n: i32) -> [i32; 2] {
            loop { n -> ret.1; n - 1 -> n; n > 2 -> { -true-> -> loop; -false-> n -> ret.0; } }
        }
        fn main() { f(6) -> println; }""",
        ["[2, 3]"],
    ),
    "an instance is checked with the sizes of its call": (
        """
        fn pairs<T, M, N>(a: [T; M], b: [T; N]) -> [(T, T); M] { zip(a, b) }
        fn same<T>(x: T) -> T { x }
        fn outer<K>(xs: [u8; K]) -> [(u8, u8); K] { pairs(same(xs), xs) }
        fn main() { (outer([1, 2]), same(200) + 100u8) -> println; }""",
        ["([(1, 1), (2, 2)], 44)"],
    ),
    "a size is inferred from an offset, and may be a length in the signature": (
        """
        const PAD = 2;
        fn padded<N>(xs: [i32; N - PAD]) -> [i32; len(xs) + PAD] { [N; N] }
        fn main() { padded([7]) -> println; }""",
        ["[3, 3, 3]"],
    ),
    "constants take their width and their sign at each use": (
        """
        const LEAST = 2147483648;
        const MASK = 0xffff_ffff_ffff_ffff;
        const TAU = 2.0 * PI;
        fn main() { (-LEAST, MASK & 6u64, TAU * 1.0f32, TAU) -> println; }""",
        ["(-2147483648, 6, 6.2831855, 6.283185307179586)"],
    ),
    "a float literal rounds once": (
        main("(16777217.000000001f32, 1e999999999999f32, 1e-999999999999f32) -> println;"),
        ["(16777218, inf, 0)"],
    ),
    "@fma fuses written products only": (
        """
        @fma
        fn forms(a: f32, c: f32) -> [f32; 6] {
            a * a -> named -> - c -> piped;
            a -> * a - c -> short;
            c -> - a * a -> right;
            [named - c, piped, -(a * a) + c, a * a / 1.0 - c, short, right]
        }
        fn main() { forms(4097.0, 16785408.0) -> println; }""",
        ["[0, 0, 0, 0, 1, -1]"],
    ),
    "operands, arguments and fields go left to right": (
        """
        type P { x: i32, y: i32 }
        fn say(n: i32) -> i32 { print(n); n }
        fn main() {
            P { y: say(1), x: say(2) } -> println;
            select(say(3) > 0, [say(4)], [say(5)]) -> println;
            [say(6); len([say(7)]) - 1] -> println;
        }""",
        ["12P { x: 2, y: 1 }", "345[4]", "67[]"],
    ),
    "zip takes many arrays, and unzip undoes it": (
        main("zip([1], [(0.5, 3)], [true]) -> rows -> println; unzip(rows) -> println;"),
        ["[(1, (0.5, 3), true)]", "([1], [(0.5, 3)], [true])"],
    ),
    "reduce takes arrays as elements": (
        main("""
            ([0, 0], [[1, 2], [3, 5], [10, 20]])
                -> reduce { a, b -> zip(a, b) -> map { (x, y) -> x - y } }
                -> println;"""),
        ["[12, 23]"],
    ),
}


@pytest.mark.parametrize(("text", "lines"), CASES.values(), ids=CASES)
def test_program(text, lines):
    assert output(text) == lines

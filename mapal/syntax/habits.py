"""What people bring from other languages, and how Mapal says the same."""

from __future__ import annotations

import re
from collections.abc import Sequence

GUARD = "choose with a guard: `test -> { -true-> a; -false-> b; }`"
POWER = "a power is `pow(x, y)`, or `x * x`"
_LOOP = "repeat with `loop { ... }`, `map` or `fold`"
_ONE_FILE = "a program is one file, and the library needs no import"
_FUNCTION = "a function is `fn f(x: f32) -> f32 { ... }`"
_STRUCT = "`type` declares only structs, as in `type Point { x: f32, y: f32 }`"
_ARRAY_TYPE = "an array's type has its length, as in `fn f<N>(xs: [f32; N])`"

# Words that start a statement or an item elsewhere. They are names here, and so fail later.
WORDS = {
    "let": "declare a variable with `x <- value;` or `value -> x;`",
    "var": "declare a variable with `mut x <- value;`",
    "return": "return with `value -> ret;`",
    "break": "a pass that does not reach `-> loop` leaves the loop",
    "continue": "`-> loop` starts the next pass",
    "const": "a `const` stands outside every function",
    "struct": _STRUCT,
    **dict.fromkeys(("if", "else", "match"), GUARD),
    **dict.fromkeys(("for", "while"), _LOOP),
    **dict.fromkeys(("import", "from", "use"), _ONE_FILE),
    **dict.fromkeys(("def", "func", "function"), _FUNCTION),
}

FUNCTIONS = {
    "ln": "the natural logarithm is `log`",
    "range": "a range is `[0..n]`",
    "where": "write `select(test, a, b)`",
    "clip": "write `clamp(x, lo, hi)`",
    "mean": "write `sum(xs) / len(xs) as f32`",
    "cumsum": "write `xs -> scan { a, b -> a + b }`",
    **dict.fromkeys(("float", "int"), "convert with `as`, as in `x as f32`"),
}

_OPERATOR = "(?:map|fold|reduce|scan|filter|scatter)"
# Each pattern is matched against the last tokens, joined by spaces, up to the one that did not fit.
_PHRASES = {
    r"[-+*/%&|^] =": "assign with a chain, as in `x + 1 -> x;`",
    r"\.\. =": "a range stops below its end; write `[lo..hi + 1]`",
    r"\* \*": POWER,
    r"\. \w+ \(": "there are no methods; write `f(x)` or `x -> f`",
    "and|or": "write `&&` or `||`",
    r"not \S+": "write `!`",
    r"type \w+ =": _STRUCT,
    rf"-> {_OPERATOR} (?:\(|\w+|\{{ (?:\w+ (?:, \w+ )?|\( [\w ,]+ \) )?[^\w\s(]+)": (
        "a block names its parameters, as in `map { x -> f(x) }` or `fold { acc, x -> acc + x }`"
    ),
    r"(?:\w+|\]) \[ [^][]+ (?:\.\.|:)": (
        "there are no slices; write `[lo..hi] -> map { i -> xs[i] }`"
    ),
    r"(?:\w+|\]) \[ [^][]+ ,|\[ \w+ ; [^][]+ ,": (
        "each dimension has its own brackets, as in `m[i][j]` and `[[f32; N]; M]`"
    ),
    r"(?::|->) (?:(?:\[ )+\w+ \]|[a-z]\d+ \[)": _ARRAY_TYPE,
    r"\.\.": "a range stands in brackets, as in `[0..n]`",
    r"-(?:\w+)-> [^;{}()]+ (?:,|- (?:true|false|_) -> \S+)": "an arm ends with `;`",
}


def phrase_hint(tokens: Sequence[str]) -> str:
    """The hint for the habit that the tokens end with, or nothing."""
    text = " ".join(token[:40] for token in tokens[-40:])
    hints = (hint for phrase, hint in _PHRASES.items() if re.search(rf"(?<!\S)(?:{phrase})$", text))
    return next(hints, "")

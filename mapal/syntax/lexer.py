"""From text to tokens, with the few rules that depend on a token's neighbours.

The type of a symbol or keyword is its own text. The others are `NAME`, `INT`, `FLOAT`, `STRING`
and `ARM`.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from itertools import chain, pairwise

from lark import Token

from mapal.diagnostics import SourceError
from mapal.ir.nodes import Span
from mapal.syntax import habits

MAX_NESTING = 200

KEYWORDS = frozenset(
    {"fn", "type", "mut", "loop", "ret", "seq", "map", "fold", "true", "false", "pub"}
    | {"use", "void", "executor", "category"}
)
BRACKETS = {"(": ")", "[": "]", "{": "}"}

_BLANK = re.compile(r"(?:[ \t\r\n]+|//[^\n]*|/\*.*?\*/)*+", re.DOTALL)
# A number takes every letter and digit that touches it, so that a malformed one is one error.
_TOKEN = re.compile(
    r"""(?P<NAME>   [A-Za-z_]\w* )
      | (?P<FLOAT>  \d[\d_]*+ (?: (?:\.\d[\d_]*+)? [eE][+-]?\d | \.\d ) \w* )
      | (?P<INT>    \d\w* )
      | (?P<STRING> " (?:[^"\\\n]|\\.)*+ " )
      | -> | <- | << | >> | [=!<>]= | && | \|\| | \.\. | /(?!\*) | [-+*%<>!&|^=@()\[\]{},:;.]
    """,
    re.VERBOSE | re.ASCII,
)
_ARM = re.compile(r"(?P<ARM>-(?:true|false|_|[0-9]+)->)")
_SLOT = re.compile(r"(?P<INT>[0-9]+)")
_TRIED_FIRST_AFTER = {"{": _ARM, ";": _ARM, "}": _ARM, ".": _SLOT}

_OPERAND_ENDS = frozenset({"NAME", "INT", "FLOAT", "STRING", "true", "false", ")", "]"})

_CHARACTER_HINTS = {
    **dict.fromkeys("\u201c\u201d\u201e", 'this is a curly quote; write a straight `"`'),
    **dict.fromkeys("\u2018\u2019", 'this is a curly quote; a string stands in straight `"`'),
    **dict.fromkeys("\u2010\u2011\u2013\u2014\u2212", "write a plain `-`"),
    "\x1b": "it starts a terminal's colour code; copy the program as plain text",
    "\u2192": "write `->`",
    "\u2190": "write `<-`",
    "'": 'a string stands in double quotes, `"like this"`',
    "#": "a comment starts with `//`",
    "?": habits.GUARD,
    "~": "`!` flips the bits of an integer",
}


def span_of(token: Token) -> Span:
    return Span(token.line or 0, token.column or 0)


def tokenize(text: str) -> Iterator[Token]:
    """Ends with a token of type `$END`. `as` and `const` are keywords only where no name fits."""
    previous, depth = ";", 0
    for token, following in pairwise(chain(_scan(text), [Token("$END", "")])):
        if token.type in BRACKETS:
            depth += 1
            if depth > MAX_NESTING:
                message = f"brackets are nested deeper than the limit of {MAX_NESTING}"
                raise SourceError(span_of(token), message, "move the inner part to a function")
        elif token.type in (")", "]", "}"):
            depth -= 1
        elif token.value == "as" and previous in _OPERAND_ENDS and following.type == "NAME":
            token.type = "as"
        elif token.value == "const" and depth == 0 and previous in (";", "}"):
            token.type = "const"
        previous = token.type
        yield token


def _scan(text: str) -> Iterator[Token]:
    at, line, line_start, kind = 0, 1, 0, ""
    while True:
        blank = _BLANK.match(text, at)
        assert blank is not None
        at = blank.end()
        if "\n" in blank[0]:
            line += blank[0].count("\n")
            line_start = text.rindex("\n", 0, at) + 1
        column = at - line_start + 1
        if at == len(text):
            yield Token("$END", "", at, line, column)
            return
        special = _TRIED_FIRST_AFTER.get(kind)
        match = (special and special.match(text, at)) or _TOKEN.match(text, at)
        if match is None:
            raise _stray(text[at], Span(line, column))
        word = match[0]
        kind = word if word in KEYWORDS else match.lastgroup or word
        yield Token(kind, word, at, line, column)
        at = match.end()


def _stray(character: str, span: Span) -> SourceError:
    if character == '"':
        return SourceError(span, "this string does not end", 'close it with `"` on the same line')
    if character == "/":
        return SourceError(span, "this comment does not end", "close it with `*/`")
    hint = _CHARACTER_HINTS.get(character, "")
    if character.isascii() and character.isprintable():
        return SourceError(span, f"`{character}` is not part of the language", hint)
    if unicodedata.category(character) in ("Zs", "Cf"):
        hint = "it is invisible; replace it with an ordinary space"
    name = unicodedata.name(character, "control character").lower()
    message = f"U+{ord(character):04X} ({name}) can stand only in a string or a comment"
    return SourceError(span, message, hint)

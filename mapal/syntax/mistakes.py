"""Turns the token at which the parser stopped into a diagnostic in the programmer's words."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from lark import Token

from mapal.diagnostics import Note, SourceError
from mapal.ir.nodes import Span
from mapal.syntax import habits
from mapal.syntax.lexer import BRACKETS, KEYWORDS, span_of

_TOKEN_HINTS = {
    "=": "declare with `x <- value;`, assign with `value -> x;` and compare with `==`",
    "<-": "`<-` is one token; to compare with a negative number, write `a < -1`",
    "ARM": "an arm stands only in a guard; a negative number needs a space, as in `-3 -> f`",
}


def syntax_error(before: Sequence[Token], found: Token, expected: Collection[str]) -> SourceError:
    """`expected` holds token types, and may hold more than could really come next."""
    span, unclosed = span_of(found), _unclosed(before)
    previous = before[-1] if before else found
    closer = BRACKETS[unclosed] if unclosed else ""
    expected = [kind for kind in expected if kind == closer or kind not in BRACKETS.values()]
    if found.type == "$END" and unclosed:
        return SourceError(span_of(unclosed), f"this `{unclosed}` is never closed")
    what = "the end of the file" if found.type == "$END" else f"`{found[:40]}`"
    if "fn" in expected and "const" in expected and "NAME" not in expected:
        hint = "statements stand inside a function, such as `fn main() { ... }`"
        hint = habits.WORDS.get(found, hint)
        return SourceError(span, f"expected `fn`, `type` or `const`, found {what}", hint)
    if "NAME" in expected and found.type in KEYWORDS and previous.type not in ("{", "}", ";"):
        return SourceError(span, f"`{found}` is a keyword", "it cannot be used as a name")
    hint = _foreign_hint(before) or habits.phrase_hint([*before, found]) or _hint(previous, found)
    if wanted := _wanted(expected, previous):
        return SourceError(span, f"expected {wanted}, found {what}", hint)
    if unclosed and closer in (")", "]") and closer in expected:
        opened = Note(span_of(unclosed), f"the `{unclosed}` is here")
        return SourceError(span, f"expected `{closer}`, found {what}", hint, opened)
    if ";" in expected and not hint and found.type not in (")", "]", ",", ":"):
        end = Span(span_of(previous).line, span_of(previous).column + len(previous))
        return SourceError(end, f"expected `;` before {what}")
    return SourceError(span, f"unexpected {what.removeprefix('the ')}", hint)


def _wanted(expected: Collection[str], previous: Token) -> str:
    """What must come next, where that is one kind of thing."""
    if "STRING" in expected:
        starts_statement = previous.type in ("{", "}", ";") and "mut" in expected
        return "a statement" if starts_statement else "a value"
    if "ret" in expected:
        return "a stage"
    if set(expected) == {"NAME", "[", "("}:
        return "a type"
    if set(expected) == {"ARM", "->"}:
        return "an arm such as `-true->`, or a branch `-> ...;`"
    if len(expected) <= 3:
        words = {"NAME": "a name", "INT": "a slot number", "ARM": "an arm"}
        return " or ".join(sorted(words.get(kind, f"`{kind}`") for kind in expected))
    return ""


def _hint(previous: Token, found: Token) -> str:
    if previous == "[" and found == "]":
        return "an empty array needs an element to give it a type, as in `[0.0; 0]`"
    if "." in (previous, found):
        return "a float has digits on both sides of its point"
    if found == "->" and previous.type not in ("->", "<-"):
        return "a chain cannot stand in brackets or after `<-`; name its value with `-> x;` first"
    return _TOKEN_HINTS.get(found.type, "")


def _foreign_hint(before: Sequence[Token]) -> str:
    """The hint for the word that starts the current statement, if another language has it."""
    start = len(before) - 1
    while start > 0 and before[start - 1] not in ("{", "}", ";"):
        start -= 1
    return habits.WORDS.get(before[start], "") if before else ""


def _unclosed(tokens: Sequence[Token]) -> Token | None:
    """The innermost bracket that is still open."""
    opened = []
    for token in tokens:
        if token.type in BRACKETS:
            opened.append(token)
        elif token in BRACKETS.values():
            opened.pop()
    return opened[-1] if opened else None

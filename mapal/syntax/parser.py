"""Runs Lark's LALR parser over the lexer's tokens."""

from __future__ import annotations

from functools import cache
from importlib.resources import files

from lark import Lark, Token, UnexpectedToken

from mapal.syntax import tree
from mapal.syntax.builder import TreeBuilder
from mapal.syntax.lexer import tokenize
from mapal.syntax.mistakes import syntax_error


@cache
def _grammar() -> Lark:
    text = files("mapal.syntax").joinpath("grammar.lark").read_text(encoding="utf-8")
    return Lark(text, parser="lalr", lexer="basic", start="module", transformer=TreeBuilder())


def parse(text: str) -> tuple[tree.Item, ...]:
    """Raises `SourceError` at the first mistake."""
    terminals = {terminal.pattern.value: terminal.name for terminal in _grammar().terminals}
    parser = _grammar().parse_interactive("")
    accepted: list[Token] = []
    for token in tokenize(text):
        renamed = token.update(terminals[token.type]) if token.type in terminals else token
        try:
            items: tuple[tree.Item, ...] = parser.feed_token(renamed)
        except UnexpectedToken as error:
            spellings = {name: spelling for spelling, name in terminals.items()}
            expected = {spellings.get(name, name) for name in error.expected}
            raise syntax_error(accepted, token, expected) from None
        accepted.append(token)
    return items

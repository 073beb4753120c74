"""Runs Lark's LALR parser over the lexer's tokens."""

from __future__ import annotations

from functools import cache

from lark import Token, UnexpectedToken

from mapal.syntax import tree
from mapal.syntax.lexer import tokenize
from mapal.syntax.mistakes import syntax_error
from mapal.syntax.tables import load_parser

_parser = cache(load_parser)


def parse(text: str) -> tuple[tree.Item, ...]:
    """Raises `SourceError` at the first mistake."""
    terminals = {terminal.pattern.value: terminal.name for terminal in _parser().terminals}
    parser = _parser().parse_interactive("")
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

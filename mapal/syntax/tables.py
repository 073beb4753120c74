"""Builds the LALR tables, and keeps them beside the bytecode so that later runs start faster.

Whoever can write there can already replace the compiler, so the cache needs no trust of its own.
"""

from __future__ import annotations

import os
import sys
import zlib
from contextlib import suppress
from importlib.resources import files
from importlib.util import cache_from_source
from pathlib import Path

import lark

from mapal.syntax.builder import TreeBuilder

BYTECODE_FOLDER = Path(cache_from_source(__file__)).parent


def load_parser(folder: Path = BYTECODE_FOLDER) -> lark.Lark:
    """A cache that cannot be read or written only costs time."""
    grammar = files("mapal.syntax").joinpath("grammar.lark").read_text(encoding="utf-8")
    key = zlib.crc32(f"{lark.__version__} {sys.version} {grammar}".encode())
    cached = folder / f"grammar.{key:08x}.tables"
    with suppress(Exception), cached.open("rb") as file:  # a damaged pickle can raise anything
        return lark.Lark.load(file)
    parser = lark.Lark(
        grammar, parser="lalr", lexer="basic", start="module", transformer=TreeBuilder()
    )
    if not sys.dont_write_bytecode:
        draft = cached.with_suffix(f".{os.urandom(8).hex()}")  # so that no run reads half a file
        with suppress(OSError):
            with draft.open("xb") as output:
                parser.save(output)
            draft.replace(cached)
    return parser

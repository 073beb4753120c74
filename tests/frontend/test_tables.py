"""The parser is the same whether its tables are built, cached, damaged or cannot be saved."""

import sys

import pytest

from mapal.syntax import parser
from mapal.syntax.tables import load_parser

TEXT = "pub fn f<N>(xs: [i32; N]) { xs -> map { x -> -x * 2 + 1 } -> mut ys; }"


@pytest.fixture
def parses_alike(monkeypatch):
    expected = parser.parse(TEXT)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)

    def check(folder):
        loaded = load_parser(folder)
        monkeypatch.setattr(parser, "_parser", lambda: loaded)
        return parser.parse(TEXT) == expected

    return check


def test_the_cache_is_written_once_and_survives_damage(tmp_path, parses_alike):
    assert parses_alike(tmp_path)
    (cached,) = tmp_path.iterdir()
    written = cached.stat().st_mtime_ns
    assert parses_alike(tmp_path)
    assert cached.stat().st_mtime_ns == written
    cached.write_bytes(cached.read_bytes()[:1000])
    assert parses_alike(tmp_path)


def test_a_folder_that_cannot_be_written_is_no_obstacle(tmp_path, parses_alike):
    assert parses_alike(tmp_path / "missing")

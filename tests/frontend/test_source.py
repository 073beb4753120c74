"""Files from any editor read as the same text, or get a message that names the cause."""

import codecs

import pytest

from mapal.diagnostics import CompileError
from mapal.source import MAX_SOURCE_BYTES, decode_source, read_source

TEXT = 'fn main() {\n    "d\u00e9j\u00e0 \U0001f600" -> println;\n}\n'


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "utf-16-le"),
        (b"", "utf-16-be"),
        (codecs.BOM_UTF32_LE, "utf-32-le"),
    ],
)
def test_encodings_and_line_ends_give_the_same_text(mark, encoding, line_end):
    assert decode_source("a", mark + TEXT.replace("\n", line_end).encode(encoding)).text == TEXT


def test_the_path_stays_as_typed(tmp_path):
    (tmp_path / "a.mapal").write_text(TEXT, encoding="utf-8")
    assert read_source(f"{tmp_path}/./a.mapal").path == f"{tmp_path}/./a.mapal"


def test_a_missing_file_is_an_os_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_source(tmp_path / "missing.mapal")


@pytest.mark.parametrize(
    ("data", "report"),
    [
        ("fn main() {\n  // caf\u00e9\n}".encode("latin-1"), r"(?s)a:2:9: error: .*Latin-1"),
        (TEXT.encode("utf-16")[:-1], "not valid UTF-16"),
        (b" " * (MAX_SOURCE_BYTES + 1), "larger than the limit of 8 MiB"),
    ],
    ids=["latin-1", "truncated", "huge"],
)
def test_what_is_not_text_is_refused_with_the_cause(data, report):
    with pytest.raises(CompileError, match=report):
        decode_source("a", data)

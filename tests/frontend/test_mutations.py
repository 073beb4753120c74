"""Damaged programs give CUDA or a diagnostic. `MAPAL_SOURCE_CASES` makes the run longer."""

import os
import random
import re
from pathlib import Path

from mapal import pipeline
from mapal.diagnostics import CompileError
from mapal.ir.verify import verify
from mapal.source import decode_source

CASES = int(os.environ.get("MAPAL_SOURCE_CASES", "500"))
SAMPLES = sorted((Path(__file__).parents[1] / "conformance").glob("[ce]*/run/*.mapal"))
ODDITIES = [
    *(text.encode() for text in "\0\r\t\f\x1a\\\"'\u00a0\u201c\u202e\u2028\ufeff\u0661"),
    *(b"\xff", b"\xe9", b"\xed\xa0\x80", b"/*", b"*/", b"//", b"0", b"-", b"_", b"()", b"[]"),
    *(b"2147483647", b"2147483648", b"18446744073709551616", b"1e999", b"1e-999999999999"),
]


def damaged(rng):
    text = re.sub(rb"//.*", b"", rng.choice(SAMPLES).read_bytes())
    tokens = re.findall(rb"(?:->|\w+|\S)\s*", text)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at, source = rng.randrange(len(tokens)), rng.randrange(len(tokens))
        alike = [token for token in tokens if token[:1].isalpha() == tokens[at][:1].isalpha()]
        tokens[at] = rng.choice(
            [b"", rng.choice(ODDITIES), rng.choice(alike), b"".join(tokens[source : source + 6])]
        )
    return b"".join(tokens)


def test_a_damaged_program_compiles_or_is_diagnosed():
    rng, compiled = random.Random(3), 0
    for data in (damaged(rng) for _ in range(CASES)):
        try:
            program = pipeline.translate(decode_source("any.mapal", data), {}).program
        except CompileError as error:
            assert re.match(r"any\.mapal:[1-9]\d*:[1-9]\d*: error: ", str(error)), data
            continue
        verify(program)
        assert pipeline.to_cuda(program).replace("\n", "").isprintable(), data
        compiled += 1
    assert compiled > CASES // 100

"""Fuzzes the executable's readers of literals and `.npy` files against those of `mapalc run`.

`MAPAL_READER_CASES` makes the run longer.
"""

import io
import os
import random
import re

import numpy as np
import pytest

from mapal.arguments.binding import Empty
from mapal.arguments.literals import parse_literal
from mapal.arguments.npy import read_npy
from mapal.errors import UsageError
from mapal.ir.poly import Poly
from mapal.ir.types import Scalar, Type
from tests.runtime.building import SANITIZERS, build, run, with_runtime

CASES = int(os.environ.get("MAPAL_READER_CASES", "3000"))

# For each line `SCALAR RANK HEX`, prints `refused`, or the shape and bytes of what it read.
READER = r"""
#include <fstream>
int main(int, char** argv) {
  using namespace unit;
  static_assert(sizeof(f16) == 2);  // the readers know half floats only if the program does
  std::ifstream cases(argv[2]);
  std::string scalar, hex;
  for (size_t rank; cases >> scalar >> rank >> hex;) {
    std::string content;
    for (size_t at = 1; at < hex.size(); at += 2) content += char(stoi(hex.substr(at, 2), 0, 16));
    HostArray array{"x", scalar, std::vector<int64_t>(rank, HostArray::unknown), {}};
    try {
      if (argv[1] == std::string("npy")) {
        std::remove("case.npy");
        std::ofstream("case.npy") << content;
        NpyReader(array, "case.npy").read();
      } else {
        LiteralReader(array, content).read();
      }
      std::printf("%s ", array.shape_text().c_str());
      for (const char byte : array.bytes) std::printf("%02x", byte & 0xff);
      std::puts("");
    } catch (const Failure& failure) {
      std::puts(failure.status == Status::refused ? "refused" : failure.message.c_str());
    }
  }
}
"""
WORDS = [
    *"[],()'\"{}:+-.eL_ \t\n",
    *("0", "1", "-1", "-0", "127", "128", "256", "007", "0x10", "1.5", "1e39", "1e-46", "1e999"),
    *("inf", "nan", "NaN", "true", "True", "False", "<f8", ">u2", "|O", "shape", "é", "\u0661"),
    *(str(2**bits + offset) for bits in (31, 32, 63, 64) for offset in (-1, 0)),
    *("16777217", "1.00000005960464477539062500001", "9" * 400),
    *("65520", "65519.99999999999999999", "2049.00000000000000001", "257.00000000000000001"),
]


@pytest.fixture(scope="module")
def read_natively(tmp_path_factory):
    program = build(tmp_path_factory.mktemp("readers"), with_runtime(READER), *SANITIZERS)

    def read(kind, cases):
        lines = (f"{scalar} {rank} x{content.hex()}" for scalar, rank, content in cases)
        (program.parent / "cases").write_text("\n".join(lines))
        done = run(program, kind, "cases")
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.splitlines()

    return read


def random_array(rng):
    scalar, shape = rng.choice(list(Scalar)), [rng.randrange(4) for _ in range(rng.randrange(4))]
    count = np.prod(shape, dtype=int)
    return scalar, np.array([rng.randrange(3) for _ in range(count)], scalar.dtype).reshape(shape)


def mutated(rng, text):
    tokens = re.findall(r"\w+| +|.", text, re.DOTALL)
    for _ in range(rng.randrange(3)):
        at = rng.randrange(len(tokens) + 1)
        tokens[at : at + rng.randrange(2)] = rng.choices(WORDS, k=rng.choice([0, 1, 1, 1, 2]))
    return "".join(tokens)


def described(array):
    return f"{array.shape} {array.astype(array.dtype.newbyteorder('=')).tobytes().hex()}"


def test_both_read_the_same_literals(read_natively):
    rng, cases = random.Random(1), []
    for scalar, array in (random_array(rng) for _ in range(CASES)):
        cases.append((scalar, array.ndim, mutated(rng, str(array.tolist()).lower()).encode()))
    accepted = 0
    for (scalar, rank, text), native in zip(cases, read_natively("literal", cases), strict=True):
        try:
            value = parse_literal(text.decode(), Type(scalar, (Poly.of(1),) * rank))
        except UsageError:
            assert native == "refused", text
            continue
        accepted += 1
        assert "?" in native if isinstance(value, Empty) else native == described(value), text
    assert CASES // 4 < accepted < CASES * 3 // 4


def damaged_file(rng, array):
    stream, order = io.BytesIO(), rng.choice("CF")
    stored = array.astype(array.dtype.newbyteorder(rng.choice("<>")), order)
    np.lib.format.write_array(stream, stored, version := (rng.randint(1, 3), 0))
    content, start = bytearray(stream.getvalue()), 10 if version == (1, 0) else 12
    end = content.index(b"\n", start) + 1
    header = mutated(rng, content[start:end].decode()).encode()
    content[8:end] = len(header).to_bytes(start - 8, "little") + header
    if rng.random() < 0.2:
        content[rng.randrange(len(content))] = rng.randrange(256)
    return bytes(content[: rng.randrange(len(content))] if rng.random() < 0.1 else content)


def test_a_damaged_file_is_refused_or_read_alike(read_natively, tmp_path):
    rng, path = random.Random(2), tmp_path / "case.npy"
    arrays = [random_array(rng) for _ in range(CASES)]
    cases = [(scalar, array.ndim, damaged_file(rng, array)) for scalar, array in arrays]
    accepted = 0
    for (scalar, _, content), native in zip(cases, read_natively("npy", cases), strict=True):
        assert re.fullmatch(r"refused|\(.*\) \w*", native), content
        path.unlink(missing_ok=True)
        path.write_bytes(content)
        try:
            array = read_npy(path)
        except UsageError:
            continue
        if native != "refused":
            accepted += 1
            assert native == described(array.view("u1") != 0 if scalar is Scalar.BOOL else array)
    assert CASES // 5 < accepted < CASES * 3 // 4

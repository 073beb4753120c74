"""The code in docs/c.md runs, and says what the page says it does."""

import re

import pytest

from mapal.backends.toolchain import find_emulator
from tests.c.commands import ROOT, compile_to, succeed, with_mapalc

BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / "docs" / "c.md").read_text(), re.M | re.S)
(SESSION,) = (text.splitlines() for kind, text in BLOCKS if kind == "console")
COMMANDS = [line[2:] for line in SESSION if line.startswith("$ ")]
OUTPUT = [line for line in SESSION if not line.startswith("$ ")]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for _, text in BLOCKS:
        if named := re.match(r"// (\w+\.\w+)\n", text):
            (tmp_path / named[1]).write_text(text)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_first_call_on_the_emulator(folder):
    compile_to("blas.h", "blas.mapal", "--emit", "header")
    compile_to("blas.cu", "blas.mapal", "--no-main")
    succeed(*find_emulator().command, "main.c", "blas.cu", "-o", "main")
    assert succeed(folder / "main").splitlines() == OUTPUT


def test_the_declarations_are_the_headers(folder):
    header = compile_to(folder / "blas.h", "blas.mapal", "--emit", "header").read_text()
    (shown,) = (text for _, text in BLOCKS if text.startswith("int blas_context_create"))
    assert [line for line in shown.splitlines() if line.split("  //")[0] not in header] == []


@pytest.mark.gpu
def test_the_first_call_as_written(folder):
    script = " && ".join(COMMANDS)
    assert succeed("sh", "-c", script, env=with_mapalc(folder)).splitlines() == OUTPUT

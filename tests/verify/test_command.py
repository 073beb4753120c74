"""`mapalc verify` and `mapalc fuzz`, as a user meets them."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from mapal import pipeline
from mapal.cli import main
from mapal.ir import rewrite

ROOT = Path(__file__).parents[2]


@pytest.fixture
def verify(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.mapal").write_text("pub fn f<N>(xs: [i32; N], i: i32) -> i32 { xs[i] + 1000 }\n")

    def run(backend, index):
        status = main(["verify", "p.mapal", "--backend", backend, "--entry", "f", "[5, 6]", index])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return run


def spoil_emitted_text(monkeypatch, wrong):
    to_cuda = pipeline.to_cuda
    monkeypatch.setattr(
        pipeline, "to_cuda", lambda *given, **named: to_cuda(*given, **named).replace("1000", wrong)
    )


def test_agreement_says_what_was_compared(verify, backend):
    status, text = verify(backend, "1")
    assert (status, text.startswith("no difference after any rewrite")) == (0, True)
    assert (f"on `{backend}`, raw or optimised" in text) == (backend != "oracle")


def test_the_same_trap_everywhere_is_agreement(verify):
    status, text = verify("emu", "-1")
    assert status == 0
    assert text.endswith("trap: index_oob: index -1 is outside 0..2\n")


def test_a_wrong_bit_is_named(verify, monkeypatch):
    spoil_emitted_text(monkeypatch, "1001")
    wrong = "`result` is 1007 (0x000003ef), and should be 1006 (0x000003ee)"
    assert verify("emu", "1") == (1, f"p.mapal: raw on `emu`: {wrong}\n")


def test_a_crash_is_not_a_difference(verify, monkeypatch):
    spoil_emitted_text(monkeypatch, "(std::abort(), 0)")
    status, text = verify("emu", "1")
    assert (status, "was ended by signal 6" in text) == (102, True)


def test_a_rewrite_that_raises_is_a_fault(verify, monkeypatch):
    monkeypatch.setattr(rewrite, "stages", lambda program: [("broken", None)])
    status, text = verify("oracle", "1")
    assert status == 70
    assert text.startswith("p.mapal: the IR after `broken`: a fault in mapalc\n")


@pytest.mark.parametrize("words", [["p.mapal"], ["--count", "0"], ["--seed", "x"]])
def test_fuzz_refuses_wrong_usage(words, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["fuzz", *words])
    assert words[-1] in capsys.readouterr().err


def test_fuzz_refuses_a_missing_folder_before_it_starts(tmp_path, capsys):
    assert main(["fuzz", "--backend", "oracle", "-o", str(tmp_path / "absent")]) == 2
    assert "no such folder" in capsys.readouterr().err


def test_ctrl_c_ends_a_sweep_quietly_and_leaves_nothing(tmp_path):
    command = [sys.executable, "-m", "mapal", "fuzz", "--backend=emu", "--jobs=1", "--count=2"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        command,
        cwd=ROOT,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's `&` ignores it
    ) as process:
        while process.poll() is None and not list(tmp_path.rglob("program.cu")):
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors, list(tmp_path.iterdir())) == (-signal.SIGINT, b"", [])

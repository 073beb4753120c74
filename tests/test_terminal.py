"""Help, colour, progress and completion."""

import io
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from mapal.cli import main
from mapal.cli.commands import COMMANDS
from mapal.cli.help import OVERVIEW, TOPICS
from mapal.cli.options import completion_script, parse
from mapal.cli.progress import Progress
from tests.c.commands import ROOT

ESCAPE = re.compile(r"\x1b\[[0-9;]*m")


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def terminal(monkeypatch):
    """Call it to put standard error on a terminal."""

    def attach():
        monkeypatch.setattr(sys, "stderr", screen := Terminal())
        return screen

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    return attach


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_examples_and_each_option_is_in_the_manual(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    text, manual = capsys.readouterr().out, (ROOT / "docs" / "command-line.md").read_text()
    assert f"mapalc {command}" in text.partition("examples:")[2]
    assert f"`mapalc {command}" in manual
    options = set(re.findall(r"^  (--?\w[\w-]*)", text, re.M)) - {"-h"}
    assert [option for option in options if f"`{option}" not in manual] == []


def test_the_examples_are_valid_command_lines():
    for example in (line for topic in (OVERVIEW, *TOPICS.values()) for line in topic.examples):
        words = shlex.split(re.search(r"mapalc ([^|)]*)", example)[1])
        assert parse(words).command == words[0]


@pytest.mark.parametrize(
    ("setting", "is_coloured"),
    [({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)],
)
def test_colour_follows_the_terminal(setting, is_coloured, terminal, tmp_path, monkeypatch, capsys):
    source = tmp_path / "wrong.mapal"
    source.write_text('fn main() { nothing -> println; "a:1:1: error: b" -> println; }')
    assert main(["check", str(source)]) == 1
    piped = capsys.readouterr().err
    for name, value in setting.items():
        monkeypatch.setenv(name, value)
    screen = terminal()
    main(["check", str(source)])
    message, quoted, caret = screen.getvalue().splitlines()[:3]
    assert ESCAPE.sub("", screen.getvalue()) == piped
    assert ["\x1b" in line for line in (message, quoted, caret)] == [
        is_coloured,
        False,
        is_coloured,
    ]


def test_progress_shows_only_on_a_terminal_and_is_wiped(terminal, capsys):
    def work():
        with Progress() as progress:
            progress.count(1, 4, "0 failed")

    work()
    assert capsys.readouterr().err == ""
    screen = terminal()
    work()
    *_, shown, last = screen.getvalue().split("\r\x1b[K")
    assert (shown.partition(" s  ")[2], last) == ("[#####...............] 1 of 4, 0 failed", "")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ex", ["explain"]),
        ("compile sa", ["saxpy.mapal"]),
        ("compile saxpy.mapal --de", ["--debug"]),
        ("compile saxpy.mapal --emit cu", ["cu", "cubin"]),
        ("run saxpy.mapal --backend e", ["emu"]),
        ("run saxpy.mapal --entry saxpy 2 x", ["xs.npy"]),
    ],
)
@pytest.mark.parametrize("shell", ["bash", "fish"])
def test_completion(shell, typed, offered, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    for name in "saxpy.mapal", "xs.npy":
        (tmp_path / name).touch()
    ask = {
        "bash": f"COMP_WORDS=(mapalc {typed}); COMP_CWORD={len(typed.split())}; "
        '_shtab_mapalc; printf "%s\\n" "${COMPREPLY[@]}"',
        "fish": f"complete -C 'mapalc {typed}' | cut -f1",
    }[shell]
    script = f"{completion_script(shell)}\n{ask}"
    done = subprocess.run([shell, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert sorted(done.stdout.split()) == offered

"""The code in the README, the tutorial and the guide for contributors does what the page shows."""

import doctest
import re
import shlex
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import mapal
from mapal.cli import main
from tests.c.commands import ROOT, succeed, with_mapalc

README, TUTORIAL = ROOT / "README.md", ROOT / "docs" / "tutorial.md"
PAGES = [README, ROOT / "DESIGN.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    """The language and the text of each."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def follow(page, run, has_gpu):
    """Saves each program that starts with its name, and runs the commands and the Python.

    `run` gives the output of `mapalc` for some words. `...` on the page stands for any text.
    """
    names = {}
    for language, text in blocks(page):
        if language == "mapal" and (named := re.match(r"// (\w+\.mapal)\n", text)):
            Path(named[1]).write_text(text)
        elif language == "python" and (has_gpu or "import torch" not in text):
            exec(text, names)
        elif language == "console" and "nvcc" not in text:
            for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.M):
                program, *words = shlex.split(command)
                output = run(words)
                is_as_shown = doctest.OutputChecker().check_output(shown, output, doctest.ELLIPSIS)
                assert program == "mapalc" and is_as_shown, f"$ {command}\n{output}"


@pytest.fixture(autouse=True)
def _in_a_clone(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("backend", ["oracle", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("page", [README, TUTORIAL], ids=lambda page: page.stem)
def test_a_page_for_users(page, backend, monkeypatch, capsys):
    def run(words):
        main([*words, *["--backend", backend] * (words[0] in ("run", "verify"))])
        return "".join(capsys.readouterr())

    if backend == "cuda" and page == TUTORIAL:
        pytest.importorskip("torch")
    monkeypatch.setattr(mapal, "load", partial(mapal.load, backend=backend))
    follow(page, run, has_gpu=backend == "cuda")


def test_the_readmes_program_is_the_example():
    (shown,) = (text for language, text in blocks(README) if language == "mapal")
    assert shown in Path("examples/saxpy.mapal").read_text()


@pytest.mark.gpu
def test_the_readmes_executable(tmp_path):
    (session,) = (text for _, text in blocks(README) if "nvcc" in text)
    np.save("x.npy", np.float32([1, 2, 3]))
    succeed("sh", "-ec", session.replace("$ ", ""), env=with_mapalc(tmp_path))
    assert np.load("z.npy").tolist() == [3.5, 7, 10.5]


def apply_additions(diff, package):
    """Each part names a file, and has one place in it, or all of a new one."""
    for name, part in re.findall(r"^--- (.*)\n((?:[+ ].*\n)+)", diff, re.M):
        path, lines = package / name.removeprefix("mapal/"), part.splitlines(keepends=True)
        text = path.read_text() if path.exists() else ""
        place = "".join(line[1:] for line in lines if line[0] == " ")
        assert text.count(place) == 1, f"{name} must have this once:\n{place}"
        path.write_text(text.replace(place, "".join(line[1:] for line in lines)))


def test_the_changes_for_contributors(tmp_path):
    page = ROOT / "docs" / "contributing.md"
    package = shutil.copytree(Path(mapal.__file__).parent, tmp_path / "mapal")
    apply_additions("".join(text for kind, text in blocks(page) if kind == "diff"), package)
    follow(page, lambda words: succeed(sys.executable, "-m", "mapal", *words), has_gpu=False)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.S)
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if page.name not in README.read_text("utf-8")] == []

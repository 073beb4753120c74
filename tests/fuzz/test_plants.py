"""The sweep catches each planted bug. With `-s`, each test says how many programs that took."""

import re
import shutil
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest

import mapal
from mapal.cli import main
from mapal.fuzz.drawing import draw_cases
from mapal.fuzz.sweep import BATCH_PROGRAMS
from tests.fuzz.plants import PLANTS

PACKAGE = Path(mapal.__file__).parent
MOST_PROGRAMS = 2000


def planted(name, folder):
    """Runs `mapalc` from a copy of the package that has the bug."""
    plant = PLANTS[name]
    path = shutil.copytree(PACKAGE, folder / "mapal") / plant.path
    path.write_text(path.read_text("utf-8").replace(plant.right, plant.wrong), "utf-8")

    def mapalc(*words):
        command = [sys.executable, "-m", "mapal", *words]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True)

    return mapalc


@pytest.mark.parametrize("name", PLANTS)
def test_the_plant_still_applies(name):
    assert (PACKAGE / PLANTS[name].path).read_text("utf-8").count(PLANTS[name].right) == 1


@pytest.mark.long
@pytest.mark.parametrize("name", PLANTS)
def test_the_sweep_catches(name, tmp_path, monkeypatch):
    options = f"--seed 0 --count {MOST_PROGRAMS} --shrink 0 --backend {PLANTS[name].backend}"
    done = planted(name, tmp_path)("fuzz", *options.split())
    caught = re.search(r"^program (\d+): (.*)", done.stderr, re.MULTILINE)
    assert caught, done.stdout + done.stderr
    # A plant may also crash the compiled program, or send the oracle past the end of an array.
    assert (
        done.returncode == 1 or "the compiled program" in caught[2] or "IndexError" in done.stderr
    )
    monkeypatch.chdir(tmp_path)
    assert main(done.stderr.rpartition("with: mapalc")[2].split()) == 0  # without the plant
    print(f"\n{name}: {int(caught[1]) + 1} programs; {caught[2]}")


def test_a_failure_shrinks_to_a_file_that_reproduces_it(tmp_path):
    mapalc = planted("multiply-and-add-fused", tmp_path)
    done = mapalc("fuzz", "--seed", "1", "--jobs", "1", "--backend", "oracle")
    assert done.returncode == 1
    (source,) = tmp_path.glob("fuzz-1-*.mapal")
    *shrunk, comment = source.read_text().splitlines()
    batch, place = divmod(int(source.stem.removeprefix("fuzz-1-")), BATCH_PROGRAMS)
    as_generated = next(islice(draw_cases(f"1/{batch * BATCH_PROGRAMS}"), place, None))
    assert len("\n".join(shrunk)) < len(as_generated.text())
    assert done.stderr.endswith(f"reproduce it with: {comment.removeprefix('// ')}\n")
    again = mapalc(*comment.split()[2:])
    assert again.returncode == 1
    assert again.stderr.removeprefix(f"{source.name}: ") in done.stderr
    assert again.stderr.startswith(f"{source.name}: the IR after `simplify`: ")

"""Loading, describing and pickling a module."""

import inspect
import logging
import os
import pickle
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mapal
from mapal import backends
from mapal.cli import main
from tests.api.conftest import CALLS

pytestmark = pytest.mark.xdist_group("api")

ROOT = Path(__file__).parents[2]
SCALED = """const K: f32 = 2.0; const ON = true;
pub fn f<N>(xs: [f32; N]) -> [f32; N] { xs -> map { x -> select(ON, K * x, x) } }"""
ONE = np.ones(1, "f4")


def python(code, **options):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=environment, check=True, stdout=subprocess.PIPE, **options
    ).stdout


def test_importing_mapal_and_listing_backends_touch_no_driver():
    python(
        "import sys, mapal\n"
        "assert not {'numpy', 'ctypes', 'lark'} & set(sys.modules)\n"
        "from mapal import backends\n"
        "sys.addaudithook(lambda event, of: event == 'ctypes.dlopen' and of[0] and sys.exit(1))\n"
        "assert all(map(backends.find, backends.names()))\n"
        "assert all(getattr(p, name) for p in (mapal, backends) for name in p.__all__)"
    )


def test_a_pickled_module_loads_elsewhere_from_the_cache_alone(emu):
    printed = python(
        "import pickle, sys, numpy\n"
        "module, total = pickle.load(sys.stdin.buffer)\n"
        "assert not {'lark', 'jinja2', 'networkx', 'torch'} & set(sys.modules)\n"
        "print(module.backend, *[r.reason for r in module.receipts], total(numpy.ones(3, 'f4')))",
        input=pickle.dumps((emu, emu.total)),
    )
    assert printed == b"emu cached cached ok 3.0\n"


def test_a_pickle_keeps_its_text_and_defines(tmp_path):
    (file := tmp_path / "f.mapal").write_text(SCALED)
    pickled = pickle.dumps(mapal.load(file, "oracle", {"K": 3.0}))
    file.unlink()
    assert pickle.loads(pickled).f(ONE) == 3


def test_signatures_and_docstrings_come_from_the_source(oracle):
    assert str(inspect.signature(oracle.saxpy)) == (
        "(a: 'f32', x: '[f32; N]', y: '[f32; N]', *, out=None) -> '[f32; N]'"
    )
    assert oracle.saxpy.__doc__ == (
        "fn saxpy<N>(a: f32, x: [f32; N], y: [f32; N]) -> [f32; N]\n\n"
        "Scales `x` by `a`,\n  and adds `y`."
    )
    assert oracle.centred.__doc__.endswith("\n\nNeeds scratch memory,\nand does not wait.")
    assert oracle.total.__doc__ == "fn total<N>(xs: [f32; N]) -> f32"
    assert inspect.signature(oracle.moved).parameters["by"].annotation == "(x: f32, y: f32)"
    assert "saxpy" in oracle and "saxpy" in dir(oracle)
    with pytest.raises(AttributeError, match="no `pub fn saxpi`; did you mean `saxpy`"):
        oracle.saxpi()


def test_a_function_may_have_any_name():
    module = mapal.compile("pub fn backend(self: i32) -> i32 { self }", "oracle")
    assert module["backend"](self=4) == 4
    assert module.backend == "oracle"


@pytest.mark.parametrize(
    ("defines", "result"),
    [
        ({"K": -1e-05}, -1e-5),
        ({"K": "0.5"}, 0.5),
        ({"ON": False, "N": np.int64(1)}, 1),
        ({"K": 3}, 3),
    ],
)
def test_defines_take_python_values(defines, result):
    assert mapal.compile(SCALED, "oracle", defines).f(ONE) == np.float32(result)


def test_what_cannot_be_loaded_says_why(tmp_path):
    with pytest.raises(mapal.CompileError, match=r"^mine.mapal:1:13: error"):
        mapal.compile("fn main() { x -> println; }", "cuda", name="mine.mapal")
    with pytest.raises(ValueError, match="no constant `Q`"):
        mapal.compile(SCALED, "oracle", {"Q": 1})
    with pytest.raises(TypeError, match="the define `K` must be a number"):
        mapal.compile(SCALED, "oracle", {"K": [1]})
    with pytest.raises(TypeError, match="`backend` must be a name, not dict"):
        mapal.compile("fn main() {}", {"N": 4})
    with pytest.raises(ValueError, match="no backend `gpu`"):
        backends.find("gpu")
    with pytest.raises(ValueError, match="no backend `gpu`; choose from auto, cuda, emu, oracle"):
        mapal.compile(SCALED, "gpu")
    with pytest.raises(TypeError, match="`load` reads a file"):
        mapal.compile(CALLS)
    with pytest.raises(FileNotFoundError):
        mapal.load(os.fsencode(tmp_path / "absent.mapal"))
    with pytest.raises(ValueError, match=r"`xs` .* needs shape \(2,\)"):
        mapal.compile(SCALED, "oracle", {"N": 2}).f(ONE)


def test_warnings_are_given_on_every_load():
    text = "pub fn f<N>(xs: [f32; N]) -> f32 { (0.0, xs) -> fold { s, x -> s + x } }"
    for _ in range(2):
        with pytest.warns(UserWarning, match="program.mapal:1:.* warning") as caught:
            mapal.compile(text, "oracle")
        assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, []),
        ({"main": False, "optimise": False, "debug": True}, ["--no-main", "-O0", "--debug"]),
    ],
)
def test_to_cuda_gives_what_the_command_writes(tmp_path, options, flags):
    (file := tmp_path / "f.mapal").write_text(SCALED)
    assert main(["compile", str(file), "-D", "N=8", "-o", str(tmp_path / "f.cu"), *flags]) == 0
    text = mapal.to_cuda(SCALED, {"N": 8}, name=str(file), **options)
    assert text == (tmp_path / "f.cu").read_text()


@pytest.mark.parametrize("backend", ["emu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_variants_and_edits_of_one_file_live_side_by_side(tmp_path, backend, caplog):
    (file := tmp_path / "f.mapal").write_text(SCALED)
    modules = mapal.prebuild(file, [{"K": 3.0}, {"K": 4.0}, {"K": 3.0}], backend, jobs=3)
    assert sorted(module.receipts[1].reason for module in modules) == ["cached", "ok", "ok"]
    with caplog.at_level(logging.DEBUG, "mapal"):
        modules.append(mapal.load(file, backend, {"K": 4.0}))
    assert {(r.receipt.stage, r.receipt.status) for r in caplog.records} == {
        ("lower", "skipped"),
        ("compile", "skipped"),
        ("load", "succeeded"),
    }
    file.write_text(SCALED.replace("K * x", "K + x"))
    modules.append(mapal.load(file, backend, {"K": 4.0}, debug=True))
    assert [module.f(ONE) for module in modules] == [3, 4, 3, 4, 5]


def test_the_manual(monkeypatch, tmp_path):
    """Runs its blocks in order, except those that need a library of GPU arrays."""
    run_manual(monkeypatch, tmp_path, lambda block: "torch" not in block)


@pytest.mark.gpu
def test_the_whole_manual(monkeypatch, tmp_path):
    pytest.importorskip("torch")
    run_manual(monkeypatch, tmp_path, lambda block: True)


def run_manual(monkeypatch, folder, is_wanted):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert len(blocks) > 3
    (folder / "manual.py").write_text("\n".join(filter(is_wanted, blocks)))
    monkeypatch.chdir(ROOT)
    runpy.run_path(str(folder / "manual.py"))

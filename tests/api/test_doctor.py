"""Other packages' backends, what blocks ours, and how `mapalc doctor` shows both."""

import json
import sys

import numpy as np
import pytest

import mapal
from mapal import backends
from mapal.backends import driver
from mapal.cli import main
from tests.api.conftest import CALLS
from tests.test_backends import bare_machine, script  # noqa: F401

PLUGIN = '''
from mapal import backends

class Relay:
    """Hands each call to the oracle."""
    def check(self): pass
    def load(self, job): return backends.find("oracle").load(job)

class Zeros(Relay):
    def load(self, job): return self
    def call(self, invocation, output):
        results = invocation.result_buffers()
        for result in results:
            result[...] = 0
        return backends.Finished(results)
'''


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a distribution with these entry points, as pip would."""
    (tmp_path / "tiny_backends.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "tiny_backends", raising=False)

    def distribution(name, *points):
        (info := tmp_path / f"{name}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text("\n".join(["[mapal.backends]", *points]))

    return distribution


@pytest.fixture
def doctor(capfd):
    def examine():
        assert main(["doctor", "--json"]) == 0
        return {
            backend["name"]: backend for backend in json.loads(capfd.readouterr().out)["backends"]
        }

    return examine


def reasons(backend):
    return [blocker["reason"] for blocker in backend["blockers"]]


def test_another_package_can_add_a_backend(install, capfd):
    install("tiny", "relay = tiny_backends:Relay", "zeros = tiny_backends:Zeros")
    assert backends.names() == ["cuda", "emu", "oracle", "relay", "zeros"]
    assert "tiny_backends" not in sys.modules
    module = mapal.load(CALLS, "relay")
    assert (module.backend, module.total(np.float32([1, 2]))) == ("relay", 3)
    call = [str(CALLS), "--entry", "total", "[1, 2]", "--backend"]
    assert main(["run", *call, "relay"]) == 0
    assert capfd.readouterr().out == "3\n"
    assert [main(["verify", *call, name]) for name in ("relay", "zeros")] == [0, 1]


def test_a_bad_backend_is_refused_and_hinders_no_other(install, doctor, monkeypatch):
    monkeypatch.setenv("CXX", "gone")
    monkeypatch.setenv("NVCC", "gone")
    install("one", "twice = tiny_backends:Relay", "oracle = tiny_backends:Zeros", "lost = gone:B")
    install("two", "twice = tiny_backends:Relay", "zeros = tiny_backends:Zeros")
    found = doctor()
    assert {name: reasons(found[name]) for name in found if name != "cuda"} == {
        "emu": ["no_host_compiler"],
        "oracle": ["duplicate_name"],
        "lost": ["broken_plugin"],
        "twice": ["duplicate_name"],
        "zeros": ["wrong_result"],
    }
    assert [name for name in found if found[name]["usable"]] == ["oracle"]
    with pytest.raises(mapal.BackendError, match="one and two each offer a backend `twice`"):
        mapal.load(CALLS, "twice")


def test_malformed_metadata_hides_only_plugins(install, caplog):
    install("bad", "no equals sign")
    assert backends.names() == ["cuda", "emu", "oracle"]
    assert "cannot look for" in caplog.text


def test_each_blocker_of_cuda_is_listed_with_its_mend(bare_machine, doctor, monkeypatch, capfd):  # noqa: F811
    monkeypatch.delenv("NVCC_CCBIN", raising=False)
    monkeypatch.setattr(driver, "gpu_architecture", lambda device=0: "sm_70")
    monkeypatch.setattr(driver, "cuda_version", lambda: (12, 4))
    assert reasons(doctor()["cuda"]) == ["gpu_too_old", "no_nvcc"]
    script(bare_machine / "bin/nvcc", "echo 'Cuda compilation tools, release 13.0, V13.0.88'")
    cuda = doctor()["cuda"]
    assert reasons(cuda) == ["gpu_too_old", "driver_too_old", "no_host_compiler"]
    assert [(r["stage"], r["status"]) for r in cuda["receipts"] if r["reason"] != "blocked"] == [
        ("load", "unsupported")
    ]
    assert main(["doctor"]) == 0
    assert "CUDA 12.4, and nvcc is 13.0; update the driver" in capfd.readouterr().out
    with pytest.raises(mapal.BackendError, match="`cuda` cannot run: the GPU is sm_70") as raised:
        mapal.load(CALLS, "cuda")
    assert raised.value.reason == "gpu_too_old"


@pytest.mark.parametrize(
    ("status", "reason"), [(None, "no_driver"), (34, "no_driver"), (100, "no_device")]
)
def test_a_missing_driver_is_told_from_a_missing_device(monkeypatch, status, reason):
    class Driver:
        def __init__(self, name):
            if status is None:
                raise OSError(name)
            self.cuInit, self.cuGetErrorString = lambda flags: status, lambda *_: 0

    monkeypatch.setattr(driver.ctypes, "CDLL", Driver)
    with pytest.raises(mapal.BackendError) as raised:
        driver._driver.__wrapped__()
    assert raised.value.reason == reason


def test_a_broken_compiler_fails_its_stage(bare_machine, doctor):  # noqa: F811
    script(bare_machine / "bin/g++", "echo no room; exit 1")
    receipts = doctor()["emu"]["receipts"]
    assert [r["status"] for r in receipts] == ["succeeded", "failed", *["skipped"] * 3]
    assert receipts[1]["reason"] == "build_failed" and "no room" in receipts[1]["detail"]


@pytest.mark.gpu
def test_every_stage_succeeds_on_a_gpu(doctor):
    assert [receipt["status"] for receipt in doctor()["cuda"]["receipts"]] == ["succeeded"] * 5

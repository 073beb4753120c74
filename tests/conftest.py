"""Settings and fixtures that all tests share."""

import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from mapal import backends
from mapal.errors import BackendError
from tests.harness import running

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


def pytest_addoption(parser):
    parser.addoption("--refresh-golden", action="store_true", help="rewrite golden/*.cu")


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(items):
    """The cases of a test that would build the same program share a worker, to build it once."""
    for item in items:
        if "build" in item.fixturenames and not item.get_closest_marker("xdist_group"):
            given = item.callspec.params if hasattr(item, "callspec") else {}
            variant = [given.get(name) for name in ("backend", "optimised")]
            name = "-".join(map(str, [item.path.stem, item.originalname, *variant]))
            item.add_marker(pytest.mark.xdist_group(name))


def pytest_collection_finish():
    """As in the command: the compiler makes many objects, and hardly any garbage."""
    gc.freeze()
    gc.set_threshold(100_000)


def pytest_runtest_setup(item):
    if item.get_closest_marker("long") and os.environ.get("MAPAL_LONG") != "1":
        pytest.skip("takes minutes; set MAPAL_LONG=1")
    if item.get_closest_marker("gpu"):
        try:
            backends.find("cuda").check()
        except BackendError as error:
            required = os.environ.get("MAPAL_REQUIRE_GPU") == "1"
            (pytest.fail if required else pytest.skip)(f"needs a GPU: {error}")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """No test reads or fills the user's cache of builds."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MAPAL_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("MAPAL_CACHE_MB", raising=False)
        yield


@pytest.fixture(params=["oracle", "emu", pytest.param("cuda", marks=pytest.mark.gpu)])
def backend(request):
    return request.param


@pytest.fixture(params=[True, False], ids=["optimised", "O0"])
def optimised(request):
    return request.param


@pytest.fixture(scope="session")
def _builds():
    return {}


@pytest.fixture
def build(backend, optimised, _builds, tmp_path_factory):
    """`build(source, **defines)` is a `Built`, from text, a path or a `Program`.

    A test that uses it runs on every backend, optimised and not, unless it parametrises `backend`
    or `optimised` itself. Each process builds a program only once.
    """

    def cached(source, **defines):
        key = backend, optimised, source, *defines.items()
        if key not in _builds:
            program = running.raw_ir(source, {name: str(text) for name, text in defines.items()})
            folder = tmp_path_factory.mktemp(backend)
            _builds[key] = running.build(backend, program, optimised, folder)
        return _builds[key]

    return cached

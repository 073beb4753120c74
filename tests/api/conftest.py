from pathlib import Path

import pytest

import mapal

CALLS = Path(__file__).with_name("calls.mapal")


@pytest.fixture(scope="session")
def oracle():
    return mapal.load(CALLS, "oracle")


@pytest.fixture(scope="session")
def cuda():
    return mapal.load(CALLS, "cuda")


@pytest.fixture(scope="session")
def emu():
    return mapal.load(CALLS, "emu")


@pytest.fixture
def calls(backend, request):
    """`calls.mapal` on each backend in turn."""
    return request.getfixturevalue(backend)

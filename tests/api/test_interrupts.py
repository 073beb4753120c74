"""A call that is cut short lets go of no memory that its kernels may still be writing."""

from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest

from mapal.api.queueing import Queue, _Plan
from mapal.backends import device_memory, driver, staging


@pytest.fixture
def driver_calls(monkeypatch):
    """Stands in for the driver, and lists the functions that were called."""
    called = []
    monkeypatch.setattr(driver, "call", lambda function, *_: called.append(function))
    monkeypatch.setattr(driver, "_primary_context", lambda device: None)
    monkeypatch.setattr(staging, "_idle_lanes", defaultdict(list))
    monkeypatch.setattr(device_memory, "_free", lambda device, address: None)
    return called


def test_staging_memory_is_not_lent_again_under_a_kernel(driver_calls):
    with pytest.raises(KeyboardInterrupt), staging.staged(0, [np.ones(3)], [np.empty(3)]):
        driver_calls.clear()
        raise KeyboardInterrupt
    assert "cuStreamSynchronize" in driver_calls


def test_the_arrays_of_a_library_with_no_stream_are_waited_for(driver_calls):
    def launch(stream, words):
        raise KeyboardInterrupt

    plan = _Plan(SimpleNamespace(stream=lambda device: 0), 0, launch, (), True, (), ())
    queue = Queue(SimpleNamespace(ledger=None), SimpleNamespace(arguments=()))
    with pytest.raises(KeyboardInterrupt):
        queue._run(plan, [], [])
    assert "cuStreamSynchronize" in driver_calls

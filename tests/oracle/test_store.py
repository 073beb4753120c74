"""A store behaves like an array that is copied on each update, and costs less."""

import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mapal.oracle.store import Store

LENGTH = 300


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 4), st.integers(0, LENGTH - 1))))
def test_every_version_keeps_its_contents(steps):
    versions = [(Store(np.zeros(LENGTH)), [0] * LENGTH)]
    for number, (writes, age, at) in enumerate(steps, 1):
        store, model = versions[max(0, len(versions) - 1 - age)]
        if writes:
            versions.append((store.updated((at,), number), [*model[:at], number, *model[at + 1 :]]))
        else:
            assert store.read().tolist() == model
    assert all(store.read().tolist() == model for store, model in versions)


def test_updates_in_a_row_share_one_buffer():
    store = Store(np.zeros(1 << 16)).updated((0,), 1)
    buffer = store.read()
    for at in range(1000):
        store = store.updated((at,), at)
    assert store.read() is buffer


def test_holding_an_old_version_does_not_hold_every_later_one():
    old = store = Store(np.zeros(1000)).updated((0,), 1)
    tracemalloc.start()
    for number in range(10_000):
        store = store.updated((0,), number)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 10 * old.read().nbytes
    assert (old.read()[0], store.read()[0]) == (1, 9999)

"""The orders of `scan`, `filter`, `scatter` and `sort`, on arrays whose first axis is the lanes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Arrays: TypeAlias = Sequence[NDArray[Any]]
# Combines many pairs at once. It takes the lane of each pair, their left sides and their right.
Combine: TypeAlias = Callable[[NDArray[np.intp], Arrays, Arrays], Arrays]


def scan(combine: Combine, elements: Arrays) -> Arrays:
    """The prefixes of even length are the scan of the pairs; the others add an element to one."""
    if not elements or elements[0].shape[1] < 2:
        return elements
    lanes, count = elements[0].shape[:2]

    def joined(lefts: Arrays, rights: Arrays) -> Arrays:
        width = rights[0].shape[1]
        sides = (
            [a[:, :width].reshape(lanes * width, *a.shape[2:]) for a in side]
            for side in (lefts, rights)
        )
        results = combine(np.repeat(np.arange(lanes), width), *sides)
        return [result.reshape(right.shape) for result, right in zip(results, rights, strict=True)]

    even = scan(combine, joined([a[:, ::2] for a in elements], [a[:, 1::2] for a in elements]))
    odd = joined(even, [a[:, 2::2] for a in elements])
    prefixes = [np.empty((lanes, count, *a.shape[2:]), a.dtype) for a in elements]
    for prefix, element, of_even, of_odd in zip(prefixes, elements, even, odd, strict=True):
        prefix[:, 0], prefix[:, 1::2], prefix[:, 2::2] = element[:, 0], of_even, of_odd
    return prefixes


def compact(passes: NDArray[np.bool_], *elements: NDArray[Any]) -> Arrays:
    """How many pass in each lane, and the arrays with those first and zeros after."""
    counts = passes.sum(axis=1, dtype=np.int32)
    front = np.arange(passes.shape[1]) < counts[:, None]
    kept = [np.zeros(array.shape, array.dtype) for array in elements]
    for target, array in zip(kept, elements, strict=True):
        target[front] = array[passes]
    return [counts, *kept]


def scatter(combine: Combine | None, targets: Arrays, slots: NDArray[Any], sent: Arrays) -> None:
    """Changes `targets` in place."""
    if not (targets and slots.size):
        return
    lanes = np.repeat(np.arange(len(slots)), slots.shape[1])
    keys = lanes * targets[0].shape[1] + slots.ravel()
    order = np.argsort(keys, kind="stable")
    keys, values = keys[order], [a.reshape(slots.size, *a.shape[2:])[order] for a in sent]
    while (has_next := np.append(keys[:-1] == keys[1:], False)).any():
        if combine is None:
            kept = ~has_next
        else:  # one level of every slot's tree
            kept = (np.arange(len(keys)) - np.searchsorted(keys, keys)) % 2 == 0
            left = np.flatnonzero(kept & has_next)
            owners = keys[left] // targets[0].shape[1]
            pairs = combine(owners, [a[left] for a in values], [a[left + 1] for a in values])
            for array, pair in zip(values, pairs, strict=True):
                array[left] = pair
        keys, values = keys[kept], [a[kept] for a in values]
    lane, slot = np.divmod(keys, targets[0].shape[1])
    finals = combine(lane, [a[lane, slot] for a in targets], values) if combine else values
    for target, final in zip(targets, finals, strict=True):
        target[lane, slot] = final


def argsort(numbers: NDArray[Any]) -> NDArray[np.intp]:
    """Along the last axis. NumPy puts NaN last, but takes the two zeros as equal."""
    if numbers.dtype.kind != "f":
        return np.argsort(numbers, kind="stable")
    return np.lexsort((~((numbers == 0) & np.signbit(numbers)), numbers))

"""Immutable arrays whose update does not cost a copy.

An update takes over the buffer and leaves the old version a note of how to undo it. That is right
whether or not the old version is read again, so the oracle needs none of the analyses it checks.
"""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

_NOTE_BYTES = 256  # about what Python needs for one note, besides the old elements


class Store:
    """One version of an array. The array that it is made from is never written."""

    __slots__ = ("_allowance", "_state", "rank")

    def __init__(self, data: NDArray[Any]) -> None:
        self.rank = data.ndim
        self._state: NDArray[Any] | tuple[Store, tuple[Any, ...], Any] = data
        # Bytes left for notes. Copying when they run out keeps notes from outgrowing the array.
        self._allowance = 0

    def read(self) -> NDArray[Any]:
        """The contents, good until the next update."""
        if isinstance(self._state, tuple):
            notes = []
            state: NDArray[Any] | tuple[Store, tuple[Any, ...], Any] = self._state
            while isinstance(state, tuple):
                notes.append(state)
                state = state[0]._state
            data = state.copy()
            for _, position, old in reversed(notes):
                data[position] = old
            self._state, self._allowance = data, 0
        return self._state

    def updated(self, position: tuple[Any, ...], value: Any) -> Store:
        """The version that has `value` at the NumPy index `position`."""
        data = self.read()
        if self._allowance > 0:
            old = data[position].copy()
            newer = Store(data)
            newer._allowance = self._allowance - old.nbytes - _NOTE_BYTES
            self._state = newer, position, old
        else:
            data = data.copy()
            newer = Store(data)
            newer._allowance = data.nbytes
        data[position] = value
        return newer

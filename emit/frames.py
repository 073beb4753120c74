"""The code that takes a function's or a thread's slots from the arena, and that sizes them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from mapal.emit.account import Account, Slot
from mapal.emit.code import Declare, Let, Writer, call
from mapal.emit.names import Names
from mapal.ir.analysis.storage import Buffer
from mapal.ir.poly import Poly

_MOST_OPERANDS = 100  # Clang refuses a fold expression of more than 256


class Frame:
    """Its slots, and beyond them room for the largest need of a callee or a kernel."""

    def __init__(self, size: Callable[[Poly], str], account: Account) -> None:
        self._size, self._slots, self._borrowers = size, account.slots, account.lent
        # Tests of the sizes, without which a buffer is unused, or what is lent now is not needed.
        self.guards: Mapping[Buffer, str] = {}
        self.guard = ""

    def take(self, pointers: Mapping[Buffer, str], out: Writer, names: Names) -> None:
        """Declares the pointers, all to one slot."""
        slot = list(pointers)
        needs = (
            _guarded(
                call(f"bytes_of<{buffer.type.scalar.cxx}>", *map(self._size, buffer.type.shape)),
                self.guards.get(buffer, ""),
            )
            for buffer in slot
        )
        self._slots.append(Slot(bytes_ := _largest(needs), tuple(slot)))
        if len(slot) == 1:
            type_ = slot[0].type.scalar.cxx
            out.add(Declare(f"{type_}*", pointers[slot[0]], f"arena.take<{type_}>({bytes_})"))
            return
        shared = names.fresh("slot")
        out.add(Declare("void*", shared, f"arena.take({bytes_})"))
        for buffer, name in pointers.items():
            type_ = f"{buffer.type.scalar.cxx}*"
            out.add(Let(type_, name, f"static_cast<{type_}>({shared})"))

    def set_aside(self, bytes_: str) -> str:
        """For a slot that is taken in the prologue, before all that have been so far."""
        self._slots.insert(0, Slot(bytes_, ()))
        return bytes_

    def lend(self, bytes_: str) -> None:
        self._borrowers.append(_guarded(bytes_, self.guard))

    @property
    def bytes(self) -> str | None:
        """None if the arena is not needed at all."""
        lent = [_largest(self._borrowers)] if self._borrowers else []
        return " + ".join([slot.bytes for slot in self._slots] + lent) or None


def _guarded(bytes_: str, test: str) -> str:
    return f"({bytes_}) * {test}" if test else bytes_


def _largest(needs: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(needs))
    if len(distinct) > _MOST_OPERANDS:
        starts = range(0, len(distinct), _MOST_OPERANDS)
        return _largest(_largest(distinct[at : at + _MOST_OPERANDS]) for at in starts)
    return distinct[0] if len(distinct) == 1 else call("larger_of", *distinct)

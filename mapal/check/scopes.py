"""The variables in scope, and what the enclosing constructs allow."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from mapal.check import typed
from mapal.check.terms import Known, Term
from mapal.ir.nodes import Span


@dataclass(eq=False, slots=True)
class Binding:
    """One declaration of a name."""

    name: str
    span: Span
    operand: typed.Operand
    known: Known
    depth: int  # how many scopes enclose it
    read_at: int = 0  # the clock at its latest read

    @property
    def mutable(self) -> bool:
        return isinstance(self.operand, typed.Variable) and self.operand.mutable


@dataclass(frozen=True, slots=True)
class Place:
    """Where in a function the checker is."""

    confined_by: str = ""  # the innermost block or fanout branch: it has no effect, and no way out
    in_block: bool = False  # of an array operator
    total_for: tuple[str, ...] = ()  # the enclosing blocks that must be total
    repeats: bool = False  # inside any block or loop
    in_loop: bool = False  # that `-> loop` can reach


@dataclass(slots=True)
class Scopes:
    _bindings: dict[str, list[Binding]] = field(default_factory=dict)
    _declared: list[list[Binding]] = field(default_factory=lambda: [[]])
    _clock: int = 0
    _block_depth: int = 0  # bindings further out are captured
    _block_start: int = 0  # the clock when the innermost block began

    @property
    def depth(self) -> int:
        return len(self._declared)

    @property
    def names(self) -> list[str]:
        return [name for name, bindings in self._bindings.items() if bindings]

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._declared.append([])
        yield
        for binding in self._declared.pop():
            self._bindings[binding.name].pop()

    @contextmanager
    def capturing(self) -> Iterator[None]:
        """The scope of an array operator's block."""
        outer = self._block_depth, self._block_start
        with self.nested():
            self._block_depth, self._block_start = self.depth, self._clock
            yield
        self._block_depth, self._block_start = outer

    def declare(self, name: str, span: Span, operand: typed.Operand, known: Known) -> Binding:
        binding = Binding(name, span, operand, known, self.depth)
        self._bindings.setdefault(name, []).append(binding)
        self._declared[-1].append(binding)
        return binding

    def find(self, name: str) -> Binding | None:
        bindings = self._bindings.get(name)
        return bindings[-1] if bindings else None

    def find_own(self, name: str) -> Binding | None:
        """Like `find`, but blind to captures."""
        binding = self.find(name)
        return None if binding is None or self.is_captured(binding) else binding

    def was_declared(self, name: str) -> bool:
        return name in self._bindings

    def is_captured(self, binding: Binding) -> bool:
        return binding.depth < self._block_depth

    def block_has_read(self, binding: Binding) -> bool:
        return binding.read_at > self._block_start

    def read(self, binding: Binding, span: Span) -> Term:
        self._clock += 1
        binding.read_at = self._clock
        known = binding.known.captured() if self.is_captured(binding) else binding.known
        return Term(binding.operand, span, known)

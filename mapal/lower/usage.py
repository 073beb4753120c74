"""Which variables a guard or a loop must pass on: those that it changes and that are read later."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from mapal.check import typed, types


@dataclass(frozen=True, slots=True)
class Usage:
    """Positions count statements in the order written."""

    ends: Mapping[typed.Statement, int]  # of a guard or loop: the position after all it holds
    last_reads: Mapping[typed.Variable, int]
    changes: Mapping[typed.Statement, Mapping[typed.Variable, set[int]]]  # a loop's state, by leaf

    def outlives(self, variable: typed.Variable, statement: typed.Statement) -> bool:
        return self.last_reads.get(variable, 0) > self.ends[statement]


def plan_usage(body: typed.Block) -> Usage:
    survey = _Survey()
    survey.block(body)
    return Usage(survey.ends, survey.last_reads, survey.changes)


@dataclass(slots=True)
class _Survey:
    position: int = 0
    ends: dict[typed.Statement, int] = field(default_factory=dict)
    last_reads: dict[typed.Variable, int] = field(default_factory=dict)
    changes: dict[typed.Statement, dict[typed.Variable, set[int]]] = field(default_factory=dict)
    first_writes: dict[typed.Variable, int] = field(default_factory=dict)
    loops: list[tuple[int, typed.Statement]] = field(default_factory=list)  # open, by their starts

    def block(self, statements: typed.Block) -> None:
        for statement in statements:
            self.position += 1
            for operand in statement.operands:
                self.last_reads.update(dict.fromkeys(typed.variables_in(operand), self.position))
            if statement.target and statement.target.mutable:
                self._write(statement, statement.target)
            if isinstance(statement, typed.Loop):
                self._loop(statement)
            else:
                for block in statement.blocks:
                    self.block(block)
            if statement.blocks:
                self.ends[statement] = self.position

    def _loop(self, loop: typed.Loop) -> None:
        self.changes[loop] = {}
        self.loops.append((self.position, loop))
        self.block(loop.blocks[0])
        self.loops.pop()
        self.position += 1  # the end of a pass reads the state, to hand it to the next
        self.last_reads.update(dict.fromkeys(self.changes[loop], self.position))

    def _write(self, statement: typed.Statement, variable: typed.Variable) -> None:
        first = self.first_writes.setdefault(variable, self.position)
        whole = range(types.leaf_count(variable.type))
        leaves = statement.changed if isinstance(statement, typed.Update) else whole
        for start, loop in self.loops:
            if first < start:
                self.changes[loop].setdefault(variable, set()).update(leaves)

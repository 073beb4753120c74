"""What surrounds a host loop: its launches become graphs, and its first arrays are not copied."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from mapal.emit.body import Body
from mapal.emit.code import call
from mapal.ir.analysis.loans import Loan, plan_loans
from mapal.ir.analysis.loops import Counter, plan_loop
from mapal.ir.analysis.storage import Move
from mapal.ir.nodes import Constant, Loop, Node, Region


class HostLoops:
    def __init__(self, host: Body) -> None:
        self._host, routine = host, host.routine
        loans = plan_loans(routine.function.body, routine.storage, routine.uses)
        self._loans = [loan for loan in loans if host.plans.work.of(loan.loop).is_wide]
        self.spared = {loan.copy for loan in self._loans}
        self.swaps: dict[Move, str] = {}  # the statements for moves that end a loan
        self.openings: dict[Region, str] = {}  # the statement with which each pass begins

    @contextmanager
    def around(self, loop: Node, passes: str = "") -> Iterator[None]:
        """`passes` is their number, if it is not the loop's own."""
        host, options = self._host, self._host.module.options
        loans = [loan for loan in self._loans if loan.loop is loop]
        endings = [self._borrow(loan, passes or self._passes(loop)) for loan in loans]
        if host.plans.work.of(loop).is_wide and not (options.perf or options.debug):
            name = host.names.fresh("replayed")
            host.out.do(f"ReplayedLoop {name}(ctx)")
            host.account.replayed.add(loop)
            self.openings[loop.body] = f"{name}.begin_pass()"
            endings.insert(0, f"{name}.end()")
        yield
        for ending in endings:
            host.out.do(ending)
        for loan in loans:
            del self.swaps[loan.move]

    def _borrow(self, loan: Loan, passes: str) -> str:
        """Gives the statement that ends the loan."""
        host, (original,) = self._host, loan.copy.inputs
        pointers = host.pointers[loan.move.target], host.pointers[loan.move.source]
        name = host.names.fresh(f"{pointers[0]}_loan")
        made = call(name, *pointers, host.text(original), f"{passes} % 2")
        host.out.do(f"Loan<{original.type.scalar.cxx}> {made}")
        self.swaps[loan.move] = f"{name}.swap()"
        return call(f"{name}.end", "ctx", host.size(original.type.count))

    def _passes(self, loop: Node) -> str:
        """Their number. It is only a guess, which may spare a copy."""
        host = self._host
        if not isinstance(loop, Loop):
            return host.size(loop.extent)
        for counter in plan_loop(loop).counters:
            if isinstance(counter.limit, Constant) or counter.limit in host.texts:
                return distance(host, counter) if counter.param.type.scalar.bytes <= 4 else "0"
        return "0"


def distance(host: Body, counter: Counter) -> str:
    """From its start to its limit."""
    assert counter.limit is not None
    limit = call("int64_t", host.text(counter.limit))
    start = host.text(counter.start)
    return limit if start == "0" else f"({limit} - {call('int64_t', start)})"

"""Tightening: what a trace does only on its way out can be done after it.

A serial loop then stays in one thread though its exit arm prints or holds parallel work.
"""

from __future__ import annotations

from collections.abc import Sequence

from mapal.ir.analysis.effects import Effect, plan_effects
from mapal.ir.analysis.loops import deciding_switch, through
from mapal.ir.analysis.slices import values_read
from mapal.ir.analysis.work import plan_work
from mapal.ir.builder import like
from mapal.ir.nodes import FALSE, TRUE, Loop, Node, Region, Switch, Value
from mapal.ir.program import Function, Program
from mapal.ir.rewrite.rebuild import Rebuilder, each_function


def move_exits_out_of_loops(program: Program) -> Program:
    if not program.holds(Loop):
        return program
    effects, work = plan_effects(program), plan_work(program)

    def demand(nodes: Sequence[Node]) -> int:
        """Effects keep a loop on the host, and parallel work also breaks it into launches."""
        return 2 if work.of(*nodes).is_wide else bool(effects.of(*nodes) & Effect.HOST)

    def exit_to_move(loop: Node) -> Region | None:
        """The arm that demands more than all the rest of the loop, if it always leaves."""
        body = loop.body
        guard = deciding_switch(body.nodes, body.results[0])
        if guard is None or not work.of(loop).uses_arrays:
            return None
        *others, arm = sorted(guard.regions, key=lambda arm: demand(arm.nodes))
        rest = [*body.nodes[:-1], *(node for other in others for node in other.nodes)]
        leaves = arm.results[guard.results.index(body.results[0])] == FALSE
        return arm if leaves and demand(arm.nodes) > demand(rest) else None

    def tightened(function: Function) -> Function:
        loops = (node for node in function.body.walk() if isinstance(node, Loop))
        exits: dict[Node, Region] = {loop: arm for loop in loops if (arm := exit_to_move(loop))}
        return _Tightener(exits).function(function) if exits else function

    return each_function(program, tightened)


class _Tightener(Rebuilder):
    def __init__(self, exits: dict[Node, Region]) -> None:
        super().__init__()
        self._exits = exits

    def rebuild(self, node: Node) -> Sequence[Value]:
        if node not in self._exits:
            return super().rebuild(node)
        arm, body, width = self._exits[node], node.body, len(node.results)
        *before, guard = body.nodes
        assert isinstance(guard, Switch)
        ending = through(guard, arm, body.results[1:])
        # The loop now also hands out whether it left by this arm, and what the arm reads of a pass.
        read = {*ending.results, *values_read(ending.nodes)}
        handed = [value for inner in before for value in inner.results if value in read]
        blanks = [self.out.blank(value.type) for value in handed]
        with self.nested(*like([*body.params, FALSE, *handed])) as loop:
            state, extras = loop.params[:width], loop.params[width:]
            self.splice(Region(body.params, tuple(before), ()), state)
            arms = []
            for other in guard.regions:
                if other is arm:
                    arms.append(Region((), (), (FALSE, *state, TRUE, *self.new(handed))))
                    continue
                with self.nested() as inner:
                    self.bind(guard.results, self.splice(other, ()))
                arms.append(inner.finish(*self.new(body.results), *extras))
            results = loop.switch(self.new(guard.inputs)[0], guard.labels, arms)
        finals = self.out.loop([*self.new(node.inputs), FALSE, *blanks], loop.finish(*results))
        self.bind([*body.params, *handed], [*finals[:width], *finals[width + 1 :]])
        if all(other.results[0] == TRUE for other in arms if other.results[width + 1] != TRUE):
            return self.splice(ending, ())
        return self.out.switch(
            finals[width], (1,), [self.region(ending), Region((), (), finals[:width])]
        )

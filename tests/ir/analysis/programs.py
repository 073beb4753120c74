"""Source text as IR at the stage that an analysis sees, and ways to look inside it."""

from mapal.ir.rewrite import make_explicit, optimise
from mapal.ir.rewrite.dead import remove_dead_code
from mapal.ir.rewrite.simplify import simplify
from mapal.ir.verify import verify
from tests.harness.running import raw_ir


def tidied(source):
    """Not yet inlined or fused."""
    return remove_dead_code(simplify(raw_ir(source)))


def optimised(source):
    program = optimise(raw_ir(source))
    verify(program)
    return program


def explicit(source):
    program = make_explicit(optimised(source))
    verify(program)
    return program


def entry_of(program):
    return program.functions[program.entries[-1].function]


def nodes_of(program, kind):
    functions = program.functions.values()
    return [node for f in functions for node in f.body.walk() if isinstance(node, kind)]

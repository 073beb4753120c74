"""Last use, the copies that it leaves, buffers, and their slots in the arena."""

import pytest

from mapal.ir.analysis.arena import plan_host_arena
from mapal.ir.analysis.last_use import plan_last_use
from mapal.ir.analysis.plans import plan_program
from mapal.ir.nodes import Copy, Fold, Index, Update
from tests.ir.analysis.programs import entry_of, explicit, nodes_of, tidied

BLUR = "[0..N] -> map { i -> (0, a) -> fold { s, x -> s * x + i } }"


def function(body, result="[i32; N]"):
    return f"""pub fn f<N>(xs: [i32; N], m: [[i32; N]; N], k: i32) -> {result} {{
        xs -> map {{ x -> x * x }} -> mut a;
        {body}
    }}"""


def test_a_row_keeps_its_array_alive():
    source = "pub fn f(m: [[i32; 2]; 2], k: i32) -> i32 { m[0] -> row; k * k -> s; row[1] + s }"
    body = entry_of(tidied(source)).body
    (matrix, k), plan = body.params, plan_last_use(body)
    view, element = (node for node in body.nodes if isinstance(node, Index))
    assert plan.base(view.result) is matrix
    assert plan.last_read[body][matrix] == body.nodes.index(element) > plan.last_read[body][k]


@pytest.mark.parametrize(
    ("body", "copies"),
    [
        ("a[k] <- 1; a[0] <- a[k] + 1; a", 0),
        ("a -> old; a[k] <- 1; a[0] <- old[1]; a", 1),
        ("mut b <- xs; b[k] <- 1; b", 1),  # arguments are never changed
        ("k > 0 -> { -true-> { a[k] <- 1; } -false-> {} } a", 0),
        ("(a, xs) -> fold { held, x -> mut b <- held; b[x] <- b[x] + 1; b }", 0),
        ("(a, xs) -> fold { held, x -> mut b <- held; b[x] <- a[x] + 1; b }", 1),
        (
            "mut i <- 1; loop { a[i] <- a[i - 1]; i + 1 -> i;"
            "i < N -> { -true-> -> loop; -false-> {} } } a",
            0,
        ),
    ],
)
def test_an_update_is_in_place_when_the_old_array_is_dead(body, copies):
    assert len(nodes_of(explicit(function(body)), Copy)) == copies


def test_exchanging_rows_copies_a_row_and_not_the_matrix():
    body = "mut w <- m; w[0][0] <- 1; w[k] -> held; w[k] <- w[0]; w[0] <- held; w"
    copies = nodes_of(explicit(function(body, "[[i32; N]; N]")), Copy)
    assert [len(copy.result.type.shape) for copy in copies] == [2, 1]


def test_an_update_keeps_its_buffer():
    program = explicit(function("a[k] <- 1; a[0] <- 2; a"))
    buffers = plan_program(program).storage["f"].buffers
    assert len({buffers[node.result] for node in nodes_of(program, Update)}) == 1


def arena_of(source):
    program = explicit(source)
    plans, body = plan_program(program), entry_of(program).body
    (instance,) = plans.placement.instances
    storage = plans.storage["f"]
    results = [storage.buffers[value] for value in body.results]
    steps = plans.placement.steps[instance]
    return plan_host_arena(body, steps, storage, plans.uses["f"], results), storage, program


def test_slots_are_shared_by_liveness():
    arena, _, _ = arena_of(function(f"{BLUR} -> a;" * 8 + "a"))
    assert [len(slot) for slot in arena.slots] == [4, 4]
    assert len(arena.supplied) == 1


def test_arrays_alive_together_have_their_own_slots():
    body = f"a -> first; {BLUR} -> a -> second; {BLUR} -> a; {BLUR} -> a;"
    last = """[0..N] -> map { i ->
        (i, zip(first, second, a)) -> fold { s, (p, q, r) -> s * p + q * r }
    }"""
    arena, _, _ = arena_of(function(body + last))
    assert len(arena.slots) == 4


def test_loop_state_is_double_buffered():
    arena, storage, program = arena_of(function(f"(a, xs) -> fold {{ a, _ -> {BLUR} }}"))
    ((first, second),) = arena.swapped
    (move,) = storage.moves[nodes_of(program, Fold)[0].body]
    assert (move.target, move.source) == (first, second)
    assert (arena.supplied, arena.slots) == ((first,), ((second,),))

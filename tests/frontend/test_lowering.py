"""The shapes of IR that the optimiser and the emitter rely on."""

from mapal.ir import nodes
from mapal.ir.nodes import Span
from mapal.lower.statements import MAX_SINKING_DEPTH
from tests.frontend.programs import main, nodes_of, output, program


def counting_loop(exit_chain):
    (loop,) = nodes_of(
        main(f"""
            mut i <- 0;
            mut untouched <- 1;
            loop {{
                i < 5 -> {{ -true-> {{ i + untouched -> i; -> loop; }} -false-> {exit_chain}; }}
            }}
            r -> println;"""),
        nodes.Loop,
    )
    return loop


def depth(region):
    return max((1 + depth(inner) for node in region.nodes for inner in node.regions), default=0)


def test_a_core_loop_ends_in_one_switch_that_decides_it():
    loop = counting_loop("i -> r")
    switch = loop.body.nodes[-1]
    assert loop.body.results == switch.results
    assert [bool(arm.results[0].number) for arm in switch.regions] == [True, False]
    assert [param.name for param in loop.body.params] == ["i"]


def test_another_exit_value_rides_along_unchanged():
    loop = counting_loop("2 * i -> r")
    continuing, _ = loop.body.nodes[-1].regions
    assert [param.name for param in loop.body.params] == ["i", "r"]
    assert continuing.results[2] is loop.body.params[1]


def test_only_the_leaves_that_change_are_carried():
    text = "type P { x: i32, y: i32 }" + main("""
        mut p <- P { x: 0, y: 0 };
        loop { p.y < 3 -> { -true-> { p.y <- p.y + 1; -> loop; } -false-> {} } }
        p.x > 0 -> { -true-> { p.x <- 5; 1 -> local; } -false-> {} }
        p -> println;""")
    carriers = [node for node in program(text).functions["main"].body.nodes if node.regions]
    assert [[value.name for value in node.results] for node in carriers] == [["p_y"], ["p_x"]]


def test_what_follows_an_early_return_stays_under_its_guard():
    text = "pub fn f(xs: [i32; 4], i: i32) -> i32 { i < 0 -> { -true-> 0 -> ret; -_-> {} } xs[i] }"
    (switch,) = nodes_of(text, nodes.Switch, "f")
    assert [type(node) for node in switch.regions[1].nodes] == [nodes.CheckIndex, nodes.Index]


def test_a_long_run_of_early_returns_stays_shallow():
    guards = "".join(
        f"{k} * 2 -> v{k}; x == {k} -> {{ -true-> v{k // 2} -> ret; -false-> {{}} }}\n"
        for k in range(300)
    )
    text = f"fn f(x: i32) -> i32 {{ {guards} -v1 }}" + main(
        "[3, 250, 999] -> map { x -> f(x) } -> println;"
    )
    assert depth(program(text).functions["f"].body) <= MAX_SINKING_DEPTH + 2
    assert output(text) == ["[2, 250, -2]"]


def test_a_literal_array_is_one_table_for_each_leaf():
    tables = nodes_of(main("[[(1u8, -0.5)], [(2, 1.5)]] -> xs;"), nodes.Node)
    assert [table.data.tolist() for table in tables] == [[[1], [2]], [[-0.5], [1.5]]]
    assert [table.result.name for table in tables] == ["xs_0", "xs_1"]


def test_checks_are_kept_at_the_positions_of_their_operators():
    text = main("mut g <- [[1]];\ng[0][0] <- g[0][0] / 1;")
    checks = nodes_of(text, nodes.CheckIndex | nodes.CheckDivisor)
    assert [check.span for check in checks] == [Span(3, column) for column in (13, 16, 20, 2, 5)]


def test_a_size_generic_function_is_lowered_once_and_a_type_generic_one_for_each_use():
    text = "fn size<N>(xs: [i32; N]) {} fn any<T>(x: T) {}" + main(
        "size([1]); size([1, 2]); any(1); any(2); any([0.5]);"
    )
    assert list(program(text).functions) == ["size", "any<i32>", "any<[f64; 1]>", "main"]

"""The text of the IR."""

import numpy as np

from mapal.ir.forms import Group, Leaf, Rows
from mapal.ir.nodes import Constant
from mapal.ir.printer import print_program
from mapal.ir.types import I32, Scalar
from tests.harness.building import array, branch, function, i32, map_, program, size


def test_bodies_nest_and_names_stay_distinct():
    negate = function("negate", [I32], lambda b, x: b.prim("neg", x))

    def body(b, xs):
        def element(b, i):
            x = b.index(xs, b.check_index(i, size("N")))
            x.name = "x"
            return branch(
                b, b.prim("less", x, i32(0)), lambda b: b.call(negate, [], [x]), lambda b: x
            )

        xs.name = "x"
        return map_(b, size("N") - 1, element)

    assert print_program(program([array(Scalar.I32, "N")], body, negate)) == (
        """\
fn negate(%0: i32) {
  %1: i32 = neg(%0)
  yield %1
}

fn f<N>(x: [i32; N]) {
  %0: [i32; N - 1] = map<N - 1>()
    (%1: i32) {
      %2: i32 = check_index<N>(%1)
      x'1: i32 = index(x, %2)
      %3: bool = less(x'1, 0:i32)
      %4: i32 = switch(%3)
        case 1 () {
          %5: i32 = call negate(x'1)
          yield %5
        }
        else () {
          yield x'1
        }
      yield %4
    }
  yield %0
}
"""
    )


def test_tables_forms_and_constants():
    def body(b):
        table = b.table(Scalar.U8, np.array([1, 2], np.uint8))
        form = Group((Rows(Leaf()), " ", Leaf(), Leaf(), "\n"))
        b.print(form, table, Constant(Scalar.F32, 0.1), Constant(Scalar.BOOL, True))

    assert print_program(program([], body)).splitlines()[1:-1] == [
        "  %0: [u8; 2] = table [1, 2]()",
        r'  print "[{}, ..] {}{}\n"(%0, 0.1:f32, true:bool)',
    ]

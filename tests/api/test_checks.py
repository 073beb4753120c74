"""A call that does not fit is refused before it runs, with the parameter's name."""

from types import SimpleNamespace

import numpy as np
import pytest

X, INTS = np.zeros(3, "f4"), np.zeros(3, "i4")
WIDE = np.zeros(6, "f4")
BODIES = (X, X), np.zeros(3)
NOWHERE = SimpleNamespace(
    __cuda_array_interface__={"shape": (3,), "typestr": "<f4", "data": (64, False), "version": 3}
)
ECHO = {"small": 1, "wide": 1, "flag": True, "h": 1.0, "b": 1.0}

REFUSALS = [
    (lambda m: m.saxpy(1.0, X), TypeError, r"`saxpy\(a, x, y\)` is missing `y`"),
    (lambda m: m.saxpy(1.0, X, X, X), TypeError, "takes 3 arguments, not 4"),
    (lambda m: m.saxpy(1.0, X, X, x=X), TypeError, "`x` of .* is given twice"),
    (lambda m: m.row_sums(row=X), TypeError, "no argument `row`; did you mean `rows`"),
    (lambda m: m.report(X, out=X), TypeError, "no argument `out`"),
    (lambda m: m.saxpy(1.0, X, np.zeros(3)), TypeError, "`y` .* dtype float32, not float64"),
    (lambda m: m.saxpy(1.0, [1.0], X), TypeError, "`x` .* needs an array, not list"),
    (lambda m: m.total(np.ma.array(X)), TypeError, "`xs` is a masked array"),
    (lambda m: m.total(NOWHERE), TypeError, "`xs` has no memory that can be shared"),
    (lambda m: m.row_sums(X), ValueError, r"`rows` .* 2 dimensions, not shape \(3,\)"),
    (lambda m: m.saxpy(1.0, X, WIDE), ValueError, r"`y` .* shape \(3,\), not \(6,\), since N = 3"),
    (lambda m: m.gaps(INTS[:0]), ValueError, r"size `N` of `gaps\(xs: .* would be -1"),
    (lambda m: m.saxpy(np.float64(1), X, X), TypeError, "`a` .* dtype float32, not float64"),
    (lambda m: m.saxpy(X, X, X), ValueError, r"`a` is `f32`, a scalar, not of shape \(3,\)"),
    (lambda m: m.saxpy("1", X, X), TypeError, "`a` .* needs a number, not str"),
    (lambda m: m.saxpy(True, X, X), TypeError, "`a` is `f32`, and takes no bool"),
    (lambda m: m.saxpy(1e39, X, X), OverflowError, "`a` is too large for `f32`"),
    (lambda m: m.saxpy(2**24 + 1, X, X), OverflowError, "`a` is 16777217, which `f32` would round"),
    (lambda m: m.ramp(2, 1.0), TypeError, "`step` is `i64`, and takes no float"),
    (lambda m: m.ramp(np.float32(2), 1), TypeError, "`n` is a size, and needs an integer"),
    (lambda m: m.ramp(-1, 1), OverflowError, "`n` is -1, and `size` holds 0 to 2147483647"),
    (lambda m: m.ramp(np.uint64(2**32), 1), OverflowError, "`n` is 4294967296"),
    (lambda m: m.ramp(1, 10**5000), OverflowError, "`step` is huge"),
    (lambda m: m.echo(**ECHO | {"small": 256}), OverflowError, "`small` is 256, .* 0 to 255"),
    (lambda m: m.echo(**ECHO | {"flag": 1}), TypeError, "`flag` is `bool`, and takes no int"),
    (lambda m: m.echo(**ECHO | {"h": 7e4}), OverflowError, "`h` is too large for `f16`"),
    (lambda m: m.echo(**ECHO | {"b": 1e39}), OverflowError, "`b` is too large for `bf16`"),
    (lambda m: m.moved((X, X), (0, 0)), TypeError, r"`bodies.at` needs a tuple .* \(x, y\)"),
    (lambda m: m.moved(BODIES, {"x": 0}), TypeError, "`by` needs a tuple .* not dict of x"),
    (lambda m: m.moved(((X, INTS), X), (0, 0)), TypeError, "`bodies.at.y` .* not int32"),
    (lambda m: m.centred(X, out=INTS), TypeError, "`out` .* dtype float32, not int32"),
    (lambda m: m.centred(X, out=WIDE), ValueError, r"`out` needs shape \(3,\), not \(6,\)"),
    (lambda m: m.centred(X, out=X), ValueError, "`out` overlaps `xs`"),
    (lambda m: m.centred(WIDE[:3], out=WIDE[2:5]), ValueError, "`out` overlaps `xs`"),
    (lambda m: m.centred(X, out=np.broadcast_to(WIDE[0], 3)), ValueError, "`out` is read-only"),
    (lambda m: m.total(X, out=np.float32(0)), ValueError, "`out` is read-only"),
    (
        lambda m: m.moved(BODIES, (0, 0), out=((WIDE[:3], WIDE[:3]), np.zeros(3))),
        ValueError,
        "`out.at.y` overlaps `out.at.x`",
    ),
]


@pytest.mark.parametrize(("call", "error", "message"), REFUSALS, ids=[r[2] for r in REFUSALS])
def test_refusal(oracle, call, error, message):
    before = oracle.receipts
    with pytest.raises(error, match=message):
        call(oracle)
    assert oracle.receipts == before

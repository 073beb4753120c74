"""The numbers at which rounding to a half float is hardest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mapal.ir.types import Scalar


def ties(half: Scalar) -> NDArray[np.float64]:
    """Midpoints of neighbours, for odd and even ones of every exponent and the last before inf."""
    infinity = int(half.dtype.type(np.inf).view("u2"))
    lower = np.array([*range(0, infinity - 1, 61), 1, infinity - 2], np.uint16)
    below, above = (bits.view(half.dtype).astype(np.float64) for bits in (lower, lower + 1))
    return np.append((below + above) / 2, above[-1] + (above[-1] - below[-1]) / 2)


def around_ties(source: Scalar, half: Scalar) -> NDArray[Any]:
    """The ties that `source` holds, of both signs, each with its neighbours in that type."""
    signed = np.concatenate([ties(half), -ties(half)])
    if source.is_float:
        exact = signed.astype(source.dtype)
        return np.concatenate([exact, *(np.nextafter(exact, end) for end in (-np.inf, np.inf))])
    least, greatest = source.limits
    near = {int(tie) + step for tie in signed for step in (-1, 0, 1)}
    return np.array(sorted(n for n in near if least <= n <= greatest), source.dtype)

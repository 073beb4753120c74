"""Solves Poisson's equation on a square grid, and checks the solution against SciPy's.

python examples/conjugate_gradients/conjugate_gradients.py [SIDE]
"""

import sys
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

import mapal


def main(side: int = 30) -> None:
    module = mapal.load(Path(__file__).with_name("conjugate_gradients.mapal"))
    line = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    a = sparse.kronsum(line, line, format="csr")
    b = np.ones(side * side)

    entries = {"column": a.indices.astype(np.int32), "value": a.data}
    x, steps = module.solve(a.indptr.astype(np.int32), entries, b, tolerance=1e-10, limit=len(b))

    np.testing.assert_allclose(x, spsolve(a, b), rtol=1e-8)
    print(f"{len(b)} unknowns in {steps} steps: the peak is {x.max()}, as SciPy finds")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

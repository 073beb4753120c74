"""Compiles Mapal programs, and calls them on NumPy, torch, CuPy and JAX arrays.

    blas = mapal.load("saxpy.mapal")
    z = blas.saxpy(2.5, x, y)

The names below are public, as are those of `mapal.backends`. Every other submodule is private.
"""

from mapal import lazy

TYPE_CHECKING = False  # spares the import of `typing`
if TYPE_CHECKING:
    from mapal.api.function import Function as Function
    from mapal.api.loading import compile as compile
    from mapal.api.loading import load as load
    from mapal.api.loading import prebuild as prebuild
    from mapal.api.loading import to_cuda as to_cuda
    from mapal.api.module import Module as Module
    from mapal.backends.receipts import Receipt as Receipt
    from mapal.diagnostics import CompileError as CompileError
    from mapal.errors import BackendError as BackendError
    from mapal.errors import Trap as Trap

lazy.export(
    __name__,
    {
        "BackendError": "mapal.errors",
        "CompileError": "mapal.diagnostics",
        "Function": "mapal.api.function",
        "Module": "mapal.api.module",
        "Receipt": "mapal.backends.receipts",
        "Trap": "mapal.errors",
        "compile": "mapal.api.loading",
        "load": "mapal.api.loading",
        "prebuild": "mapal.api.loading",
        "to_cuda": "mapal.api.loading",
    },
)

"""Compiles Mapal programs, and calls them on NumPy, torch, CuPy and JAX arrays.

    blas = mapal.load("saxpy.mapal")
    z = blas.saxpy(2.5, x, y)

The names below are public, as are those of `mapal.backends`. Every other submodule is private.
"""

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

# Each is imported when it is first used, so that `import mapal` costs nothing.
_HOMES = {
    "BackendError": "errors",
    "CompileError": "diagnostics",
    "Function": "api.function",
    "Module": "api.module",
    "Receipt": "backends.receipts",
    "Trap": "errors",
    "compile": "api.loading",
    "load": "api.loading",
    "prebuild": "api.loading",
    "to_cuda": "api.loading",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name not in _HOMES:
            raise AttributeError(f"module 'mapal' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"mapal.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__

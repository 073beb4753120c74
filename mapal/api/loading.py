"""The ways to get a module, or its CUDA text."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from mapal.api.module import Module
from mapal.api.recipe import Loaded, Recipe
from mapal.backends.cache import NO_CACHE
from mapal.backends.job import Job
from mapal.diagnostics import BadDefine, CompileError
from mapal.errors import UsageError
from mapal.source import Source, decode_source, read_source

AnyPath: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Defines: TypeAlias = Mapping[str, "bool | int | float | str | np.number[Any]"]


def load(
    path: AnyPath,
    backend: str = "auto",
    defines: Defines | None = None,
    *,
    optimise: bool = True,
    debug: bool = False,
) -> Module:
    """Builds a `.mapal` file, or finds its build on disk. Each `pub fn` becomes a method.

    `backend` is `cuda`, `emu`, `oracle` or another package's; `auto` takes the first of the three
    that can run. `defines` pin sizes and override constants, as `-D` does. `optimise=False` is
    `-O0`, and `debug=True` is `--debug`.

    Raises `CompileError` if the program is wrong, and `BackendError` if it cannot be built here.
    """
    source = read_source(os.fsdecode(path))
    return _module(_loaded(Recipe(source, _spelt(defines), backend, optimise, debug)))


def compile(
    text: str,
    backend: str = "auto",
    defines: Defines | None = None,
    *,
    name: str = "program.mapal",
    optimise: bool = True,
    debug: bool = False,
) -> Module:
    """`load`, for the text of a program. Messages call it `name`."""
    return _module(_loaded(Recipe(_source(text, name), _spelt(defines), backend, optimise, debug)))


def prebuild(
    path: AnyPath,
    variants: Iterable[Defines],
    backend: str = "auto",
    *,
    jobs: int | None = None,
    optimise: bool = True,
    debug: bool = False,
) -> list[Module]:
    """`load` with each of `variants` as its `defines`, `jobs` at a time or one for each core."""
    source = read_source(os.fsdecode(path))
    recipes = [Recipe(source, _spelt(defines), backend, optimise, debug) for defines in variants]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0)) if jobs is None else jobs) as threads:
        return list(map(_module, threads.map(_loaded, recipes)))


def to_cuda(
    text: str,
    defines: Defines | None = None,
    *,
    name: str = "program.mapal",
    main: bool = True,
    optimise: bool = True,
    debug: bool = False,
) -> str:
    """The `.cu` text that `mapalc compile` writes for a file `name`. Needs no GPU and no nvcc.

    `main=False` is `--no-main`.
    """
    job = Job(_source(text, name), dict(_spelt(defines)), optimise, debug, cache=NO_CACHE)
    with _public_errors():
        for report in job.outline.warnings:
            warnings.warn(report, stacklevel=2)
        return job.to_cuda(main=main)


def _loaded(recipe: Recipe) -> Loaded:
    if not isinstance(recipe.backend, str):
        found = type(recipe.backend).__name__
        raise TypeError(f"`backend` must be a name, not {found}; `defines` comes after it")
    with _public_errors():
        return recipe.load()


def _module(loaded: Loaded) -> Module:
    for report in loaded.outline.warnings:
        warnings.warn(report, stacklevel=3)
    return Module(loaded)


@contextmanager
def _public_errors() -> Iterator[None]:
    try:
        yield
    except CompileError as error:  # afresh, as the compiler's own frames tell the caller nothing
        raise CompileError(*error.args) from None
    except (BadDefine, UsageError) as error:
        raise ValueError(str(error)) from None


def _source(text: object, name: str) -> Source:
    if not isinstance(text, str):
        raise TypeError(f"`text` must be a str, not {type(text).__name__}; `load` reads a file")
    return decode_source(os.fsdecode(name), text.encode(errors="surrogatepass"))


def _spelt(defines: Defines | None) -> tuple[tuple[str, str], ...]:
    if not isinstance(defines, Mapping | None):
        raise TypeError(f"`defines` must map names to values, and is a {type(defines).__name__}")
    return tuple(sorted((str(name), _literal(name, v)) for name, v in (defines or {}).items()))


def _literal(name: str, value: object) -> str:
    match value:
        case str():
            return value
        case bool() | np.bool_():
            return "true" if value else "false"
        case Integral():
            return str(int(value))
        case Real():
            return repr(float(value))
    raise TypeError(f"the define `{name}` must be a number, a bool or a literal, not {value!r}")

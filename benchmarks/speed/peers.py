"""The ways to run a peer. Each takes a formula: a function of a library and a case's arguments."""

from __future__ import annotations

import ctypes
import functools
import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from benchmarks.speed import device
from benchmarks.speed.case import Case
from benchmarks.speed.inputs import Library, Sizes
from benchmarks.speed.results import REPLAYED

Formula: TypeAlias = Callable[..., Any]
Bound: TypeAlias = Callable[[], Any]  # gives an array, or a tuple of them

TORCH, JAX, CUPY, NATIVE = "torch", "JAX", "CuPy", "native"


@dataclass(frozen=True)
class Stage:
    """What a peer is bound to."""

    library: Library  # torch, `jax.numpy`, CuPy or the build of `peers.cu`
    case: Case
    sizes: Sizes
    arguments: Sequence[Any]


@dataclass(frozen=True)
class Peer:
    name: str
    library: str
    bind: Callable[[Stage], Bound]


def eager(formula: Formula, name: str = TORCH, library: str = TORCH) -> Peer:
    return Peer(name, library, lambda s: functools.partial(formula, s.library, *s.arguments))


def cublas(formula: Formula) -> Peer:
    """A torch call that is one call of cuBLAS."""
    return eager(formula, "cuBLAS")


def torch_compile(formula: Formula, around: Callable[[Formula], Formula] = lambda f: f) -> Peer:
    """`around` adds what must stay outside the compiled function, such as a long loop."""

    @functools.cache
    def compiled(torch: Library) -> Formula:
        return around(torch.compile(formula, dynamic=False, fullgraph=True))

    def bind(stage: Stage) -> Bound:
        return functools.partial(compiled(stage.library), stage.library, *stage.arguments)

    return Peer("torch.compile", TORCH, bind)


def replayed(peer: Peer) -> Peer:
    """A torch peer without Python's cost for each launch."""

    def bind(stage: Stage) -> Bound:
        call, graph = peer.bind(stage), stage.library.cuda.CUDAGraph()
        call()
        with stage.library.cuda.graph(graph):
            results = call()
        return lambda: graph.replay() or results

    return replace(peer, name=REPLAYED, bind=bind)


def jax_jit(formula: Formula) -> Peer:
    @functools.cache
    def compiled(jnp: Library, numbers: tuple[int, ...]) -> Any:
        jax = importlib.import_module("jax")
        return jax.jit(functools.partial(formula, jnp), static_argnums=numbers)

    def bind(stage: Stage) -> Bound:
        numbers = [at for at, x in enumerate(stage.arguments) if isinstance(x, int | float)]
        return functools.partial(compiled(stage.library, tuple(numbers)), *stage.arguments)

    return Peer(JAX, JAX, bind)


def cupy(formula: Formula) -> Peer:
    return eager(formula, CUPY, CUPY)


def cupy_fused(formula: Formula) -> Peer:
    @functools.cache
    def fused(cp: Library) -> Any:
        return cp.fuse(kernel_name="fused")(lambda *arguments: formula(cp, *arguments))

    return cupy(lambda cp, *arguments: fused(cp)(*arguments))


def native(function: str, name: str = "CUB") -> Peer:
    """A function of `peers.cu`."""

    def bind(stage: Stage) -> Bound:
        slots = stage.case.result_slots(stage.sizes)
        results = tuple(device.cupy().zeros(slot.shape, slot.dtype) for slot in slots)
        arguments = device.c_arguments(stage.case, stage.sizes, stage.arguments, results)
        entry: ctypes._NamedFuncPointer = stage.library[function]

        def call() -> Any:
            if status := entry(*arguments):
                raise RuntimeError(f"`{function}` failed with CUDA's error {status}")
            return results

        return call

    return Peer(name, NATIVE, bind)


def compilers(formula: Formula) -> tuple[Peer, ...]:
    """For a formula that is fast only once it is fused."""
    return torch_compile(formula), jax_jit(formula)


def in_torch(formula: Formula) -> tuple[Peer, ...]:
    return eager(formula), torch_compile(formula)


def everywhere(formula: Formula) -> tuple[Peer, ...]:
    return eager(formula), *compilers(formula), cupy(formula)


def with_replay(peers: Sequence[Peer]) -> tuple[Peer, ...]:
    """For a case in which a launch from Python takes longer than a kernel."""
    return *peers, *(replayed(peer) for peer in peers if peer.name == "torch.compile")

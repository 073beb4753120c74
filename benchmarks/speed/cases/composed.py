"""Programs that put arrays together from helpers, halves, updates and guards."""

from __future__ import annotations

from importlib import import_module

from benchmarks.speed.case import Case, evenly
from benchmarks.speed.cases.related import ROWS
from benchmarks.speed.inputs import Array, Library, below
from benchmarks.speed.peers import compilers, jax_jit, torch_compile

GRID = {"H": 8194, "W": 8194}


def residual(xp: Library, u: Array) -> Array:
    around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
    return xp.abs(around - 4 * u[1:-1, 1:-1]).sum()


def blur(_: Library, image: Array) -> Array:
    across = image[:, :-2] + image[:, 1:-1] + image[:, 2:]
    return across[:-2] + across[1:-1] + across[2:]


def rotary(xp: Library, x: Array, cosines: Array, sines: Array) -> Array:
    low, high = x[..., : sines.shape[1]], x[..., sines.shape[1] :]
    return xp.concatenate([low * cosines - high * sines, low * sines + high * cosines], -1)


def torch_causal(torch: Library, scores: Array) -> Array:
    at = torch.arange(scores.shape[-1], device=scores.device)
    return torch.where(at <= at[:, None], scores, -torch.inf).softmax(-1)


def jax_causal(jnp: Library, scores: Array) -> Array:
    at = jnp.arange(scores.shape[-1])
    return import_module("jax.nn").softmax(jnp.where(at <= at[:, None], scores, -jnp.inf))


def torch_one_hot(torch: Library, labels: Array, count: int) -> Array:
    return (labels[:, None] == torch.arange(count, device=labels.device)).float()


def jax_one_hot(jnp: Library, labels: Array, count: int) -> Array:
    return import_module("jax.nn").one_hot(labels, count, dtype=jnp.float32)


COMPOSED = (
    Case(
        "related/squared_error",
        ROWS,
        compilers(lambda xp, a, b: ((a - b) ** 2).sum()),
        checked={"M": 2048},
    ),
    Case("related/residual", GRID, compilers(residual), checked={"H": 514}, growth=evenly(*GRID)),
    Case("related/blur_separable", GRID, compilers(blur), checked={"H": 514}, growth=evenly(*GRID)),
    Case(
        "related/rotary",
        {"B": 256, "S": 2048, "D": 64},
        compilers(rotary),
        checked={"B": 8},
        growth={"S": 1},
    ),
    Case(
        "related/softmax_causal",
        {"B": 64, "N": 1024},
        (torch_compile(torch_causal), jax_jit(jax_causal)),
        checked={"B": 2},
        growth={"N": 0.5},
    ),
    Case(
        "related/one_hot",
        {"M": 2**17, "N": 1000},
        (torch_compile(torch_one_hot), jax_jit(jax_one_hot)),
        inputs={"labels": below("N")},
        checked={"M": 2**12},
    ),
    Case(
        "related/row_sums_guarded",
        ROWS,
        compilers(lambda xp, rows, weights: xp.where(weights > 0, rows.sum(1), 0)),
        inputs={"weights": below(100)},
        checked={"M": 2048},
    ),
)

"""Convolutions with any number of taps, and over channels."""

from __future__ import annotations

from importlib import import_module

from benchmarks.speed.case import Case, evenly
from benchmarks.speed.cases.formulas import shifted_sum
from benchmarks.speed.cases.suite import CORRELATIONS
from benchmarks.speed.inputs import Array, Library
from benchmarks.speed.peers import compilers, eager, in_torch, jax_jit


def torch_layer(torch: Library, images: Array, filters: Array) -> Array:
    return torch.nn.functional.conv2d(images, filters)


def jax_layer(jnp: Library, images: Array, filters: Array) -> Array:
    return import_module("jax.lax").conv(images, filters, (1, 1), "VALID")


CONVOLUTIONS = (
    Case(
        "related/fir_taps",
        {"N": 2**26 + 63, "K": 64},
        CORRELATIONS,
        checked={"N": 2**20 + 63},
        operations=lambda N, K: K * (N - K + 1),
    ),
    Case(
        "related/conv_channels",
        {"C": 8, "H": 4098, "W": 4098},
        (
            eager(lambda torch, image, taps: torch_layer(torch, image[None], taps[None])[0, 0]),
            *compilers(lambda xp, image, taps: shifted_sum(xp, image, taps)[0]),
        ),
        checked={"H": 130},
        growth=evenly("H", "W"),
        operations=lambda C, H, W: 9 * C * (H - 2) * (W - 2),
    ),
    Case(
        "related/conv_layer",
        {"B": 1024, "C": 64, "H": 30, "W": 30, "F": 64},
        (*in_torch(torch_layer), jax_jit(jax_layer)),
        checked={"B": 2},
        operations=lambda B, C, H, W, F: 9 * B * C * (H - 2) * (W - 2) * F,
    ),
)

"""The peers that take more than a line. `xp` is torch, `jax.numpy` or CuPy."""

from __future__ import annotations

import functools
import itertools
import operator
from importlib import import_module
from typing import Any

from benchmarks.speed.inputs import Array, Library
from benchmarks.speed.peers import Bound, Formula, Stage


def rsqrt(xp: Library, x: Array) -> Array:
    if xp.__name__ == "torch":
        return xp.rsqrt(x)
    return import_module("cupyx" if xp.__name__ == "cupy" else "jax.lax").rsqrt(x)


def black_scholes(xp: Library, spot: Array, strike: Array, years: Array) -> tuple[Array, Array]:
    def normal_cdf(d: Array) -> Array:
        k = 1.0 / (1.0 + 0.2316419 * xp.abs(d))
        poly = 1.781477937 + k * (-1.821255978 + k * 1.330274429)
        poly = k * (0.31938153 + k * (-0.356563782 + k * poly))
        tail = 0.3989422804 * xp.exp(-0.5 * d * d) * poly
        return xp.where(d > 0.0, 1.0 - tail, tail)

    rate, volatility = 0.02, 0.3
    spread = volatility * xp.sqrt(years)
    d = (xp.log(spot / strike) + (rate + 0.5 * volatility**2) * years) / spread
    n1, n2, present = normal_cdf(d), normal_cdf(d - spread), strike * xp.exp(-rate * years)
    return spot * n1 - present * n2, present * (1.0 - n2) - spot * (1.0 - n1)


def softmax(xp: Library, rows: Array) -> Array:
    weights = xp.exp(rows - rows.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


def torch_cross_entropy(torch: Library, scores: Array, labels: Array) -> Array:
    return torch.nn.functional.cross_entropy(scores, labels.long(), reduction="none")


def jax_cross_entropy(jnp: Library, scores: Array, labels: Array) -> Array:
    picked = jnp.take_along_axis(scores, labels[:, None], 1)[:, 0]
    return import_module("jax.nn").logsumexp(scores, 1) - picked


def layernorm(xp: Library, rows: Array, gain: Array, bias: Array) -> Array:
    centred = rows - rows.mean(1, keepdims=True)
    return centred * rsqrt(xp, (centred * centred).mean(1, keepdims=True) + 1e-5) * gain + bias


def jax_rmsnorm(jnp: Library, rows: Array, gain: Array) -> Array:
    xs = rows.astype("f4")
    scale = rsqrt(jnp, (xs * xs).mean(1, keepdims=True) + 1e-5)
    return (xs * scale * gain.astype("f4")).astype(rows.dtype)


def shifted_sum(xp: Library, signal: Array, weights: Array) -> Array:
    """A correlation as a sum of slices, which a compiler fuses into one kernel."""

    def term(at: tuple[int, ...]) -> Array:
        lengths = zip(at, signal.shape, weights.shape, strict=True)
        return weights[at] * signal[tuple(slice(k, k + n - w + 1) for k, n, w in lengths)]

    places = itertools.product(*[range(n) for n in weights.shape])
    return functools.reduce(operator.add, [term(at) for at in places])


def torch_correlate(torch: Library, signal: Array, weights: Array) -> Array:
    convolve = torch.conv1d if signal.ndim == 1 else torch.conv2d
    return convolve(signal[None, None], weights[None, None])[0, 0]


def cupy_correlate(cp: Library, signal: Array, weights: Array) -> Array:
    whole = import_module("cupyx.scipy.ndimage").correlate(signal, weights, mode="constant")
    return whole[tuple(slice(w // 2, -((w - 1) // 2)) for w in weights.shape)]


def neighbours(xp: Library, u: Array) -> Array:
    """The sum of the four around each cell, with the edges repeated."""
    if xp.__name__ == "torch":
        padded = xp.nn.functional.pad(u[None], (1, 1, 1, 1), mode="replicate")[0]
    else:
        padded = xp.pad(u, 1, mode="edge")
    return (padded[:-2, 1:-1] + padded[2:, 1:-1]) + (padded[1:-1, :-2] + padded[1:-1, 2:])


def diffuse(xp: Library, u: Array) -> Array:
    return u + 0.2 * (neighbours(xp, u) - 4.0 * u)


def repeated(step: Formula) -> Formula:
    return lambda xp, u, steps: functools.reduce(lambda u, _: step(xp, u), range(steps), u)


def jax_heat(jnp: Library, plate: Array, steps: int) -> Array:
    return import_module("jax").lax.fori_loop(0, steps, lambda _, u: diffuse(jnp, u), plate)


def blur(xp: Library, height: int, width: int, image: Array) -> Array:
    rows = image.reshape(height, width)
    return 0.2 * (rows + neighbours(xp, rows))


def laplace(xp: Library, u: Array) -> Array:
    inner = slice(1, -1)
    around = u[:-2, inner, inner] + u[2:, inner, inner] + u[inner, :-2, inner] + u[inner, 2:, inner]
    return around + u[inner, inner, :-2] + u[inner, inner, 2:] - 6.0 * u[inner, inner, inner]


def life(xp: Library, board: Array) -> Array:
    columns = board + xp.roll(board, 1, 0) + xp.roll(board, -1, 0)
    count = columns + xp.roll(columns, 1, 1) + xp.roll(columns, -1, 1)
    return xp.asarray((count == 3) | (count == 4) & (board == 1), dtype=xp.uint8)


def nbody(xp: Library, x: Array, y: Array, z: Array, mass: Array) -> tuple[Array, ...]:
    dx, dy, dz = x - x[:, None], y - y[:, None], z - z[:, None]
    r = rsqrt(xp, 0.01 + dx * dx + dy * dy + dz * dz)
    pull = mass * r * r * r
    return (dx * pull).sum(1), (dy * pull).sum(1), (dz * pull).sum(1)


def jax_mandelbrot(jnp: Library, n: int) -> Array:
    def step(_: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        x, y, steps = state
        inside = x * x + y * y < 4.0
        x, y = jnp.where(inside, x * x - y * y + re, x), jnp.where(inside, 2.0 * x * y + im, y)
        return x, y, steps + inside

    ramp = 3.0 * jnp.arange(n, dtype="f4") / n
    re, im, zeros = ramp - 2.0, ramp[:, None] - 1.5, jnp.zeros((n, n), "f4")
    start = zeros, zeros, zeros.astype("i4")
    return import_module("jax").lax.fori_loop(0, 256, step, start, unroll=16)[2]


def nearest_directly(xp: Library, points: Array, centres: Array) -> Array:
    return ((points[:, None] - centres) ** 2).sum(2).argmin(1)


def nearest_by_product(xp: Library, points: Array, centres: Array) -> Array:
    return xp.addmm((centres * centres).sum(1), points, centres.T, alpha=-2).argmin(1)


def torch_kmeans(find_nearest: Formula) -> Formula:
    def recentre(torch: Library, points: Array, centres: Array) -> Array:
        nearest = find_nearest(torch, points, centres)
        totals = torch.zeros_like(centres).index_add_(0, nearest, points)
        ones = points.new_ones(len(points))
        counts = centres.new_zeros(len(centres)).index_add_(0, nearest, ones)
        return totals / counts[:, None]

    return recentre


def jax_kmeans(jnp: Library, points: Array, centres: Array) -> Array:
    """A product with the memberships is faster than XLA's contended atomics."""
    members = nearest_directly(jnp, points, centres)[:, None] == jnp.arange(len(centres))
    return members.astype("f4").T @ points / members.sum(0, dtype="f4")[:, None]


def cusparse_product(stage: Stage) -> Bound:
    starts, columns, values, x = stage.arguments
    shape = len(starts) - 1, len(x)
    matrix = import_module("cupyx.scipy.sparse").csr_matrix((values, columns, starts), shape)
    matrix.has_canonical_format = True  # the product needs no order, so spare it the sort
    result = stage.library.zeros(shape[0], "f4")
    return functools.partial(import_module("cupyx.cusparse").spmv, matrix, x, result)


def torch_sparse_product(stage: Stage) -> Bound:
    starts, columns, values, x = stage.arguments
    shape = len(starts) - 1, len(x)
    matrix = stage.library.sparse_csr_tensor(starts, columns, values, shape, check_invariants=False)
    return functools.partial(stage.library.mv, matrix, x)


def masked(xp: Library, xs: Array, threshold: float) -> tuple[Array, int]:
    kept = xs[xs > threshold]
    return kept, len(kept)


def jax_filter(jnp: Library, xs: Array, threshold: float) -> tuple[Array, Array]:
    passes = xs > threshold
    counts = jnp.cumsum(passes, dtype="i4")
    places = jnp.where(passes, counts - 1, len(xs))
    return jnp.zeros_like(xs).at[places].set(xs, mode="drop", unique_indices=True), counts[-1]


def statistics(xp: Library, xs: Array) -> tuple[Any, ...]:
    mean = xs.mean()
    return xs.min(), xs.max(), mean, (xs * xs).mean() - mean * mean

"""Scatters to more slots and of floats, sorts and scatters of rows, and a loop of reductions."""

from __future__ import annotations

from dataclasses import replace

from benchmarks.speed.case import Case
from benchmarks.speed.inputs import Array, Library, Sizes, Slot, below
from benchmarks.speed.peers import eager, jax_jit


def crowded(xp: Library, slot: Slot, sizes: Sizes, seed: int) -> Array:
    """Half of the elements go to eight of the bins."""
    bins = below("K")(xp, slot, sizes, seed)
    return xp.where(bins % 2 == 0, bins % 16, bins)


def conjugate_gradients(xp: Library, b: Array) -> Array:
    x, r, p, old = xp.zeros_like(b), b, b, (b * b).sum()
    for _ in range(50):
        q = 2.01 * p - xp.concatenate([p[:1], p[:-1]]) - xp.concatenate([p[1:], p[-1:]])
        alpha = old / (p * q).sum()
        x, r = x + alpha * p, r - alpha * q
        new = (r * r).sum()
        p, old = r + new / old * p, new
    return x


def torch_row_tallies(torch: Library, rows: Array) -> Array:
    counts = torch.zeros((len(rows), 256), dtype=torch.int32, device=rows.device)
    return counts.scatter_add_(1, rows.long(), counts.new_ones(1).expand(rows.shape))


def jax_row_tallies(jnp: Library, rows: Array) -> Array:
    return jnp.zeros((len(rows), 256), "i4").at[jnp.arange(len(rows))[:, None], rows].add(1)


TALLY = Case(
    "related/tally",
    {"N": 2**26, "K": 20000},
    (
        eager(lambda torch, bins, counts: counts + torch.bincount(bins, minlength=len(counts))),
        jax_jit(lambda jnp, bins, counts: counts.at[bins].add(1)),
    ),
    inputs={"bins": below("K"), "counts": below(9)},
    checked={"N": 2**21},
)
GROUP_SUMS = Case(
    "related/group_sums",
    {"N": 2**24, "K": 1000},
    (
        eager(lambda torch, groups, values, totals: totals.index_add(0, groups, values)),
        jax_jit(lambda jnp, groups, values, totals: totals.at[groups].add(values)),
    ),
    inputs={"groups": below("K")},
    checked={"N": 2**21},
    stored_bytes=lambda N, K: 16 * N,  # the sort
)
ROWS = {"M": 16384, "N": 4096}
ROW_SORTS = Case(
    "related/row_sorts",
    ROWS,
    (eager(lambda torch, rows: rows.sort().values), jax_jit(lambda jnp, rows: jnp.sort(rows))),
    checked={"M": 256},
)
MILLION = {"N": 2**26, "K": 2**20}

COLLECTIVE = (
    TALLY,
    replace(TALLY, variant="wide", sizes=MILLION),
    replace(TALLY, variant="crowded", sizes=MILLION, inputs={**TALLY.inputs, "bins": crowded}),
    GROUP_SUMS,
    ROW_SORTS,
    replace(ROW_SORTS, variant="tall", sizes={"M": 10**6, "N": 8}, checked={"M": 10**5}),
    Case(
        "related/row_tallies",
        ROWS,
        (eager(torch_row_tallies), jax_jit(jax_row_tallies)),
        inputs={"rows": below(256)},
        checked={"M": 256},
    ),
    Case(
        "related/gradients",
        {"N": 2**20},
        (eager(conjugate_gradients), jax_jit(conjugate_gradients)),
        checked={"N": 2**17},
        stored_bytes=lambda N: 5 * 8 * N,
    ),
)

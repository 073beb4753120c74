"""Programs and shapes near the suite's, which show whether its speed carries over."""

from __future__ import annotations

from dataclasses import replace
from importlib import import_module
from typing import Any

from benchmarks.speed.case import RELATED_TARGET, Case, evenly
from benchmarks.speed.cases import formulas
from benchmarks.speed.cases.suite import (
    CORRELATIONS,
    LAYERNORM,
    MATMUL,
    MATMUL_CORE,
    SCAN,
    SOFTMAX,
    TRANSPOSE,
)
from benchmarks.speed.inputs import below, uniform
from benchmarks.speed.peers import (
    Peer,
    compilers,
    cublas,
    everywhere,
    in_torch,
    jax_jit,
    torch_compile,
    with_replay,
)

ROWS = {"M": 16384, "N": 4096}
CUBE = {"M": 2048, "K": 2048, "N": 2048}


def variant(case: Case, name: str, **changes: Any) -> Case:
    return replace(case, variant=name, target=RELATED_TARGET, **changes)


def tall_and_wide(case: Case) -> tuple[Case, Case]:
    peers = with_replay(case.peers)
    return (
        variant(case, "tall", sizes={"M": 10**6, "N": 8}, peers=peers, checked={}),
        variant(case, "wide", sizes={"M": 8, "N": 10**6}, peers=peers, checked={}, growth={"N": 1}),
    )


def product(name: str, *peers: Peer, **changes: Any) -> Case:
    return replace(MATMUL, program=f"related/{name}", peers=peers, target=RELATED_TARGET, **changes)


ROW_SUMS = Case("related/row_sums", ROWS, everywhere(lambda xp, rows: rows.sum(1)))
ROW_SCANS = Case("related/row_scans", ROWS, everywhere(lambda xp, rows: xp.cumsum(rows, 1)))
MATVEC = Case(
    "related/matvec",
    ROWS,
    (cublas(lambda torch, a, x: torch.mv(a, x)), *compilers(lambda xp, a, x: (a * x).sum(1))),
)
COLUMN_SUMS = Case("related/column_sums", ROWS, everywhere(lambda xp, rows: rows.sum(0)))

RELATED = (
    product(
        "min_plus",
        *compilers(lambda xp, a, b: xp.amin(a[:, :, None] + b, 1)),
        sizes=CUBE,
        checked={"M": 256, "K": 256, "N": 384},
        operations=lambda M, K, N: 2 * M * K * N,
    ),
    product(
        "matmul_i32",
        torch_compile(lambda torch, a, b: (a[:, :, None] * b).sum(1, dtype=torch.int32)),
        *MATMUL.peers[1:],
        sizes=CUBE,
        inputs={"a": below(100), "b": below(100)},
        checked={"M": 256, "K": 256, "N": 384},
    ),
    product(
        "matmul_batched",
        cublas(lambda torch, a, b: torch.bmm(a, b)),
        *MATMUL.peers[1:],
        sizes={"B": 256, "M": 512, "K": 512, "N": 512},
        checked={"B": 3, "M": 256, "K": 256},
        growth={"M": 1 / 3, "K": 1 / 3, "N": 1 / 3},
        operations=lambda B, M, K, N: B * M * K * N,
    ),
    product(
        "matmul_tn",
        cublas(lambda torch, a, b: torch.mm(a.T, b)),
        jax_jit(lambda jnp, a, b: a.T @ b),
    ),
    product(
        "dense",
        cublas(lambda torch, x, weights, bias: torch._addmm_activation(bias, x, weights.T)),
        torch_compile(lambda torch, x, weights, bias: torch.relu(x @ weights.T + bias)),
        jax_jit(lambda jnp, x, weights, bias: jnp.maximum(x @ weights.T + bias, 0)),
        inputs={"weights": uniform(-0.5, 0.5)},
    ),
    variant(
        MATMUL,
        "odd",
        sizes={"M": 4097, "K": 4097, "N": 4097},
        checked={"M": 385, "K": 513, "N": 641},
    ),
    variant(
        MATMUL, "thin", sizes={"M": 4, "K": 4096, "N": 16384}, checked={"K": 256}, growth={"N": 1}
    ),
    product("matmul_f64", *MATMUL.peers, checked={"M": 128, "K": 128, "N": 256}),
    Case(
        "related/nearest",
        {"M": 8192, "N": 8192, "D": 128},
        (
            cublas(formulas.nearest_by_product),
            *compilers(formulas.nearest_directly),
        ),
        checked={"M": 256, "N": 384},
        growth=evenly("M", "N"),
        operations=lambda M, N, D: 2 * M * N * D,
        tolerance=0.05,  # a near tie may go either way
    ),
    Case(
        "related/best_scores",
        {"M": 65536, "K": 512, "N": 1000},
        (
            cublas(lambda torch, x, weights: torch.amax(x @ weights.T, 1)),
            *compilers(lambda xp, x, weights: xp.amax(x @ weights.T, 1)),
        ),
        checked={"M": 128},
        operations=lambda M, K, N: M * K * N,
    ),
    Case(
        "related/unit_vectors",
        {"N": 2**25},
        everywhere(lambda xp, points: points / xp.sqrt((points * points).sum(1))[:, None]),
        checked={"N": 2**20},
    ),
    replace(MATMUL_CORE, program="related/matmul_loops", checked={"n": 24}),
    MATVEC,
    replace(MATVEC, program="related/matvec_fold"),
    Case(
        "related/vecmat_flat",
        {"m": 8192, "n": 8192},
        (
            cublas(lambda torch, m, n, x, a: x @ a.reshape(m, n)),
            *compilers(lambda xp, m, n, x, a: (x[:, None] * a.reshape(m, n)).sum(0)),
        ),
    ),
    Case(
        "related/conv7x7",
        {"H": 8198, "W": 8198},
        CORRELATIONS,
        checked={"H": 134},
        growth=evenly("H", "W"),
        operations=lambda H, W: 49 * (H - 6) * (W - 6),
    ),
    Case(
        "related/laplace3d",
        {"D": 258, "H": 514, "W": 514},
        everywhere(formulas.laplace),
        checked={"D": 34},
        growth=evenly("D", "H", "W"),
    ),
    Case(
        "related/life",
        {"H": 16384, "W": 16384},
        everywhere(formulas.life),
        inputs={"board": below(2)},
        checked={"H": 128},
        growth=evenly("H", "W"),
    ),
    Case(
        "related/blur_flat",
        {"height": 8192, "width": 8192},
        everywhere(formulas.blur),
        checked={"height": 512},
        growth=evenly("height", "width"),
    ),
    Case(
        "related/transpose_flat",
        {"rows": 4096, "columns": 8192},
        everywhere(lambda xp, rows, columns, a: a.reshape(rows, columns).T.flatten()),
        growth=evenly("rows", "columns"),
    ),
    variant(TRANSPOSE, "odd", sizes={"M": 4097, "N": 16383}),
    variant(TRANSPOSE, "tall", sizes={"M": 2**24, "N": 3}, growth={"M": 1}),
    variant(TRANSPOSE, "wide", sizes={"M": 3, "N": 2**24}, growth={"N": 1}),
    COLUMN_SUMS,
    *tall_and_wide(COLUMN_SUMS),
    Case("related/column_scans", ROWS, everywhere(lambda xp, rows: xp.cumsum(rows, 0))),
    Case(
        "related/channel_sums",
        {"B": 256, "C": 64, "P": 4096},
        everywhere(lambda xp, images: images.sum((0, 2))),
        growth={"P": 1},
    ),
    replace(LAYERNORM, program="related/layernorm_staged", target=RELATED_TARGET),
    ROW_SUMS,
    *tall_and_wide(ROW_SUMS),
    ROW_SCANS,
    *tall_and_wide(ROW_SCANS),
    *tall_and_wide(SOFTMAX),
    variant(SOFTMAX, "odd", sizes={"M": 16383, "N": 4097}, checked={"M": 2047}),
    variant(SOFTMAX, "long", sizes={"M": 1024, "N": 50257}, checked={"M": 128}),
    variant(SOFTMAX, "short", sizes={"M": 10**6, "N": 49}, checked={"M": 10**5}),
    Case(
        "related/cross_entropy",
        {"M": 4 * 10**6, "N": 10},
        (*in_torch(formulas.torch_cross_entropy), jax_jit(formulas.jax_cross_entropy)),
        inputs={"labels": below("N")},
        checked={"M": 10**5},
    ),
    Case("related/row_argmax", ROWS, everywhere(lambda xp, rows: rows.argmax(1))),
    Case(
        "related/rmsnorm_bf16",
        ROWS,
        (
            *in_torch(lambda torch, rows, gain: torch.rms_norm(rows, gain.shape, gain, 1e-5)),
            jax_jit(formulas.jax_rmsnorm),
        ),
        checked={"M": 2048},
        tolerance=1e-2,
    ),
    Case("related/statistics", {"N": 2**26}, everywhere(formulas.statistics), checked={"N": 2**23}),
    Case(
        "related/drawdown",
        {"N": 2**26},
        (
            torch_compile(lambda torch, prices: prices.cummax(0).values - prices),
            jax_jit(lambda jnp, prices: import_module("jax").lax.cummax(prices) - prices),
        ),
        inputs={"prices": below(2**31 - 1)},
    ),
    variant(SCAN, "odd", sizes={"N": 1000003}),
    # Nothing else adds floats strictly in order.
    Case("related/serial_sum", {"N": 2**28}, peers=(), checked={"N": 2**16}),
)

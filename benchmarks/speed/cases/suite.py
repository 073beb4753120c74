"""The suite: one program for each workload, with its own target."""

from __future__ import annotations

from importlib import import_module

from benchmarks.speed.case import Case, CoreProduct, evenly
from benchmarks.speed.cases import formulas
from benchmarks.speed.inputs import below, row_starts, uniform
from benchmarks.speed.peers import (
    CUPY,
    TORCH,
    Peer,
    compilers,
    cublas,
    cupy,
    cupy_fused,
    eager,
    everywhere,
    in_torch,
    jax_jit,
    native,
    torch_compile,
    with_replay,
)

MATMUL = Case(
    "suite/matmul_f32",
    {"M": 4096, "K": 4096, "N": 4096},
    (
        cublas(lambda torch, a, b: torch.mm(a, b)),
        jax_jit(lambda jnp, a, b: a @ b),
        cupy(lambda cp, a, b: a @ b),
    ),
    target=1.12,
    checked={"M": 384, "K": 512, "N": 640},
    growth=evenly("M", "K", "N"),
    operations=lambda M, K, N: M * K * N,
)
MATMUL_CORE = CoreProduct(
    "suite/matmul_core",
    {"n": 4096},
    MATMUL.peers[:1],
    target=1.9,
    checked={"n": 256},
    growth={"n": 1 / 3},
    operations=lambda n: 2 * n**3,
    stored_bytes=lambda n: 4 * n * n,
    tolerance=1e-3,
)
SCAN = Case(
    "suite/scan",
    {"N": 2**27},
    (native("cub_scan"), *everywhere(lambda xp, xs: xp.cumsum(xs, 0))),
    target=1.15,
)
SOFTMAX = Case(
    "suite/softmax",
    {"M": 16384, "N": 4096},
    (
        *in_torch(lambda torch, rows: torch.softmax(rows, 1)),
        jax_jit(lambda jnp, rows: import_module("jax").nn.softmax(rows)),
        cupy(formulas.softmax),
    ),
    target=1.0,
    checked={"M": 2048},
)
LAYERNORM = Case(
    "suite/layernorm",
    {"M": 16384, "N": 4096},
    (
        *in_torch(lambda torch, x, gain, bias: torch.layer_norm(x, gain.shape, gain, bias)),
        jax_jit(formulas.layernorm),
        cupy(formulas.layernorm),
    ),
    target=1.05,
    checked={"M": 2048},
)
TRANSPOSE = Case(
    "suite/transpose",
    {"M": 8192, "N": 8192},
    (
        *in_torch(lambda torch, a: a.T.contiguous()),
        jax_jit(lambda jnp, a: a.T),
        cupy(lambda cp, a: cp.ascontiguousarray(a.T)),
    ),
    target=1.03,
    growth=evenly("M", "N"),
)
CORRELATIONS = (
    eager(formulas.torch_correlate),
    *compilers(formulas.shifted_sum),
    cupy(formulas.cupy_correlate),
)

SUITE = (
    Case(
        "suite/saxpy",
        {"N": 2**26},
        (
            eager(lambda torch, a, x, y: torch.add(y, x, alpha=a)),
            *compilers(lambda xp, a, x, y: a * x + y),
            cupy_fused(lambda cp, a, x, y: a * x + y),
        ),
        target=1.03,
        inputs={"a": 2.5},
    ),
    Case(
        "suite/sum",
        {"N": 2**28},
        (native("cub_sum"), *everywhere(lambda xp, xs: xs.sum())),
        target=1.03,
    ),
    MATMUL,
    MATMUL_CORE,
    Case(
        "suite/black_scholes",
        {"N": 2**26},
        (
            eager(formulas.black_scholes),
            *compilers(formulas.black_scholes),
            cupy_fused(formulas.black_scholes),
        ),
        target=1.25,
        inputs={"spot": uniform(5, 30), "strike": uniform(1, 100), "years": uniform(0.25, 10)},
        checked={"N": 2**21},
    ),
    SCAN,
    SOFTMAX,
    LAYERNORM,
    TRANSPOSE,
    Case(
        "suite/conv2d",
        {"H": 8194, "W": 8194},
        CORRELATIONS,
        target=0.95,
        checked={"H": 514},
        growth=evenly("H", "W"),
        operations=lambda H, W: 9 * (H - 2) * (W - 2),
    ),
    Case(
        "suite/fir",
        {"N": 2**26 + 63},
        CORRELATIONS,
        target=0.65,
        checked={"N": 2**20 + 63},
        operations=lambda N: 64 * (N - 63),
    ),
    Case(
        "suite/gather",
        {"N": 2**26, "M": 2**26},
        (
            eager(lambda torch, xs, picks: torch.index_select(xs, 0, picks)),
            torch_compile(lambda torch, xs, picks: xs[picks]),
            jax_jit(lambda jnp, xs, picks: xs.at[picks].get(mode="promise_in_bounds")),
            cupy(lambda cp, xs, picks: cp.take(xs, picks)),
        ),
        target=1.03,
        inputs={"picks": below("N")},
        growth={"N": 1, "M": 1},
    ),
    Case(
        "suite/histogram",
        {"N": 2**28},
        (
            native("cub_histogram"),
            eager(lambda torch, pixels: torch.bincount(pixels, minlength=256)),
            jax_jit(lambda jnp, pixels: jnp.zeros(256, "i4").at[pixels].add(1)),
            cupy(lambda cp, pixels: cp.bincount(pixels, minlength=256)),
        ),
        target=1.0,
        inputs={"pixels": below(256)},
        checked={"N": 2**23},
    ),
    Case(
        "suite/heat",
        {"H": 1024, "W": 1024},
        with_replay(
            (
                eager(formulas.repeated(formulas.diffuse)),
                torch_compile(formulas.diffuse, around=formulas.repeated),
                jax_jit(formulas.jax_heat),
            )
        ),
        target=0.15,
        inputs={"steps": 1000},
        checked={"H": 128, "W": 192},
        growth=evenly("H", "W"),
        operations=lambda H, W: 1000 * 5 * H * W,
        stored_bytes=lambda H, W: 4 * H * W,
    ),
    Case(
        "suite/nbody",
        {"N": 32768},
        compilers(formulas.nbody),
        target=1.5,
        checked={"N": 1536},
        growth={"N": 1 / 2},
        operations=lambda N: 13 * N * N,
    ),
    Case(
        "suite/mandelbrot",
        {"n": 4096},
        (native("plain_mandelbrot", "hand-written"), jax_jit(formulas.jax_mandelbrot)),
        target=1.05,
        checked={"n": 512},
        growth={"n": 1 / 2},
        operations=lambda n: 7 * 47 * n * n,  # a point takes 47 steps on average
        tolerance=0.05,  # at the set's edge a last bit decides the count
    ),
    Case(
        "suite/kmeans",
        {"N": 2**22, "K": 64, "D": 16},
        (
            eager(formulas.torch_kmeans(formulas.nearest_by_product)),
            torch_compile(formulas.torch_kmeans(formulas.nearest_directly)),
            jax_jit(formulas.jax_kmeans),
        ),
        target=0.4,
        checked={"N": 2**16},
        operations=lambda N, K, D: 2 * N * K * D,
        stored_bytes=lambda N, K, D: 4 * N,
    ),
    Case(
        "suite/spmv",
        {"M": 2**21, "Z": 2**26, "N": 2**21},
        (
            Peer("cuSPARSE", CUPY, formulas.cusparse_product),
            Peer(TORCH, TORCH, formulas.torch_sparse_product),
        ),
        target=1.2,
        inputs={"starts": row_starts("Z"), "columns": below("N")},
        checked={"M": 2**17, "Z": 2**22},
        growth={"M": 1, "Z": 1, "N": 1},
    ),
    Case(
        "suite/filter",
        {"N": 2**27},
        (
            native("cub_filter"),
            eager(formulas.masked),
            jax_jit(formulas.jax_filter),
            cupy(formulas.masked),
        ),
        target=1.35,
        inputs={"threshold": 0.5},
        checked={"N": 2**23},
    ),
    Case(
        "suite/sort",
        {"N": 2**26},
        (
            native("cub_sort"),
            eager(lambda torch, xs: torch.sort(xs).values),
            jax_jit(lambda jnp, xs: jnp.sort(xs, stable=False)),
            cupy(lambda cp, xs: cp.sort(xs)),
        ),
        target=1.2,
        checked={"N": 2**23},
        stored_bytes=lambda N: 4 * N,
    ),
)

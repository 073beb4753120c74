"""Programs written with `mma`."""

from __future__ import annotations

from dataclasses import replace

from benchmarks.speed.case import Case, evenly
from benchmarks.speed.inputs import Array, Library, Sizes, below, uniform
from benchmarks.speed.peers import Formula, cublas, eager, in_torch
from benchmarks.speed.results import Machine

_SIGNED = uniform(-1, 1)


class TensorCase(Case):
    @property
    def group(self) -> str:
        return "suite" if self.program.startswith("suite") and not self.variant else "tensor"

    def floor_ms(self, sizes: Sizes, machine: Machine) -> float:
        """The tensor cores' own ceiling is not measured."""
        return self.least_traffic(sizes) / machine.bytes_per_ms


def _wide(torch: Library, a: Array, b: Array) -> Array:
    return torch.mm(a, b, out_dtype=torch.float32)


def _attention(torch: Library, q: Array, k: Array, v: Array) -> Array:
    return torch.softmax(q @ k.mT * q.shape[-1] ** -0.5, -1) @ v


def _fused_attention(torch: Library, q: Array, k: Array, v: Array) -> Array:
    return torch.nn.functional.scaled_dot_product_attention(q[None], k[None], v[None])[0]


def _perceptron(torch: Library, xs: Array, w1: Array, b1: Array, w2: Array, b2: Array) -> Array:
    linear = torch.nn.functional.linear
    return linear(linear(xs, w1, b1.bfloat16()).relu(), w2, b2.bfloat16())


def _cubes(program: str, peer: Formula, are_bytes: bool = False) -> tuple[Case, Case]:
    large = TensorCase(
        program,
        dict.fromkeys("MKN", 8192),
        (eager(peer, "torch._int_mm") if are_bytes else cublas(peer),),
        target=1.3 if are_bytes else 1.15,
        inputs=dict.fromkeys("ab", below(256) if are_bytes else _SIGNED),
        checked={"M": 384, "K": 512, "N": 640},
        growth=evenly("M", "K", "N"),
        operations=lambda M, K, N: M * K * N,
    )
    return large, replace(large, variant="4096", sizes=dict.fromkeys("MKN", 4096))


_BF16, _BF16_4096 = _cubes("suite/matmul_bf16", _wide)
TENSOR = (
    _BF16,
    _BF16_4096,
    replace(
        _BF16, variant="odd", sizes=dict.fromkeys("MKN", 4097), checked=dict.fromkeys("MKN", 385)
    ),
    *_cubes("tensor/matmul_f16", _wide),
    *_cubes("tensor/matmul_i8", lambda torch, a, b: torch._int_mm(a, b), are_bytes=True),
    *_cubes("tensor/matmul_i8_nt", lambda torch, a, b: torch._int_mm(a, b.T), are_bytes=True),
    TensorCase(
        "../examples/attention",
        {"H": 64, "S": 2048, "D": 128},
        (*in_torch(_attention), eager(_fused_attention, "torch SDPA")),
        inputs=dict.fromkeys("qkv", _SIGNED),
        checked={"H": 2, "S": 384},
        growth={"S": 1 / 2},
        operations=lambda H, S, D: 2 * H * S * S * D,
        stored_bytes=lambda H, S, D: 6 * H * S * S,
        tolerance=2e-2,
    ),
    TensorCase(
        "../examples/perceptron",
        {"B": 8192, "I": 2048, "H": 8192, "O": 2048},
        in_torch(_perceptron),
        inputs=dict.fromkeys(("xs", "w1", "w2"), _SIGNED),
        checked={"B": 256, "I": 256, "H": 512, "O": 256},
        operations=lambda **n: n["B"] * n["H"] * (n["I"] + n["O"]),
        stored_bytes=lambda B, H, **_: 2 * B * H,
        tolerance=2e-2,
    ),
)

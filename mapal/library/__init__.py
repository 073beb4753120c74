"""The part of the library that is written in Mapal, and the table of what each file exports.

A file sees its own functions and constants, and the library's names; nothing else sees what it
does not export. An export whose name starts with `_` is only for the library's other files.

Two built-ins are for the library alone. `attains(x, best)` tells if `x` is NaN or has the bits of
`best`. `raw_bits` is `to_bits` at no cost, but of a NaN it gives the bits of any NaN, so no result
may depend on which.

`f_f32` and `f_f64` are the bodies of `f` for those types. They stand in for a generic `f<T>`, or,
if there is none, make `f` a function of floats.

A function with a size in its signature is expanded where it is called, so that it can take a
stream. It has no `mut` parameter, and gives its result as its tail.
"""

from __future__ import annotations

from dataclasses import dataclass
from importlib.resources import files

from mapal.ir.scalar_ops import BOOLS, FLOATS, NUMBERS
from mapal.ir.types import Scalar


@dataclass(frozen=True, slots=True)
class Export:
    file: str
    over: frozenset[Scalar] | None = None  # what its type parameter may be, if not any type
    takes_stream: bool = False


def _each(names: str, export: Export) -> dict[str, Export]:
    return dict.fromkeys(names.split(), export)


EXPORTS = {
    **_each("flatten transpose reverse concat", Export("shapes")),
    **_each("sum minimum maximum argmin argmax", Export("reductions", NUMBERS, takes_stream=True)),
    **_each("any all", Export("reductions", BOOLS, takes_stream=True)),
    **_each("dot", Export("reductions", NUMBERS)),
    **_each("philox uniform", Export("random")),
    **_each("exp exp2 _exp_moderate _exp_of_sum", Export("elementary_exp", FLOATS)),
    **_each("log log2 _log_parts _log_or_special", Export("elementary_log", FLOATS)),
    **_each("sin cos tan", Export("elementary_circular", FLOATS)),
    **_each("tanh erf", Export("elementary_sigmoid", FLOATS)),
    **_each("atan2", Export("elementary_atan2", FLOATS)),
    **_each("pow", Export("elementary_pow", FLOATS)),
    **_each("rsqrt", Export("elementary_rsqrt", FLOATS)),
}


def text_of(file: str) -> str:
    return files(__name__).joinpath(f"{file}.mapal").read_text(encoding="utf-8")

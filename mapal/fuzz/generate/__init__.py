"""A Hypothesis strategy for well-typed programs that end, dense in what breaks GPU compilers."""

from mapal.fuzz.generate.programs import cases

__all__ = ["cases"]

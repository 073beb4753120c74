"""A Hypothesis strategy for well-typed programs that end, dense in what breaks GPU compilers."""

from mapal.fuzz.generate.aims import AIMS
from mapal.fuzz.generate.programs import cases, large_cases

__all__ = ["AIMS", "cases", "large_cases"]

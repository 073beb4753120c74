"""Every case, by name."""

from benchmarks.speed.cases.related import RELATED
from benchmarks.speed.cases.suite import SUITE

CASES = {case.name: case for case in (*SUITE, *RELATED)}

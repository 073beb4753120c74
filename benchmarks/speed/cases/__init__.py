"""Every case, by name."""

from benchmarks.speed.cases.collective import COLLECTIVE
from benchmarks.speed.cases.composed import COMPOSED
from benchmarks.speed.cases.convolutions import CONVOLUTIONS
from benchmarks.speed.cases.related import RELATED
from benchmarks.speed.cases.suite import SUITE
from benchmarks.speed.cases.tensor import TENSOR

_ALL = (*SUITE, *RELATED, *COMPOSED, *CONVOLUTIONS, *COLLECTIVE, *TENSOR)
CASES = {case.name: case for case in _ALL}

"""The places where a program can run. The names here are what another package needs to add one."""

from mapal.arguments.binding import Invocation
from mapal.backends.job import Job
from mapal.backends.protocol import Backend, Module, Output
from mapal.backends.registry import find, names
from mapal.ir.nodes import Span
from mapal.oracle import Finished, Outcome, Trapped

__all__ = [
    "Backend",
    "Finished",
    "Invocation",
    "Job",
    "Module",
    "Outcome",
    "Output",
    "Span",
    "Trapped",
    "find",
    "names",
]

"""The places where a program can run. The names here are what another package needs to add one."""

from mapal import lazy

TYPE_CHECKING = False  # spares the import of `typing`
if TYPE_CHECKING:
    from mapal.arguments.binding import Invocation as Invocation
    from mapal.backends.job import Job as Job
    from mapal.backends.protocol import Backend as Backend
    from mapal.backends.protocol import Module as Module
    from mapal.backends.protocol import Output as Output
    from mapal.backends.registry import find as find
    from mapal.backends.registry import names as names
    from mapal.ir.nodes import Span as Span
    from mapal.oracle import Finished as Finished
    from mapal.oracle import Outcome as Outcome
    from mapal.oracle import Trapped as Trapped

lazy.export(
    __name__,
    {
        "Backend": "mapal.backends.protocol",
        "Finished": "mapal.oracle",
        "Invocation": "mapal.arguments.binding",
        "Job": "mapal.backends.job",
        "Module": "mapal.backends.protocol",
        "Outcome": "mapal.oracle",
        "Output": "mapal.backends.protocol",
        "Span": "mapal.ir.nodes",
        "Trapped": "mapal.oracle",
        "find": "mapal.backends.registry",
        "names": "mapal.backends.registry",
    },
)

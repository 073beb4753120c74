"""The reference interpreter, which says what every other backend must give, bit for bit."""

from typing import TYPE_CHECKING

from mapal import lazy
from mapal.oracle.outcome import Finished as Finished
from mapal.oracle.outcome import Outcome as Outcome
from mapal.oracle.outcome import OutOfFuel as OutOfFuel
from mapal.oracle.outcome import Trapped as Trapped

if TYPE_CHECKING:
    from mapal.oracle.machine import run as run

lazy.export(__name__, {"run": "mapal.oracle.machine"})  # other backends need only the outcomes

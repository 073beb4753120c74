"""The reference interpreter, which says what every other backend must give, bit for bit."""

from mapal.oracle.machine import run
from mapal.oracle.outcome import Finished, Outcome, OutOfFuel, Trapped

__all__ = ["Finished", "OutOfFuel", "Outcome", "Trapped", "run"]

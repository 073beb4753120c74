"""Counts of runs, rows and steps are powers of two, so that they divide each other."""


def power_of_two_within(count: int) -> int:
    """The largest that is no more than `count`, and at least 1."""
    return 1 << max(count, 1).bit_length() - 1

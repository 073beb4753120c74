"""Failures that are not the program's fault. Their text is written for the user."""


class UsageError(Exception):
    """An option, an argument or a file does not fit. The message names it and the cause."""


class BackendError(Exception):
    """The toolchain, the driver or memory failed. This is never a program's result."""

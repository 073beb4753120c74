"""The ways in which a correct program can fail to give a result. Their text is for the user."""


class UsageError(Exception):
    """An option, an argument or a file does not fit. The message names it and the cause."""


class BackendError(Exception):
    """The toolchain, the driver or memory failed. This is never a program's result.

    `reason` is a code that stays the same between releases, such as `no_driver`.
    """

    def __init__(self, message: str, reason: str = "error") -> None:
        super().__init__(message)
        self.reason = reason


class Trap(Exception):
    """The program indexed out of bounds (`kind` is `index_oob`) or divided by zero (`div_zero`)."""

    def __init__(self, report: str, kind: str, line: int, column: int) -> None:
        super().__init__(report, kind, line, column)
        self.kind, self.line, self.column = kind, line, column

    def __str__(self) -> str:
        return str(self.args[0])

"""Errors that a user can act on. The command line prints them and exits with status 2."""

from os import PathLike


class RrlError(Exception):
    """Bad input. The message begins `file:line:` wherever a line is at fault."""

    def __init__(
        self, message: str, file: str | PathLike[str] | None = None, line: int | None = None
    ) -> None:
        location = "".join(f"{part}:" for part in (file, line) if part is not None)
        super().__init__(f"{location} {message}" if location else message)


class QueryTimeoutError(RrlError):
    """A Prolog query exceeded its time limit."""


class IllegalActionError(RrlError, ValueError):
    """An action was taken in a state where it isn't legal."""

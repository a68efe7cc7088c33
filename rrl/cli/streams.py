"""Standard streams whose write errors never interrupt a command."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

_STREAM_TITLES = {"stdout": "standard output", "stderr": "standard error"}


class _GuardedStream:
    """After a write error, the stream's file descriptor is redirected to the null device.

    That also covers child processes started later, and the flush at interpreter exit.
    """

    def __init__(self, stream: TextIO, title: str, errors: list[str]) -> None:
        self._stream, self._title, self._errors = stream, title, errors

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._call_guarded(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._call_guarded(self._stream.flush)

    def _call_guarded(self, method: Callable[..., object], *args: str) -> None:
        try:
            method(*args)
        except OSError as error:
            if not isinstance(error, ConnectionError):  # a reader, such as `head`, may close early
                self._errors.append(f"can't write to {self._title}: {error.strerror}")
            with open(os.devnull, "wb") as null_device:
                os.dup2(null_device.fileno(), self._stream.fileno())


@contextmanager
def guard_streams() -> Iterator[list[str]]:
    """Yield a list that collects the message of each write error other than a closed pipe."""
    for name in ("stdin", *_STREAM_TITLES):
        if getattr(sys, name) is None:  # closed, as by `>&-`; `open` reuses the free descriptor
            setattr(sys, name, null_device := open(os.devnull, "r+"))  # noqa: SIM115
            os.set_inheritable(null_device.fileno(), True)
    errors: list[str] = []
    originals = {name: getattr(sys, name) for name in _STREAM_TITLES}
    for name, stream in originals.items():
        setattr(sys, name, _GuardedStream(stream, _STREAM_TITLES[name], errors))
    try:
        yield errors
    finally:
        for name, stream in originals.items():
            setattr(sys, name, stream)

"""Interrupts and timeouts for a running request: see `prolog/rrl_watchdog.pl`.

Python can't run its signal handlers during a foreign call. So a thread polls ten times a second,
and signals the engine of a long request to call back into Python.
"""

import math
import os
import threading
import time
from collections.abc import Iterator
from contextvars import ContextVar
from ctypes import CFUNCTYPE, c_size_t, pythonapi

from rrl.engine.library import Library
from rrl.logic.errors import RrlError

_DEFAULT_RULE_TIMEOUT = "4"  # seconds
_POLL_SECONDS = 0.1

# On the monotonic clock. After it, the requests of the thread that set it raise TimeoutError.
request_deadline = ContextVar("request_deadline", default=math.inf)


def _read_rule_timeout() -> float:
    text = os.environ.get("RRL_RULE_SECONDS") or _DEFAULT_RULE_TIMEOUT
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise RrlError(f"RRL_RULE_SECONDS must be a number of seconds above 0, not {text!r}")
    return float(text)


class Watchdog:
    def __init__(self, library: Library) -> None:
        self.rule_timeout = _read_rule_timeout()
        self.library = library
        self.lock = threading.Lock()  # held while the polling thread is inside Prolog
        self.request: tuple[int, object] | None = None  # the running engine and its request
        self.pending_error: BaseException | None = None  # raised when the request returns
        handler = self._handle_callbacks()
        next(handler)
        self._callback = CFUNCTYPE(c_size_t)(handler.__next__)
        library.register_predicate(b"rrl_watchdog", b"host_allows_request", 0, self._callback, 0)
        self.start_thread()

    def start_thread(self) -> None:
        """Start the polling thread: once in each process, because a fork doesn't inherit it."""
        threading.Thread(target=self._poll_requests, daemon=True, name="rrl").start()

    def _handle_callbacks(self) -> Iterator[bool]:
        # A function would raise a pending KeyboardInterrupt on entry, before any `try`, and ctypes
        # would discard it. A generator resumes inside its `try`.
        while True:
            try:
                while True:
                    yield self.pending_error is None
                    pythonapi.PyErr_CheckSignals()
                    if time.monotonic() > request_deadline.get():
                        raise TimeoutError
            except GeneratorExit:
                return
            except BaseException as error:
                self.pending_error = error

    def _poll_requests(self) -> None:
        library = self.library
        with self.lock:
            library.set_engine(library.create_engine(None), None)
        while True:
            request = self.request
            time.sleep(_POLL_SECONDS)
            with self.lock:
                if request is not None and request is self.request:
                    args = f"{request[0]},{self.rule_timeout:f}"
                    library.call_goal(f"rrl_watchdog:signal_thread({args})")

"""The request-reply channel to `prolog/rrl_server.pl`: one foreign call for each request."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_size_t
from functools import cache

from rrl.core.paths import get_resource_directory
from rrl.engine.library import CALL_FLAGS, CVT_STRING, INSTALL_ADVICE, REP_UTF8, Library
from rrl.engine.watchdog import Watchdog, request_deadline
from rrl.logic.errors import QueryTimeoutError, RrlError
from rrl.logic.terms import atom

# Prolog stores each domain's current state, so a caller holds this lock across related requests.
engine_lock = threading.RLock()

_ERROR_BY_PREFIX = {"! ": RrlError, "!!": QueryTimeoutError}


class _Bridge(Library):
    def __init__(self) -> None:
        super().__init__()
        if not self.call_goal("current_prolog_flag(version, V), V >= 90000"):
            raise RrlError(f"SWI-Prolog is older than version 9: {INSTALL_ADVICE}")
        self.watchdog = Watchdog(self)
        server_path = get_resource_directory("prolog") / "rrl_server.pl"
        goal = f"use_module({atom(str(server_path))},[]), rrl_server:init_embedding"
        if not self.call_goal(goal):
            raise RrlError("SWI-Prolog failed to load rrl's server module", server_path)
        self.serve_predicate = self.get_predicate(b"serve", 2, b"rrl_server")
        self.engines: dict[threading.Thread, int] = {}
        self.reply, self.string_mark = c_char_p(), c_size_t()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._prepare_fork,
                after_in_parent=self._release_locks,
                after_in_child=self._resume_in_child,
            )

    def _prepare_fork(self) -> None:
        """Only the forking thread survives, so no other thread may be inside Prolog."""
        engine_lock.acquire()
        self.watchdog.lock.acquire()
        self.call_server("stop_gc_thread")

    def _release_locks(self) -> None:
        self.watchdog.lock.release()
        engine_lock.release()

    def _resume_in_child(self) -> None:
        self._release_locks()
        self.watchdog.start_thread()

    def get_thread_engine(self) -> int:
        """An engine is bound to its thread's C stack, so each thread has a separate engine."""
        thread = threading.current_thread()
        if thread not in self.engines:
            for dead_thread in [other for other in self.engines if not other.is_alive()]:
                self.destroy_engine(self.engines.pop(dead_thread))
            self.engines[thread] = self.create_engine(None)
        return self.engines[thread]

    def call_server(self, request: str) -> str:
        data = request.encode(errors="replace")
        watchdog, engine = self.watchdog, self.get_engine_id()
        needs_engine = engine < 0
        if needs_engine:
            self.set_engine(self.get_thread_engine(), None)
            engine = self.get_engine_id()
        self.mark_strings(byref(self.string_mark))
        frame = self.open_frame()
        try:
            terms = self.allocate_terms(2)
            if not self.put_term(terms, REP_UTF8, len(data), data):
                raise RrlError(f"SWI-Prolog can't parse the request {request[:200]}")
            watchdog.request, watchdog.pending_error = (engine, data), None
            succeeded = self.call_predicate(None, CALL_FLAGS, self.serve_predicate, terms)
            if watchdog.pending_error is not None:
                raise watchdog.pending_error
            if not succeeded:
                raise RrlError(f"SWI-Prolog aborted the request {request[:200]}")
            self.get_text(terms + 1, None, byref(self.reply), CVT_STRING | REP_UTF8)
            return (self.reply.value or b"").decode()
        finally:
            watchdog.request = None
            self.discard_frame(frame)
            self.release_strings(self.string_mark)
            if needs_engine:
                self.set_engine(None, None)


_get_bridge = cache(_Bridge)


def send_request(request: str) -> list[list[str]]:
    """Send a request term, and return the reply's rows of terms in canonical text."""
    with engine_lock:
        reply = _get_bridge().call_server(request)
    if reply[:2] in _ERROR_BY_PREFIX:
        raise _ERROR_BY_PREFIX[reply[:2]](reply[2:])
    return [row.split("\t")[:-1] for row in reply.split("\n")[:-1]]


@contextmanager
def enforce_deadline(deadline: float) -> Iterator[None]:
    """Raise TimeoutError from this thread's requests that run past the monotonic `deadline`.

    A request that ends within the watchdog's polling interval completes. Calls may be nested.
    """
    token = request_deadline.set(min(deadline, request_deadline.get()))
    try:
        yield
    finally:
        request_deadline.reset(token)

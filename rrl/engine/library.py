"""Bindings to SWI-Prolog's C interface, in the shared library that pyswip locates and starts.

pyswip is pinned because this module uses its internals. Its query API is avoided: it is slow,
leaks memory, and converts some distinct terms to equal values.
"""

import atexit
import locale
import os
import sys
from contextlib import suppress
from ctypes import CDLL, c_char_p, c_int, c_size_t, c_uint, c_void_p
from typing import Any

from rrl.logic.errors import RrlError

INSTALL_ADVICE = (
    "install SWI-Prolog 9 with `apt-get install swi-prolog-nox`, `brew install swi-prolog` or "
    "`conda install -c conda-forge swi-prolog`, and put `swipl` on the PATH"
)

# From SWI-Prolog.h. CALL_FLAGS is PL_Q_NODEBUG | PL_Q_CATCH_EXCEPTION.
CVT_STRING, REP_UTF8, CALL_FLAGS = 0x2, 0x100000, 0x04 | 0x08


def _start_prolog() -> str:
    """Initialise Prolog, and return the path of its shared library."""
    home = os.environ.get("SWI_HOME_DIR")
    if home and not os.path.isfile(os.path.join(home, "boot.prc")):
        raise RrlError(f"SWI_HOME_DIR={home} is not SWI-Prolog's home directory; unset it")
    # Prolog locates the user's init.pl and packs through these variables, and must load neither.
    masked = ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
    original_values = {name: os.environ[name] for name in masked if name in os.environ}
    original_exit = sys.exit
    os.environ.update(dict.fromkeys(masked, os.devnull))
    try:
        from pyswip import core  # starts Prolog, so it must run with the variables masked
    except Exception as error:
        raise RrlError(f"SWI-Prolog was not found: {INSTALL_ADVICE}") from error
    finally:
        sys.exit = original_exit
        for name in masked:
            del os.environ[name]
        os.environ.update(original_values)
    atexit.unregister(core.cleanupProlog)  # it can crash, and overwrites the exit status
    if locale.setlocale(locale.LC_CTYPE) in ("C", "POSIX"):
        with suppress(locale.Error):  # Python encodes file names as UTF-8 there; so must Prolog
            locale.setlocale(locale.LC_CTYPE, "C.UTF-8")
    return core._path


class Library:
    """Each attribute is a function of the C interface."""

    def __init__(self) -> None:
        library = CDLL(_start_prolog())

        def bind(name: str, result_type: type | None, *argument_types: type) -> Any:
            function = getattr(library, name)
            function.restype, function.argtypes = result_type, argument_types
            return function

        handle, text, pointer = c_size_t, c_char_p, c_void_p
        self.open_frame = bind("PL_open_foreign_frame", handle)
        self.discard_frame = bind("PL_discard_foreign_frame", None, handle)
        self.allocate_terms = bind("PL_new_term_refs", handle, c_size_t)
        self.put_term = bind("PL_put_term_from_chars", c_int, handle, c_int, c_size_t, text)
        self.get_text = bind("PL_get_nchars", c_int, handle, pointer, pointer, c_uint)
        self.get_predicate = bind("PL_predicate", pointer, text, c_int, text)
        self.call_predicate = bind("PL_call_predicate", c_int, pointer, c_int, pointer, handle)
        self.get_engine_id = bind("PL_thread_self", c_int)
        self.create_engine = bind("PL_create_engine", pointer, pointer)
        self.destroy_engine = bind("PL_destroy_engine", c_int, pointer)
        self.set_engine = bind("PL_set_engine", c_int, pointer, pointer)
        self.mark_strings = bind("PL_mark_string_buffers", None, pointer)
        self.release_strings = bind("PL_release_string_buffers_from_mark", None, c_size_t)
        self.register_predicate = bind(
            "PL_register_foreign_in_module", c_int, text, text, c_int, pointer, c_int
        )

    def call_goal(self, goal: str) -> bool:
        """Call a trusted goal once on this thread's engine, and return whether it succeeded."""
        data, frame = os.fsencode(goal), self.open_frame()
        try:
            term, once = self.allocate_terms(1), self.get_predicate(b"once", 1, b"system")
            parsed = self.put_term(term, REP_UTF8, len(data), data)
            return bool(parsed and self.call_predicate(None, CALL_FLAGS, once, term))
        finally:
            self.discard_frame(frame)

"""Run a function in a forked process, under resource limits, with no new imports. Unix only."""

import os
import resource
import signal
import sys
import traceback
from collections.abc import Callable, Mapping

STATUS_TIMEOUT, STATUS_EXCEPTION = -signal.SIGPROF, 70


def set_cpu_timeout(cpu_seconds: float) -> None:
    """Schedule SIGPROF, which is unhandled and so acts as SIGKILL does. 0 disables it."""
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)


def run_forked(function: Callable[[], int | None], limits: Mapping[int, int] | None = None) -> int:
    """Return the exit status, or minus the signal number. SWI-Prolog must not be running yet."""
    sys.stdout.flush()
    if child_pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])
    status = STATUS_EXCEPTION
    try:
        for resource_id, limit in (limits or {}).items():
            resource.setrlimit(resource_id, (limit, limit))
        status = function() or 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(status)

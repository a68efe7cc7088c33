"""Validate plans with unified-planning. It doesn't import rrl, so it can run in a separate venv.

usage: python ipc_validator.py SECONDS DOMAIN PROBLEM PLAN [PROBLEM PLAN]...

Prints a JSON line for each plan, and stops after the first that exceeds the time or memory limit.
"""

import json
import signal
import sys
import time
import warnings

from unified_planning.engines import SequentialPlanValidator, ValidationResultStatus
from unified_planning.environment import get_environment
from unified_planning.exceptions import UPException
from unified_planning.io import PDDLReader


class ValidationTimeout(BaseException):
    """Not an Exception, which the parser would catch."""


def validate_plan(domain: str, problem: str, plan: str) -> tuple[str, str]:
    reader = PDDLReader()
    task = reader.parse_problem(domain, problem)
    try:
        actions = reader.parse_plan(task, plan)
    except UPException as error:
        return "invalid", str(error)
    result = SequentialPlanValidator().validate(task, actions)
    if result.status == ValidationResultStatus.VALID:
        return "valid", ""
    return "invalid", " ".join(entry.message for entry in result.log_messages or ())


def main(seconds: str, domain: str, *files: str) -> None:
    def raise_timeout(*_: object) -> None:
        raise ValidationTimeout

    signal.signal(signal.SIGALRM, raise_timeout)
    warnings.simplefilter("ignore")
    get_environment().error_used_name = False  # PDDL lets an action share a predicate's name
    for problem, plan in zip(files[::2], files[1::2], strict=True):
        start_time = time.monotonic()
        try:
            signal.setitimer(signal.ITIMER_REAL, float(seconds))
            verdict, reason = validate_plan(domain, problem, plan)
            signal.setitimer(signal.ITIMER_REAL, 0)
        except ValidationTimeout, MemoryError:
            verdict, reason = "unchecked", ""
        elapsed = time.monotonic() - start_time
        print(
            json.dumps({"verdict": verdict, "reason": reason[:500], "seconds": elapsed}), flush=True
        )
        if verdict == "unchecked":
            break


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Two checks: that the validator accepts rrl's plans, and that rrl accepts the reference plans."""

import json
from collections.abc import Sequence
from pathlib import Path

from harness import BenchmarkRunner
from ipc_suite import GUARDED, UNGUARDED, Attempt, Suite, list_attempts

from rrl.cli.output import print_message
from rrl.logic.errors import IllegalActionError, RrlError
from rrl.worlds.pddl import PddlDomain, load_pddl

_VALIDATOR = Path(__file__).with_name("ipc_validator.py")
_BATCH_SIZE = 10  # plans per process: startup is slow, and an interruption loses its verdicts
_START_SECONDS = 120


def validate_plans(runner: BenchmarkRunner, suite: Suite) -> None:
    """Validate plans from the smallest problem up, until one times out; then sample the rest."""
    args = runner.args
    pairs = zip(
        list_attempts(runner, suite, GUARDED), list_attempts(runner, suite, UNGUARDED), strict=True
    )
    solved = [
        attempt for pair in pairs for attempt in pair if attempt.result and attempt.result["solved"]
    ]
    plans = list({attempt.verdict_name: attempt for attempt in solved}.values())
    slow_plans = plans[_validate_until_timeout(runner, plans, args.check_limit) :]
    count = min(args.sample, len(slow_plans))
    for part in range(count):  # the middle plan of each of `count` equal parts
        _validate_until_timeout(
            runner, [slow_plans[(2 * part + 1) * len(slow_plans) // (2 * count)]], args.sample_limit
        )


def _validate_until_timeout(
    runner: BenchmarkRunner, plans: Sequence[Attempt], seconds: float
) -> int:
    """Return the length of the prefix of `plans` that is validated within `seconds` each."""
    for index, plan in enumerate(plans):
        if _needs_validation(plan, seconds):
            _run_validator(
                runner,
                [attempt for attempt in plans[index:] if _needs_validation(attempt, seconds)][
                    :_BATCH_SIZE
                ],
                seconds,
            )
        verdict = plan.verdict
        if not verdict or verdict["verdict"] == "unchecked" or verdict["seconds"] > seconds:
            return index
    return len(plans)


def _needs_validation(plan: Attempt, seconds: float) -> bool:
    verdict = plan.verdict
    return not verdict or (verdict["verdict"] == "unchecked" and verdict["limit"] < seconds)


def _run_validator(runner: BenchmarkRunner, batch: Sequence[Attempt], seconds: float) -> None:
    files = [file for attempt in batch for file in (attempt.problem, attempt.plan)]
    command_line = [runner.args.validator, _VALIDATOR, seconds, batch[0].suite.domain, *files]
    usage, stdout = runner.run_command(command_line, _START_SECONDS + seconds * len(batch))
    for attempt, line in zip(batch, stdout.splitlines(), strict=False):
        verdict = runner.save_record(attempt.verdict_name, json.loads(line) | {"limit": seconds})
        print_message(
            f"{attempt.name}: {verdict['verdict']} ({verdict['seconds']:.1f} s) {verdict['reason']}"
        )
    if usage["status"] > 0:
        hint = "--validator names a Python that has unified-planning"
        raise RrlError(f"the validator failed ({hint}):\n{usage['log']}")


def replay_reference_plans(suites: Sequence[Suite]) -> bool:
    """Execute each reference plan in the imported domain; return whether all reach the goal."""
    extra_step_counts = []
    for suite in suites:
        domain = load_pddl(suite.domain)
        for plan in sorted(suite.domain.parent.glob("testing/*.plan")):
            extra_step_counts.append(_count_extra_steps(domain, plan))
            if extra_step_counts[-1] is None:
                print_message(f"{plan}: doesn't reach the goal")
    success_count, early_count = (
        len(extra_step_counts) - extra_step_counts.count(None),
        sum(map(bool, extra_step_counts)),
    )
    print(
        f"{success_count} of {len(extra_step_counts)} reference plans reach the goal, "
        f"{early_count} before their end."
    )
    return success_count == len(extra_step_counts)


def _count_extra_steps(domain: PddlDomain, plan: Path) -> int | None:
    """Return the number of actions left when the goal is reached; None if it never is."""
    state, actions = domain.problem(plan.with_suffix(".pddl")), domain.read_plan(plan)
    while domain.ending(state) != "goal":
        if not actions:
            return None
        try:
            state = domain.step(state, actions.pop(0)).state
        except IllegalActionError:
            return None
    return len(actions)

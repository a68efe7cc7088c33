"""The stored IPC results, as a Markdown table."""

from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

from harness import BenchmarkRunner, format_markdown_table
from ipc_suite import GUARDED, UNGUARDED, Attempt, Suite, list_attempts

_HEADER = [
    *("domain", "solved", "quality", "median steps", "median s", "longest s", "peak MB"),
    *("validated", "solved, no guard", "quality, no guard", "rules", "training s"),
]


class Score(NamedTuple):
    is_attempted: bool
    verdict: str  # valid, invalid or unchecked; empty without a plan
    quality: float | None  # None where no best cost is known
    steps: int = 0
    seconds: float = 0
    megabytes: int = 0

    @property
    def solved(self) -> bool:
        return self.verdict in ("valid", "unchecked")


def score_attempt(attempt: Attempt) -> Score:
    """Every action of this track costs 1. A plan that the validator rejects scores 0."""
    result, best_cost = attempt.result, attempt.suite.best_costs.get(attempt.problem)
    unsolved_quality = None if best_cost is None else 0.0
    if not result or not result["solved"]:
        return Score(bool(result), "", unsolved_quality)
    verdict = (attempt.verdict or {}).get("verdict", "unchecked")
    if verdict == "invalid":
        return Score(True, verdict, unsolved_quality)
    steps = result["steps"]
    quality = None if best_cost is None else 1.0 if steps <= best_cost else best_cost / steps
    return Score(True, verdict, quality, steps, result["seconds"], result["megabytes"])


def format_results(runner: BenchmarkRunner, suites: Sequence[Suite]) -> str:
    rows, guarded, unguarded = [], [], []
    for suite in suites:
        suite_guarded, suite_unguarded = (
            [*map(score_attempt, list_attempts(runner, suite, mode))]
            for mode in (GUARDED, UNGUARDED)
        )
        training = runner.load_training_record(suite.name)
        training_cells = (
            [training["rules"], f"{training['seconds']:.0f}"] if training else ["-", "-"]
        )
        rows.append([suite.name, *_format_cells(suite_guarded, suite_unguarded), *training_cells])
        guarded += suite_guarded
        unguarded += suite_unguarded
    rows.append(["**all**", *_format_cells(guarded, unguarded), "", ""])
    return format_markdown_table(_HEADER, rows) + _format_notes(runner, guarded + unguarded)


def _format_cells(guarded: Sequence[Score], unguarded: Sequence[Score]) -> list[str]:
    solved = [score for score in guarded if score.solved]
    usage_cells = ["-"] * 5
    if solved:
        seconds = [score.seconds for score in solved]
        usage_cells = [
            f"{median(score.steps for score in solved):.0f}",
            f"{median(seconds):.1f}",
            f"{max(seconds):.1f}",
            f"{max(score.megabytes for score in solved)}",
            f"{sum(score.verdict == 'valid' for score in solved)}/{len(solved)}",
        ]
    return [*_format_success(guarded), *usage_cells, *_format_success(unguarded)]


def _format_success(scores: Sequence[Score]) -> list[str]:
    """Problems that are not yet attempted count as unsolved."""
    pending_count = sum(not score.is_attempted for score in scores)
    if pending_count == len(scores):
        return ["-", "-"]
    solved = f"{sum(score.solved for score in scores)}/{len(scores)}"
    qualities = [score.quality for score in scores if score.quality is not None]
    return [
        f"{solved} ({pending_count} pending)" if pending_count else solved,
        f"{fmean(qualities):.3f}" if len(qualities) == len(scores) else "-",
    ]


def _format_notes(runner: BenchmarkRunner, scores: Sequence[Score]) -> str:
    args, verdicts = runner.args, [score.verdict for score in scores]
    test_set = f"one in {args.set_aside} training problems, held out" if args.set_aside else "tests"
    return (
        f"\nScored on {test_set}. One core and {args.memory} GB; {args.train_limit:g} s of training"
        f" a domain, {args.time_limit:g} s a problem; seed {args.seed}.\n"
        "Steps, seconds and memory are of solved problems, with the loop guard, whole process.\n"
        f"Of all the plans, unified-planning accepted {verdicts.count('valid')} and rejected"
        f" {verdicts.count('invalid')}; {verdicts.count('unchecked')} are unchecked.\n"
    )

"""Testing a trained policy on problems that had no part in its training.

The work is sized in steps, so that the result depends on the seed and not on the machine.
"""

import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle
from statistics import fmean, stdev
from typing import Any

import numpy as np

from rrl.agents.registry import load_policy
from rrl.core.budget import BudgetExceededError
from rrl.core.episodes import Trajectory
from rrl.core.exploration import Uniform
from rrl.core.interfaces import Environment, Model, Policy
from rrl.core.paths import PathLike
from rrl.engine.bridge import enforce_deadline
from rrl.evaluation.advice import MIN_GOOD_SUCCESS_RATE, generate_advice, has_many_failures
from rrl.evaluation.evaluating import EpisodeResult, Evaluation, measure_episode, summarize_results
from rrl.evaluation.optimum import OptimalBaseline
from rrl.evaluation.performance import Comparison, average_performances, summarize_comparisons
from rrl.evaluation.solving import solve
from rrl.evaluation.verdict import Validation
from rrl.logic.errors import RrlError
from rrl.logic.state import State
from rrl.policies.rule_policy import RulePolicy
from rrl.values.table import Table
from rrl.worlds.domain import MAX_SIZE, Domain
from rrl.worlds.initial_states import RandomInitialState, sample_initial_state
from rrl.worlds.problems import (
    DEFAULT_SIZES,
    Problems,
    ProblemsArgument,
    SizesArgument,
    normalize_problems,
)

_NO_GAIN_NOTE = "Its return is not measurably above random play's."
_ROW_KEYS = (
    "episodes",
    "success_rate",
    "mean_return",
    "mean_discounted_return",
    "mean_cost",
    "outcomes",
)
TIME_LIMIT_NOTE = "The time limit cut the validation short."
TYPICAL_SECONDS = 1.5
_VALIDATION_STREAM = 0x7A11D  # separates the random stream from training's and from `evaluate`'s
_MAX_TRAINING_SIZES = 6
_MAX_UNSEEN_FRACTION = 0.25
_SIZE_FACTORS = 2, 4  # of the largest training size; the second only if the first is solved
_MIN_EPISODES, _MAX_EPISODES = 3, 20  # for each row
# For all rows together. A step is one unit of work, and one more for each ten facts of its state.
_POLICY_WORK, _RANDOM_WORK, _FACTS_PER_WORK_UNIT = 12_000, 3_000, 10
_EXACT_WORK, _EXACT_SECONDS = 5_000, 0.7  # outcomes to enumerate; the time reserved for a problem
_MIN_GOOD_OPTIMALITY = 0.5


@dataclass
class _Row:
    """The episodes on one size or problem. `reset` takes the keyword `seed`."""

    name: str
    reset: Callable[..., Any]
    size: int = 0
    is_repeatable: bool = False  # neither the initial state nor the dynamics are random
    is_larger: bool = False  # than any training size
    random_work: int = 0
    unseen_count: int = 0  # of episodes whose initial state is missing from a tabular policy
    results: list[EpisodeResult] = field(default_factory=list)
    random_results: list[EpisodeResult] = field(default_factory=list)
    episodes: list[tuple[Any, Trajectory]] = field(default_factory=list)  # if there is no `size`


def validate(
    policy: Policy | PathLike,
    world: Environment,
    problems: ProblemsArgument = (),
    *,
    sizes: SizesArgument = None,
    seed: int = 0,
    time_limit: float | None = None,
) -> Validation:
    """Return the verdict of `rrl train` on a policy, or on a policy file.

    `problems` and `sizes` are those of its training. If `world` has a generator, the policy runs
    on new problems of those sizes and larger ones. `time_limit` is for the whole validation.
    """
    deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
    if not hasattr(world, "step"):
        raise RrlError(f"validate takes a policy and then its world, not a {type(world).__name__}")
    if isinstance(policy, str | os.PathLike):
        policy = load_policy(policy, world)
    elif isinstance(policy, RulePolicy) and isinstance(world, Domain):
        policy = policy.on(world)
    source, rows, training_rows = _plan_rows(world, problems, sizes)
    runner = _Runner(policy, world, seed, deadline)
    runner.run_rows(rows, training_rows)
    verdict = Validation(source, runner.is_complete, notes=tuple(runner.notes))
    rows = [row for row in rows if row.results]
    if not rows:
        return verdict
    verdict = _judge_policy(verdict, policy, world, rows, training_rows)
    # A rate of 100% says nothing about cost, and a lower rate may be the best possible.
    if verdict.poor or any(x.cost or not x.goal_first for row in rows for x in row.results):
        verdict = _judge_by_optimum(verdict, runner.compare_with_optimum(rows))
    return _add_advice(verdict, policy, world, rows, training_rows) if verdict.poor else verdict


def reserve_seconds(time_limit: float) -> float:
    """Return the part of a `time_limit` for training and validation that validation gets."""
    return min(TYPICAL_SECONDS, 0.15 * time_limit)


def _plan_rows(
    world: Environment, problems: ProblemsArgument, sizes: SizesArgument
) -> tuple[str, list[_Row], list[_Row]]:
    """Return the source of the problems, their rows, and those of excluded training problems."""
    items = normalize_problems(problems)
    if not isinstance(world, Domain):
        if items or sizes:
            raise RrlError("problems and sizes need a Prolog or PDDL domain")
        return "episodes", [_Row("all", world.reset)], []
    training = Problems(world, items, sizes)
    states = training.initial_states
    training_rows = _make_problem_rows(world, states, items)
    if world.has_generator:
        size_list = training.sizes or list(DEFAULT_SIZES)
        indices = np.linspace(0, len(size_list) - 1, _MAX_TRAINING_SIZES).round().astype(int)
        largest = size_list[-1]
        selected = {size_list[index] for index in indices}
        selected |= {largest * factor for factor in _SIZE_FACTORS if largest * factor <= MAX_SIZE}
        rows = [
            _Row(f"size {size}", partial(world.reset, size), size, is_larger=size > largest)
            for size in sorted(selected)
        ]
        return "generated", rows, training_rows
    if unused := [state for state in world.get_default_problems() if state not in states]:
        return "unused", _make_problem_rows(world, unused, ()), training_rows
    return "training", training_rows, []


def _make_problem_rows(domain: Domain, states: Sequence[State], paths: Sequence[Any]) -> list[_Row]:
    def reset_problem(state: State, seed: int) -> State:
        return sample_initial_state(state, np.random.default_rng(seed))

    rows = []
    for index, state in enumerate(states):
        is_file = index < len(paths) and not isinstance(paths[index], State)
        name = os.path.basename(paths[index]) if is_file else f"problem {index + 1}"
        is_repeatable = domain.deterministic and not isinstance(state, RandomInitialState)
        rows.append(_Row(name, partial(reset_problem, state), is_repeatable=is_repeatable))
    return rows


class _Runner:
    """Runs the policy and then random play, on the same problems with the same seeds."""

    def __init__(self, policy: Policy, world: Environment, seed: int, deadline: float) -> None:
        self.policy, self.world, self.seed, self.deadline = policy, world, seed, deadline
        self.is_complete, self.notes, self.work = False, list[str](), 0

    def run_rows(self, rows: list[_Row], training_rows: list[_Row]) -> None:
        all_rows = [*training_rows, *rows]
        try:
            self._interleave(
                [
                    self._run_policy(row, all_rows, index >= len(training_rows))
                    for index, row in enumerate(all_rows)
                ]
            )
            rows = [row for row in rows if row.results]
            self._interleave([self._run_random_play(row, len(rows)) for row in rows])
            self.is_complete = True
        except BudgetExceededError:
            self.notes.append(TIME_LIMIT_NOTE)
        except RrlError as error:
            self.notes.append(f"An error cut the validation short: {error}")

    def compare_with_optimum(self, rows: list[_Row]) -> list[Comparison]:
        """Return a comparison for every episode; none unless all are on small, fixed problems."""
        if not isinstance(self.world, Domain):
            return []
        baseline = OptimalBaseline(self.world, self.policy, work_budget=_EXACT_WORK)
        comparisons = []
        with enforce_deadline(self.deadline), suppress(TimeoutError, RrlError):
            for state, trajectory in [*row.episodes for row in rows]:
                is_late = self.deadline - time.monotonic() < _EXACT_SECONDS
                if is_late or (comparison := baseline.compare(state, trajectory)) is None:
                    return []
                comparisons.append(comparison)
            return comparisons
        return []

    def _interleave(self, runs: list[Iterator[bool]]) -> None:
        """Run one episode of each row in turn, so that a timeout leaves a sample of every row."""
        while runs:
            runs = [run for run in runs if next(run, False)]

    def _run_policy(self, row: _Row, rows: list[_Row], needs_baseline: bool) -> Iterator[bool]:
        is_repeated = row.is_repeatable and self._is_deterministic(self.policy)
        max_episodes = 1 if is_repeated else max(_MAX_EPISODES, 100 // len(rows))
        # Failing on a large problem is slow, so first await the results of the size below it.
        for smaller in (other for other in rows if other.is_larger and other.size < row.size):
            yield from [True] * _MIN_EPISODES
            if not smaller.results or has_many_failures(smaller.results):
                return
        is_slow = row.is_larger and self.work > _POLICY_WORK / 2
        if is_slow and has_many_failures([*other.results for other in rows]):
            self.notes.append(f"Size {row.size} was not tested: smaller ones already fail slowly.")
            return
        work = 0
        while len(row.results) < max_episodes and (
            work < _POLICY_WORK / len(rows) * (1 if len(row.results) >= _MIN_EPISODES else 2)
        ):
            try:
                work += self._run_episode(self.policy, row, row.results)
                if needs_baseline and not row.random_results:  # early, in case of a timeout
                    row.random_work = self._run_episode(Uniform(), row, row.random_results)
            except RrlError as error:
                if not row.is_larger:
                    raise
                self.notes.append(f"Size {row.size} could not be tested: {error}")
                return
            yield True

    def _run_random_play(self, row: _Row, row_count: int) -> Iterator[bool]:
        while (
            len(row.random_results) < _MAX_EPISODES and row.random_work < _RANDOM_WORK / row_count
        ):
            row.random_work += self._run_episode(Uniform(), row, row.random_results)
            yield True

    def _run_episode(self, policy: Policy, row: _Row, results: list[EpisodeResult]) -> int:
        """Append an episode's result to `results`, and return its work."""
        rng = np.random.default_rng([self.seed, _VALIDATION_STREAM, row.size, len(results)])
        reset_seed, rollout_seed = rng.integers(2**31, size=2).tolist()
        if time.monotonic() >= self.deadline:
            raise BudgetExceededError
        state = row.reset(seed=reset_seed)
        limits: dict[str, Any] = {"max_steps": self._get_max_steps(policy, row, state)}
        if self.deadline < math.inf:
            limits["time_limit"] = max(1e-3, self.deadline - time.monotonic())
        trajectory = solve(policy, self.world, state, seed=rollout_seed, loop_guard=False, **limits)
        if trajectory.ending == "time":
            raise BudgetExceededError
        is_cut_off = (
            trajectory.ending == "horizon" and len(trajectory.actions) == limits["max_steps"]
        )
        if is_cut_off and row.is_larger and self._is_deterministic(policy):  # it may yet succeed
            raise RrlError(f"an episode was still running after {limits['max_steps']:,} steps")
        results.append(measure_episode(trajectory, self.world, state))
        if policy is self.policy and not row.size:
            row.episodes.append((state, trajectory))
        if policy is self.policy and (table := _get_table(policy)) is not None:
            row.unseen_count += state not in table
        work = (1 + len(trajectory.actions)) * self._estimate_step_work(policy, state)
        self.work += work if policy is self.policy else 0
        return work

    def _estimate_step_work(self, policy: Policy, state: Any) -> int:
        work = 1 + (len(state.fluents) // _FACTS_PER_WORK_UNIT if isinstance(state, State) else 0)
        if isinstance(policy, RulePolicy) and "order_by(" in policy.rules[0].body:
            work *= max(1, len(self.world.actions(state)))  # it evaluates a Q-tree on each
        return work

    def _is_deterministic(self, policy: Policy) -> bool:
        return isinstance(policy, RulePolicy) and policy.program.domain.deterministic

    def _get_max_steps(self, policy: Policy, row: _Row, state: Any) -> int:
        """Bound an episode that neither ends nor provably cycles, such as a random walk."""
        horizon = self.world.horizon(state)
        if self._is_deterministic(policy):
            return horizon * (10 if row.is_larger else 200)
        if isinstance(policy, RulePolicy):
            return 3 * horizon + (0 if row.size else 2000)
        table = _get_table(policy) or {}
        return max(horizon, len(table) if state in table else 0)  # no plan is longer than its table


def _get_table(policy: Policy) -> dict[Any, Any] | None:
    q = getattr(policy, "q", None)
    return q.rows if type(q) is Table else None


def _judge_policy(
    verdict: Validation,
    policy: Policy,
    world: Environment,
    rows: list[_Row],
    training_rows: list[_Row],
) -> Validation:
    results = [*row.results for row in rows]
    total = summarize_results("all", results)
    training_results = [*row.results for row in training_rows]
    verdict = replace(
        verdict,
        rows=tuple(_summarize_row(row.name, row.results) for row in rows),
        training=_summarize_row("training problems", training_results)
        if training_results
        else None,
        poor=has_many_failures(results) or any(map(_fails_at_size, rows)),
        **_select_figures(total),
    )
    if all(row.random_results for row in rows):
        verdict = _add_random_play(verdict, rows)
        # A random walk reaches the goal of a small problem, so success alone proves little.
        may_be_random = verdict.source == "generated" and not isinstance(policy, RulePolicy)
        gains = _compute_gains(rows)
        has_declared_return = any(gains) and not any(result.goal_first for result in results)
        needs_gain = total.success_rate is None or may_be_random or has_declared_return
        if needs_gain and not _is_positive(gains, 2):
            verdict = verdict.add_note(_NO_GAIN_NOTE, poor=True)
    if note := _describe_unsolved_environment(world, results):
        verdict = verdict.add_note(note, poor=True)
    unseen_count = sum(row.unseen_count for row in rows)
    if unseen_count > len(results) * _MAX_UNSEEN_FRACTION:
        note = f"It acts at random where its table lacks the state, as in {unseen_count} problems."
        verdict = verdict.add_note(note, poor=True)
    return verdict


def _describe_unsolved_environment(world: Environment, results: list[EpisodeResult]) -> str | None:
    """A Gymnasium environment has no goal, and a useless policy can beat random play in it."""
    spec = getattr(getattr(world, "env", None), "spec", None)
    threshold = getattr(spec, "reward_threshold", None)
    if threshold is not None:
        is_below = _is_positive([threshold - result.total_reward for result in results], 3)
        note = f"Its return is below the environment's reward_threshold of {threshold:g}."
        return note if is_below else None
    is_tabular = spec is not None and isinstance(world, Model)  # these are all episodic
    if is_tabular and all(x.outcome == "horizon" and x.total_reward < 0 for x in results):
        return "No episode terminated before the horizon."
    return None


def _judge_by_optimum(verdict: Validation, comparisons: list[Comparison]) -> Validation:
    """Replace the judgement by an exact one, where the optimum is known."""
    if not comparisons or len(goal_first := {x.goal_first for x in comparisons}) > 1:
        return verdict
    policy, optimal, _ = average_performances(comparisons)
    summary = summarize_comparisons(comparisons)
    if goal_first == {False}:
        note = f"The optimal discounted return is {optimal.discounted_return:,.3f}."
        is_poor = summary.get("optimality", 1 - verdict.poor) < _MIN_GOOD_OPTIMALITY
        if verdict.poor:  # only a return close to the optimum excuses its failures
            gap = optimal.discounted_return - policy.discounted_return
            is_poor = gap > (1 - MIN_GOOD_SUCCESS_RATE) * abs(optimal.discounted_return)
        return verdict.add_note(note, poor=is_poor)
    note = f"An optimal policy solves {optimal.goal_probability:.0%}"
    if (cost := summary.get("optimal_cost")) is None:
        is_poor = policy.goal_probability < MIN_GOOD_SUCCESS_RATE * optimal.goal_probability
        return verdict.add_note(f"{note}.", poor=is_poor or not optimal.goal_probability)
    is_poor = policy.cost - cost > abs(cost) + 1e-9  # over twice the least cost
    return verdict.add_note(f"{note}, at an expected cost of {cost:,.6g}.", poor=is_poor)


def _add_advice(
    verdict: Validation,
    policy: Policy,
    world: Environment,
    rows: list[_Row],
    training_rows: list[_Row],
) -> Validation:
    results, training_results = ([*row.results for row in x] for x in (rows, training_rows))
    familiar = training_results or [*row.results for row in rows if not row.is_larger]
    is_new = verdict.source != "training"
    advice = generate_advice(policy, world, results, is_new, not has_many_failures(familiar))
    return replace(verdict, advice=tuple(advice))


def _fails_at_size(row: _Row) -> bool:
    """Failures are slow, so their rows have few episodes and little weight in the total."""
    return row.size > 0 and fmean(result.completed for result in row.results) <= 0.5


def _summarize_row(name: str, results: list[EpisodeResult]) -> dict[str, Any]:
    return {"name": name, **_select_figures(summarize_results(name, results))}


def _select_figures(evaluation: Evaluation) -> dict[str, Any]:
    return {key: getattr(evaluation, key) for key in _ROW_KEYS}


def _add_random_play(verdict: Validation, rows: list[_Row]) -> Validation:
    """Weight each row as in the policy's means: random play has fewer episodes."""
    summaries = [summarize_results(row.name, row.random_results) for row in rows]
    average = partial(fmean, weights=[len(row.results) for row in rows])
    success_rate = average([summary.success_rate or 0 for summary in summaries])
    return replace(
        verdict,
        random_success_rate=None if verdict.success_rate is None else success_rate,
        random_mean_return=average([summary.mean_return for summary in summaries]),
        random_discounted_return=average([x.mean_discounted_return for x in summaries]),
    )


def _compute_gains(rows: list[_Row]) -> list[float]:
    """Return each episode's gain in discounted return over random play.

    Each episode is paired with one of random play on the same row, in rotation.
    """
    return [
        result.discounted_return - random.discounted_return
        for row in rows
        for result, random in zip(row.results, cycle(row.random_results), strict=False)
    ]


def _is_positive(samples: list[float], standard_errors: float) -> bool:
    """Whether the mean of `samples` is above 0 by more than so many standard errors."""
    error = stdev(samples) / math.sqrt(len(samples)) if len(samples) > 1 else 0
    return fmean(samples) > standard_errors * error

"""Measuring a policy. Evaluation never learns."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from html import escape
from statistics import fmean
from typing import Any, NamedTuple, cast

import numpy as np

from rrl.core.episodes import Trajectory
from rrl.core.interfaces import Environment, Policy, has_goal
from rrl.core.objective import get_objective
from rrl.core.paths import PathLike
from rrl.evaluation.costs import compute_plan_cost
from rrl.evaluation.failures import FailureDirectory
from rrl.evaluation.optimum import OptimalBaseline
from rrl.evaluation.performance import Comparison, summarize_comparisons
from rrl.evaluation.solving import is_completed, solve
from rrl.logic.errors import RrlError
from rrl.logic.state import State
from rrl.policies.rule_policy import RulePolicy
from rrl.worlds.domain import Domain
from rrl.worlds.initial_states import RandomInitialState, sample_initial_state
from rrl.worlds.problems import ProblemsArgument, SizesArgument, normalize_problems, normalize_sizes

OUTCOMES = ("goal", "failed", "cycle", "stuck", "horizon", "timeout")
DEFAULT_EPISODES = 20
DEFAULT_SIZES = (5, 10)
_EVALUATION_STREAM = 0xE7A1  # separates the random stream from training's, for equal seeds


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Means over episodes, with one of `rows` for each size or problem. None means unknown.

    The optima and ratios cover only the episodes whose optimum was computed.
    """

    name: str
    episodes: int
    unsolved: int
    success_rate: float | None  # None in a task with no goal
    mean_steps: float
    mean_return: float
    mean_discounted_return: float
    outcomes: dict[str, int] = field(hash=False)  # the episode count for each of `OUTCOMES`
    mean_steps_to_goal: float | None = None  # these two: over the episodes that reach the goal
    mean_cost: float | None = None  # None unless actions have costs
    return_is_objective: bool = True  # false with costs, if the goal's probability comes first
    exact_episodes: int = 0
    optimal_steps: float | None = None  # these four: only if the policy solves all that it can
    steps_ratio: float | None = None  # the policy's steps / optimal_steps
    optimal_cost: float | None = None
    cost_ratio: float | None = None
    optimal_return: float | None = None  # discounted, like the next three
    random_return: float | None = None
    return_ratio: float | None = None  # the policy's return / optimal_return, if that is positive
    optimality: float | None = None  # by the objective: 0 for random play, 1 for the optimum
    rows: tuple[Evaluation, ...] = ()
    failure_files: tuple[str, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        return asdict(self, dict_factory=lambda pairs: {k: v for k, v in pairs if v != ()})

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>"

    def format_cells(self) -> list[tuple[str, ...]]:
        """Return the table's header and rows. A column with no known value is omitted."""
        rows = [*self.rows, self] if len(self.rows) != 1 else self.rows
        columns = [["", *(row.name for row in rows)]]
        for title, key, spec in self._select_columns():
            values = [(vars(row) | row.outcomes)[key] for row in rows]
            if any(value is not None for value in values):
                columns.append([title, *("-" if v is None else format(v, spec) for v in values)])
        return list(zip(*columns, strict=True))

    def _select_columns(self) -> Iterator[tuple[str, str, str]]:
        """Yield titles, keys and formats, leaving out the figures that early failure improves."""
        yield "episodes", "episodes", "d"
        yield "solved", "success_rate", ".1%"
        has_goal = self.success_rate is not None
        for outcome in OUTCOMES[1:]:
            if self.outcomes[outcome] and (has_goal or self.unsolved):
                yield outcome, outcome, "d"
        condition = " if solved" if self.outcomes["goal"] < self.episodes else ""
        if has_goal:
            yield f"steps{condition}", "mean_steps_to_goal", ".1f"
        elif not self.unsolved:
            yield "steps", "mean_steps", ".1f"
        yield f"cost{condition}", "mean_cost", ",.3f"
        if self.return_is_objective:
            yield "return", "mean_return", ".3f"
        if 0 < self.exact_episodes < self.episodes:
            yield "exact", "exact_episodes", "d"
        yield "steps/optimal", "steps_ratio", ".3f"
        yield "cost/optimal", "cost_ratio", ".3f"
        yield "optimality", "optimality", ".3f"

    def __repr__(self) -> str:
        lines = self.format_cells()
        name_width, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        return "\n".join(
            "  ".join([name.ljust(name_width), *map(str.rjust, cells, widths)])
            for name, *cells in lines
        )


class EpisodeResult(NamedTuple):
    outcome: str
    completed: bool
    steps: int
    total_reward: float
    discounted_return: float
    cost: float | None
    has_goal: bool
    goal_first: bool
    comparison: Comparison | None = None


def evaluate(
    policy: Policy,
    domain: Environment,
    problems: ProblemsArgument = (),
    *,
    sizes: SizesArgument = None,
    episodes: int | None = None,
    seed: int = 0,
    loop_guard: bool = True,
    time_limit: float | None = None,
    max_states: int | None = None,
    callback: Callable[[Evaluation], object] | None = None,
    horizon: int | None = None,
    save_failures: PathLike | None = None,
) -> Evaluation:
    """Run `episodes` on each problem (a state or a file) and each size of generated problem.

    `time_limit` and `horizon` are for each episode. By default exact optima get a few seconds' work
    in total. With `max_states` they are computed for every problem of at most that many states; 0
    skips them. `callback` receives each row when it is complete. Each unsolved problem is written
    to the directory `save_failures`.
    """
    if not hasattr(domain, "step"):  # isinstance misses attributes that a wrapper forwards
        raise RrlError(f"evaluate takes a policy and then its world, not a {type(domain).__name__}")
    for name, value in {"episodes": episodes, "horizon": horizon}.items():
        if value is not None and value < 1:
            raise RrlError(f"{name} must be an integer of at least 1, not {value}")
    if isinstance(policy, RulePolicy):
        policy = policy.on(cast(Domain, domain))
    baseline = OptimalBaseline(domain, policy, max_states, horizon)
    limits: dict[str, Any] = {"time_limit": time_limit, "horizon": horizon}
    failures = None if save_failures is None else FailureDirectory(save_failures, domain)
    rows, all_results = [], []
    for name, starts in _generate_episode_groups(domain, problems, sizes, episodes, seed):
        results = []
        for state, rollout_seed in starts:
            trajectory = solve(
                policy, domain, state, seed=rollout_seed, loop_guard=loop_guard, **limits
            )
            result = measure_episode(trajectory, domain, state)
            results.append(result._replace(comparison=baseline.compare(state, trajectory)))
            if failures and not result.completed:
                failures.save_problem(name, state)
        rows.append(summarize_results(name, results))
        all_results += results
        if callback is not None:
            callback(rows[-1])
    files = tuple(map(str, failures.paths.values())) if failures else ()
    return replace(summarize_results("all", all_results), rows=tuple(rows), failure_files=files)


def _generate_episode_groups(
    world: Environment,
    problems: ProblemsArgument,
    sizes: SizesArgument,
    episodes: int | None,
    seed: int,
) -> Iterator[tuple[str, Iterable[tuple[Any, int]]]]:
    """Yield each row's name, and the initial state and rollout seed of each of its episodes."""

    def draw_seeds(key: int = 0, default_count: int = DEFAULT_EPISODES) -> list[list[int]]:
        """Return a reset seed and a rollout seed for each episode."""
        rng = np.random.default_rng([seed, _EVALUATION_STREAM, key])
        return rng.integers(2**31, size=(episodes or default_count, 2)).tolist()

    problem_list, sizes = normalize_problems(problems), normalize_sizes(sizes)
    if not isinstance(world, Domain):
        if problem_list or sizes:
            raise RrlError("problems and sizes need a Prolog or PDDL domain")
        yield "all", ((world.reset(seed=reset), rollout) for reset, rollout in draw_seeds())
        return
    if not problem_list and not sizes:
        problem_list = list(world.get_default_problems())
        sizes = [] if problem_list else list(DEFAULT_SIZES)
    states = [item if isinstance(item, State) else world.problem(item) for item in problem_list]
    for number, (problem, state) in enumerate(zip(problem_list, states, strict=True), 1):
        is_random = isinstance(state, RandomInitialState) or not world.deterministic
        seed_pairs = draw_seeds(0, DEFAULT_EPISODES if is_random else 1)
        name = f"problem {number}" if problem is state else str(problem)
        yield (
            name,
            [
                (sample_initial_state(state, np.random.default_rng(reset)), rollout)
                for reset, rollout in seed_pairs
            ],
        )
    for size in sizes:
        starts = ((world.reset(size, reset), rollout) for reset, rollout in draw_seeds(size))
        yield f"size {size}", starts


def measure_episode(trajectory: Trajectory, world: Environment, state: Any) -> EpisodeResult:
    """Reduce an episode that began in `state` to its statistics."""
    objective = get_objective(world, state)
    return EpisodeResult(
        "timeout" if trajectory.ending == "time" else trajectory.ending,
        is_completed(trajectory, world),
        len(trajectory.actions),
        sum(trajectory.rewards),
        trajectory.discounted_return(objective.discount),
        compute_plan_cost(trajectory, world, state),
        has_goal(world),
        objective.goal_first,
    )


def summarize_results(name: str, results: Sequence[EpisodeResult]) -> Evaluation:
    """Return the means of one or more `results`."""
    solved = [result for result in results if result.outcome == "goal"]
    counts = Counter(result.outcome for result in results)
    comparisons = [result.comparison for result in results if result.comparison]
    has_costs = any(result.cost for result in results) or any(c.has_costs for c in comparisons)
    costs = [result.cost for result in solved if has_costs and result.cost is not None]
    return Evaluation(
        name,
        episodes=len(results),
        unsolved=sum(not result.completed for result in results),
        success_rate=len(solved) / len(results) if solved or results[0].has_goal else None,
        mean_steps=fmean(result.steps for result in results),
        mean_return=fmean(result.total_reward for result in results),
        mean_discounted_return=fmean(result.discounted_return for result in results),
        outcomes={outcome: counts[outcome] for outcome in OUTCOMES},
        mean_steps_to_goal=fmean(result.steps for result in solved) if solved else None,
        mean_cost=fmean(costs) if costs else None,
        return_is_objective=not (has_costs and any(result.goal_first for result in results)),
        **(summarize_comparisons(comparisons) if comparisons else {}),
    )

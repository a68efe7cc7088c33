"""Comparing candidate policies by greedy rollouts with common random numbers."""

import math
from collections.abc import Iterable

import numpy as np

from rrl.agents.relational.comparison import EpisodeResult, PairedComparison
from rrl.core.budget import Budget
from rrl.core.episodes import Trajectory
from rrl.logic.state import State
from rrl.policies.program import Program, RevisitMode
from rrl.worlds.domain import Domain

_STEPS_PER_EVALUATION = 2500
_MAX_UNSOLVED_STEPS = 5000  # in a stochastic domain, an unsolved episode runs to the horizon
_MAX_COUNTEREXAMPLES = 3
_MIN_STEP_LIMIT_WITH_COSTS = 300
_GUARDED_SUCCESS = 0.5


class PolicyEvaluator:
    """The incumbent policy's results on a set of problems, to compare candidates with."""

    def __init__(self, domain: Domain, incumbent: Program, seed: int, budget: Budget) -> None:
        self.domain, self._incumbent, self._seed, self._budget = domain, incumbent, seed, budget
        self.problems: list[State] = []
        self.results: list[EpisodeResult] = []
        self.possibly_unsolvable: list[State] = []  # failures that don't count

    @property
    def is_full(self) -> bool:
        steps = sum(min(result.steps, 100) for result in self.results)
        unsolved_steps = sum(result.steps for result in self.results if not result.success)
        return steps >= _STEPS_PER_EVALUATION or unsolved_steps >= 2 * _MAX_UNSOLVED_STEPS

    @property
    def success_rate(self) -> float:
        """The fraction of the problems that the incumbent solves without the loop guard."""
        return sum(result.success == 1 for result in self.results) / max(1, len(self.results))

    def add_problem(self, problem: State, solvable: bool = True) -> None:
        """Run the incumbent on `problem`. A failure counts only if it is known to be `solvable`."""
        if self.domain.deterministic and problem in self.problems:
            return
        if not solvable and self.domain.ending(problem) != "running":
            return
        result = self._run_episode(self._incumbent, problem, len(self.results))
        if solvable or result.success:
            self._record_result(problem, result)
        else:
            self.possibly_unsolvable.append(problem)

    def add_counterexamples(self, problems: Iterable[State], effort: int) -> None:
        """Run `effort` evaluations' worth of steps, and add only the first few failures."""
        steps, max_results = 0, len(self.results) + _MAX_COUNTEREXAMPLES
        for problem in problems:
            result = self._run_episode(self._incumbent, problem, len(self.results))
            if result.success < 1:
                self._record_result(problem, result)
            steps += result.steps
            if steps >= effort * _STEPS_PER_EVALUATION or len(self.results) == max_results:
                return

    def compare_candidate(
        self, candidate: Program, margin: float, significant: bool = False
    ) -> float | None:
        """Adopt the results of `candidate` if its mean quality is higher by more than `margin`.

        Return that gain less its standard error, or None. With `significant`, it is this lower
        bound that must exceed `margin`. Evaluation stops as soon as that becomes unlikely.
        """
        results, count = list(self.results), len(self.results)
        comparison, unsolved_steps = PairedComparison(self.results), 0
        for index in np.random.default_rng(self._seed).permutation(count).tolist():
            old = self.results[index]
            max_steps = 3 * old.steps + 30 if self.domain.has_goal and old.success else math.inf
            if old.total_reward != old.success:  # a cheaper plan may be far longer
                max_steps = max(max_steps, _MIN_STEP_LIMIT_WITH_COSTS)
            new = self._run_episode(candidate, self.problems[index], index, max_steps)
            results[index] = new
            gain, error = comparison.add_pair(new, old)
            if comparison.count >= 4 and gain + 1.2 * error + 0.15 < margin * comparison.count:
                return None
            unsolved_steps += 0 if new.success else new.steps
            if unsolved_steps >= _MAX_UNSOLVED_STEPS and gain <= 0:
                return None
        gain, error = comparison.totals
        if gain - significant * error <= margin * count:
            return None
        self.results = results
        return (gain - error) / max(1, count)

    def _record_result(self, problem: State, result: EpisodeResult) -> None:
        self.problems.append(problem)
        self.results.append(result)

    def _run_episode(
        self, policy: Program, problem: State, index: int, max_steps: float = math.inf
    ) -> EpisodeResult:
        domain = self.domain
        horizon = int(min(domain.horizon(problem), max_steps))

        def run_policy(revisits: RevisitMode) -> Trajectory:
            rng = np.random.default_rng([self._seed, index])
            trajectory = policy.rollout(problem, rng, horizon=horizon, revisits=revisits)
            self._budget.add_steps(len(trajectory.actions))
            return trajectory

        detects_cycles = domain.deterministic and domain.has_goal
        trajectory, success = run_policy("stop" if detects_cycles else "allow"), 1.0
        if trajectory.ending == "revisit":
            horizon = min(horizon, 2 * len(trajectory.actions) + 60)
            trajectory, success = run_policy("guard"), _GUARDED_SUCCESS
        if domain.has_goal and trajectory.ending != "goal":
            success = 0.0
        return EpisodeResult.from_trajectory(
            trajectory, success, domain.get_objective(problem), domain.has_goal
        )

"""How much better one policy's episodes are than another's, by the task's objective."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple, Self

from rrl.core.episodes import Trajectory
from rrl.core.objective import Objective

# A policy that sometimes fails on small problems always fails on large ones, so a failure costs
# more than any plan length. So does needing the loop guard.
_FAILURE_COST = 2.0
_STEP_WEIGHT = 0.01  # of a relative difference in steps, against one in cost


class EpisodeResult(NamedTuple):
    """`success` is 1 if the problem was solved without the loop guard, and 0 if unsolved."""

    success: float
    objective: Objective
    discounted_return: float
    total_reward: float
    steps: int
    step_reward: float  # the mean magnitude of the rewards before the last
    cost: float  # 0 unless the objective is goal-first
    forgoes_goal: bool  # it terminated elsewhere, which a declared return may prefer

    @classmethod
    def from_trajectory(
        cls, trajectory: Trajectory, success: float, objective: Objective, has_goal: bool
    ) -> Self:
        rewards, goal_first = trajectory.rewards, objective.goal_first
        value, total = trajectory.discounted_return(objective.discount), sum(rewards)
        step_reward = sum(map(abs, rewards[:-1])) / max(1, len(rewards) - 1)
        cost = objective.compute_cost(total, trajectory.ending == "goal") if goal_first else 0.0
        forgoes_goal = has_goal and not goal_first and trajectory.ending == "failed"
        return cls(success, objective, value, total, len(rewards), step_reward, cost, forgoes_goal)


class PairedComparison:
    """Sums the differences in quality between pairs of episodes.

    Once an episode `forgoes_goal`, it sums differences in return: only a linear measure weighs the
    risk of that as the declared return does.
    """

    def __init__(self, incumbent: Sequence[EpisodeResult]) -> None:
        self.count, self._uses_returns = 0, any(result.forgoes_goal for result in incumbent)
        self._return_scale = fmean([abs(result.discounted_return) for result in incumbent] or [0])
        self._sums, self._squares = [0.0, 0.0], [0.0, 0.0]

    @property
    def totals(self) -> tuple[float, float]:
        """The sum of the differences, and its standard error."""
        return self._sums[self._uses_returns], math.sqrt(self._squares[self._uses_returns])

    def add_pair(self, new: EpisodeResult, old: EpisodeResult) -> tuple[float, float]:
        """Add a pair of episodes on one problem, and return `totals`."""
        self.count += 1
        self._uses_returns |= new.forgoes_goal
        self._return_scale = self._return_scale or abs(new.discounted_return)
        best = max(
            new,
            old,
            key=lambda x: (x.success > 0, -x.cost, -x.steps if x.cost else x.discounted_return),
        )
        quality_change = _compute_quality(new, best) - _compute_quality(old, best)
        return_change = (new.discounted_return - old.discounted_return) / (self._return_scale or 1)
        for index, change in enumerate((quality_change, (1 + _FAILURE_COST) * return_change)):
            self._sums[index] += change
            self._squares[index] += change**2
        return self.totals


def _compute_quality(result: EpisodeResult, best: EpisodeResult) -> float:
    """For a solved episode, this is about the cost or length of `best` over that of `result`."""
    if not result.success:
        return -_FAILURE_COST
    value, best_value = result.discounted_return, best.discounted_return
    discount, length = result.objective.discount, max(1, best.steps)
    if result.cost or best.cost:
        regret = (result.cost - best.cost) / (abs(best.cost) or abs(result.cost))
        regret += _STEP_WEIGHT * (result.steps / length - 1) * (not regret)
    elif not best.step_reward and discount < 1 and min(best_value, value) > 0:
        regret = math.log(value / best_value, discount) / length
    elif value == best_value:
        regret = _STEP_WEIGHT * (result.steps / length - 1)
    else:
        discounted_length = length if discount == 1 else (1 - discount**length) / (1 - discount)
        scale = discounted_length * (best.step_reward + (1 - discount) * abs(best_value))
        regret = (best_value - value) / max(scale, 1e-300)
    return 1 / (1 + regret) - _FAILURE_COST * (1 - result.success)

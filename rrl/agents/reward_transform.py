"""Expressing an `Objective` as rewards and durations, for learners that maximise a discounted sum.

A goal-first task pays only at the goal, and a step's cost lengthens its duration. A value is then
the expectation of discount ** cost at the goal: a plan of any cost is worth more than a failure,
and a cheaper plan more than a costlier one. A duration can't be negative, so if some action pays
and no cycle does, costs stay rewards and a terminal reward outweighs them.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rrl.core.episodes import run_episode
from rrl.core.exploration import Uniform
from rrl.core.interfaces import Environment, Transition
from rrl.core.objective import Objective
from rrl.storage.schema import checkpointed

_SAMPLED_STEPS = 500
_MAX_LINEAR_COST = 100  # in typical costs; logarithmic above, so that values don't underflow
_MAX_UNIT_GROWTH = 1e4  # over the typical cost, which must still shorten a value measurably
_TIE_BREAKER = 1e-3  # a step's own duration, as a fraction of the least cost
_RISK_TIME_SCALE = 0.1  # where the goal can be lost, its probability must outweigh a long detour
_UNDISCOUNTED_TIME_SCALE = 0.01


@checkpointed("reward_transform")
class RewardTransform(NamedTuple):
    """A step lasts `step_duration`, and `cost_duration` more for each `cost_unit` that it costs."""

    objective: Objective
    discount: float  # the learner's
    step_duration: float = 1.0
    cost_duration: float = 1.0  # 0 if costs stay rewards
    cost_unit: float = 1.0
    min_cost: float = 0.0  # below 0 if some action pays

    @classmethod
    def fit(
        cls,
        objective: Objective,
        discount: float,
        costs: ArrayLike,
        is_risky: bool,
        plan_cost: float = 0,
    ) -> Self:
        """Scale to the sampled step `costs`. `is_risky` says that failure can be random.

        `plan_cost` is that of the cheapest known plan: the costs that compete with it stay linear.
        """
        costs, scale = np.asarray(costs, float), _RISK_TIME_SCALE if is_risky else 1.0
        min_cost = float(costs.min(initial=0))
        if not len(positive := costs[costs > min_cost] - min_cost):
            return cls(objective, discount, scale, scale, min_cost=min_cost)
        unit = float(np.exp(np.log(positive).mean()))
        unit = min(max(unit, plan_cost / _MAX_LINEAR_COST), _MAX_UNIT_GROWTH * unit)
        step_duration = scale * _TIE_BREAKER * float(positive.min()) / unit
        return cls(objective, discount, step_duration, scale, unit, min_cost)

    @classmethod
    def sample(cls, world: Environment, state: Any, objective: Objective) -> Self:
        """Fit to random walks from `state`, which use random numbers of their own."""
        discount = world.discount
        if not objective.goal_first:
            scale = (
                1.0 if objective.discount == discount else math.log(objective.discount, discount)
            )
            return cls(objective, discount, max(scale, _UNDISCOUNTED_TIME_SCALE))
        rng, steps, has_failed = np.random.default_rng(0), list[Transition](), False
        plan_costs = []
        while len(steps) < _SAMPLED_STEPS and world.actions(state):
            episode = run_episode(world, Uniform(), state, rng, steps.append, _SAMPLED_STEPS // 5)
            if episode.success:
                plan_costs.append(objective.compute_cost(episode.total_reward, True))
            has_failed |= not steps[-1].success and not steps[-1].truncated
        costs = [objective.compute_cost(step.reward, step.success) for step in steps]
        if min(costs, default=0) < 0 and not _has_paying_cycle(steps, costs):
            unit = float(np.exp(np.mean([math.log(abs(cost)) for cost in costs if cost])))
            return cls(objective, discount, _RISK_TIME_SCALE, 0.0, unit)
        is_risky = has_failed and _is_stochastic(steps)
        return cls.fit(objective, discount, costs, is_risky, min(plan_costs, default=0))

    def distorts_costs(self, costs: NDArray[np.float64]) -> bool:
        """Whether durations aren't proportional to `costs`, and so may misorder two plans."""
        return self.min_cost < 0 or bool((costs > _MAX_LINEAR_COST * self.cost_unit).any())

    def transform_steps(self, rewards: Any, successes: Any) -> tuple[Any, Any]:
        """Return the rewards and durations of goal-first steps, as scalars or arrays."""
        costs = (self.objective.compute_cost(rewards, successes) - self.min_cost) / self.cost_unit
        excess = np.log(np.maximum(costs / _MAX_LINEAR_COST, 1))
        delays = self.cost_duration * (
            np.clip(costs, 0, _MAX_LINEAR_COST) + _MAX_LINEAR_COST * excess
        )
        return successes * self.discount**delays, self.step_duration + delays

    def add_terminal_reward(self, step: Transition) -> Transition:
        """Keep costs as rewards, and outweigh them at a goal or a failure, if there are any."""
        if (
            not step.terminated
            or not self.objective.goal_first
            or self.step_duration == self.cost_duration
        ):
            return step
        bonus = 2 * _MAX_LINEAR_COST * self.cost_unit
        return step._replace(reward=step.reward + (bonus if step.success else -bonus))

    def convert_costs(self, step: Transition) -> Transition:
        """Return `step` with its cost as a duration, and with no reward short of the goal."""
        reward, duration = step.reward, self.step_duration * step.duration
        if not self.cost_duration:
            reward = self.add_terminal_reward(step).reward
        elif self.objective.goal_first and (reward != step.success or self.min_cost):
            reward, duration = map(float, self.transform_steps(reward, step.success))
        is_unchanged = duration == step.duration and reward == step.reward
        return step if is_unchanged else step._replace(reward=reward, duration=duration)


def _has_paying_cycle(steps: Sequence[Transition], costs: Sequence[float]) -> bool:
    """Whether a walk returned to a state at a lower total cost than it had there before."""
    totals: dict[Any, float] = {}
    for step, cost in zip(steps, costs, strict=True):
        total = totals.setdefault(step.state, 0.0) + cost
        if total < totals.get(step.next_state, -math.inf) - 1e-9 * abs(cost):
            return True
        is_last = step.terminated or step.truncated
        totals = {} if is_last else totals | {step.next_state: total}
    return False


def _is_stochastic(steps: Sequence[Transition]) -> bool:
    pairs = {(step.state, step.action) for step in steps}
    return len(pairs) < len({(step.state, step.action, step.next_state) for step in steps})

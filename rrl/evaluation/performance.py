"""A policy's performance beside the optimum's, as ratios that never favour a worse policy."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

_PROBABILITY_TOLERANCE = 1e-6  # relative


class Performance(NamedTuple):
    """Expectations from one state. Cost and steps count until the goal is reached or lost."""

    discounted_return: float
    goal_probability: float
    cost: float
    steps: float


class Comparison(NamedTuple):
    """The evaluated, the optimal and the uniform random policy on one problem."""

    policy: Performance
    optimal: Performance
    random: Performance
    goal_first: bool
    has_costs: bool  # some action's cost isn't 0
    rewards_short_plans: bool  # all actions have one cost, so a shorter plan is a better one


def average_performances(comparisons: Sequence[Comparison]) -> list[Performance]:
    """Return the means of the evaluated, the optimal and the random policy."""
    means = np.mean([comparison[:3] for comparison in comparisons], axis=0).tolist()
    return [Performance(*row) for row in means]


def summarize_comparisons(comparisons: Sequence[Comparison]) -> dict[str, Any]:
    """Return the fields of `Evaluation` that compare with the optimum, from means over episodes.

    Cost and steps are compared only if the policy reaches the goal as often as the optimum does:
    otherwise it could improve them by failing.
    """
    policy, optimal, random = average_performances(comparisons)
    goal_first = {comparison.goal_first for comparison in comparisons}
    has_costs = any(comparison.has_costs for comparison in comparisons)
    attains_goal = optimal.goal_probability > 0 and _compare_probabilities(policy, optimal) == 0
    summary: dict[str, Any] = {
        "exact_episodes": len(comparisons),
        "optimal_return": optimal.discounted_return,
        "random_return": random.discounted_return,
    }
    if attains_goal and all(comparison.rewards_short_plans for comparison in comparisons):
        summary |= {"optimal_steps": optimal.steps, "steps_ratio": policy.steps / optimal.steps}
    if goal_first == {True}:
        scores = [_score_goal_first(x, optimal, has_costs) for x in (policy, optimal, random)]
        if attains_goal and has_costs:
            summary["optimal_cost"] = optimal.cost
            summary["cost_ratio"] = policy.cost / optimal.cost if optimal.cost > 0 else None
    else:
        scores = [x.discounted_return for x in (policy, optimal, random)]
    if (
        goal_first == {False} or (attains_goal and not has_costs)
    ) and optimal.discounted_return > 0:
        summary["return_ratio"] = policy.discounted_return / optimal.discounted_return
    if len(goal_first) == 1 and scores[1] > scores[2] and not math.isclose(scores[1], scores[2]):
        summary["optimality"] = (scores[0] - scores[2]) / (scores[1] - scores[2])
    return summary


def _compare_probabilities(policy: Performance, optimal: Performance) -> int:
    difference = policy.goal_probability - optimal.goal_probability
    is_equal = abs(difference) <= _PROBABILITY_TOLERANCE * optimal.goal_probability
    return 0 if is_equal else 1 if difference > 0 else -1


def _score_goal_first(policy: Performance, optimal: Performance, has_costs: bool) -> float:
    """Map the lexicographic order to one number: up to 1/2 by probability, and to 1 by cost."""
    if not optimal.goal_probability:
        return 0.0
    if order := _compare_probabilities(policy, optimal):  # above it only by sampling error
        return policy.goal_probability / optimal.goal_probability * (1 if order > 0 else 0.5)
    actual, least = (policy.cost, optimal.cost) if has_costs else (policy.steps, optimal.steps)
    return 0.5 + 0.5 / (1 + max(actual - least, 0) / (abs(least) or 1))

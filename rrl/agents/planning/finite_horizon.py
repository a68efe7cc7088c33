"""The goal-first objective within a step limit, by backward induction (Puterman, section 4.5)."""

from collections.abc import Iterable
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rrl.agents.planning.mdp import Mdp, Values
from rrl.agents.planning.solvers import find_goal_ancestors
from rrl.core.objective import Objective

type Mask = NDArray[np.bool_]

_TOLERANCE = 1e-12  # relative, between the values of two actions
_MIN_PROBABILITY_GAIN = 1e-6  # relative, for departing from the policy without a step limit


class HorizonSolution(NamedTuple):
    """An optimal policy, which may depend on the step index, and its expectations by state."""

    goal_probabilities: Values
    costs: Values
    steps: Values
    rows_by_step: list[Mask]  # of the last steps; any earlier step uses the first mask


def solve_within_horizon(mdp: Mdp, objective: Objective, horizon: int) -> HorizonSolution:
    """Optimise the goal probability, then cost, then steps, over at most `horizon` steps."""
    is_live = find_goal_ancestors(mdp, np.ones(len(mdp.rewards), bool))[mdp.row_states]
    costs = objective.compute_cost(mdp.rewards, mdp.successes)
    gains = np.array([mdp.successes, -costs, -mdp.durations]) * is_live
    values, rows_by_step = np.zeros((3, len(mdp.states))), list[Mask]()
    for _ in range(horizon):
        previous, rows = values.copy(), np.ones(len(costs), bool)
        for index, criterion in enumerate(gains):
            row_values = np.where(rows, criterion + mdp.transitions @ previous[index], -np.inf)
            values[index] = mdp.maximize_rows(row_values)
            best = values[index][mdp.row_states]
            rows = row_values >= best - _TOLERANCE * np.abs(best)
        is_unchanged = rows_by_step and np.array_equal(rows, rows_by_step[-1])
        rows_by_step.append(rows_by_step[-1] if is_unchanged else rows)  # shares the memory
        if np.array_equal(values, previous):
            break
    return HorizonSolution(values[0], -values[1], -values[2], rows_by_step[::-1])


def adapt_rows_to_horizon(
    mdp: Mdp, rows: Mask, objective: Objective, horizon: int, start_count: int = 1
) -> Mask:
    """Return the optimal `rows`, or a stationary policy with more goals within `horizon` steps.

    In each state that policy takes the action that the time-dependent optimum takes most often,
    which is optimal for one deterministic problem. The first `start_count` states are initial.
    """

    def compute_visits(masks: Iterable[Mask]) -> Values:
        return _compute_row_visits(mdp, masks, horizon, start_count)

    probability = compute_visits(repeat(rows)) @ mdp.successes
    threshold = probability * (1 + _MIN_PROBABILITY_GAIN)
    if threshold >= 1:
        return rows
    masks = solve_within_horizon(mdp, objective, horizon).rows_by_step
    visits = compute_visits(chain(repeat(masks[0], horizon - len(masks)), masks))
    max_visits = mdp.maximize_rows(visits)[mdp.row_states]
    adapted = np.where(max_visits > 0, visits == max_visits, rows)
    return adapted if compute_visits(repeat(adapted)) @ mdp.successes > threshold else rows


def _compute_row_visits(mdp: Mdp, masks: Iterable[Mask], horizon: int, start_count: int) -> Values:
    """Return each row's expected count, choosing uniformly among the rows of each step's mask."""
    distribution = (np.arange(len(mdp.states)) < start_count) / start_count
    visits, backward = np.zeros(len(mdp.rewards)), mdp.transitions.T.tocsr()
    for _, mask in zip(range(horizon), masks, strict=False):
        if distribution.sum() < 1e-13:
            break
        flow = distribution[mdp.row_states] * mdp.compute_uniform_weights(mask)
        visits += flow
        distribution = backward @ flow
    return visits

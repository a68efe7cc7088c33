"""Solving an MDP for an `Objective`, which may put the goal first, then cost, and then steps.

Each criterion is an undiscounted problem over the actions that are optimal for those before it.
Values are compared relatively, so that costs of any scale give the same policy.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import diags_array

from rrl.agents.planning.finite_horizon import Mask, adapt_rows_to_horizon
from rrl.agents.planning.mdp import Mdp, Values
from rrl.agents.planning.solvers import (
    MIN_PROBABILITY_MASS,
    Solution,
    find_goal_ancestors,
    find_proper_rows,
    value_iteration,
)
from rrl.core.objective import Objective
lazy from rrl.agents.planning.sweep import sweep_states

_MAX_DISCOUNT = 1 - 1e-9  # keeps a cycle's total reward finite, and prefers the earlier of two
_MAX_SWEEPS, _MAX_BACKUPS = 2_000_000, 2e10  # for one criterion
_TOLERANCES = 1e-14, 1e-12, 1e-10, 1e-8, 1e-6


def solve_objective(
    mdp: Mdp,
    objective: Objective,
    solve: Callable[[Mdp], Solution] = value_iteration,
    horizon: int | None = None,
    start_count: int = 1,
) -> Solution:
    """Return an optimal policy for `objective`, with its discounted values as found by `solve`.

    A goal counts only within `horizon` steps of the first `start_count` states.
    """
    if not objective.goal_first:
        is_unchanged = objective.discount == mdp.discount
        return solve(
            mdp if is_unchanged else mdp.with_discount(min(objective.discount, _MAX_DISCOUNT))
        )
    rows = find_goal_first_rows(mdp, objective)
    if horizon:
        rows = adapt_rows_to_horizon(mdp, rows, objective, horizon, start_count)
    return replace(solve(mdp.select_rows(rows)), mdp=mdp, allowed_rows=rows)


def find_goal_first_rows(mdp: Mdp, objective: Objective) -> Mask:
    """Mark the optimal actions. Where the goal is unreachable, all of them are."""
    is_live = find_goal_ancestors(mdp, np.ones(len(mdp.rewards), bool))
    live_rows, mdp = is_live[mdp.row_states], _normalise_probabilities(mdp)
    is_sure, sure_rows = find_proper_rows(mdp)
    rows = live_rows & (sure_rows | ~is_sure[mdp.row_states])
    if (is_live & ~is_sure).any():
        probabilities, _ = _iterate_values(mdp, rows, mdp.successes, is_sure.astype(float))
        rows = _select_best_rows(mdp, rows, mdp.successes, probabilities, is_live)
    step_values, _ = _iterate_values(mdp, rows, -mdp.durations, np.zeros(len(is_live)))
    rewards = np.where(rows, -objective.compute_cost(mdp.rewards, mdp.successes), 0.0)
    if rewards.any():
        # From below a proper policy's value, iteration never settles on a cycle that costs nothing.
        start = 2 * step_values * np.abs(rewards).max()
        limit = 1000 - 100 * step_values.min() if rewards.max() > 0 else _MAX_SWEEPS
        values, converged = _iterate_values(mdp, rows, rewards, start, limit)
        if not converged:  # a cycle pays without bound, so no cost is least: ignore the payments
            values, _ = _iterate_values(mdp, rows, rewards := np.minimum(rewards, 0), start)
        rows = _select_best_rows(mdp, rows, rewards, values, is_live)
        step_values, _ = _iterate_values(mdp, rows, -mdp.durations, step_values)
    return _select_best_rows(mdp, rows, -mdp.durations, step_values, is_live) | ~live_rows


def _normalise_probabilities(mdp: Mdp) -> Mdp:
    """Without a discount, probabilities such as 0.333333 would leak value on every cycle."""
    masses = mdp.transitions.sum(axis=1) + mdp.successes
    factors = 1 / np.where(masses >= MIN_PROBABILITY_MASS, masses, 1.0)
    transitions = (diags_array(factors) @ mdp.transitions).tocsr()
    return replace(
        mdp,
        transitions=transitions,
        successes=mdp.successes * factors,
        rewards=mdp.rewards * factors,
    )


def _iterate_values(
    mdp: Mdp, rows: Mask, rewards: Values, start: Values, limit: float = _MAX_SWEEPS
) -> tuple[Values, bool]:
    """Run value iteration over `rows`. Return the values, and whether each has converged."""
    matrix, values, rewards = mdp.transitions, start.copy(), np.where(rows, rewards, -np.inf)
    arrays = mdp.first_row, rewards, matrix.indptr, matrix.indices, matrix.data
    for _ in range(0, int(min(limit, 1000 + _MAX_BACKUPS / (1 + matrix.nnz))), 2):
        previous = values.copy()
        sweep_states(values, *arrays, True)
        sweep_states(values, *arrays, False)
        if (np.abs(values - previous) <= 4 * np.spacing(np.abs(values))).all():
            return values, True
    return values, False


def _select_best_rows(mdp: Mdp, rows: Mask, rewards: Values, values: Values, is_live: Mask) -> Mask:
    """Keep the `rows` that are best up to rounding, of which some must still lead to the goal."""
    row_values = np.where(rows, rewards + mdp.transitions @ values, -np.inf)
    best = np.nan_to_num(mdp.maximize_rows(row_values), neginf=0)[mdp.row_states]
    scales = np.abs(best) + np.abs(rewards) + mdp.successes  # the goal's reward was subtracted
    for tolerance in _TOLERANCES:
        selected = row_values >= best - tolerance * scales
        if np.array_equal(find_goal_ancestors(mdp, selected), is_live):
            return selected
    return rows

"""Value iteration and policy iteration (Ponsen et al., Algorithms 2 and 1), and exact metrics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import spsolve

from rrl.agents.planning.mdp import Mdp, Values
from rrl.core.exploration import EpsilonGreedy
from rrl.core.interfaces import Policy
from rrl.core.targets import DivergenceError
from rrl.values.table import Table
lazy from rrl.agents.planning.sweep import sweep_states

TOLERANCE = 1e-10
MAX_UNDISCOUNTED_SWEEPS = 100_000
_MAX_DIRECT_SOLVE_STATES = 3000  # for more states, the LU factors can exhaust memory
_SWEEPS_BETWEEN_PRUNING = 100
MIN_PROBABILITY_MASS = 1 - 1e-6  # domains' probabilities sum to 1 only within this tolerance


@dataclass(frozen=True, eq=False)
class Solution:
    """Optimal values, in the order of `mdp.states`."""

    mdp: Mdp
    values: Values
    iterations: int
    allowed_rows: NDArray[np.bool_] | None = None  # if the values are optimal only among these

    def value(self, state: Any) -> float:
        return float(self.values[self.mdp.index[state]])

    @cached_property
    def row_values(self) -> Values:
        """The optimal Q-value of each row. One that isn't allowed is capped below the best."""
        values = self.mdp.rewards + self.mdp.discounted @ self.values
        if self.allowed_rows is None:
            return values
        best = self.mdp.maximize_rows(np.where(self.allowed_rows, values, -np.inf))
        caps = np.nextafter(best - 1e-6 * np.abs(best), -np.inf)[self.mdp.row_states]
        return np.where(self.allowed_rows, values, np.minimum(values, caps))

    @cached_property
    def optimal_rows(self) -> NDArray[np.bool_]:
        """Whether each row's action is optimal, up to rounding."""
        best = self.mdp.maximize_rows(self.row_values)[self.mdp.row_states]
        return self.row_values >= best - 1e-9 * np.abs(best)

    def best_actions(self, state: Any) -> Sequence[Any]:
        mask = self.optimal_rows[self.mdp.get_rows(state)]
        return list(compress(self.mdp.actions(state), mask))

    @cached_property
    def q(self) -> Table:
        """The optimal Q-function."""
        table, mdp = Table(), self.mdp
        values = iter(self.row_values.tolist())
        table.rows = {s: {a: next(values) for a in mdp.actions(s)} for s in mdp.states}
        return table

    @property
    def policy(self) -> Policy:
        return EpsilonGreedy(self.q, 0.0)


def value_iteration(
    mdp: Mdp, tolerance: float = TOLERANCE, start: Values | None = None
) -> Solution:
    """Sweep from the values `start` until they are within `tolerance` of optimal.

    With no discount, stop when no value changes by more than `tolerance`.
    """
    is_discounted, lower_bound = mdp.discount < 1, 0.0
    if is_discounted:
        tolerance *= 1 - mdp.discount
        # From a lower bound, a reward propagates across many states in one sweep; from an upper
        # bound, across one state.
        lower_bound = min(0.0, mdp.maximize_rows(mdp.rewards).min(initial=0)) / (1 - mdp.discount)
    values = np.full(len(mdp.states), lower_bound) if start is None else start.copy()
    matrix = mdp.discounted.indptr, mdp.discounted.indices, mdp.discounted.data
    sweeps, rewards = 0, mdp.rewards
    while is_discounted or sweeps < MAX_UNDISCOUNTED_SWEEPS:
        sweeps += 1
        change = sweep_states(values, mdp.first_row, rewards, *matrix, sweeps % 2 == 1)
        magnitude = np.abs(values).max(initial=0)
        if not np.isfinite(magnitude):
            break
        if change <= max(tolerance, 4 * np.spacing(magnitude)):
            return Solution(mdp, values, sweeps)
        if is_discounted and sweeps % _SWEEPS_BETWEEN_PRUNING == 0:
            # Action elimination (MacQueen): skip the rows that the error bound proves suboptimal.
            rows, error = rewards + mdp.discounted @ values, change / (1 - mdp.discount)
            rewards = np.where(
                rows < mdp.maximize_rows(rows)[mdp.row_states] - 2 * error, -np.inf, rewards
            )
    raise DivergenceError(
        f"the values still change after {sweeps:,} sweeps: the return is unbounded. "
        "Use a discount below 1."
    )


def policy_iteration(mdp: Mdp) -> Solution:
    """Evaluate the policy exactly, improve it, and repeat until it is stable."""
    row_states = mdp.row_states
    # Start from the uniform policy, which terminates wherever any policy can.
    weights = 1 / np.diff(mdp.first_row)[row_states]
    iterations = 0
    while True:
        iterations += 1
        values = _evaluate_chain(mdp.mix_rows(weights))
        row_values = mdp.rewards + mdp.discounted @ values
        best = mdp.maximize_rows(row_values)
        improved = (best > values + 1e-12 * (1 + np.abs(values)))[row_states]
        greedy = np.flatnonzero(improved & (row_values == best[row_states]))
        updated = np.where(improved, 0.0, weights)
        updated[greedy[np.unique(row_states[greedy], return_index=True)[1]]] = 1.0
        if np.array_equal(updated, weights):
            return Solution(mdp, values, iterations)
        weights = updated


def policy_values(mdp: Mdp, policy: Policy) -> Values:
    """Return the exact expected discounted return of `policy` from each state."""
    return _evaluate_chain(mdp.following(policy))


def _evaluate_chain(chain: Mdp) -> Values:
    if chain.discount >= 1 or not 0 < len(chain.rewards) <= _MAX_DIRECT_SOLVE_STATES:
        return value_iteration(chain).values
    states, values = chain.row_states, np.zeros(len(chain.states))
    system = eye_array(len(states)) - chain.discounted[:, states]
    values[states] = spsolve(system.tocsc(), chain.rewards)
    return values


def horizon_values(mdp: Mdp, horizon: int, discounted: bool = True) -> Values:
    """Return the optimal expected return of episodes truncated after `horizon` actions."""
    matrix = mdp.discounted if discounted else mdp.transitions
    values = np.zeros(len(mdp.states))
    for _ in range(horizon):
        previous, values = values, mdp.maximize_rows(mdp.rewards + matrix @ values)
        if np.array_equal(previous, values):
            break
    return values


def optimal_steps(mdp: Mdp) -> Values:
    """Return each state's minimum expected steps to a goal; infinite if no policy is proper there.

    For a given policy's expected steps, pass `mdp.following(policy)`.
    """
    proper, rows = find_proper_rows(mdp)
    costs = np.where(rows, -mdp.durations, -np.inf)
    shortest_path = replace(mdp, rewards=costs, discounted=mdp.transitions, discount=1.0)
    return np.where(proper, -value_iteration(shortest_path).values, np.inf)


def find_proper_rows(mdp: Mdp) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Mark the states that can reach a goal with probability 1, and the rows that keep that so."""
    proper = np.ones(len(mdp.states), dtype=bool)
    while True:
        safe = mdp.transitions @ proper.astype(float) + mdp.successes >= MIN_PROBABILITY_MASS
        safe &= mdp.transitions @ (~proper).astype(float) == 0
        can_reach = find_goal_ancestors(mdp, safe) & proper
        if np.array_equal(can_reach, proper):
            return proper, safe & proper[mdp.row_states]
        proper = can_reach


def find_goal_ancestors(mdp: Mdp, allowed: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return a mask of the states from which the `allowed` rows can reach a goal."""
    state_count = len(mdp.states)
    goal_parents = np.unique(mdp.row_states[allowed & (mdp.successes > 0)])
    if not len(goal_parents):
        return np.zeros(state_count, dtype=bool)
    rows = np.flatnonzero(allowed)
    shape = state_count, len(allowed)
    incidence = csr_array((np.ones(len(rows)), (mdp.row_states[rows], rows)), shape)
    edges = (incidence @ mdp.transitions).T.tocsr()
    edges.indices, edges.indptr = edges.indices.astype("i"), edges.indptr.astype("i")
    return np.isfinite(dijkstra(edges, indices=goal_parents, unweighted=True, min_only=True))

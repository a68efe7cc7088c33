"""The MDP of one problem's sampled transitions, and its solution by value iteration."""

from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from rrl.agents.planning.finite_horizon import adapt_rows_to_horizon
from rrl.agents.planning.lexicographic import find_goal_first_rows
from rrl.agents.planning.mdp import Mdp
from rrl.agents.planning.sweep import sweep_states
from rrl.agents.reward_transform import RewardTransform
from rrl.core.interfaces import Step
from rrl.core.objective import Objective
from rrl.storage.schema import checkpointed

_GOAL, _FAILURE = -1, -2  # the successor indices of terminating transitions
_MAX_DISCOUNT = 0.999  # so that value iteration converges where a cycle costs nothing
_MAX_DISCOUNT_COST = 0.05  # what discounting may add to a step's cost, as a fraction of the mean
_MAX_SWEEPS = 3000


@checkpointed("labelled_state")
class LabelledState(NamedTuple):
    """The actions tried in a state, with their Q-values.

    `losses` has each action's negative advantage, in units of the cost of one wasted step there.
    Both are NaN for an action whose successors have no known value yet.
    """

    state: Any
    actions: Sequence[Any]
    values: NDArray[np.float64]
    losses: NDArray[np.float64]
    weight: float = 1.0


class EmpiricalModel:
    """Transition counts, so that a stochastic action's value is an expectation."""

    def __init__(
        self, objective: Objective, deterministic: bool, has_goal: bool, horizon: int | None = None
    ) -> None:
        self.objective, self.horizon = objective, horizon  # the declared step limit from state 0
        self.deterministic, self.has_goal = deterministic, has_goal
        self.indices: dict[Any, int] = {}
        self.states: list[Any] = []
        self.rows: list[dict[Any, int]] = []  # for each state, the row of each action tried
        self.expanded: set[int] = set()  # the states in which every legal action was tried
        self.rewarded = False  # an episode ended well or, if there is no goal, a reward was paid
        self.row_states = array("i")
        self.samples = array("i"), array("i"), array("d")  # rows, successors and rewards

    def add_state(self, state: Any) -> int:
        index = self.indices.setdefault(state, len(self.states))
        if index == len(self.states):
            self.states.append(state)
            self.rows.append({})
        return index

    def get_tried_actions(self, state: Any) -> dict[Any, int]:
        return self.rows[self.add_state(state)]

    @property
    def is_complete(self) -> bool:
        return len(self.expanded) == len(self.states)

    def add_transition(self, state: Any, action: Any, step: Step) -> None:
        index = self.add_state(state)
        row = self.rows[index].setdefault(action, len(self.row_states))
        if row == len(self.row_states):
            self.row_states.append(index)
        elif self.deterministic:
            return
        (rows, successors, rewards), (after, reward, terminated, success, _) = self.samples, step
        rows.append(row)
        successors.append(_GOAL if success else _FAILURE if terminated else self.add_state(after))
        rewards.append(reward)
        is_paid_end = terminated and reward > 0 and not self.objective.goal_first
        self.rewarded |= success or is_paid_end if self.has_goal else reward != 0


class ModelSolution:
    """The Q-values of `model` as it is now. `reaches_reward` marks the states that have any."""

    def __init__(self, model: EmpiricalModel) -> None:
        self.model = model
        row_states, rows, successors, rewards = map(np.array, (model.row_states, *model.samples))
        self._state_count, row_count = len(model.states), len(row_states)
        self._edges = row_states[rows], successors
        if model.has_goal:
            is_paid_end = (
                (successors == _FAILURE) & (rewards > 0) & (not model.objective.goal_first)
            )
            targets = row_states[rows[(successors == _GOAL) | is_paid_end]]
            self.reaches_reward = self._find_ancestors(targets)
        else:
            self.reaches_reward = np.bincount(row_states, minlength=self._state_count) > 0
        frontier = np.delete(np.arange(self._state_count), np.fromiter(model.expanded, int))
        # A state with no known path to a reward is a dead end only if it can't reach the frontier.
        is_unknown = np.append(~self.reaches_reward & self._find_ancestors(frontier), [False] * 2)
        is_known = ~is_unknown[successors]
        sample_counts = np.bincount(rows, minlength=row_count)
        rows, successors, rewards = rows[is_known], successors[is_known], rewards[is_known]
        counts = np.bincount(rows, minlength=row_count)
        costs = model.objective.compute_cost(rewards, successors == _GOAL)
        has_costs = model.has_goal and costs.any()
        self._is_free = has_costs & (np.bincount(rows, np.abs(costs), row_count) == 0)
        durations, self._has_costs, self._time_scale = np.ones(len(rewards)), False, 1.0
        if model.objective.goal_first:
            rewards, durations = self._transform_rewards(row_states, rows, successors, rewards)
        step_rewards = np.abs(rewards[successors >= 0])
        self._step_reward = float(step_rewards.mean()) if len(step_rewards) else 0.0
        # Beside a huge goal reward, the usual discount would outweigh the differences in cost.
        goal_reward, min_discount = rewards[successors == _GOAL].max(initial=0), 0
        if goal_reward and self._step_reward:
            min_discount = 1 - _MAX_DISCOUNT_COST * self._step_reward / goal_reward
        self.discount = min(model.objective.discount, max(_MAX_DISCOUNT, min_discount))
        discounts = self.discount**durations
        state_values = self._iterate_values(row_states, rows, successors, rewards, discounts)

        targets = rewards + discounts * np.append(state_values, [0, 0])[successors]
        with np.errstate(invalid="ignore", divide="ignore"):
            self.values = np.bincount(rows, targets, row_count) / counts
            variances = np.bincount(rows, (targets - self.values[rows]) ** 2, row_count) / counts
            self.standard_errors = np.sqrt(variances / counts)
        self.values[2 * counts < sample_counts] = np.nan
        self._last_successors = np.full(row_count, _FAILURE)
        self._last_successors[rows] = successors
        self._labels: dict[Any, LabelledState | None] = {}

    def label_state(self, state: Any) -> LabelledState | None:
        """Return None if no reward is known to be reachable from `state`."""
        if state not in self._labels:
            self._labels[state] = self._compare_actions(state)
        return self._labels[state]

    def sample_best_path(self, state: Any, rng: np.random.Generator, limit: int) -> list[Any]:
        """Return up to `limit` states along a greedy path, with ties broken at random."""
        path: dict[Any, None] = {}
        while state not in path and len(path) < limit and (label := self.label_state(state)):
            path[state] = None
            action = label.actions[int(rng.choice(np.flatnonzero(label.losses == 0)))]
            if (
                successor := self._last_successors[self.model.get_tried_actions(state)[action]]
            ) < 0:
                break
            state = self.model.states[successor]
        return list(path)

    def _transform_rewards(
        self,
        row_states: NDArray[np.int32],
        rows: NDArray[np.int32],
        successors: NDArray[np.int32],
        rewards: NDArray[np.float64],
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return each sample's reward and duration. Where durations can't express the objective,
        the model is solved exactly, and an action costs 0 if it is optimal and 1 otherwise.
        """
        objective, successes = self.model.objective, successors == _GOAL
        is_dead_end = ~np.append(self.reaches_reward, [False, True])[successors]
        is_risky = not self.model.deterministic and bool(is_dead_end.any())
        costs = objective.compute_cost(rewards, successes)
        transform = RewardTransform.fit(objective, objective.discount, costs, is_risky)
        self._has_costs, self._time_scale = bool(costs.any()), transform.cost_duration
        if transform.distorts_costs(costs) or (self.model.horizon and len(np.unique(costs)) > 1):
            mdp, mdp_rows = self._build_mdp(row_states, rows, successors, rewards)
            is_optimal = find_goal_first_rows(mdp, objective)
            if self.model.horizon:
                is_optimal = adapt_rows_to_horizon(mdp, is_optimal, objective, self.model.horizon)
            costs = np.where(is_optimal[mdp_rows], 0.0, 1.0)
            transform = RewardTransform.fit(objective, objective.discount, costs, is_risky)
            rewards = successes * objective.goal_reward - costs
        return transform.transform_steps(rewards, successes)

    def _build_mdp(
        self,
        row_states: NDArray[np.int32],
        rows: NDArray[np.int32],
        successors: NDArray[np.int32],
        rewards: NDArray[np.float64],
    ) -> tuple[Mdp, NDArray[np.int64]]:
        """Return the maximum-likelihood MDP without actions' names, and each sample's row in it."""
        stride = len(row_states)
        keys = row_states[rows].astype(np.int64) * stride + rows
        keys, mdp_rows, counts = np.unique(keys, return_inverse=True, return_counts=True)
        weights, is_inner = 1 / counts[mdp_rows], successors >= 0
        indices = mdp_rows[is_inner].astype(np.int32), successors[is_inner]
        matrix = csr_array((weights[is_inner], indices), shape=(len(keys), self._state_count))
        mdp = Mdp(
            states=self.model.states,
            index=self.model.indices,
            first_row=np.searchsorted(keys // stride, np.arange(self._state_count + 1)),
            row_actions=[None] * len(keys),
            transitions=matrix,
            discounted=matrix,
            rewards=np.bincount(mdp_rows, rewards) / counts,
            durations=np.ones(len(keys)),
            successes=np.bincount(mdp_rows, successors == _GOAL) / counts,
            discount=1.0,
        )
        return mdp, mdp_rows

    def _find_ancestors(self, targets: NDArray[np.integer]) -> NDArray[np.bool_]:
        (sources, successors), root = self._edges, self._state_count
        if not len(targets):
            return np.zeros(root, bool)
        is_inner = successors >= 0
        reversed_edges = (
            np.concatenate([successors[is_inner], np.full(len(targets), root)]).astype(np.int32),
            np.concatenate([sources[is_inner], targets]).astype(np.int32),
        )
        weights = np.ones(len(reversed_edges[0]))
        graph = csr_array((weights, reversed_edges), shape=(root + 1, root + 1))
        reached = np.zeros(root + 1, bool)
        reached[breadth_first_order(graph, root, return_predecessors=False)] = True
        return reached[:-1]

    def _iterate_values(
        self,
        row_states: NDArray[np.int32],
        rows: NDArray[np.int32],
        successors: NDArray[np.int32],
        rewards: NDArray[np.float64],
        discounts: NDArray[np.float64],
    ) -> NDArray[np.float64]:
        counts, is_inner = np.bincount(rows, minlength=len(row_states)), successors >= 0
        order = np.flatnonzero(counts)
        order = order[np.argsort(row_states[order], kind="stable")]
        weights = (discounts / counts[rows])[is_inner], (rows[is_inner], successors[is_inner])
        matrix = csr_array(weights, shape=(len(row_states), self._state_count))[order]
        mean_rewards = np.bincount(rows, rewards, len(row_states))[order] / counts[order]
        first_rows = np.searchsorted(row_states[order], np.arange(self._state_count + 1))
        values = np.full(self._state_count, mean_rewards.min(initial=0) / (1 - self.discount))
        arrays = matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data
        for iteration in range(_MAX_SWEEPS):
            change = sweep_states(values, first_rows, mean_rewards, *arrays, iteration % 2 == 0)
            magnitudes = np.abs(values[self.reaches_reward])
            if change <= 1e-8 * (
                magnitudes.min(initial=1) if self._has_costs else magnitudes.max(initial=0)
            ):
                break
        return values

    def _compare_actions(self, state: Any) -> LabelledState | None:
        index = self.model.indices.get(state, self._state_count)
        if index >= self._state_count or not self.reaches_reward[index]:
            return None
        tried = {a: row for a, row in self.model.rows[index].items() if row < len(self.values)}
        rows = list(tried.values())
        values, errors = self.values[rows], self.standard_errors[rows]
        if not len(known := np.flatnonzero(values == values)):
            return None
        best = known[values[known].argmax()]
        step_cost = self._time_scale * (1 - self.discount) * abs(values[best]) + self._step_reward
        gaps = values[best] - values - np.hypot(errors, errors[best])  # beyond the sampling error
        losses = np.maximum(gaps / max(step_cost, 1e-300), 0)
        losses[losses < 1e-3] = 0
        # A free action that makes no progress loses almost no value, but can repeat for ever.
        is_idle = self._is_free[rows] & (values < values[best] - 1e-7 * abs(values[best]))
        losses[is_idle] = np.maximum(losses[is_idle], 1)
        return LabelledState(state, list(tried), values, losses)

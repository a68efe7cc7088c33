"""Goal-based policies (Rajendran and Huber, Definition 1)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import spsolve

from rrl.agents.planning import Mdp, enumerate_model
from rrl.core.interfaces import Model, Policy, Step
from rrl.core.objective import get_objective
from rrl.logic.errors import RrlError
from rrl.logic.state import State

type Floats = NDArray[np.float64]
type Indices = NDArray[np.int64]
type Mask = NDArray[np.bool_]

MAX_POLICY_STATES = 100_000
GOAL_DISCOUNT = 0.98
SLACK_STEPS = 0.75  # below 1, so that an action that wastes a step is never equivalent
TOLERANCE = 1e-9  # relative, on goal probabilities and costs


@dataclass(frozen=True, eq=False)
class GoalPolicy:
    """A policy over the enumerated states of one task. It terminates where it has no action."""

    world: Any  # the caller's model, of whatever type
    mdp: Mdp  # unlike a planner's, it includes the terminal states
    weights: Floats  # the probability of each row's action
    goals: Mask
    name: str = "policy"

    @property
    def states(self) -> Sequence[Any]:
        return self.mdp.states

    def get_action_probabilities(self, state: Any) -> dict[Any, float]:
        """Return the non-zero action probabilities in `state`."""
        pairs = zip(self.mdp.actions(state), self.weights[self.mdp.get_rows(state)], strict=True)
        return {action: float(probability) for action, probability in pairs if probability}

    @cached_property
    def chain(self) -> csr_array:
        """The state transition matrix under the policy."""
        rows = np.arange(len(self.weights))
        shape = len(self.states), len(rows)
        return csr_array((self.weights, (self.mdp.row_states, rows)), shape) @ self.mdp.transitions

    @cached_property
    def costs(self) -> Floats:
        return compute_costs(self.world, self.mdp, self.goals)

    @cached_property
    def is_shortest_path(self) -> bool:
        """Whether steps alone rank actions: the task has no dead end, and its costs are equal."""
        uniform = replace(self, weights=np.ones(len(self.weights)))
        has_dead_end = np.isinf(compute_distances(uniform.chain, self.goals)).any()
        return not has_dead_end and np.allclose(self.costs, self.costs[0], TOLERANCE, 0)

    @cached_property
    def outcomes(self) -> tuple[Floats, Floats]:
        """Each state's goal probability and expected cost under the policy."""
        costs = np.bincount(self.mdp.row_states, self.weights * self.costs, len(self.goals))
        return evaluate_chain(self.chain, self.goals, costs)


def compute_costs(world: Model, mdp: Mdp, goals: Mask) -> Floats:
    """Return the expected cost of each row of an MDP from `enumerate_task`."""
    objective, successes = get_objective(world, mdp.states[0]), mdp.transitions @ goals
    costs = objective.compute_cost(mdp.rewards, successes)
    return np.where(np.abs(costs) <= 4 * np.spacing(np.abs(mdp.rewards)), 0.0, costs)


def evaluate_chain(chain: csr_array, goals: Mask, costs: Floats) -> tuple[Floats, Floats]:
    """Return the probability of a goal, and the expected total of `costs` while it is reachable."""
    live = np.flatnonzero(np.isfinite(compute_distances(chain, goals)))
    values = np.zeros((len(goals), 2))
    matrix = (eye_array(len(live)) - chain[live][:, live]).tocsc()
    values[live] = spsolve(matrix, np.column_stack([goals, costs])[live])
    return values[:, 0], values[:, 1]


def compute_goal_values(chain: csr_array, goals: Mask, discount: float = GOAL_DISCOUNT) -> Floats:
    """Return each state's expectation of `discount` to the power of the steps to a goal."""
    values = goals.astype(float)
    for _ in range(2000 + len(goals)):
        previous, values = values, np.where(goals, 1.0, discount * (chain @ values))
        if np.all(values - previous <= 1e-7 * values):
            break
    return values


def compute_distances(graph: csr_array, targets: Mask) -> Floats:
    """Return the fewest edges from each state to any of `targets`; infinity if there is no path."""
    return dijkstra(graph.T, indices=np.flatnonzero(targets), unweighted=True, min_only=True)


class _ExplicitTerminalModel:
    """A model whose terminal states are ordinary states without actions, so they are enumerated."""

    def __init__(self, model: Model) -> None:
        self.model, self.discount = model, model.discount
        self.is_goal: dict[Any, bool] = {}  # for each terminal state

    def actions(self, state: Any) -> Sequence[Any]:
        return () if state in self.is_goal else self.model.actions(state)

    def outcomes(self, state: Any, action: Any) -> list[tuple[float, Step]]:
        outcomes = self.model.outcomes(state, action)
        self.is_goal.update((step.state, step.success) for _, step in outcomes if step.terminated)
        return [(p, Step(step.state, step.reward, False)) for p, step in outcomes]


def enumerate_task(world: Model, starts: Iterable[Any]) -> tuple[Mdp, Mask]:
    """Return the MDP of the states reachable from `starts`, and the mask of its goal states."""
    model = _ExplicitTerminalModel(world)
    mdp = enumerate_model(model, starts, MAX_POLICY_STATES)
    return mdp, np.array([model.is_goal.get(state, False) for state in mdp.states])


def goal_policy(
    world: Model,
    policy: Policy,
    starts: State | Iterable[Any],
    name: str = "policy",
    slack: float | None = SLACK_STEPS,
) -> GoalPolicy:
    """Tabulate `policy` on every state that is reachable from `starts`.

    Tie-breaking differs between tasks, which obscures their common structure. So unless `slack`
    is None, the result is uniform over the actions whose expected steps to the goal, under
    `policy`, are within `slack` of those of its action, and that neither lower the probability
    of the goal nor raise the expected cost.
    """
    mdp, goals = enumerate_task(world, [starts] if isinstance(starts, State) else starts)
    weights = [*policy.probabilities(s, actions) for s in mdp.states if (actions := mdp.actions(s))]
    base = GoalPolicy(world, mdp, np.array(weights, dtype=float), goals, name)
    values = compute_goal_values(base.chain, goals)
    if not values[~goals].any():
        raise RrlError("the policy reaches no goal from any state of this task", name)
    if slack is None:
        return base
    state_values, action_values = values[mdp.row_states], GOAL_DISCOUNT * (mdp.transitions @ values)
    thresholds = state_values * GOAL_DISCOUNT**slack * (1 - 1e-6)
    is_equivalent = (action_values >= thresholds) & (state_values > 0)
    if not base.is_shortest_path:
        (probabilities, costs), states = base.outcomes, mdp.row_states
        is_equivalent &= mdp.transitions @ probabilities >= probabilities[states] * (1 - TOLERANCE)
        if np.ptp(base.costs) > TOLERANCE * np.abs(base.costs).max():  # else steps measure cost
            max_costs = costs + TOLERANCE * np.abs(costs)
            is_equivalent &= base.costs + mdp.transitions @ costs <= max_costs[states]
    counts = np.bincount(mdp.row_states, is_equivalent, len(values))[mdp.row_states]
    # No single action need match a stochastic policy on every criterion.
    fallback = base.weights * (state_values > 0)
    return replace(base, weights=np.where(counts, is_equivalent / np.maximum(counts, 1), fallback))

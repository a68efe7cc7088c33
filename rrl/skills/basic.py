"""The basic policy of one task (Rajendran and Huber, section III), solved or learned."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from rrl.agents.planning import enumerate_model
from rrl.agents.planning.lexicographic import solve_objective
from rrl.agents.td import QLearning
from rrl.core.exploration import Boltzmann, EpsilonGreedy
from rrl.core.interfaces import Policy
from rrl.core.objective import Objective, get_objective
from rrl.logic.errors import RrlError
from rrl.skills.homomorphisms.policies import MAX_POLICY_STATES, compute_costs, enumerate_task
from rrl.values.table import Table
from rrl.worlds.domain import Domain

# The training budget, for each state-action pair.
_STOCHASTIC_STEPS, _DETERMINISTIC_STEPS = 200, 30
_TEMPERATURES = np.geomspace(0.05, 0.004, 10)  # fractions of the largest absolute reward
_NO_GOAL_MESSAGE = "no goal can be reached in this task, so it has no goal-based policy"


def solve_basic(world: Domain, starts: Iterable[Any]) -> Policy:
    """Return a policy that is optimal for the objective of each of `starts`."""
    groups: dict[Objective, list[Any]] = {}
    for start in starts:
        groups.setdefault(get_objective(world, start), []).append(start)
    table = Table()
    for objective, group in groups.items():
        mdp = enumerate_model(world, group, MAX_POLICY_STATES)
        if not mdp.successes.any():
            raise RrlError(_NO_GOAL_MESSAGE)
        table.rows |= solve_objective(mdp, objective).q.rows
    return EpsilonGreedy(table, 0.0)


def learn_basic(world: Domain, starts: Iterable[Any], seed: int = 0) -> tuple[Policy, int]:
    """Run Q-learning with exploring starts and annealing. Return the policy and the step count.

    If the discounted return isn't the task's objective, return `solve_basic`'s policy and 0.
    """
    starts = list(starts)
    mdp, goals = enumerate_task(world, starts)
    if not goals.any():
        raise RrlError(_NO_GOAL_MESSAGE)
    is_deterministic = mdp.transitions.nnz == len(mdp.rewards)
    # With no costs and no chance, the goal-first order and any discount prefer the shortest plan.
    is_shortest_path = is_deterministic and not compute_costs(world, mdp, goals).any()
    for objective in {get_objective(world, start) for start in starts}:
        if objective.discount != world.discount or (objective.goal_first and not is_shortest_path):
            return solve_basic(world, starts), 0
    states = [state for state in mdp.states if mdp.actions(state)]
    pairs = ((state, action) for state in states for action in mdp.actions(state))
    rewards = {step.reward for pair in pairs for _, step in world.outcomes(*pair)}
    reward_scale = max(map(abs, rewards)) or 1.0
    exploration = Boltzmann(Table(initial=max(0.0, *rewards)))  # optimistic initial values
    learner = QLearning(world, seed, exploration=exploration)
    steps = len(mdp.rewards) * (_DETERMINISTIC_STEPS if is_deterministic else _STOCHASTIC_STEPS)
    for temperature in _TEMPERATURES:
        exploration.temperature = reward_scale * float(temperature)
        shuffled = [states[index] for index in learner.rng.permutation(len(states))]
        learner.learn(shuffled, steps=1 + steps // len(_TEMPERATURES))
    return learner.policy, learner.steps

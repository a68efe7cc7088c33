"""Sampled transitions as arrays, and a nearest-neighbour model of their dynamics."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from rrl.agents.episodic import generate_initial_states
from rrl.core.episodes import run_episode
from rrl.core.exploration import Uniform
from rrl.core.interfaces import Environment, Policy, Transition
from rrl.logic.errors import RrlError
from rrl.transfer.tasks import Task

NEIGHBOUR_COUNT = 5
type Array = NDArray[np.float64]
type Transitions = Iterable[Transition]


def collect(
    world: Environment, count: int, policy: Policy | None = None, seed: int = 0
) -> list[Transition]:
    """Return `count` transitions from episodes of `policy`, by default the uniform policy."""
    rng, steps = np.random.default_rng(seed), list[Transition]()
    initial_states = generate_initial_states(world, (), None, rng)
    while len(steps) < count:
        state = next(initial_states)
        horizon = min(world.horizon(state), count - len(steps))
        if not run_episode(world, policy or Uniform(), state, rng, steps.append, horizon).steps:
            raise RrlError("can't collect samples: an episode ended before its first step")
    return steps


def compute_scales(values: Array) -> Array:
    """Return each column's standard deviation, or 1 for a constant column."""
    return np.asarray(np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1.0))


class Samples:
    """A task's transitions as arrays. An effect is each variable's change, and then the reward."""

    def __init__(self, task: Task, transitions: Transitions) -> None:
        self.transitions = list(transitions)
        if not self.transitions:
            raise RrlError(f"there are no samples of {task.name}")
        states, actions, rewards, next_states, *_ = zip(*self.transitions, strict=True)
        task.require_names("action", dict.fromkeys(actions))
        for state in (*states, *next_states):
            if not isinstance(state, tuple) or len(state) != len(task.variables):
                names = ", ".join(task.variables)
                raise RrlError(f"the sampled state {state} is not a state of {task.name} ({names})")
        self.states = np.array(states, dtype=float)
        self.effects = np.column_stack([np.array(next_states) - self.states, rewards])
        if not np.isfinite(self.effects).all():
            raise RrlError(f"a sample of {task.name} holds a number that is not finite")
        indices = np.array([task.actions.index(action) for action in actions])
        self.rows = {action: np.flatnonzero(indices == i) for i, action in enumerate(task.actions)}
        self.actions = [action for action, rows in self.rows.items() if len(rows)]  # those sampled


class NeighbourModel(Samples):
    """Predicts an action's effect from its samples in the nearest states."""

    def __init__(self, task: Task, transitions: Transitions) -> None:
        super().__init__(task, transitions)
        self._scales = compute_scales(self.states)
        self._trees = {a: KDTree(self.states[self.rows[a]] / self._scales) for a in self.actions}

    def predict(self, states: Array, action: Any) -> Array:
        """Return the sampled effects of `action`, indexed by state and neighbour."""
        tree = self._trees[action]
        nearest = tree.query(states / self._scales, range(1, min(NEIGHBOUR_COUNT, tree.n) + 1))[1]
        return np.asarray(self.effects[self.rows[action][nearest]])

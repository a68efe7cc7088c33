import numpy as np
import pytest

from rrl.core.interfaces import Step, sample_index


class TabularMdp:
    """An MDP from {state: {action: [(probability, next state or None, reward, duration)]}}."""

    def __init__(self, table, discount=0.9, horizon=50):
        self.table, self.discount, self._horizon = table, discount, horizon

    def reset(self, *, seed=None):
        return next(iter(self.table))

    def horizon(self, state):
        return self._horizon

    def actions(self, state):
        return list(self.table.get(state, ()))

    def outcomes(self, state, action):
        return [
            (
                probability,
                Step(next_state, reward, next_state is None, next_state is None, *duration),
            )
            for probability, next_state, reward, *duration in self.table[state][action]
        ]

    def step(self, state, action, rng):
        outcomes = self.outcomes(state, action)
        return outcomes[sample_index([probability for probability, _ in outcomes], rng)][1]


@pytest.fixture(scope="session")
def make_mdp():
    return TabularMdp


@pytest.fixture(scope="session")
def make_random_mdp():
    def make_world(seed, state_count=8):
        rng = np.random.default_rng(seed)

        def draw_outcomes():
            next_states = rng.choice([None, *range(state_count)], 2, replace=False)
            probability = rng.choice([0.25, 0.5])
            rewards = rng.integers(-2, 3, 2).tolist()
            return list(zip((probability, 1 - probability), next_states, rewards, strict=True))

        action_counts = rng.integers(0, 4, state_count) + (np.arange(state_count) == 0)
        return TabularMdp(
            {s: {a: draw_outcomes() for a in range(action_counts[s])} for s in range(state_count)}
        )

    return make_world


@pytest.fixture(scope="session")
def corridor():
    """Cells 0 to 3. A move succeeds with probability 0.8; moving right from 3 has reward 1."""

    def list_outcomes(cell, target):
        return [
            (0.8, None if target == 4 else max(target, 0), float(target == 4)),
            (0.2, cell, 0.0),
        ]

    return TabularMdp(
        {c: {"left": list_outcomes(c, c - 1), "right": list_outcomes(c, c + 1)} for c in range(4)}
    )

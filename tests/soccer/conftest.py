import numpy as np
import pytest

from rrl.core.interfaces import Step


class Doors:
    """A user-defined task: open the door with the highest prize, or wait for new prizes."""

    discount = 1.0

    def __init__(self, count, sign=1):
        self.name, self.sign = f"doors{count}", sign
        doors = [f"d{n}" for n in range(count)]
        self.objects = {"door": doors}
        self.variables = [f"prize({door})" for door in doors]
        self.action_names = ["wait", *(f"open({door})" for door in doors)]
        self.bounds = [0.0] * count, [1.0] * count

    def reset(self, *, seed=None):
        return tuple(np.random.default_rng(seed).random(len(self.variables)).tolist())

    def actions(self, state):
        return self.action_names

    def horizon(self, state):
        return 20

    def step(self, state, action, rng):
        if action == "wait":
            return Step(tuple(rng.random(len(state)).tolist()), 0.0, False)
        return Step(state, self.sign * state[self.action_names.index(action) - 1], True)


@pytest.fixture(scope="session")
def doors():
    return Doors

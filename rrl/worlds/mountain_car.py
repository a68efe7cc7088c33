"""Mountain Car, on one axis (2D) or on two (3D, after Taylor, Kuhlmann and Stone, 2008)."""

import math
from typing import Literal

import numpy as np
from numpy.random import Generator

from rrl.core.hyperparameters import validate_hyperparameters
from rrl.core.interfaces import Step
from rrl.logic.errors import IllegalActionError
from rrl.worlds.simulator import Simulator

LEFT, RIGHT, GOAL, MAX_SPEED = -1.2, 0.6, 0.5, 0.07
FORCE, GRAVITY = 0.001, 0.0025
_VARIABLES = {2: ("position", "speed"), 3: ("x", "x_speed", "y", "y_speed")}
_THROTTLES: dict[int, dict[str, tuple[int, ...]]] = {
    2: {"coast": (0,), "left": (-1,), "right": (1,)},
    3: {"coast": (0, 0), "west": (-1, 0), "east": (1, 0), "south": (0, -1), "north": (0, 1)},
}


def _integrate_axis(position: float, speed: float, throttle: int) -> tuple[float, float]:
    speed += FORCE * throttle - GRAVITY * math.cos(3 * position)
    speed = min(max(speed, -MAX_SPEED), MAX_SPEED)
    position += speed
    if LEFT < position < RIGHT:
        return position, speed
    return min(max(position, LEFT), RIGHT), 0.0


class MountainCar(Simulator):
    """Starts at rest near the valley floor, and terminates when every position is at least 0.5.

    At either position bound, the speed is set to 0.
    """

    discount = 1.0
    continuous = has_goal = True
    max_steps = 4000

    @validate_hyperparameters
    def __init__(self, dimensions: Literal[2, 3] = 2) -> None:
        self.name = f"mountain-car-{dimensions}d"
        self.variables = _VARIABLES[dimensions]
        self._axis_count, self._throttles = dimensions - 1, _THROTTLES[dimensions]
        self.action_names = tuple(self._throttles)
        self.bounds = (LEFT, -MAX_SPEED) * self._axis_count, (RIGHT, MAX_SPEED) * self._axis_count

    def reset(self, *, seed: int | None = None) -> tuple[float, ...]:
        positions = np.random.default_rng(seed).uniform(-0.6, -0.4, self._axis_count).tolist()
        return tuple(*(position, 0.0) for position in positions)

    def actions(self, state: tuple[float, ...]) -> tuple[str, ...]:
        return self.action_names if min(state[::2]) < GOAL else ()

    def step(self, state: tuple[float, ...], action: str, rng: Generator | None = None) -> Step:
        if action not in self.actions(state):
            raise IllegalActionError(f"{action!r} is not a legal action in this state")
        next_state: tuple[float, ...] = ()
        for axis, throttle in enumerate(self._throttles[action]):
            next_state += _integrate_axis(state[2 * axis], state[2 * axis + 1], throttle)
        arrived = min(next_state[::2]) >= GOAL
        return Step(next_state, -1.0, arrived, arrived)

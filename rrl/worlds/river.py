"""The boat problem, after Lazaric, Restelli and Bonarini. Its constants are rrl's choices."""

import math
from collections.abc import Sequence

from numpy.random import Generator

from rrl.core.hyperparameters import validate_hyperparameters
from rrl.core.interfaces import Step
from rrl.logic.errors import IllegalActionError, RrlError
from rrl.worlds.simulator import Simulator

SPEED, NOISE, QUAY_RADIUS = 0.1, 0.01, 0.1
STEP_REWARD, SAND_REWARD, QUAY_REWARD = -0.2, -2.0, 10.0
HEADINGS = {"north": 90, "north_east": 45, "east": 0, "south_east": -45, "south": -90}

type Position = tuple[float, float]
type Box = Sequence[float]  # west, east, south, north


class River(Simulator):
    """Cross the unit square from a random point on the west bank. The east bank is terminal.

    `currents` is the northward drift per step in strips of equal width, from west to east.
    `quay` is the y coordinate of the goal.
    """

    name = "river"
    discount = 0.99
    continuous = has_goal = True
    max_steps = 50
    variables = ("x", "y")
    action_names = tuple(HEADINGS)
    bounds = (0.0, 0.0), (1.0, 1.0)

    @validate_hyperparameters
    def __init__(
        self, currents: Sequence[float] = (0.0,), quay: float = 0.5, sandbanks: Sequence[Box] = ()
    ) -> None:
        if len(currents) == 0:
            raise RrlError(f"currents must be a sequence of at least one number, not {currents!r}")
        self.currents, self.quay, self.sandbanks = currents, quay, sandbanks

    def reset(self, *, seed: int | None = None) -> Position:
        return 0.0, self._reseed_rng(seed).random()

    def actions(self, state: Position) -> Sequence[str]:
        return self.action_names if state[0] < 1 else ()

    def step(self, state: Position, action: str, rng: Generator | None = None) -> Step:
        if action not in self.actions(state):
            raise IllegalActionError(f"{action!r} is not a legal action in this state")
        (x, y), angle = state, math.radians(HEADINGS[action])
        east, north = (rng or self._rng).normal(0, NOISE, 2).tolist()
        north += SPEED * math.sin(angle) + self.currents[int(x * len(self.currents))]
        x, y = min(max(x + east + SPEED * math.cos(angle), 0.0), 1.0), min(max(y + north, 0.0), 1.0)
        is_on_sandbank = any(w <= x <= e and s <= y <= n for w, e, s, n in self.sandbanks)
        is_at_quay = x == 1 and abs(y - self.quay) <= QUAY_RADIUS
        reward = STEP_REWARD + SAND_REWARD * is_on_sandbank + QUAY_REWARD * is_at_quay
        return Step((x, y), reward, x == 1, is_at_quay)

"""The base class of the soccer environments."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from annotated_types import Interval
from numpy.random import Generator

from rrl.core.interfaces import Step
from rrl.logic.errors import IllegalActionError, RrlError
from rrl.logic.terms import Term
from rrl.worlds.simulator import Simulator
from rrl.worlds.soccer.physics import BALL, HEADING, POSITION, Bodies, normalize

TILINGS, TILE_METRES, TILE_DEGREES = 32, 3.0, 10.0
_MAX_ACTION_CYCLES = 300  # a player reaches a free ball long before this

type TeamSize = Annotated[int, Interval(ge=2, le=11), "an integer from 2 to 11"]
type OpponentCount = Annotated[int, Interval(ge=1, le=11), "an integer from 1 to 11"]


class GameState(tuple[float, ...]):
    """The state variables that the ball holder observes. Equality ignores the attributes."""

    bodies: Bodies  # the true positions and velocities
    clock: int  # the cycle counter of the game's termination rule
    is_terminal: bool


class Game(Simulator, ABC):
    """An SMDP in which the ball holder chooses the action. Durations are in cycles of 100 ms.

    `variables` names a state's components, and `objects` lists their arguments by type. With
    `noisy_vision`, other players' positions are quantised as by the RoboCup server.
    """

    name: str
    discount = 1.0
    variables: tuple[Term, ...]
    action_names: tuple[Term, ...]
    objects: dict[str, tuple[str, ...]]
    field: tuple[complex, complex]  # opposite corners
    goal: tuple[complex, ...] = ()  # the goalposts
    _default_seed = 0

    def __init__(self, team_size: int, opponent_count: int, noisy_vision: bool) -> None:
        self.first_opponent, self.noisy_vision = team_size + 1, noisy_vision
        # After a step, the first `duration` rows hold the bodies' positions in each cycle.
        self.frames = np.zeros((_MAX_ACTION_CYCLES, 1 + team_size + opponent_count), complex)
        self._kernel_rng = np.zeros(1, np.uint64)

    @abstractmethod
    def _sample_positions(self, rng: Generator) -> Sequence[complex]:
        """Return the initial positions of the ball and the players."""

    @abstractmethod
    def _simulate_action(self, bodies: Bodies, action_index: int, clock: int) -> Step:
        """Simulate one action, updating `bodies` in place."""

    @abstractmethod
    def _compute_features(self, bodies: Bodies, clock: int) -> np.ndarray: ...

    def _make_state(self, bodies: Bodies, clock: int, is_terminal: bool) -> GameState:
        state = GameState(self._compute_features(bodies, clock).tolist())
        state.bodies, state.clock, state.is_terminal = bodies, clock, is_terminal
        return state

    def reset(self, *, seed: int | None = None) -> GameState:
        rng = self._reseed_rng(seed)
        bodies = np.zeros((self.frames.shape[1], 4), complex)
        bodies[:, POSITION] = self._sample_positions(rng)
        bodies[:, HEADING] = list(map(normalize, bodies[BALL, POSITION] - bodies[:, POSITION]))
        self._kernel_rng[0] = rng.integers(2**53)
        return self._start_episode(bodies)

    def _start_episode(self, bodies: Bodies) -> GameState:
        return self._make_state(bodies, 0, False)

    def actions(self, state: GameState) -> Sequence[Term]:
        return () if state.is_terminal else self.action_names

    def step(self, state: GameState, action: Term, rng: Generator | None = None) -> Step:
        sizes = len(self.variables), self.frames.shape[1]  # the kernels do no bounds checking
        if type(state) is not GameState or (len(state), len(state.bodies)) != sizes:
            raise RrlError(f"state must come from reset() or step() of {self.name}")
        if state.is_terminal or action not in self.action_names:
            raise IllegalActionError(f"{action} is not legal in this state of {self.name}")
        self._kernel_rng[0] = int((rng or self._rng).random() * 2**53)
        action_index = self.action_names.index(action)
        return self._simulate_action(state.bodies.copy(), action_index, state.clock)

    @property
    def bounds(self) -> tuple[list[float], list[float]]:
        """The state variables' lower and upper bounds, in degrees or metres."""
        diagonal = abs(self.field[1] - self.field[0])
        highs = [180.0 if "angle" in name.name else diagonal for name in self.variables]
        return [0.0] * len(highs), highs

    @property
    def tiling(self) -> dict[str, Any]:
        """The published one-dimensional tilings, for `Cmac(game, **game.tiling)`."""
        widths = [TILE_DEGREES if "angle" in name.name else TILE_METRES for name in self.variables]
        tiles = [high / width for high, width in zip(self.bounds[1], widths, strict=True)]
        return {"tilings": TILINGS, "tiles": tiles, "groups": [[n] for n in range(len(tiles))]}

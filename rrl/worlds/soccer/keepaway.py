"""Keepaway (Stone, Sutton and Kuhlmann), Giveaway, and the fixed baseline policies."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from annotated_types import Interval
from numpy.random import Generator

from rrl.core.hyperparameters import validate_hyperparameters
from rrl.core.interfaces import Policy, Step
from rrl.logic.terms import Term, term
from rrl.storage.schema import checkpointed
from rrl.worlds.soccer.game import Game, GameState, OpponentCount, TeamSize
from rrl.worlds.soccer.keepaway_kernel import KICK_OFF, compute_features, simulate_action
from rrl.worlds.soccer.physics import Bodies

HOLD = term("hold")
CORNER_SIZE = 3.0  # metres per side of a start region
BALL_INSET = 4.0  # metres from both lines of a keeper's corner

type FieldSide = Annotated[float, Interval(ge=15, le=100), "a number of metres from 15 to 100"]


class Keepaway(Game):
    """The reward is 1 per cycle that the keepers keep the ball in a square of `side` metres.

    `k1` has the ball; the other keepers and the takers are numbered by their distance from `k1`.
    """

    reward_per_cycle = 1.0
    max_steps = 3000  # cycles

    @validate_hyperparameters
    def __init__(
        self,
        keepers: TeamSize = 3,
        takers: OpponentCount = 2,
        side: FieldSide = 20.0,
        noisy_vision: bool = False,
    ) -> None:
        super().__init__(keepers, takers, noisy_vision)
        self.name = f"{type(self).__name__.lower()}/{keepers}v{takers}"
        self.keepers, self.takers, self.side = keepers, takers, float(side)
        self.field = -side / 2 * (1 + 1j), side / 2 * (1 + 1j)
        teammates = tuple(f"k{n}" for n in range(2, keepers + 1))
        opponents = tuple(f"t{n}" for n in range(1, takers + 1))
        self.objects = {"teammate": teammates, "taker": opponents}
        self.action_names = (HOLD, *(term("pass", teammate) for teammate in teammates))
        self.variables = (
            *(term("dist", "k1", target) for target in ("c", *teammates, *opponents)),
            *(term("dist", player, "c") for player in teammates + opponents),
            *(term(name, player) for name in ("min_dist", "min_angle") for player in teammates),
        )

    def _sample_positions(self, rng: Generator) -> Sequence[complex]:
        corner = (self.side - CORNER_SIZE) / 2 * (1 + 1j)
        centres = [corner * (1j, -1, -1j)[n] for n in rng.permutation(3)[: self.keepers]]
        centres += [0j] * (self.keepers - 3) + [corner] * self.takers
        offsets = rng.uniform(-CORNER_SIZE / 2, CORNER_SIZE / 2, 2 * len(centres)).view(complex)
        ball = centres[0] * (self.side - 2 * BALL_INSET) / (self.side - CORNER_SIZE)
        return [ball, *(centres + offsets)]

    def _start_episode(self, bodies: Bodies) -> GameState:
        """An episode starts when a keeper first reaches the ball; earlier cycles don't count."""
        return self._simulate_action(bodies, KICK_OFF, 0).state

    def _simulate_action(self, bodies: Bodies, action_index: int, clock: int) -> Step:
        first_taker, rng = self.first_opponent, self._kernel_rng
        duration, clock, terminated = simulate_action(
            bodies, first_taker, self.side, action_index, clock, rng, self.frames
        )
        state = self._make_state(bodies, clock, terminated)
        return Step(state, duration * self.reward_per_cycle, terminated, False, duration)

    def _compute_features(self, bodies: Bodies, clock: int) -> np.ndarray:
        return compute_features(bodies, self.first_opponent, self.noisy_vision)


class Giveaway(Keepaway):
    """Keepaway with a reward of -1 per cycle."""

    reward_per_cycle = -1.0


@checkpointed("always_hold")
class AlwaysHold(Policy):
    def probabilities(self, state: GameState, actions: Sequence[Term]) -> list[float]:
        return [float(action == HOLD) for action in actions]


@checkpointed("hand_coded", "game danger weight")
class HandCoded(Policy):
    """Hold until a taker is within `danger` metres, then pass to the most open teammate.

    A teammate's openness is its `min_angle` plus `weight` times its `min_dist`.
    """

    @validate_hyperparameters
    def __init__(self, game: Keepaway, danger: float = 5.0, weight: float = 3.0) -> None:
        self.game, self.danger, self.weight = game, danger, weight

    def probabilities(self, state: GameState, actions: Sequence[Term]) -> list[float]:
        teammate_count, action_index = self.game.keepers - 1, 0
        if state[1 + teammate_count] <= self.danger:
            openness = state[-2 * teammate_count :]
            lanes = zip(openness[:teammate_count], openness[teammate_count:], strict=True)
            scores = [self.weight * distance + angle for distance, angle in lanes]
            action_index = 1 + scores.index(max(scores))
        return [float(action == self.game.action_names[action_index]) for action in actions]

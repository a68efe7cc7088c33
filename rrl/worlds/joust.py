"""Knight's Joust (Taylor and Stone, 2007): cross the board without colliding with the opponent."""

import math
from functools import cache

from numpy.random import Generator

from rrl.core.interfaces import Step
from rrl.logic.errors import IllegalActionError
from rrl.logic.terms import Term, term
from rrl.storage.schema import checkpointed
from rrl.worlds.simulator import Simulator

BOARD_SIZE = 25
FORWARD_REWARD = GOAL_REWARD = 20.0
# The probabilities that the opponent moves towards the player. Southwards it always does.
SIDEWAYS_PROBABILITY, NORTH_PROBABILITY = 0.9, 0.8
_EAST_OFFSETS = {term("forward"): 0, term("jump_west"): -2, term("jump_east"): 2}

type Square = tuple[int, int]  # east, north


@checkpointed("joust_state")
class JoustState(tuple[float, ...]):
    """The three state variables. Equality and hashing ignore `player` and `opponent`."""

    player: Square
    opponent: Square

    def to_checkpoint(self) -> tuple[Square, Square]:
        return self.player, self.opponent

    @staticmethod
    def from_checkpoint(player: Square, opponent: Square) -> JoustState:
        return compute_observation(player, opponent)


@cache
def compute_observation(player: Square, opponent: Square) -> JoustState:
    """Return the distance to the opponent, and the angles from it to the goal line's ends."""

    def compute_bearing(east: float, north: float) -> float:
        return math.degrees(math.atan2(east - player[0], north - player[1]))

    west, east = (compute_bearing(x, BOARD_SIZE - 0.5) for x in (-0.5, BOARD_SIZE - 0.5))
    bearing = min(max(compute_bearing(*opponent), west), east)
    state = JoustState((math.dist(player, opponent), bearing - west, east - bearing))
    state.player, state.opponent = player, opponent
    return state


class KnightsJoust(Simulator):
    """The players start in the middle of opposite rows. A jump is clipped to the board."""

    name = "joust"
    discount = 1.0
    has_goal = True
    variables = term("dist"), term("west_angle"), term("east_angle")
    action_names = tuple(_EAST_OFFSETS)
    bounds = (0.0, 0.0, 0.0), (BOARD_SIZE * math.sqrt(2), 180.0, 180.0)
    max_steps = BOARD_SIZE
    _default_seed = 0

    def reset(self, *, seed: int | None = None) -> JoustState:
        self._reseed_rng(seed)
        return compute_observation((BOARD_SIZE // 2, 0), (BOARD_SIZE // 2, BOARD_SIZE - 1))

    def actions(self, state: JoustState) -> tuple[Term, ...]:
        is_terminal = state.player == state.opponent or state.player[1] == BOARD_SIZE - 1
        return () if is_terminal else self.action_names

    def step(self, state: JoustState, action: Term, rng: Generator | None = None) -> Step:
        if action not in self.actions(state):
            raise IllegalActionError(f"{action} is not legal in this state of {self.name}")
        east = min(max(state.player[0] + _EAST_OFFSETS[action], 0), BOARD_SIZE - 1)
        north = state.player[1] + 1
        reward = 0.0 if _EAST_OFFSETS[action] else FORWARD_REWARD
        x, y = state.opponent
        if (east, north) != (x, y):
            if north == BOARD_SIZE - 1:
                next_state = compute_observation((east, north), (x, y))
                return Step(next_state, reward + GOAL_REWARD, True, True)
            rng = rng or self._rng
            if x != east and rng.random() < SIDEWAYS_PROBABILITY:
                x += 1 if east > x else -1
            if y > north:
                y -= 1
            elif y < north and rng.random() < NORTH_PROBABILITY:
                y += 1
        return Step(compute_observation((east, north), (x, y)), reward, (east, north) == (x, y))

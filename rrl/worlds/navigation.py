"""Reactive navigation (Ponsen et al., section 6.1): reach successive goals and avoid a soldier.

The paper gives the grid, the moves, the rewards and the firing range. The soldier's vision range
and speed, the peasant's health and the time limit are rrl's choices.
"""

import math
from functools import cache
from typing import NamedTuple

from numpy.random import Generator

from rrl.core.interfaces import Step
from rrl.logic.errors import IllegalActionError
from rrl.storage.schema import checkpointed
from rrl.worlds.simulator import Simulator

GRID_SIZE = 32
FIRING_RANGE = 5
VISION_RANGE = 7
FEATURE_RANGE = 8
CHASE_PROBABILITY = 0.25  # of a move per step; at 1 the peasant could never escape
MAX_HEALTH = 50
STEP_REWARD, GOAL_REWARD, SHOT_REWARD = -1.0, 10.0, -10.0
MOVES = {
    "e": (1, 0), "ne": (1, 1), "n": (0, 1), "nw": (-1, 1),
    "w": (-1, 0), "sw": (-1, -1), "s": (0, -1), "se": (1, -1),
}  # fmt: skip
DIRECTIONS = tuple(MOVES)

type Cell = tuple[int, int]


@checkpointed("navigation_state")
class NavigationState(NamedTuple):
    peasant: Cell
    enemy: Cell
    goal: Cell
    health: int = MAX_HEALTH
    arrived: bool = False  # whether the last step reached the previous goal
    shot: bool = False


@cache
def _discretize_offset(east: int, north: int) -> tuple[int, str]:
    octant = round(math.atan2(north, east) / (math.pi / 4)) % 8
    return min(max(abs(east), abs(north), 1), FEATURE_RANGE + 1), DIRECTIONS[octant]


def compute_bearing(origin: Cell, target: Cell) -> tuple[int, str]:
    """Return the deictic features: a distance from 1 to 8 (9 if greater) and a direction."""
    return _discretize_offset(target[0] - origin[0], target[1] - origin[1])


def compute_goal_features(state: NavigationState) -> tuple[int, str]:
    return compute_bearing(state.peasant, state.goal)


def compute_enemy_features(state: NavigationState) -> tuple[int, str]:
    return compute_bearing(state.peasant, state.enemy)


def compute_flat_features(state: NavigationState) -> tuple[int | str, ...]:
    return compute_goal_features(state) + compute_enemy_features(state)


def compute_in_range_flags(state: NavigationState) -> tuple[bool, bool]:
    """Return whether the goal is within `FEATURE_RANGE`, and whether the enemy is."""
    goal, enemy = compute_goal_features(state), compute_enemy_features(state)
    return goal[0] <= FEATURE_RANGE, enemy[0] <= FEATURE_RANGE


def _move_cell(cell: Cell, direction: str) -> Cell:
    east, north = MOVES[direction]
    return min(max(cell[0] + east, 0), GRID_SIZE - 1), min(max(cell[1] + north, 0), GRID_SIZE - 1)


def _sample_cell(origin: Cell, distance: int, rng: Generator) -> Cell:
    """Sample uniformly from the cells at a Chebyshev distance above `distance` from `origin`."""
    while True:
        x, y = divmod(int(rng.integers(GRID_SIZE * GRID_SIZE)), GRID_SIZE)
        if max(abs(x - origin[0]), abs(y - origin[1])) > distance:
            return x, y


class Navigation(Simulator):
    """An episode terminates when `health` reaches 0, and is truncated at the time limit."""

    name = "navigation"
    discount = 0.7
    max_steps = 400

    def reset(self, *, seed: int | None = None) -> NavigationState:
        rng = self._reseed_rng(seed)
        peasant = _sample_cell((0, 0), -1, rng)
        enemy = _sample_cell(peasant, VISION_RANGE, rng)
        return NavigationState(peasant, enemy, _sample_cell(peasant, 0, rng))

    def actions(self, state: NavigationState) -> tuple[str, ...]:
        return DIRECTIONS if state.health else ()

    def step(self, state: NavigationState, action: str, rng: Generator | None = None) -> Step:
        if action not in self.actions(state):
            raise IllegalActionError(f"{action!r} is not a legal action in this state")
        rng = rng or self._rng
        peasant, enemy, draw = _move_cell(state.peasant, action), state.enemy, rng.random()
        distance, direction = compute_bearing(enemy, peasant)
        if distance > VISION_RANGE:
            enemy = _move_cell(enemy, DIRECTIONS[int(draw * 8)])
        elif draw < CHASE_PROBABILITY:
            enemy = _move_cell(enemy, direction)
        arrived, shot = peasant == state.goal, compute_bearing(enemy, peasant)[0] <= FIRING_RANGE
        goal = _sample_cell(peasant, 0, rng) if arrived else state.goal
        next_state = NavigationState(peasant, enemy, goal, state.health - shot, arrived, shot)
        reward = STEP_REWARD + GOAL_REWARD * arrived + SHOT_REWARD * shot
        return Step(next_state, reward, not next_state.health)

"""Lightworld (Konidaris and Barto, 2007): a sequence of rooms with locked doors."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rrl.core.hyperparameters import NonNegativeInt, validate_hyperparameters
from rrl.core.interfaces import Step
from rrl.logic.errors import IllegalActionError
from rrl.storage.schema import checkpointed
from rrl.worlds.simulator import Simulator

STEP_REWARD, EXIT_REWARD = -1.0, 1000.0
SENSOR_RANGE = 20
MOVES = {"north": (0, 1), "east": (1, 0), "south": (0, -1), "west": (-1, 0)}
ACTIONS = (*MOVES, "pick_up", "press")
_ZERO_READINGS = (0.0,) * len(MOVES)

type Cell = tuple[int, int]


class Room(NamedTuple):
    width: int
    height: int
    entrance: Cell
    door: Cell  # like the entrance and the lock, a cell next to a wall
    lock: Cell
    key: Cell | None


@checkpointed("problem_space_state")
class ProblemSpaceState(NamedTuple):
    """A state in problem space: its features are specific to one layout."""

    room: int
    cell: Cell
    key_missing: bool  # this room has a key that hasn't been picked up
    door_open: bool


def _sample_room(rng: Generator) -> Room:
    width, height = rng.integers(5, 16, 2).tolist()
    floor = [(x, y) for x in range(width) for y in range(height)]
    edge = [(x, y) for x, y in floor if x in (0, width - 1) or y in (0, height - 1)]
    entrance, door, lock = (edge[index] for index in rng.permutation(len(edge))[:3])
    key = floor[rng.integers(len(floor))]
    return Room(width, height, entrance, door, lock, key if rng.random() < 1 / 3 else None)


@cache
def _compute_readings(east: int, north: int) -> tuple[float, ...]:
    """Each sensor covers a 90-degree sector. All four read 1 in the light's cell."""
    if east == north == 0:
        return (1.0,) * len(MOVES)
    vertical, horizontal = "north" if north > 0 else "south", "east" if east > 0 else "west"
    facing = vertical if abs(north) >= abs(east) else horizontal
    intensity = max(0.0, 1 - math.hypot(east, north) / SENSOR_RANGE)
    return tuple(intensity * (direction == facing) for direction in MOVES)


class Lightworld(Simulator):
    """`layout` seeds the rooms. `pick_up` and `press` work only in the key's and the lock's cell.

    Stepping onto an open door moves the agent to the next room, irreversibly.
    """

    discount = 0.99
    has_goal = True
    max_steps = 20_000

    @validate_hyperparameters
    def __init__(self, layout: NonNegativeInt = 0) -> None:
        self.name = f"lightworld-{layout}"
        rng = np.random.default_rng(layout)
        self.rooms = [_sample_room(rng) for _ in range(rng.integers(2, 6))]

    def _get_entry_state(self, room_index: int) -> ProblemSpaceState:
        if room_index == len(self.rooms):
            return ProblemSpaceState(room_index, (0, 0), False, False)
        room = self.rooms[room_index]
        return ProblemSpaceState(room_index, room.entrance, room.key is not None, False)

    def reset(self, *, seed: int | None = None) -> ProblemSpaceState:
        return self._get_entry_state(0)

    def actions(self, state: ProblemSpaceState) -> tuple[str, ...]:
        return ACTIONS if state.room < len(self.rooms) else ()

    def step(self, state: ProblemSpaceState, action: str, rng: Generator | None = None) -> Step:
        if action not in self.actions(state):
            raise IllegalActionError(f"{action!r} is not a legal action in this state")
        room_index, cell, key_missing, door_open = state
        room = self.rooms[room_index]
        if action in MOVES:
            x, y = cell[0] + MOVES[action][0], cell[1] + MOVES[action][1]
            if door_open and (x, y) == room.door:
                is_exit = room_index + 1 == len(self.rooms)
                reward = STEP_REWARD + EXIT_REWARD * is_exit
                return Step(self._get_entry_state(room_index + 1), reward, is_exit, is_exit)
            if 0 <= x < room.width and 0 <= y < room.height:
                cell = x, y
        elif action == "pick_up" and cell == room.key:
            key_missing = False
        elif action == "press" and cell == room.lock and not key_missing:
            door_open = True
        return Step(ProblemSpaceState(room_index, cell, key_missing, door_open), STEP_REWARD, False)

    def outcomes(self, state: ProblemSpaceState, action: str) -> list[tuple[float, Step]]:
        return [(1.0, self.step(state, action))]

    def senses(self, state: ProblemSpaceState) -> tuple[float, ...]:
        """Return the agent-space features: 4 sensors each for the open door, key and lock."""
        if state.room == len(self.rooms):
            return _ZERO_READINGS * 3
        room, (x, y) = self.rooms[state.room], state.cell
        door = room.door if state.door_open else None
        readings: tuple[float, ...] = ()
        for light in (door, room.key if state.key_missing else None, room.lock):
            readings += _compute_readings(light[0] - x, light[1] - y) if light else _ZERO_READINGS
        return readings

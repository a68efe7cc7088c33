"""The gold-mine world (Ponsen et al., section 4): navigate a pixel grid to the mine.

The survey gives no map; this one is small enough to solve exactly. Each episode samples irrelevant
terrain features and one relevant feature: which of the two passes is blocked.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

from numpy.random import Generator

from rrl.core.hyperparameters import validate_hyperparameters
from rrl.core.interfaces import Step, sample_index
from rrl.logic.errors import IllegalActionError
from rrl.storage.schema import checkpointed
from rrl.worlds.simulator import Simulator

# F forest, R rock, S structure, ~ sand, M the mine, A the agent's start, 1 and 2 the passes,
# v the village's building site, d and e the two possible dune tiles, u undergrowth.
MAP = (
    "vR....uM",
    "RR.d....",
    "RR1FFF2R",
    "F......u",
    "F.e~S..F",
    "A.....FF",
)
TILE_SIZE = 3  # pixels per side
OBSTACLES = ("structure", "forest", "rock")
MOVES = {"north": (-1, 0), "east": (0, 1), "south": (1, 0), "west": (0, -1)}
SLIP_PROBABILITY = 0.1  # that a move has no effect
_FIXED_TERRAIN = {"F": "forest", "R": "rock", "S": "structure", "~": "sand"}

type Pixel = tuple[int, int]


@checkpointed("layout")
class Layout(NamedTuple):
    blocked: str  # the map symbol of the blocked pass
    barrier: str  # the terrain type that blocks it
    village: str  # the terrain type of the building site
    dune: str  # the map symbol of the dune
    undergrowth: bool  # whether each undergrowth tile has a tree in its corner


@checkpointed("gold_mine_state")
class GoldMineState(NamedTuple):
    agent: Pixel
    layout: Layout


_LAYOUT_CHOICES = "12", OBSTACLES, ("grass", "structure"), "de", (False, True)  # by field
LAYOUTS = [Layout(*choices) for choices in product(*_LAYOUT_CHOICES)]


@cache
def compute_terrain(layout: Layout) -> dict[Pixel, str]:
    """Return the terrain type of each pixel, in row-major order."""
    sampled = {layout.blocked: layout.barrier, "v": layout.village, layout.dune: "sand"}
    legend, pixel_types = _FIXED_TERRAIN | sampled, {}
    for row, column in product(range(len(MAP) * TILE_SIZE), range(len(MAP[0]) * TILE_SIZE)):
        symbol = MAP[row // TILE_SIZE][column // TILE_SIZE]
        is_corner = (row % TILE_SIZE, column % TILE_SIZE) == (0, TILE_SIZE - 1)
        is_tree = symbol == "u" and layout.undergrowth and is_corner
        pixel_types[row, column] = "forest" if is_tree else legend.get(symbol, "grass")
    return pixel_types


def get_tile(pixel: Pixel) -> Pixel:
    return pixel[0] // TILE_SIZE, pixel[1] // TILE_SIZE


def get_map_symbol(tile: Pixel) -> str:
    return MAP[tile[0]][tile[1]]


class GoldMine(Simulator):
    """An Environment and a Model. Each step has reward -1. With `axe`, forest is passable."""

    name = "gold mine"
    discount = 0.99
    has_goal = True
    max_steps = 500

    @validate_hyperparameters
    def __init__(self, axe: bool = False) -> None:
        self._obstacles = {kind for kind in OBSTACLES if not (axe and kind == "forest")}
        terrain = compute_terrain(LAYOUTS[0])
        pixels = [pixel for pixel in terrain if get_map_symbol(get_tile(pixel)) == "A"]
        self.starts = [GoldMineState(pixel, layout) for layout in LAYOUTS for pixel in pixels]

    def reset(self, *, seed: int | None = None) -> GoldMineState:
        return self.starts[self._reseed_rng(seed).integers(len(self.starts))]

    def actions(self, state: GoldMineState) -> tuple[str, ...]:
        return () if get_map_symbol(get_tile(state.agent)) == "M" else tuple(MOVES)

    def outcomes(self, state: GoldMineState, action: str) -> list[tuple[float, Step]]:
        if action not in self.actions(state):
            raise IllegalActionError(f"{action!r} is not a legal action in this state")
        (row, column), (down, right) = state.agent, MOVES[action]
        pixel, stay = (row + down, column + right), Step(state, -1.0, False)
        if compute_terrain(state.layout).get(pixel, "rock") in self._obstacles:
            return [(1.0, stay)]
        arrived = get_map_symbol(get_tile(pixel)) == "M"
        moved = Step(GoldMineState(pixel, state.layout), -1.0, arrived, arrived)
        return [(1 - SLIP_PROBABILITY, moved), (SLIP_PROBABILITY, stay)]

    def step(self, state: GoldMineState, action: str, rng: Generator | None = None) -> Step:
        outcomes = self.outcomes(state, action)
        return outcomes[sample_index([p for p, _ in outcomes], rng or self._rng)][1]

import pytest

import rrl
from rrl.worlds.joust import KnightsJoust
from rrl.worlds.river import River


def test_the_reset_seed_determines_a_joust_episode():
    world = KnightsJoust()

    def list_opponent_squares(seed):
        state, squares = world.reset(seed=seed), []
        for _ in range(10):
            state = world.step(state, world.action_names[1]).state
            squares.append(state.opponent)
        return tuple(squares)

    episodes = [list_opponent_squares(seed) for seed in range(10)]
    assert episodes == [list_opponent_squares(seed) for seed in range(10)]
    assert len(set(episodes)) > 1


def test_a_river_needs_a_current():
    with pytest.raises(rrl.RrlError, match="currents must be a sequence of at least one number"):
        River(currents=())

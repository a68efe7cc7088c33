import gymnasium
import numpy as np
import pytest

from rrl import Checkpoint, IllegalActionError, RrlError
from rrl.agents.planning import enumerate_model, optimal_steps
from rrl.agents.td import QLearning
from rrl.core.interfaces import Environment
from rrl.transfer.samples import collect
from rrl.worlds.gold_mine import GoldMine
from rrl.worlds.joust import KnightsJoust
from rrl.worlds.lightworld import Lightworld, ProblemSpaceState, Room
from rrl.worlds.mountain_car import MountainCar
from rrl.worlds.navigation import Navigation
from rrl.worlds.river import River


@pytest.mark.parametrize("world", [MountainCar(2), MountainCar(3), River(), Lightworld()])
def test_world_is_a_reproducible_environment(world):
    assert isinstance(world, Environment)
    assert collect(world, 60, seed=3) == collect(world, 60, seed=3) != collect(world, 60, seed=4)
    with pytest.raises(IllegalActionError):
        world.step(world.reset(seed=0), "fly")


def test_mountain_car_matches_gymnasium_on_each_axis():
    reference, car_2d, car_3d = (
        gymnasium.make("MountainCar-v0").unwrapped,
        MountainCar(2),
        MountainCar(3),
    )
    state = reference.state = car_2d.reset(seed=0)
    while car_2d.actions(state):
        action_index, action_2d, action_3d = (
            (2, "right", "north") if state[1] >= 0 else (0, "left", "south")
        )
        step_3d = car_3d.step((-0.5, 0.0, *state), action_3d)
        state, _, terminated, *_ = car_2d.step(state, action_2d)
        expected_state, _, expected_terminated, *_ = reference.step(action_index)
        assert (state, terminated) == (pytest.approx(expected_state, abs=1e-5), expected_terminated)
        assert step_3d.state[2:] == state and not step_3d.terminated
    assert car_3d.step((0.55, 0.0, 0.49, 0.03), "coast").success


def test_river_current_and_rewards():
    river, rng = River((0.05, 0.0), 0.5, [(0.0, 0.3, 0.0, 1.0)]), np.random.default_rng(0)
    step = river.step((0.1, 0.5), "east", rng)
    assert (step.state, step.reward) == (pytest.approx((0.2, 0.55), abs=0.04), -2.2)
    assert river.step((0.99, 0.5), "east", rng)[1:4] == (9.8, True, True)
    assert river.step((0.99, 0.9), "east", rng)[1:4] == (-0.2, True, False)


@pytest.mark.parametrize("layout", range(4))
def test_shortest_path_visits_key_lock_and_door(layout):
    world, steps = Lightworld(layout), 0
    for room in world.rooms:
        waypoints = np.array(
            [cell for cell in (room.entrance, room.key, room.lock, room.door) if cell]
        )
        steps += np.abs(np.diff(waypoints, axis=0)).sum() + len(waypoints) - 2
    assert optimal_steps(enumerate_model(world, [world.reset()]))[0] == pytest.approx(steps)


def test_sensor_readings_fall_with_distance():
    world = Lightworld()
    world.rooms = [Room(15, 15, (0, 0), door=(0, 5), lock=(14, 5), key=(4, 9))]
    readings = world.senses(ProblemSpaceState(0, (4, 5), True, False))
    assert readings == (0, 0, 0, 0, 0.8, 0, 0, 0, 0, 0.5, 0, 0)
    readings = world.senses(ProblemSpaceState(0, (14, 5), False, True))
    assert readings == pytest.approx((0, 0, 0, 0.3, 0, 0, 0, 0, 1, 1, 1, 1))


@pytest.mark.parametrize(
    ("world_class", "argument", "message"),
    [
        (MountainCar, 4, "dimensions must be 2 or 3, not 4"),
        (Lightworld, -1, "layout must be an integer of at least 0, not -1"),
    ],
)
def test_out_of_range_argument_is_rejected(world_class, argument, message):
    with pytest.raises(RrlError, match=message):
        world_class(argument)


@pytest.mark.parametrize("world_class", [GoldMine, KnightsJoust, Lightworld, Navigation])
def test_resumed_tabular_learner_equals_an_uninterrupted_one(world_class, tmp_path):
    path = tmp_path / "run.checkpoint"
    QLearning(world_class(), seed=0).learn(episodes=2, checkpoint=Checkpoint(path))
    messages = []
    checkpoint = Checkpoint(path, resume=True, notify=messages.append)
    resumed = QLearning(world_class(), seed=0).learn(episodes=3, checkpoint=checkpoint)
    expected = QLearning(world_class(), seed=0).learn(episodes=3)
    assert len(messages) == 1 and "resum" in messages[0].lower()
    world = world_class()
    states = [transition.state for transition in collect(world, 200, seed=0)]
    resumed_values, expected_values = (
        [list(learner.q.values(state, world.actions(state))) for state in states]
        for learner in (resumed, expected)
    )
    assert resumed_values == expected_values and any(map(any, expected_values))

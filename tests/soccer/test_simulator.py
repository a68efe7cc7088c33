import cmath
import math

import numpy as np
import pytest
from PIL import Image

from rrl import IllegalActionError, RrlError
from rrl.core.exploration import Uniform
from rrl.core.interfaces import Environment
from rrl.experiments.published.soccer import measure_episode_seconds
from rrl.transfer.rules import record
from rrl.worlds.joust import KnightsJoust, compute_observation
from rrl.worlds.soccer import (
    AlwaysHold,
    BreakAway,
    Giveaway,
    HandCoded,
    Keepaway,
    animate,
    physics,
)
from rrl.worlds.soccer.physics import HEADING, POSITION, VELOCITY


def make_bodies(*positions):
    bodies = np.zeros((len(positions), 4), complex)
    bodies[:, POSITION], bodies[:, HEADING] = positions, 1
    return bodies


def sample_transitions(game, episodes=10):
    return [step for _, steps in record(game, Uniform(), episodes) for step in steps]


def test_ball_velocity_decays_and_noise_norm_is_uniform():
    rng_state, noises = np.ones(1, np.uint64), []
    for _ in range(2000):
        bodies = make_bodies(0, 50)
        bodies[0, VELOCITY] = 2
        physics.advance_cycle(bodies, rng_state, np.zeros((1, len(bodies)), complex), 0)
        assert bodies[0, VELOCITY] == pytest.approx(0.94 * bodies[0, POSITION])
        noises.append(bodies[0, POSITION] - 2)
    assert np.quantile(np.abs(noises), [0.25, 0.5, 1]) == pytest.approx([0.025, 0.05, 0.1], 0.15)
    assert abs(np.mean(noises)) < 0.005


def test_full_power_dashes_converge_to_one_metre_per_cycle():
    bodies, rng_state = make_bodies(50j, 0), np.ones(1, np.uint64)
    for _ in range(500):
        physics.dash(bodies, 1, 1000.0)
        physics.advance_cycle(bodies, rng_state, np.zeros((1, len(bodies)), complex), 0)
    assert bodies[1, POSITION].real / 500 == pytest.approx(0.6 / (1 - 0.4), 0.02)


def test_speed_limits_the_turn_angle():
    bodies = make_bodies(50j, 0)
    bodies[1, VELOCITY] = 0.4
    physics.turn(bodies, 1, 1j)
    assert math.degrees(cmath.phase(bodies[1, HEADING])) == pytest.approx(180 / 3)


@pytest.mark.parametrize(
    ("ball", "fraction"), [(0.385, 1), (1.085, 0.75), (-1.085, 0.5), (0.385j, 0.875)]
)
def test_kick_power_falls_with_angle_and_distance(ball, fraction):
    assert physics.compute_max_kick(make_bodies(ball, 0), 1) == pytest.approx(2.7 * fraction)


@pytest.mark.parametrize(("keepers", "count"), [(3, 13), (4, 19), (5, 25)])
def test_keepaway_variables_match_their_definitions(keepers, count):
    game = Keepaway(keepers, keepers - 1, 25)
    takers = game.objects["taker"]
    assert len(game.variables) == count
    for step in sample_transitions(game):
        names = ["ball", "k1", *game.objects["teammate"], *takers]
        positions = dict(zip(names, step.state.bodies[:, POSITION], strict=True), c=0)
        assert abs(positions["ball"] - positions["k1"]) <= 1.085
        for team in game.objects.values():
            assert list(team) == sorted(
                team, key=lambda name: abs(positions[name] - positions["k1"])
            )
        for name, value in zip(game.variables, step.state, strict=True):
            point, holder = positions[name.args[0]], positions["k1"]
            if name.name == "dist":
                expected = abs(point - positions[name.args[1]])
            elif name.name == "min_dist":
                expected = min(abs(point - positions[taker]) for taker in takers)
            else:
                rotations = [(positions[taker] - holder) / (point - holder) for taker in takers]
                expected = np.abs(np.angle(rotations, deg=True)).min()
            assert value == pytest.approx(expected)


def test_breakaway_variables_match_their_definitions():
    game = BreakAway(3, 2)
    for step in sample_transitions(game):
        features = dict(zip(game.variables, step.state, strict=True))
        _, a1, _, a3, d1, goalie = step.state.bodies[:, POSITION]
        assert features["dist(a1,d1)"] == pytest.approx(abs(a1 - d1))
        assert features["dist(a1,goalie)"] == pytest.approx(abs(a1 - goalie))
        assert features["dist(a1,goal_left)"] == pytest.approx(abs(a1 - 6j))
        assert features["goal_dist(a3)"] == pytest.approx(abs(a3))
        assert features["min_dist(a3)"] == pytest.approx(min(abs(a3 - d1), abs(a3 - goalie)))
        assert features["time_left"] == pytest.approx(10 - step.state.clock / 10)


def test_keepaway_ends_only_when_the_ball_is_out_or_taken():
    for step in sample_transitions(Keepaway(), 30):
        ball = step.next_state.bodies[0, POSITION]
        is_lost = max(abs(ball.real), abs(ball.imag)) > 10 or step.next_state.clock == 4
        assert step.terminated == is_lost
        assert step.reward == step.duration >= 1
    assert all(step.reward == -step.duration for step in sample_transitions(Giveaway()))


def test_breakaway_rewards_only_a_goal():
    episodes = record(BreakAway(), Uniform(), 400)
    assert 0 < sum(episode.success for episode, _ in episodes) < 80
    for episode, steps in episodes:
        assert episode.steps <= 100 and steps[-1].terminated
        assert episode.total_reward == episode.success
        assert not episode.success or steps[-1].next_state.bodies[0, POSITION].real > 0


@pytest.mark.parametrize(
    "world", [Keepaway(), Keepaway(2, 1), Keepaway(11, 11, 60), BreakAway(4, 3), KnightsJoust()]
)
def test_world_satisfies_the_environment_protocol(world):
    assert isinstance(world, Environment)
    start = world.reset(seed=3)
    assert start == world.reset(seed=3) and len(start) == len(world.variables)
    first, second = (
        world.step(start, world.action_names[1], np.random.default_rng(1)) for _ in "ab"
    )
    assert first == second
    last = sample_transitions(world, 1)[-1].next_state
    assert not world.actions(last)
    for state, action in ((start, "fly"), (last, world.action_names[0])):
        with pytest.raises(IllegalActionError):
            world.step(state, action)


def test_baselines_rank_as_published():
    game = Keepaway()
    policies = AlwaysHold(), Uniform(), HandCoded(game)
    hold, random, hand_coded = (measure_episode_seconds(game, policy, 0, 60) for policy in policies)
    assert 1.5 * hold < random < hand_coded / 1.5


def test_noisy_vision_quantizes_distances_within_six_percent():
    exact, quantized = (Keepaway(noisy_vision=noisy).reset(seed=0) for noisy in (False, True))
    assert exact != quantized
    assert quantized[1:5] == pytest.approx(exact[1:5], rel=0.06)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1, 1), "keepers must be .* 2 to 11, not 1"),
        ((3, 0), "takers must be .* 1 to 11, not 0"),
        ((12, 2), "keepers must be .* 2 to 11, not 12"),
        ((3, 2, 1), "side must be .* 15 to 100, not 1"),
        ((3, 2, math.nan), "side must be .* 15 to 100, not nan"),
    ],
)
def test_out_of_range_argument_is_rejected(arguments, message):
    with pytest.raises(RrlError, match=message):
        Keepaway(*arguments)


def test_state_of_another_game_is_rejected():
    for game, other in ((Keepaway(4, 3), Keepaway()), (Keepaway(), Keepaway(4, 1))):
        with pytest.raises(RrlError, match="state must come from"):
            game.step(other.reset(seed=0), "hold")


def test_animation_has_one_frame_per_cycle(tmp_path):
    animate(Keepaway(), AlwaysHold(), tmp_path / "play.gif", seconds=0.5)
    with Image.open(tmp_path / "play.gif") as gif:
        assert gif.n_frames == 6


def test_joust_rewards_and_termination():
    joust, rng = KnightsJoust(), np.random.default_rng(0)
    assert joust.step(compute_observation((5, 23), (0, 0)), "forward")[1:4] == (40, True, True)
    assert joust.step(compute_observation((5, 3), (5, 5)), "forward")[1:4] == (20, True, False)
    steps = [joust.step(compute_observation((5, 9), (9, 2)), "jump_west", rng) for _ in range(2000)]
    assert {(step.state.player, step.reward) for step in steps} == {((3, 10), 0)}
    mean = np.mean([step.state.opponent for step in steps], axis=0)
    assert mean == pytest.approx([9 - 0.9, 2 + 0.8], abs=0.04)
    assert compute_observation((12, 12), (12, 15)) == pytest.approx((3, 45, 45))

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rrl import Checkpoint, RrlError
from rrl.agents.td import Sarsa
from rrl.core.interfaces import Example, Step
from rrl.experiments.published import keepaway
from rrl.experiments.published.soccer import (
    CYCLES_PER_HOUR,
    SoccerHyperparameters,
    measure_learning_curve,
)
from rrl.transfer.calibration import Calibrated
from rrl.transfer.choice import MappingChoice
from rrl.transfer.guard import Guard
from rrl.transfer.mapping import TaskMapping
from rrl.transfer.reuse import QValueReuse, SourceValues
from rrl.transfer.soft import SoftHomomorphism
from rrl.transfer.value_function import transfer_values
from rrl.values.cmac import Cmac
from rrl.values.network import Network
from rrl.values.table import Table
from rrl.worlds.soccer import Keepaway


def make_separable_cmac(world, **options):
    return Cmac(world, groups=[[n] for n in range(len(world.variables))], **options)


def make_doubling_mapping(doors):
    """Map four doors onto two: d2 to d0, and d3 to d1."""
    variables = {f"prize(d{n})": f"prize(d{n % 2})" for n in range(4)}
    actions = {"wait": "wait"} | {f"open(d{n})": f"open(d{n % 2})" for n in range(4)}
    return TaskMapping(doors(4), doors(2), variables, actions)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.floats(-9, 9), st.floats(-9, 9), st.floats(-5, 5)), max_size=60))
def test_cmac_matches_a_reference_dictionary_of_tiles(doors, updates):
    cmac, weights = Cmac(doors(2), 4, [2, 3], [[0], [0, 1]], 0.5, 1.0), {}

    def list_tiles(x, y):
        for t in range(4):
            yield t, np.floor(2 * x + t / 4)
            yield t, np.floor(2 * x + t / 4), np.floor(3 * y + 3 * t % 4 / 4)

    def compute_value(x, y):
        return 1 + sum(weights.get(tile, 0) for tile in list_tiles(x, y)) / 8

    for x, y, target in updates:
        change = 0.5 * (target - compute_value(x, y))
        weights |= {tile: weights.get(tile, 0) + change for tile in list_tiles(x, y)}
        cmac.update([Example((x, y), "a", target)])
    for x, y, _ in updates:
        assert cmac.values((y, x), "ab") == pytest.approx([compute_value(y, x), 1])
        assert cmac.values((x, y), "a") == pytest.approx([compute_value(x, y)])


@pytest.mark.parametrize("by_action", [True, False])
@pytest.mark.parametrize("make_q", [make_separable_cmac, Network])
def test_copied_weights_reproduce_the_source_values(doors, make_q, by_action):
    source = Sarsa(doors(2), q=make_q(doors(2)), epsilon=1).learn(episodes=600).q
    before = source.values((0.3, 0.7), doors(2).action_names)
    target = transfer_values(
        source, make_doubling_mapping(doors), make_q(doors(4)), by_action=by_action
    )
    values = target.values((0.3, 0.7, 0.3, 0.7), doors(4).action_names)
    assert values == pytest.approx(before + before[1:])
    assert before[2] > before[1] + 0.1
    Sarsa(doors(4), q=target).learn(episodes=20)
    assert source.values((0.3, 0.7), doors(2).action_names) == before


@pytest.mark.parametrize("make_q", [make_separable_cmac, Network])
def test_action_is_evaluated_on_the_variables_that_name_its_object(doors, make_q):
    source = Sarsa(doors(2), q=make_q(doors(2)), epsilon=1).learn(episodes=600).q
    state, actions = (0.3, 0.7, 0.9, 0.1), ["wait", "open(d0)", "open(d2)", "open(d3)"]
    expected = [
        *source.values((0.3, 0.7), ["wait", "open(d0)"]),
        *source.values((0.9, 0.7), ["open(d0)"]),
        *source.values((0.3, 0.1), ["open(d1)"]),
    ]
    copied = transfer_values(source, make_doubling_mapping(doors), make_q(doors(4)))
    assert copied.values(state, actions) == pytest.approx(expected)
    assert (
        QValueReuse(source, make_doubling_mapping(doors), Table()).values(state, actions)
        == expected
    )
    assert SourceValues(source, make_doubling_mapping(doors)).probabilities(state, actions) == [
        0,
        0,
        1,
        0,
    ]
    published = transfer_values(
        source, make_doubling_mapping(doors), make_q(doors(4)), by_action=False
    )
    assert len(set(published.values(state, ["open(d0)", "open(d2)"]))) == 1


class Corridor:
    """Two steps, with rewards 2 and 4."""

    discount = 0.5

    def reset(self, *, seed=None):
        return 0

    def actions(self, state):
        return ["on"]

    def horizon(self, state):
        return 9

    def step(self, state, action, rng):
        return Step(state + 1, 2 + 2 * state, state == 1)


def test_calibration_is_equivalent_to_rescaling_the_values():
    q, rescaled = Table(0.5), Table(0.5)
    q.rows = {0: {"on": 50.0}, 1: {"on": 30.0}}
    agent = Calibrated(Sarsa(Corridor(), q=q), episodes=2).learn(episodes=2)
    assert q.rows == {0: {"on": 50}, 1: {"on": 30}}
    assert (agent.scale, agent.shift) == pytest.approx((0.1, 0))  # both returns are 4
    agent.shift = 3.0
    rescaled.rows = {0: {"on": 8.0}, 1: {"on": 6.0}}
    for learner in agent, Sarsa(Corridor(), q=rescaled):
        learner.learn(episodes=3)
    for state in 0, 1:
        assert 0.1 * q.rows[state]["on"] + 3 == pytest.approx(rescaled.rows[state]["on"])


def test_calibration_caps_the_scale_and_adds_a_standard_deviation(doors):
    agent = Calibrated(Sarsa(doors(2), q=make_separable_cmac(doors(2))), episodes=300).learn(
        episodes=300
    )
    assert agent.scale == 1  # a prize is uniform from 0 to 1
    assert agent.shift == pytest.approx(0.5 + 12**-0.5, abs=0.05)


def test_network_transfer_preserves_values_under_different_bounds(doors):
    source = Sarsa(doors(2), q="network").learn(episodes=50).q
    wider = doors(3)
    wider.bounds = [-2, 0, 0], [4, 9, 1]
    target = transfer_values(source, TaskMapping.by_name(wider, doors(2)), Network(wider))
    expected = source.values((0.3, 0.7), doors(2).action_names)
    assert target.values((0.3, 0.7, 0.5), wider.action_names) == pytest.approx([*expected, 0])


def test_incompatible_sources_are_rejected(doors):
    small, large = doors(2), doors(4)
    for source, target, reason in [
        (make_separable_cmac(doors(3)), make_separable_cmac(large), "doesn't fit doors2"),
        (Network(small), make_separable_cmac(large), "not from a Network to a Cmac"),
        (make_separable_cmac(small, tiles=3), make_separable_cmac(large), r"tiles of prize\(d0\)"),
        (make_separable_cmac(small, tilings=3), make_separable_cmac(large), "3 tilings"),
        (Cmac(small), Cmac(large), r"images of prize\(d0\)"),
    ]:
        with pytest.raises(RrlError, match=reason):
            transfer_values(source, make_doubling_mapping(doors), target)
    with pytest.raises(RrlError, match="doesn't fit doors2"):
        QValueReuse(Cmac(large), make_doubling_mapping(doors), Table())
    with pytest.raises(RrlError, match="doesn't fit doors4"):
        QValueReuse(Cmac(small), make_doubling_mapping(doors), Cmac(small))
    with pytest.raises(RrlError, match="doesn't fit doors4"):
        SoftHomomorphism(large, Cmac(small), [make_doubling_mapping(doors)], Cmac(small))


def test_reuse_adds_a_fixed_source_and_ignores_unmapped_actions(doors):
    source, state, actions = Table(1), (0.1, 0.2, 0.3), ["open(d0)", "open(d2)"]
    source.update([Example(state[:2], "open(d0)", 8)])
    q = QValueReuse(source, TaskMapping.by_name(doors(3), doors(2)), Table(0.5))
    assert q.values(state, actions) == [8, 0]
    q.update([Example(state, action, 10) for action in actions])
    assert q.values(state, actions) == [9, 5]
    assert source.values(state[:2], actions) == [8, 0]
    Sarsa(doors(3), q=q, trace_decay=0.5).learn(episodes=3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("helpful", [True, False])
def test_guard_keeps_only_a_helpful_source(doors, helpful, seed):
    world, source_world = doors(4), doors(4, 1 if helpful else -1)
    source = (
        Sarsa(source_world, seed, q=make_separable_cmac(source_world), epsilon=1)
        .learn(episodes=1500)
        .q
    )
    slow_cmacs = [make_separable_cmac(world, step_size=0.001) for _ in range(2)]
    q = QValueReuse(source, TaskMapping.by_name(world, source_world), slow_cmacs[0])
    learner, baseline = Sarsa(world, q=q), Sarsa(world, q=slow_cmacs[1])
    guard = Guard(learner, baseline, seed).learn(episodes=400)
    assert guard.kept == helpful and guard.decided_at < 400
    assert guard.policy.q is (learner if helpful else baseline).q


def test_guarded_mapping_choice_counts_only_the_episodes_it_acts_in(doors):
    world = doors(2)
    sarsas = [Sarsa(world, q=make_separable_cmac(world)) for _ in range(2)]
    choice = MappingChoice(sarsas[0], Table(), [TaskMapping.by_name(world, world)])
    guard = Guard(choice, sarsas[1]).learn(episodes=10)
    assert choice.episodes == guard.episodes[::2] and sum(choice.tries) == 5


@pytest.mark.parametrize("kind", ["calibrated", "guard", "hard", "soft"])
def test_transfer_learner_resumes_from_a_checkpoint(kind, tmp_path):
    def build_learner():
        game, mapping = Keepaway(4, 3, 25), keepaway.get_mapping()
        source, residual = (
            keepaway.train_source(Keepaway, 20, 0).q,
            SoccerHyperparameters().make_cmac(game),
        )
        reuse_learner = Sarsa(game, q=QValueReuse(source, mapping, residual), trace_decay=0.5)
        return {
            "calibrated": Calibrated(reuse_learner, 8),
            "guard": Guard(reuse_learner, SoccerHyperparameters().make_sarsa(game, 0)),
            "hard": MappingChoice(reuse_learner, source, [mapping]),
            "soft": Sarsa(game, q=SoftHomomorphism(game, source, [mapping], residual)),
        }[kind]

    def interrupt(progress):
        raise KeyboardInterrupt

    interrupted, path = build_learner(), tmp_path / "run.ckpt"
    interrupted.report_every = 5
    with pytest.raises(KeyboardInterrupt):
        interrupted.learn(episodes=12, callback=interrupt, checkpoint=Checkpoint(path, every=0))
    resumed = build_learner()
    resumed.report_every = 5
    resumed.learn(episodes=12, checkpoint=Checkpoint(path, resume=True))
    assert resumed.episodes == build_learner().learn(episodes=12).episodes


def test_keepaway_mapping_maps_new_players_to_the_farthest():
    mapping = keepaway.get_mapping()
    assert None not in mapping.images
    assert mapping.variables["dist(k1,t3)"] == "dist(k1,t2)"
    assert mapping.variables["min_angle(k4)"] == "min_angle(k3)"
    assert mapping.actions["pass(k4)"] == "pass(k3)"


def test_keepaway_training_stops_at_the_threshold():
    agent = SoccerHyperparameters(initial=100).make_sarsa(Keepaway(), 0)
    curve = measure_learning_curve(agent, np.linspace(0, 4, 41), threshold=10)
    assert curve[-1] >= 10 and agent.steps < 3 * CYCLES_PER_HOUR


def test_invalid_hyperparameters_name_their_key_value_and_range(doors):
    learner = Sarsa(doors(2))
    with pytest.raises(RrlError, match="episodes must be an integer of at least 1, not 0"):
        Calibrated(learner, episodes=0)
    with pytest.raises(RrlError, match="trial must be at least 20 episodes, not 19"):
        Guard(learner, learner, trial=19)
    with pytest.raises(RrlError, match="rate must be a number of at least 0, not -1"):
        SoftHomomorphism(doors(4), Table(), [make_doubling_mapping(doors)], Table(), rate=-1)

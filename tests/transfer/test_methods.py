from pathlib import Path

import numpy as np
import pytest

from rrl import RrlError, TaskMapping
from rrl.agents.td import QLearning, Sarsa
from rrl.core.exploration import EpsilonGreedy
from rrl.core.interfaces import Example, QFunction, Step
from rrl.experiments.published import instance_transfer, mapping_choice, master, portable_options
from rrl.transfer.choice import MappingChoice
from rrl.transfer.instances import InstanceTransfer
from rrl.transfer.master import complementary, rank_mappings, translate
from rrl.transfer.samples import collect
from rrl.transfer.soft import SoftHomomorphism
from rrl.transfer.tasks import Task
from rrl.values.cmac import Cmac
from rrl.values.storage import load_greedy_policy
from rrl.values.table import Table
from rrl.worlds.mountain_car import MountainCar
from rrl.worlds.river import River
from rrl.worlds.soccer.keepaway import Keepaway

SAMPLES = Path(__file__).parents[1] / "samples"
NORTHWARD, SOUTHWARD = River((0.06,)), River((-0.06,))
for_each_seed = pytest.mark.parametrize("seed", range(3))


class SignPrediction:
    """A one-step task: the reward is 1 for the sign of the second variable, and -1 otherwise."""

    discount, variables, action_names = 1.0, ("a", "b", "c"), (-1, 1)
    bounds = (-1, -1, -1), (1, 1, 1)

    def reset(self, *, seed=None):
        return tuple(np.random.default_rng(seed).uniform(-1, 1, 3).tolist())

    def horizon(self, state):
        return 1

    def actions(self, state):
        return self.action_names

    def step(self, state, action, rng=None):
        return Step(state, float(np.sign(state[1]) * action), True)


class SignQFunction(QFunction):
    def values(self, state, actions):
        return [float(np.sign(state[0]) * action) for action in actions]

    def update(self, examples):
        raise AssertionError("the source must not change")


SOURCE_TASK = Task("source", ("n",), (-1, 1))
CANDIDATES = [
    TaskMapping(SignPrediction(), SOURCE_TASK, {name: "n"}, {-1: -1, 1: 1}) for name in "abc"
]


@for_each_seed
def test_mapping_choice_selects_the_rewarding_mapping(seed):
    tabular = QLearning(SignPrediction(), seed)  # a table, in which no state recurs
    agent = MappingChoice(tabular, EpsilonGreedy(SignQFunction(), 0), CANDIDATES, seed).learn(
        episodes=200
    )
    assert agent.mapping is CANDIDATES[1]
    assert agent.policy.probabilities((-1, 1, -1), (-1, 1)) == [0, 1]


@for_each_seed
def test_mapping_choice_switches_to_the_learner_when_advice_is_useless(seed):
    learner = QLearning(SignPrediction(), seed, q=Cmac(SignPrediction(), groups=[[1]]), epsilon=0)
    agent = MappingChoice(learner, EpsilonGreedy(SignQFunction(), 0), CANDIDATES[::2], seed).learn(
        episodes=400
    )
    assert np.mean([episode.total_reward for episode in agent.episodes[-100:]]) > 0.7


@pytest.mark.parametrize("trace_decay", [0, 0.5])
def test_soft_probabilities_converge_to_the_value_preserving_mapping(trace_decay):
    q = SoftHomomorphism(SignPrediction(), SignQFunction(), CANDIDATES, Table())
    assert q.values((1, 1, -1), (-1, 1)) == pytest.approx([-1 / 6, 1 / 6])
    Sarsa(SignPrediction(), q=q, trace_decay=trace_decay).learn(episodes=400)
    assert q.probabilities(None)[1] > 0.85


def test_soft_probabilities_can_depend_on_the_state():
    world, rng = SignPrediction(), np.random.default_rng(0)
    logits = Cmac(world, tilings=1, tiles=2, groups=[[2]], step_size=1)
    q = SoftHomomorphism(world, SignQFunction(), CANDIDATES[:2], Table(), logits=logits)
    for a, b, c in rng.uniform(-1, 1, (800, 3)).tolist():
        q.update([Example((a, b, c), 1, np.sign(a if c < 0 else b))])
    assert q.probabilities((0, 0, -0.5))[0] > 0.85 < q.probabilities((0, 0, 0.5))[1]


def test_only_the_first_keepaway_candidate_preserves_names():
    games = Keepaway(4, 3), Keepaway(3, 2)
    rules = mapping_choice.CANDIDATES
    expected = TaskMapping.by_name(*games).indices
    matches = [TaskMapping.from_rules(*games, text).indices == expected for text in rules]
    assert np.flatnonzero(matches).tolist() == [0]


@pytest.fixture(scope="module")
def rivers():
    return [(river, collect(river, 1000)) for river in (NORTHWARD, SOUTHWARD)]


def compute_selected_fractions(selected, rivers, where=lambda x: True):
    selected = set(selected)
    return [np.mean([s in selected for s in steps if where(s.state[0])]) for _, steps in rivers]


@for_each_seed
def test_task_transfer_selects_the_compliant_source(rivers, seed):
    selected = InstanceTransfer(NORTHWARD, rivers).by_task(collect(NORTHWARD, 100, seed=seed + 1))
    assert compute_selected_fractions(selected, rivers) == pytest.approx([1, 0], abs=0.1)


@for_each_seed
def test_region_transfer_selects_each_source_where_it_complies(rivers, seed):
    target = River((0.06, -0.06))
    selected = InstanceTransfer(target, rivers).by_region(collect(target, 400, seed=seed + 1))
    assert compute_selected_fractions(selected, rivers, lambda x: x < 0.4) == pytest.approx(
        [1, 0], abs=0.3
    )
    assert compute_selected_fractions(selected, rivers, lambda x: x > 0.6) == pytest.approx(
        [0, 1], abs=0.3
    )


def test_no_samples_are_selected_without_a_compliant_source(rivers):
    target_samples = [step._replace(reward=-30.0) for step in collect(NORTHWARD, 100)]
    transfer = InstanceTransfer(NORTHWARD, rivers)
    assert transfer.by_task(target_samples) == transfer.by_region(target_samples) == []


def test_transferred_samples_improve_the_fitted_policy():
    params, sources = instance_transfer.Hyperparameters(8, 0.0, 8.0), instance_transfer.SOURCES
    baseline = instance_transfer.run_method(instance_transfer.BASELINE, (), params, 0)
    similar = sources[instance_transfer.SIMILAR]
    scores = instance_transfer.run_method(instance_transfer.BY_REGION, similar, params, 0)
    assert scores[0] > baseline[0] + 3


def test_incompatible_samples_are_rejected(rivers):
    car = MountainCar()
    with pytest.raises(RrlError, match=r"mountain-car-2d doesn't fit river: .* no variable x"):
        InstanceTransfer(NORTHWARD, [(car, collect(car, 5))])
    with pytest.raises(RrlError, match="river has no action"):
        InstanceTransfer(NORTHWARD, rivers).by_task(collect(car, 5))
    with pytest.raises(RrlError, match="no samples of river"):
        InstanceTransfer(NORTHWARD, rivers).by_region([])


@for_each_seed
def test_master_finds_both_axes(seed):
    assert list(map(master.is_correct, master.train_source(seed).mappings)) == [True, True]


def test_master_inverts_a_renaming_and_translates_the_samples():
    renamed = Task("renamed", ("up", "across"), tuple(name.upper() for name in River.action_names))

    def rename_step(step):
        state, action, reward, next_state, *rest = step
        return type(step)(state[::-1], action.upper(), reward, next_state[::-1], *rest)

    source_samples, target_samples = (
        collect(NORTHWARD, 1000),
        map(rename_step, collect(NORTHWARD, 200, seed=1)),
    )
    [mapping] = complementary(rank_mappings(renamed, target_samples, NORTHWARD, source_samples))
    assert translate(mapping, source_samples) == list(map(rename_step, source_samples))


def test_master_rejects_an_incompatible_source():
    car_2d, car_3d = MountainCar(2), MountainCar(3)
    with pytest.raises(RrlError, match="it has 4 variables, and the target only 2"):
        rank_mappings(car_2d, [], car_3d, [])
    with pytest.raises(RrlError, match="tries at most"):
        rank_mappings(Keepaway(4, 3), [], Keepaway(3, 2), [])
    with pytest.raises(RrlError, match="mountain-car-2d doesn't fit river"):
        complementary(
            rank_mappings(NORTHWARD, collect(NORTHWARD, 99), car_2d, collect(car_2d, 500))
        )


def test_agent_space_options_transfer_to_new_worlds():
    params = portable_options.OptionHyperparameters(0.001, 1000)
    problem_space = sum(sum(portable_options.run_problem_space(params, seed)) for seed in range(3))
    agent_space = sum(sum(portable_options.run_agent_space(seed)[5][0]) for seed in range(3))
    assert -agent_space < -problem_space / 1.5


def test_readings_version_1_loads():
    q = load_greedy_policy(SAMPLES / "values_readings_v1.json").q
    assert [q.values((reading, 0.0), ["north"])[0] for reading in (0.25, 0.5, 1)] == [1, 2, 0]

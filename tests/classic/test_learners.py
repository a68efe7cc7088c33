import numpy as np
import pytest

import rrl
from rrl.agents.fitted_q import FittedQ
from rrl.agents.models import InstanceModel
from rrl.agents.planning import enumerate_model, policy_values, value_iteration
from rrl.agents.registry import make_learner
from rrl.agents.td import QLearning, Sarsa, make_approximator
from rrl.core.episodes import run_episode
from rrl.core.interfaces import Example, QFunction, Transition
from rrl.core.targets import DivergenceError
from rrl.values.instances import Instances
from rrl.worlds.gym import from_gymnasium

APPROXIMATORS = ["table", "cmac", "network", "instances"]
LEARNERS = [
    ("q", {}),
    ("q", {"trace_decay": 0.7}),
    ("sarsa", {}),
    ("sarsa", {"trace_decay": 0.7}),
    ("dyna-q", {"planning_steps": 1}),
    ("fitted-q", {"iterations": 8}),
]


class UnitSquare:
    bounds = (0, 0), (1, 1)
    discount = 0.9

    def actions(self, state):
        return ["a"]


@pytest.mark.parametrize("q", APPROXIMATORS)
@pytest.mark.parametrize(("name", "hyperparameters"), LEARNERS)
def test_each_learner_converges_with_each_approximator(make_mdp, name, hyperparameters, q):
    world = make_mdp({c: {"quit": [(1, None, 0.2)], "on": [(1, c + 1, 0)]} for c in range(2)})
    world.table[2] = {"end": [(1, None, 1)]}
    agent = make_learner(name, world, q=q, epsilon=0.4, **hyperparameters).learn(episodes=250)
    assert agent.q.values(1, ["quit", "on"]) == pytest.approx([0.2, 0.9], abs=0.15)


@pytest.mark.parametrize("name", ["q", "dyna-q", "r-max", "fitted-q"])
def test_tabular_learners_find_the_optimal_values(corridor, name):
    expected = value_iteration(enumerate_model(corridor, [0]))
    policy = make_learner(name, corridor).learn(steps=5000).policy
    assert policy_values(expected.mdp, policy) == pytest.approx(expected.values)
    assert policy.q.values(0, ["right"]) == pytest.approx([expected.value(0)], abs=0.05)


def test_cliff_walking_q_learning_is_optimal_and_sarsa_takes_a_longer_path():
    world = rrl.load("gym:CliffWalking-v1")
    mdp = enumerate_model(world, world.starts)
    q_learning_value, sarsa_value = (
        policy_values(mdp, learner_class(world).learn(steps=25_000).policy)[0]
        for learner_class in (QLearning, Sarsa)
    )
    assert q_learning_value == pytest.approx(-(1 - 0.99**13) / 0.01)
    assert -18 < sarsa_value < q_learning_value - 1


@pytest.mark.parametrize("learner_class", [QLearning, Sarsa])
def test_one_episode_with_traces_matches_the_closed_form(make_mdp, learner_class):
    world = make_mdp({0: {"go": [(1, 1, 0, 2)]}, 1: {"go": [(1, None, 10)]}})
    q = learner_class(world, step_size=0.5, trace_decay=0.5).learn(episodes=1).q
    assert q.rows == {0: {"go": pytest.approx(5 * 0.45**2)}, 1: {"go": pytest.approx(5)}}


def test_trace_scale_does_not_underflow(make_mdp):
    world = make_mdp({0: {"earn": [(1, 0, 1)]}}, horizon=3000)
    agent = Sarsa(world, step_size=0.5, trace_decay=0.1).learn(episodes=1)
    assert agent.q.rows[0]["earn"] == pytest.approx(10)


@pytest.mark.parametrize("name", ["q", "sarsa", "dyna-q", "r-max", "fitted-q"])
def test_truncation_bootstraps(make_mdp, name):
    world = make_mdp({0: {"earn": [(1, 0, 1)]}}, discount=0.5, horizon=1)
    policy = make_learner(name, world).learn(episodes=300).policy
    assert policy.q.values(0, ["earn"]) == pytest.approx([2], abs=1e-3)


def test_budgets_history_and_seeds(corridor):
    reports = []
    agent = QLearning(corridor, 3).learn(episodes=150, callback=reports.append).learn(episodes=10)
    assert [point.episodes for point in agent.history] == [100, 150, 160]
    assert reports == agent.history[:2]
    assert QLearning(corridor, 3).learn(episodes=160).q.rows == agent.q.rows
    assert 500 <= QLearning(corridor).learn(steps=500).steps < 550
    assert QLearning(corridor).learn(time_limit=0.01).episodes
    assert QLearning(corridor).learn().history[-1].solved == 1


def test_diverging_values_stop_the_run(corridor):
    with pytest.raises(DivergenceError, match="step size"):
        QLearning(corridor, step_size=5, epsilon=1).learn(episodes=10_000)


@pytest.mark.parametrize("name", APPROXIMATORS[1:])
def test_approximators_generalise_and_queries_have_no_side_effects(name):
    q = make_approximator(name, UnitSquare(), seed=0)
    points = np.random.default_rng(0).random((2100, 2)).tolist()
    q.update([Example((x, y), "a", np.sin(3 * x) + y) for x, y in points[100:]])
    predictions = [q.values(tuple(point), ["a", "b"]) for point in points[:100]]
    assert predictions == [q.values(tuple(point), ["a", "b"]) for point in points[:100]]
    errors = np.array(predictions) - [(np.sin(3 * x) + y, 0) for x, y in points[:100]]
    assert np.abs(errors).mean() < 0.05


def test_instances_respect_capacity():
    q = Instances(UnitSquare(), capacity=5)
    q.update([Example((x / 10, 0), "a", x) for x in range(10)])
    assert q.points.count == 5


def test_instance_model_planning_and_batch_fitted_q_find_the_exact_value():
    model, positions = InstanceModel(UnitSquare(), neighbours=1), [0.0, 0.3, 0.6, 0.9]
    steps = [Transition((x, 0), "a", 1, (x + 0.301, 0), x > 0.8) for x in positions]
    for step in steps * 2:
        model.observe(step)
    assert len(model.pairs) == 4
    expected = 1 + 0.9 + 0.81 + 0.729
    assert value_iteration(enumerate_model(model, [(0.01, 0)])).values[0] == pytest.approx(expected)
    fitted = FittedQ(UnitSquare(), q="instances").fit(steps)
    assert fitted.q.values((0.01, 0), ["a"]) == pytest.approx([expected], abs=0.01)


@pytest.mark.parametrize("name", ["cmac", "network", "instances"])
def test_greedy_policy_solves_mountain_car(name):
    world = from_gymnasium("MountainCar-v0", success=lambda reward: True)
    policy, rng = make_learner(name, world).learn(episodes=80).policy, np.random.default_rng(0)
    episodes = [run_episode(world, policy, world.reset(seed=seed), rng) for seed in range(10)]
    assert sum(episode.success for episode in episodes) >= 8


class ConstantQ(QFunction):
    def values(self, state, actions):
        return [0.0] * len(actions)

    def update(self, examples):
        pass


@pytest.mark.parametrize(
    ("name", "hyperparameters", "message"),
    [
        ("q", {}, "a table doesn't support continuous states"),
        ("r-max", {}, "R-Max doesn't support continuous states"),
        ("value-iteration", {}, "can list its outcomes"),
        ("sarsa", {"q": ConstantQ(), "trace_decay": 0.5}, "ConstantQ has none"),
        ("sarsa", {"q": ConstantQ(), "step_size": 0.5}, "step_size=0.5 needs a name for q"),
        ("hsmq", {}, "needs a hierarchy"),
        ("team", {}, "needs a Prolog or PDDL domain"),
    ],
)
def test_unsupported_combinations_are_rejected_at_construction(name, hyperparameters, message):
    with pytest.raises(rrl.RrlError, match=message):
        make_learner(name, rrl.load("gym:MountainCar-v0"), **hyperparameters)


def test_save_raises_if_every_reward_was_zero(make_mdp, tmp_path):
    agent = QLearning(make_mdp({0: {"wait": [(1, 0, 0)]}})).learn(episodes=2)
    with pytest.raises(rrl.RrlError, match="never saw a reward in 100 steps"):
        agent.save(tmp_path / "p.json")

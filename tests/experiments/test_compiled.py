from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import rrl
from rrl.agents.planning import enumerate_model, horizon_values
from rrl.agents.td import QLearning
from rrl.core.interfaces import sample_index
from rrl.experiments.compiled import (
    CompiledHyperparameters,
    CompiledLearner,
    TabularMdp,
    compute_expected_return,
)
from rrl.skills.abstraction import Abstracted
from rrl.skills.mapping import FunctionMapping
from rrl.skills.rules import RuleOptions, Skill
from rrl.skills.smdp import SmdpQLearning
from rrl.values.table import Table
from rrl.worlds.grid import GridMap

REACH_SKILL = Path(__file__).parents[1] / "samples" / "homomorphism_v1.pl"
CALLS = ["reach(b)", "reach(bin1)", "reach(door1)"]


class SampledMdp:
    def __init__(self, mdp):
        self.mdp, self.discount = mdp, mdp.discount

    def actions(self, state):
        return self.mdp.actions(state) if state else ()

    def step(self, state, action, rng):
        probabilities, steps = zip(*self.mdp.outcomes(state, action), strict=True)
        return steps[sample_index(probabilities, rng)]

    def horizon(self, state):
        return 300


class HalfStepSizeTable(Table):
    def advance_step_size(self, state, action):
        return super().advance_step_size(state, action) / 2


@pytest.fixture(scope="module")
def cleaning():
    domain = rrl.load("grid/cleaning")
    return domain, enumerate_model(domain, [GridMap(">.D.b\nT.#..").problem(domain)])


def assert_same_values(mdp, world, learner, start, abstract=lambda state: state):
    learner.learn([start], steps=3000)
    assert any(episode.success for episode in learner.episodes)
    compiled = CompiledLearner(world, CompiledHyperparameters(0.5, 10, 0.2, -3), seed=7)
    compiled.learn_until(3000)
    assert compiled.steps == learner.steps
    choices = [*mdp.actions(mdp.states[0]), *CALLS][: compiled.q.shape[1]]
    values = np.array([learner.q.values(abstract(state), choices) for state in mdp.states])
    assert np.nan_to_num(compiled.q[world.abstract_states[:-1]], neginf=-3) == pytest.approx(values)
    return compiled.compute_greedy_policy()


def test_compiled_learner_matches_smdp_q_learning(cleaning):
    domain, mdp = cleaning
    option = RuleOptions(domain, [Skill.load(REACH_SKILL)])
    world = TabularMdp.from_mdp(mdp, 1, 300).with_calls(mdp, option, CALLS)
    settings = {"q": HalfStepSizeTable(initial=-3.0), "epsilon": 0.2, "options": [option]}
    learner = SmdpQLearning(SampledMdp(mdp), 7, **settings)
    greedy = assert_same_values(mdp, world, learner, mdp.states[0])

    chain = mdp.following(learner.policy)
    timed = replace(chain, rewards=chain.durations)
    reward, length = (horizon_values(model, 50, discounted=False)[0] for model in (chain, timed))
    assert compute_expected_return(world, greedy, 50) == pytest.approx((reward, length), abs=1e-4)
    discounted = compute_expected_return(world, greedy, 50, mdp.discount)[0]
    assert discounted == pytest.approx(horizon_values(chain, 50)[0], abs=1e-4)


@pytest.mark.parametrize("hidden", ["nothing", "facing"])
def test_compiled_learner_without_options_matches_abstracted_q_learning(cleaning, hidden):
    _, mdp = cleaning
    mapping = FunctionMapping(
        lambda s: tuple(f for f in s.fluents if f.name != hidden) if s else ()
    )
    world = Abstracted(SampledMdp(mdp), mapping)
    learner = QLearning(world, 7, q=HalfStepSizeTable(initial=-3.0), epsilon=0.2)
    abstract_states = [str(mapping.state(state)) for state in mdp.states]
    arrays = TabularMdp.from_mdp(mdp, 1, 300).with_abstraction(
        np.unique(abstract_states, return_inverse=True)[1]
    )
    assert_same_values(mdp, arrays, learner, world.map_state(mdp.states[0]), mapping.state)

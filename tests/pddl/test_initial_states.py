"""A probabilistic `:init` is a distribution over initial states."""

import pickle
from collections import Counter

import pytest

import rrl
from rrl.agents.planner import ValueIteration
from rrl.agents.td import QLearning
from rrl.worlds.pddl import convert
from rrl.worlds.problems import Problems

DOMAIN = """(define (domain d) (:predicates (left) (right) (open) (done))
    (:action go-left :precondition (and (left) (open)) :effect (and (done) (not (left))))
    (:action go-right :precondition (and (right) (open)) :effect (done))
    (:action rest))"""
PROBLEM = """(define (problem p) (:domain d)
    (:init (probabilistic 0.2 (left) 4/5 (and (right))) (probabilistic 0.75 open))
    (:goal (done)))"""


def count_initial_states(domain, problem):
    problems = Problems(domain, [problem])
    return Counter(" ".join(sorted(problems.reset(seed=seed))) for seed in range(2000))


def test_choices_are_independent_and_seeded(load_task, tmp_path):
    domain, state = load_task(DOMAIN, PROBLEM)
    counts = count_initial_states(domain, state)
    expected = {"left open": 0.15, "left": 0.05, "open right": 0.6, "right": 0.2}
    actual = {facts.removeprefix("goal_done "): count / 2000 for facts, count in counts.items()}
    assert actual == pytest.approx(expected, abs=0.03)
    assert count_initial_states(domain, pickle.loads(pickle.dumps(state))) == counts
    domain_path, problem_path = convert(tmp_path / "d.pddl", [tmp_path / "p.pddl"], tmp_path)
    assert count_initial_states(rrl.load(domain_path), problem_path).keys() == counts.keys()


def test_goal_may_test_a_random_static_fact(load_task):
    domain, state = load_task(DOMAIN, PROBLEM.replace("(:goal (done))", "(:goal (right))"))
    problems = Problems(domain, [state])
    for start in (problems.reset(seed=seed) for seed in range(20)):
        assert (domain.ending(start) == "goal") == ("right" in start)


@pytest.mark.parametrize("learner_class", [ValueIteration, QLearning, rrl.RelationalQLearning])
def test_learner_covers_every_initial_state(load_task, learner_class):
    domain, state = load_task(DOMAIN, PROBLEM)
    policy = learner_class(domain, seed=0).learn([state], episodes=100).policy
    plans = Counter(rrl.solve(policy, domain, state, seed=seed).actions[0] for seed in range(200))
    assert plans["go_left"] == pytest.approx(30, abs=15)
    assert plans["go_right"] == pytest.approx(120, abs=20)
    evaluation = rrl.evaluate(policy, domain, [state], episodes=200)
    assert evaluation.success_rate == pytest.approx(0.75, abs=0.1)

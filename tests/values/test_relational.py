"""The relational Q-functions and their learners, against value iteration and SWI-Prolog."""

import numpy as np
import pytest

import rrl
from rrl.agents.planning import enumerate_model, value_iteration
from rrl.core.interfaces import Example
from rrl.policies.program import Program
from rrl.values.boosted import BoostedQ
from rrl.values.neighbours import InstanceQ, KernelQ
from rrl.values.tree import TreeQ

LEARNERS = ["tg", "rib", "kbr", "boosted"]


def make_optimal_examples(domain, size, problem_count):
    mdp = enumerate_model(domain, [domain.reset(size, seed) for seed in range(problem_count)])
    q = value_iteration(mdp).q
    pairs = [(state, action) for state in mdp.states for action in domain.actions(state)]
    return [Example(state, action, q.values(state, [action])[0]) for state, action in pairs]


@pytest.fixture(scope="module", params=["blocks/unstack", "logistics"])
def solved_domain(request):
    domain = rrl.load(request.param)
    examples = make_optimal_examples(domain, 4 if "blocks" in request.param else 2, 2)
    return domain, examples[:: 1 + len(examples) // 400]


@pytest.mark.parametrize("q_class", [TreeQ, InstanceQ, KernelQ, BoostedQ])
def test_learns_exact_values_and_prolog_agrees(solved_domain, q_class):
    domain, examples = solved_domain
    q, first = q_class(domain), examples[0]
    assert q.values(first.state, [first.action]) == [0]
    assert Program(domain, [("q", q.format_clauses())]).query(first.state, "q(_, V)")[0] == {"V": 0}
    q.update(examples)
    targets = np.array([example.target for example in examples])
    errors = q.predict_pairs([example[:2] for example in examples]) - targets
    assert np.sqrt(np.mean(errors**2)) < 0.6 * targets.std()
    program = Program(domain, [("q", q.format_clauses(digits=12))])
    for state, _, _ in examples[::60]:
        answers, actions = program.query(state, "q(A, V)"), domain.actions(state)
        assert sorted(answer["A"] for answer in answers) == sorted(actions)
        prolog_values = [answer["V"] for answer in answers]
        assert prolog_values == pytest.approx(q.values(state, [a["A"] for a in answers]), abs=1e-6)


def test_batch_tree_respects_max_leaves_and_is_deterministic():
    domain = rrl.load("blocks/on")
    examples = make_optimal_examples(domain, 4, 3)
    first, second = (TreeQ(domain, max_leaves=8).fit(examples).format_clauses() for _ in range(2))
    assert first == second
    assert first.count("\nestimate(") == 8


def test_example_store_respects_capacity(solved_domain):
    domain, examples = solved_domain
    q = InstanceQ(domain, capacity=20)
    for start in range(0, len(examples), 40):
        q.update(examples[start : start + 40])
    assert max(len(store.targets) for store in q.stores.values()) == 20


@pytest.mark.parametrize("name", LEARNERS)
def test_saved_policy_is_optimal(name, tmp_path):
    domain = rrl.load("blocks/unstack")
    rrl.make_learner(name, domain).learn(sizes=[3], episodes=150).save(tmp_path / "p.pl")
    result = rrl.evaluate(
        rrl.load_policy(tmp_path / "p.pl", domain), domain, sizes=[3], loop_guard=False
    )
    assert (result.success_rate, result.steps_ratio) == (1, 1)


def test_equal_seeds_give_equal_policies():
    domain = rrl.load("blocks/stack")
    agents = [rrl.make_learner("tg", domain, 3, temperature=0.1) for _ in range(2)]
    first, second = (agent.learn(sizes=[3, 4], episodes=30).policy.text for agent in agents)
    assert first == second


def test_policy_raises_if_every_reward_was_zero():
    source = "fluent(on). action(wait). legal(wait). effect(wait, []). goal :- on. problem(_, [])."
    agent = rrl.make_learner("tg", rrl.Domain(source)).learn(episodes=2)
    with pytest.raises(rrl.RrlError, match="never saw a reward"):
        agent.policy  # noqa: B018

"""The default learner's components, against exact values and naive implementations."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rrl
from rrl.agents.relational.batches import EXACT, FAILED_ROLLOUT, ROLLOUT
from rrl.agents.relational.curriculum import Curriculum
from rrl.agents.relational.empirical_model import EmpiricalModel, ModelSolution
from rrl.agents.relational.evaluator import PolicyEvaluator
from rrl.agents.relational.inducer import PolicyInducer
from rrl.agents.relational.sampler import ExampleSampler
from rrl.core.budget import Budget
from rrl.core.interfaces import Step
from rrl.core.objective import Objective
from rrl.ilp.decision_lists.kernels import count_coverage
from rrl.ilp.decision_lists.rules import RuleCondition
from rrl.ilp.matcher import pack_bits
from rrl.policies.program import Program
from rrl.values.relational import StateEncoder, sample_background
from rrl.worlds.problems import Problems

ROADS = rrl.Domain(
    """
    static(road(town, town)). static(flooded(town)). fluent(at(town)). action(go(town)).
    legal(go(T)) :- at(F), road(F, T).
    effect(go(T), [del(at(_)), add(at(T))]).
    """
)


GOAL = Step(None, 1, True, True)


def test_the_model_distinguishes_detours_dead_ends_and_unknown_values():
    model = EmpiricalModel(Objective(0.9), deterministic=True, has_goal=True)
    model.add_transition("s", "win", GOAL)
    model.add_transition("s", "detour", Step("t", 0, False))
    model.add_transition("t", "win", GOAL)
    model.add_transition("s", "trap", Step("pit", 0, False))
    model.add_transition("pit", "wait", Step("pit", 0, False))
    model.expanded.add(model.indices["pit"])
    model.add_transition("s", "explore", Step("unseen", 0, False))
    label = ModelSolution(model).label_state("s")
    np.testing.assert_allclose(label.values, [1, 0.9, 0, np.nan])
    np.testing.assert_allclose(label.losses, [0, 1, 10, np.nan])


def test_the_model_takes_expectations():
    model = EmpiricalModel(Objective(0.5), deterministic=False, has_goal=True)
    for step in [Step("s", 0, False)] * 3 + [GOAL]:
        model.add_transition("s", "try", step)
    expected = 0.25 / (1 - 0.75 * 0.5)
    assert ModelSolution(model).label_state("s").values[0] == pytest.approx(expected)


@settings(max_examples=30)
@given(st.integers(0, 2**32))
def test_bit_counting_agrees_with_naive_counting(seed):
    rng = np.random.default_rng(seed)
    ends = rng.random(128) < 0.3
    ends[[63, 127]] = True
    states = np.cumsum(ends) - ends
    features, regret_changes = rng.random((5, 128)) < 0.5, rng.integers(-1, 3, 128)
    good, bad, severe = regret_changes < 0, regret_changes > 0, regret_changes > 1
    assert (features & severe).any()
    counts = np.zeros((3, 5), np.int64)
    bits = np.ascontiguousarray(pack_bits(features).T)
    count_coverage(bits, *map(pack_bits, (good, bad, severe, ends)), counts)
    for feature, actual in zip(features, counts.T, strict=True):
        state_counts = [len(set(states[good & side])) for side in (feature, ~feature)]
        weighted_errors = np.where(severe, 3, 1)[feature & bad].sum()
        assert actual.tolist() == [*state_counts, weighted_errors]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.sets(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1))
def test_closures_and_paths_agree_with_networkx(edges):
    graph = nx.DiGraph(edges)
    facts = [f"town({n})" for n in range(6)] + [f"road({a},{b})" for a, b in edges]
    state = ROADS.state(facts)

    def query_answers(query):
        return {tuple(answer.values()) for answer in ROADS.query(state, query)}

    closure = set(nx.transitive_closure(graph).edges)
    assert query_answers("chain_of(road(A, B))") == closure
    assert query_answers("town(B), chain_of(road(A, B))") == {(b, a) for a, b in closure}
    distances = dict(nx.shortest_path_length(graph))
    assert query_answers("steps_along(road(A, B), N)") == {
        (a, *pair) for a in distances for pair in distances[a].items()
    }
    assert query_answers("step_towards(road(A, B), T, N)") == {
        (a, b, t, n)
        for a, b in edges
        for t, n in distances[a].items()
        if distances[b].get(t) == n - 1
    }


@settings(max_examples=30)
@given(
    st.sets(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1),
    st.lists(st.sets(st.integers(0, 5), max_size=2), min_size=3, max_size=3),
)
def test_paths_that_avoid_a_property_agree_with_networkx(edges, node_sets):
    flooded, *occupied_sets = node_sets
    facts = [f"town({n})" for n in range(6)] + [f"road({a},{b})" for a, b in edges]
    for occupied in occupied_sets:  # two states of one problem must not share cached distances
        state = ROADS.state(
            [*facts, *map("flooded({})".format, flooded), *map("at({})".format, occupied)]
        )
        for edge, avoided in [
            ("avoiding(flooded, road(A, B))", flooded),
            ("avoiding(at, avoiding(flooded, road(A, B)))", flooded | occupied),
        ]:
            graph = nx.DiGraph((a, b) for a, b in edges if b not in avoided)
            distances = dict(nx.shortest_path_length(graph))
            answers = ROADS.query(state, f"step_towards({edge}, T, N)")
            assert {tuple(answer.values()) for answer in answers} == {
                (a, b, target, steps)
                for a, b in graph.edges
                for target, steps in distances[a].items()
                if distances[b].get(target) == steps - 1
            }


def test_unsettled_along_in_a_worked_example():
    domain = rrl.load("blocks/arrange")
    state = domain.state(
        "block(a). block(b). block(c). block(d). block(e). block(f). "
        "on(a, floor). on(b, a). on(c, floor). on(d, c). on(e, d). on(f, floor). "
        "goal_on(b, a). goal_on(f, c)."
    )
    unsettled = {answer["X"] for answer in domain.query(state, "unsettled_along(on, X)")}
    assert unsettled == {"d", "e", "f"}  # f is misplaced, d is in its place, and e is above d


def test_sampled_problems_drop_goals_and_nothing_else():
    domain = rrl.load("logistics")
    problem = domain.reset(6, seed=1)
    curriculum = Curriculum(Problems(domain, [problem]), np.random.default_rng(0))
    dropped = [set(problem.facts) ^ set(sample.facts) for sample in curriculum.sample_problems(30)]
    assert {fact.name for facts in dropped for fact in facts} == {"destination"}
    assert set() in dropped


def load_blocks_rules(domain, *bodies):
    text = "".join(f"policy(move(B, P)) :- legal(move(B, P)), {body}.\n" for body in bodies)
    return Program(domain, [("rules", text)])


STACK, CLEAR = "goal_unmet(on(B, P))", "P = floor, unsettled_along(on, B)"
STACK_IF_SETTLED = f"{STACK}, \\+ unsettled_along(on, P)"


def test_only_failures_are_added_as_counterexamples():
    domain = rrl.load("blocks/arrange")
    problems = [domain.reset(8, seed) for seed in range(60)]
    for stack_rule, failures in [(STACK, 3), (STACK_IF_SETTLED, 0)]:
        evaluator = PolicyEvaluator(
            domain, load_blocks_rules(domain, stack_rule, CLEAR), 0, Budget()
        )
        evaluator.add_counterexamples(problems, effort=1)
        assert [result.success < 1 for result in evaluator.results] == [True] * failures


def test_a_gain_on_one_problem_is_not_significant():
    domain = rrl.load("blocks/arrange")
    problem = domain.state("block(a). block(b). block(c). on(a, b). on(b, floor). on(c, floor). "
                           "goal_on(a, c).")  # fmt: skip
    evaluator = PolicyEvaluator(domain, load_blocks_rules(domain, CLEAR, STACK), 0, Budget())
    evaluator.add_problem(problem)
    shorter = load_blocks_rules(domain, STACK)
    assert evaluator.compare_candidate(shorter, 0, significant=True) is None
    assert evaluator.compare_candidate(shorter, 0) is not None


def test_labels_from_failed_rollouts_are_marked():
    domain = rrl.load("blocks/arrange")
    towers = "on(a, b). on(b, c). on(c, d). on(d, floor). on(e, f). on(f, g). on(g, floor)."
    blocks = " ".join(f"block({name})." for name in "abcdefg")
    problem = domain.state(f"{blocks} {towers} goal_on(a, e). goal_on(e, b).")
    for stack_rule, source in [(STACK, FAILED_ROLLOUT), (STACK_IF_SETTLED, ROLLOUT)]:
        sampler = ExampleSampler(domain, np.random.default_rng(0), Budget(max_episodes=1))
        labels = sampler.sample_labels([problem], load_blocks_rules(domain, stack_rule, CLEAR))
        assert [name for name, states in labels.items() if states] == [source]


def test_evaluation_stops_early_when_nothing_is_solved():
    domain = rrl.Domain(
        "fluent(heads). fluent(won). action(toss). legal(toss). goal :- won. horizon(2500). "
        "effect(toss, [chance(0.5, [add(heads)])])."
    )
    budget, policy = Budget(), Program(domain, [("rules", "policy(toss).")])
    evaluator = PolicyEvaluator(domain, policy, 0, budget)
    while not evaluator.is_full:
        evaluator.add_problem(domain.state([]))
    assert budget.steps == 4 * 2500
    assert evaluator.compare_candidate(policy, 0) is None
    assert budget.steps == 6 * 2500


def test_an_overly_specific_last_rule_gets_a_generalisation():
    domain, rng = rrl.load("blocks/on"), np.random.default_rng(0)
    problems = [domain.reset(4, seed) for seed in range(12)]
    inducer = PolicyInducer(StateEncoder(sample_background(domain, problems)), rng, Budget())
    inducer.add_states(
        ExampleSampler(domain, rng, Budget()).sample_labels(problems, None)[EXACT], EXACT
    )
    fitter = inducer.build_fitter()
    *earlier, last = next(inducer.propose_rules(fitter, ()))
    features = inducer.pools[last.action].features
    specialised = (
        last.add_condition(RuleCondition(n, False))
        for n, feature in enumerate(features)
        if feature.cost > 2
    )
    specific = next(
        rule
        for rule in specialised
        if fitter.sum_regrets((*earlier, rule)) < fitter.sum_regrets(tuple(earlier)) - 5
    )
    inducer.fit_fallback_rules(fitter, (*earlier, specific))
    generalisation = inducer.generalisations[specific]
    assert (
        fitter.sum_regrets((*earlier, specific, generalisation))
        <= fitter.sum_regrets((*earlier, last)) + 1
    )

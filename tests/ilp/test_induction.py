"""Tree induction, revision and export, checked against known values and SWI-Prolog."""

import copy
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rrl.ilp.cases import Case, CaseEncoder
from rrl.ilp.criteria import CRITERIA
from rrl.ilp.export import format_goal, format_tree_clauses
from rrl.ilp.incremental import IncrementalTree
from rrl.ilp.induction import TreeHyperparameters, grow_tree
from rrl.ilp.matcher import QueryPack
from rrl.ilp.nodes import Node, NodeTest, Tree
from rrl.ilp.simplify import simplify_query
from rrl.ilp.typed import TypedBias
from rrl.logic.queries import ANY, Atom, Comparison, Constant, Count, Negation
from rrl.logic.signatures import Relation
from rrl.logic.terms import Term
from rrl.policies.program import Program
from rrl.worlds.domain import Domain

SOURCE = """
constant(hub, node).
fluent(alarm). fluent(lit(node)). fluent(edge(node, node)). static(weight(node, number)).
action(go(node, node)).
legal(go(X, Y)) :- node(X), node(Y).
effect(go(_, _), []).
"""
NODES = [Term(name) for name in ("hub", "a", "b", "'C d'")]
PAIRS = [(x, y) for x in NODES for y in NODES]


@pytest.fixture(scope="module")
def domain():
    return Domain(SOURCE)


def sample_facts(rng):
    facts = [f"edge({x},{y})" for x, y in PAIRS if rng.random() < 0.3]
    facts += [f"lit({x})" for x in NODES if rng.random() < 0.4]
    facts += [f"weight({x},{rng.choice([-1, 1, 2.5, 4])})" for x in NODES if rng.random() < 0.8]
    return facts + ["alarm"] * (rng.random() < 0.5)


def make_bias(domain, **settings):
    return TypedBias(
        ("node", "node"), domain.signature.predicates, domain.signature.types, **settings
    )


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 2**32))
def test_exported_clauses_reach_the_same_leaf_in_prolog(domain, seed):
    rng, encode, bias = np.random.default_rng(seed), CaseEncoder(), make_bias(domain)
    fact_sets = [sample_facts(rng) for _ in range(14)]
    examples = encode([Case(pair, facts) for facts in fact_sets for pair in PAIRS])
    # Random targets give a deep tree with every type of literal. Four fact sets are held out.
    hyperparameters = TreeHyperparameters(min_leaf=1, significance=1, max_leaves=40)
    tree = grow_tree(bias, examples.take(slice(160)), rng.random(160), hyperparameters)
    indices = {node: index for index, node in enumerate(tree.nodes)}
    text = format_tree_clauses(
        tree, bias.relations, lambda xs, leaf: format_goal("leaf", [*xs, indices[leaf]])
    )
    program = Program(domain, [("tree", text)])
    assert tree.leaf_count == 40
    for facts, leaves in zip(fact_sets, tree.apply(examples).reshape(-1, 16), strict=True):
        state = domain.state([f"node({x})" for x in NODES] + facts)
        answers = program.query(state, "legal(go(X, Y)), leaf(X, Y, N)")
        assert sorted((a["X"], a["Y"], a["N"]) for a in answers) == sorted(
            (*pair, leaf) for pair, leaf in zip(PAIRS, leaves, strict=True)
        )


def get_edges(facts):
    return {pair for pair in PAIRS if f"edge({pair[0]},{pair[1]})" in facts}


def get_weight(facts, x):
    matching = [fact for fact in facts if fact.startswith(f"weight({x},")]
    return float(matching[0].rsplit(",", 1)[1][:-1]) if matching else math.nan


CONCEPTS = {
    "shared variable": lambda f, x, y: any(
        (x, z) in get_edges(f) and (z, y) in get_edges(f) for z in NODES
    ),
    "negation": lambda f, x, y: any((x, z) in get_edges(f) and f"lit({z})" not in f for z in NODES),
    "equality": lambda f, x, y: x == y,
    "constant": lambda f, x, y: y == "hub",
    "threshold": lambda f, x, y: get_weight(f, x) > 2,
    "comparison": lambda f, x, y: get_weight(f, x) < get_weight(f, y),
    "count": lambda f, x, y: sum((z, y) in get_edges(f) for z in NODES) >= 2,
}


@pytest.mark.parametrize("concept", CONCEPTS)
def test_single_split_expresses_each_concept(domain, concept):
    rng = np.random.default_rng(0)
    cases = [Case(pair, f) for f in (sample_facts(rng) for _ in range(60)) for pair in PAIRS]
    targets = np.array([CONCEPTS[concept](case.facts, *case.args) for case in cases], float)
    examples = CaseEncoder()(cases)
    tree = grow_tree(make_bias(domain), examples.take(slice(640)), targets[:640])
    assert tree.test_count == 1
    assert tree.predict(examples)[:, 0].tolist() == targets.tolist()


def test_threshold_is_tuned_between_grid_points():
    values = np.random.default_rng(0).lognormal(0, 3, 500).round(4)
    examples = CaseEncoder()([Case((), [f"size({value})"]) for value in values])
    tree = grow_tree(TypedBias((), [Relation("size", ("number",))]), examples, values > 0.37)
    assert tree.test_count == 1
    assert tree.predict(examples)[:, 0].tolist() == (values > 0.37).tolist()


def test_criteria_match_known_gains():
    # Targets 1, 3 on one side and 8 on the other: the squared error falls from 26 to 2.
    yes, no = np.array([[2.0], [2], [4]]), np.array([[1.0], [1], [8]])
    assert CRITERIA["variance"].compute_gains(yes, no, yes + no) == pytest.approx([24])
    yes, no = np.array([[2.0], [2], [2], [0]]), np.array([[2.0], [2], [0], [2]])
    assert CRITERIA["entropy"].compute_gains(yes, no, yes + no) == pytest.approx([4 * math.log(2)])


def test_max_leaves_selects_the_best_splits():
    cases = [Case((), [*["big"] * (n % 2), *["small"] * (n // 2 % 2)]) for n in range(40)]
    targets = [10 * (n % 2) + (n // 2 % 2) * (1 + 2 * (n % 2)) for n in range(40)]
    bias = TypedBias((), [Relation("small", ()), Relation("big", ())])
    tree = grow_tree(bias, CaseEncoder()(cases), targets, TreeHyperparameters(max_leaves=3))
    assert sorted(node.value[0] for node in tree.nodes if not node.test) == [0.5, 10, 13]


def test_prepend_query_equals_compiling_the_concatenation(domain):
    rng, bias = np.random.default_rng(1), make_bias(domain)
    examples = CaseEncoder()([Case(pair, sample_facts(rng)) for pair in PAIRS * 6])
    bias.adapt(examples)
    prefix = (Atom("edge", (0, 2)), Negation((Atom("edge", (2, ANY)), Atom("alarm", ()))))
    compiled = bias.compile_extensions(("node",) * 3)
    joined = (
        QueryPack(2, [prefix + extension.literals for extension in compiled.items])
        .match(examples)
        .to_matrix()
    )
    assert joined.any()
    assert (compiled.pack.prepend_query(2, prefix).match(examples).to_matrix() == joined).all()


@pytest.mark.parametrize("revise", [True, False])
def test_only_revision_replaces_a_contradicted_test(domain, revise):
    rng = np.random.default_rng(0)
    hyperparameters = TreeHyperparameters(significance=1e-4, max_leaves=2)
    learner = IncrementalTree(
        make_bias(domain), CaseEncoder(), hyperparameters, revise=revise, memory=200
    )
    for concept in ("equality", "constant"):
        for _ in range(40):
            cases = [Case(pair, sample_facts(rng)) for pair in PAIRS]
            targets = [CONCEPTS[concept](case.facts, *case.args) for case in cases]
            learner.update(cases, targets)
    expected = Comparison("==", 1, Constant("hub") if revise else 0)
    assert learner.tree.root.test.query == (expected,)


def test_noise_is_not_significant(domain):
    rng = np.random.default_rng(0)
    learner = IncrementalTree(
        make_bias(domain), CaseEncoder(), TreeHyperparameters(significance=1e-7)
    )
    for _ in range(30):
        learner.update([Case(pair, sample_facts(rng)) for pair in PAIRS], rng.normal(5, 1, 16))
    assert learner.tree.test_count == 0
    assert learner.tree.root.value == pytest.approx([5], abs=0.2)


def test_simplify_query_removes_equalities_and_subsumed_literals():
    load = (Atom("on", (ANY, 0)),)
    query = (
        Atom("on", (0, 2)),
        Count(load, 3),
        Comparison(">=", 3, Constant(2)),
        Atom("on", (0, 4)),
        Comparison("==", 4, 1),
        Comparison("==", 1, Constant("floor")),
        Count(load, 5),
        Comparison(">=", 5, Constant(4)),
    )
    expected = (
        Atom("on", (0, Constant("floor"))),
        Count(load, 5),
        Comparison(">=", 5, Constant(4)),
    )
    assert simplify_query(2, query) == ((0, Constant("floor")), expected)


def test_simplify_query_preserves_local_variables_of_negation():
    query = (
        Negation((Atom("p", (1,)), Atom("q", (1,)))),
        Negation((Atom("p", (0,)), Atom("q", (0,)))),
    )
    assert query[0] in simplify_query(1, query)[1]


def test_deep_tree_can_be_copied():
    node = Node(np.zeros(1))
    for _ in range(3000):
        test = NodeTest((Atom("p", ()),), (), 1)
        node = Node(np.zeros(1), test=test, children=(Node(np.ones(1)), node))
    assert copy.deepcopy(Tree(node, ())).depth == 3000

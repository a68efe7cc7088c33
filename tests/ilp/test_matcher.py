"""The matcher against SWI-Prolog running the same queries as exported clauses."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rrl.ilp.facts import FactCache, FactStore
from rrl.ilp.matcher import QueryPack
from rrl.ilp.refinement import COUNT, RefinementOperator, is_number
from rrl.logic.queries import Aggregate, Atom, ClauseWriter, Count, Negation
from rrl.logic.terms import Term
from rrl.worlds.domain import Domain

SOURCE = """
constant(hub, node).
fluent(alarm). fluent(lit(node)). fluent(edge(node, node)).
static(weight(node, number)). static(between(node, node, node)).
action(go(node, node)).
legal(go(X, Y)) :- node(X), node(Y).
effect(go(_, _), []).
"""
NODES = ["hub", "a", "b", "'C d'"]
node = st.sampled_from(NODES)
fact = st.one_of(
    st.just("alarm"),
    st.builds("lit({})".format, node),
    st.builds("edge({},{})".format, node, node),
    st.builds("weight({},{})".format, node, st.sampled_from([-1, 1, 1.0, 2.5])),
    st.builds("between({},{},{})".format, node, node, node),
)


@pytest.fixture(scope="module")
def language():
    domain = Domain(SOURCE)
    thresholds = {"number:weight:1": [1, 2.5], COUNT: [2]}
    return domain, RefinementOperator(
        domain.signature.predicates, domain.signature.types, thresholds
    )


def sample_query(operator, rng, scope, length):
    query = ()
    for _ in range(length):
        focus = tuple(range(len(scope))) if rng.random() < 0.85 else ()
        options = operator.list_extensions(scope, focus)
        literals, extended_scope = options[rng.integers(len(options))]
        if rng.random() < 0.15:  # a negated conjunction, whose variables no later literal uses
            continuations = operator.list_extensions(
                extended_scope, tuple(range(len(extended_scope)))
            )
            last = continuations[rng.integers(len(continuations))]
            literals = (Negation(literals + last.literals),)
            extended_scope = scope + tuple(
                f"out_of_scope{v}" for v in range(len(scope), len(last.scope))
            )
        query, scope = query + literals, extended_scope
    return query, scope


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.lists(fact, max_size=25), min_size=1, max_size=3), st.integers(0, 2**32))
def test_agrees_with_prolog(language, fact_sets, seed):
    domain, operator = language
    rng = np.random.default_rng(seed)
    queries = [sample_query(operator, rng, ("node", "node"), rng.integers(5)) for _ in range(25)]
    measures = [
        Aggregate(query, variable, bool(rng.integers(2)))
        for query, scope in queries
        for variable, name in enumerate(scope)
        if is_number(name)
    ]
    pack = QueryPack(2, [query for query, _ in queries], measures)
    store, pairs = FactStore(), [(Term(x), Term(y)) for x in NODES for y in NODES]
    states = [domain.state([f"node({n})" for n in NODES] + facts) for facts in fact_sets]
    shared = [store.add_block(state.static_facts.statics) for state in states]
    local = [store.add_block(state.fluents) for state in states]
    matches = pack.match(
        store.build_examples(np.repeat(shared, 16), np.repeat(local, 16), pairs * len(local))
    )

    def query_prolog(state, query, extra=()):
        writer = ClauseWriter(operator.relations, ("node", "node"), query, (0, 0, 1, 1, *extra))
        x, y = writer.get_term(0), writer.get_term(1)
        body = ", ".join([f"node({x}), node({y})", *map(writer.format_literal, query)])
        return [((a[x], a[y]), a) for a in domain.query(state, body)], writer

    for index, state in enumerate(states):
        rows = slice(16 * index, 16 * index + 16)
        for (query, _), truth in zip(queries, matches.to_matrix(), strict=True):
            expected = {pair for pair, _ in query_prolog(state, query)[0]}
            assert {p for p, t in zip(pairs, truth[rows], strict=True) if t} == expected, query
        for measure, column in zip(measures, matches.measures[rows].T, strict=True):
            answers, writer = query_prolog(state, measure.query, [measure.variable])
            name, aggregate = writer.get_term(measure.variable), max if measure.is_maximum else min
            expected = [
                aggregate((a[name] for p, a in answers if p == q), default=math.nan) for q in pairs
            ]
            np.testing.assert_array_equal(column, expected)


def test_count_ignores_duplicate_facts():
    store = FactStore()
    block = store.add_block(["on(a,b)", "on(c,b)", "on(c, b)", "on(d,e)"])
    examples = store.build_examples([0] * 3, [block] * 3, [[Term("b")], [Term("e")], [Term("a")]])
    load = Aggregate((Count((Atom("on", (-1, 0)),), 1),), 1, True)
    assert QueryPack(1, [], [load]).match(examples).measures.ravel().tolist() == [2, 1, 0]


def test_fact_cache_memoises_blocks_until_it_is_full():
    cache = FactCache(max_members=8, background=[f"b({n})" for n in range(50)])
    block, store = cache.get_block("key", list, ["p(a)"]), cache.store
    cache.evict_if_full()
    assert (cache.get_block("key", list, ["p(b)"]), cache.store) == (block, store)
    cache.get_block("large", list, [f"p({n})" for n in range(8)])
    cache.evict_if_full()
    cache.get_block("key", list, [])
    assert (len(store.members), len(cache.store.members)) == (59, 50)

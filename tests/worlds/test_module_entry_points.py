"""Queries, policies and the console in a domain with a module, and states that are not data."""

import pytest

import rrl
from rrl.cli.shell import Shell
from rrl.logic.state import State
from rrl.logic.terms import parse_term


@pytest.fixture
def domain(scratch):
    scratch(
        "rules.pl",
        """:- module(rules, [legal/1, last/2]).
        legal(take(Book)) :- book(Book), common(Book).
        common(a). last(a, b).""",
    )
    source = """:- use_module(rules).
        fluent(cash(number)). derived(last(book, book)). action(take(book)). effect(take(_), [])."""
    return rrl.load(scratch("main.pl", source))


def test_a_query_may_name_a_module(domain):
    assert domain.query(domain.state("book(a)."), "rules:common(X)") == [{"X": "a"}]


def test_a_policy_calls_an_imported_predicate_that_has_a_library_name(domain):
    policy = rrl.RulePolicy("policy(take(X)) :- last(X, _).", domain)
    assert policy.act(domain.state("book(a). book(b).")) == "take(a)"


def test_the_console_explains_an_imported_precondition(domain, scratch):
    with pytest.raises(rrl.RrlError, match=r"it needs common\(b\)"):
        Shell(domain, str(scratch("p.pl", "book(a). book(b)."))).do_do("take(b)")


@pytest.mark.parametrize("fact", ["cash(+(1,2))", ":-(goal,true)", "goal"])
def test_a_restored_state_may_not_assert_an_expression_or_a_rule(domain, fact):
    state = State(domain.state("book(a).").static_facts, (parse_term(fact),))
    with pytest.raises(rrl.RrlError, match="not a declared static or fluent with literal"):
        domain.actions(state)

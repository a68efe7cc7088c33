"""The shared lexer and clause layout, against SWI-Prolog's reader."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rrl.engine.prolog import read_terms
from rrl.logic.clauses import format_clause, mark_singletons
from rrl.logic.errors import RrlError
from rrl.logic.lexer import MAX_NESTING, check_nesting, list_tokens, replace_tokens
from rrl.logic.terms import atom

SOURCE = """p(X, 'it''s Y', "Z (", 0'() :- /* q(W) */ r(X, _V). % s(U)\n"""


def test_comments_strings_and_quotes_hide_their_contents():
    assert list_tokens(SOURCE) == ["p", "'it''s Y'", "r"]
    assert list_tokens(SOURCE, "variable") == ["X", "X", "_V"]
    assert replace_tokens(SOURCE, str.lower, "variable") == SOURCE.replace("X", "x").replace(
        "V", "v"
    )


@given(st.text(st.characters(codec="utf-8"), max_size=12))
def test_any_atom_is_one_token(name):
    assert list_tokens(f"f({atom(name)}, X)") == ["f", atom(name)]


def test_only_real_brackets_count_towards_the_nesting_limit():
    check_nesting(SOURCE * 2 * MAX_NESTING, "f.pl")
    with pytest.raises(RrlError, match=r"f\.pl:2: brackets are nested"):
        check_nesting(SOURCE + "[" * (MAX_NESTING + 1), "f.pl")


@pytest.mark.parametrize("goal_count", [0, 1, 30])
def test_the_layout_does_not_change_the_clause(goal_count):
    goals = [f"g{index}(X)" for index in range(goal_count)]
    texts = [format_clause("h(X)", goals, multiline=multiline) for multiline in (False, True)]
    assert max(len(line) for text in texts for line in text.splitlines()) <= 100
    expected = read_terms(f"h(X) :- {','.join(goals) or 'true'}.", "f.pl")
    assert [read_terms(text, "f.pl") for text in texts] == [expected] * 2


def test_singletons_are_marked_outside_quotes():
    assert mark_singletons("p(X, Y, _Z) :- q(X, 'Y').") == "p(X, _Y, _Z) :- q(X, 'Y')."

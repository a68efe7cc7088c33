"""Terms against SWI-Prolog's own reader and writer."""

import math
import pickle

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rrl.engine.prolog import read_terms, run_query
from rrl.logic.errors import RrlError
from rrl.logic.lexer import MAX_NESTING
from rrl.logic.terms import Var, atom, format_term, parse_value, term, to_json_value

special_names = [
    "",
    "[]",
    "{}",
    "|",
    ",",
    "-",
    "\\",
    "a, b",
    "it's",
    "X",
    "_",
    "dynamic",
    "é",
    "1",
    "%",
]
names = st.sampled_from(special_names) | st.text(st.characters(codec="utf-8"), max_size=6)
numbers = st.integers() | st.integers(2**63, 2**80) | st.floats(allow_nan=False)
values = st.recursive(
    names.map(atom) | numbers,
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: parse_value(format_term(items)))
        | st.builds(lambda name, args: term(name, *args), names, st.lists(inner, max_size=3))
    ),
    max_leaves=8,
)


@settings(max_examples=200)
@given(values)
@example(math.inf)
def test_a_term_round_trips_through_prolog(value):
    [answer] = run_query(f"X = f({format_term(value)})")
    assert answer["X"] == term("f", value)
    assert answer["X"].args == (value,)


@settings(max_examples=200)
@given(names)
def test_any_text_is_one_atom_with_those_characters(name):
    [answer] = run_query(f"atom_codes({atom(name)}, Codes)")
    assert "".join(map(chr, answer["Codes"].args)) == name == atom(name).name


def test_every_letter_is_quoted_where_prolog_needs_it():
    letters = [chr(code) for code in range(0x80, 0x20000) if chr(code).isalpha()]
    unquoted = [name for c in letters for name in (atom(c), atom(f"a{c}")) if name[0] != "'"]
    assert "é" in unquoted
    assert run_query(f"forall(member(_A, {format_term(unquoted)}), atom(_A))") == [{}]


@pytest.mark.parametrize(
    ("first", "second"),
    [("f('a, b')", "f(a, b)"), ("[a|b]", "[a, b]"), ("f(1)", "f('1')"), ("[]", "'[]'")],
)
def test_terms_with_similar_text_stay_distinct(first, second):
    [answer] = run_query(f"X = {first}, Y = {second}")
    assert answer["X"] != answer["Y"]
    assert run_query(f"{answer['X']} == {first}, {answer['Y']} == {second}") == [{}]


def test_numbers_keep_their_values():
    [answer] = run_query("A is 2**64, B is -inf, C is 1r4, D is 1e22, E is nan")
    assert math.isnan(answer.pop("E"))
    assert answer == {"A": 2**64, "B": -math.inf, "C": 0.25, "D": 1e22}


def test_a_term_is_a_value():
    fact = term("on", "a", term("size", 1.5, ["x y"]))
    assert fact == "on(a,size(1.5,['x y']))" == parse_value(" on( a , size(1.5, ['x y']) ) ")
    assert (fact.name, fact.args[0]) == ("on", "a")
    assert pickle.loads(pickle.dumps(fact)).args == fact.args
    assert to_json_value(parse_value("[1,'a b',f(x)]")) == [1, "a b", "f(x)"]


@pytest.mark.parametrize("text", ["", "f(", "f(a))", "f(a,)", "a b", "'open", "[a|]", "1 + 2"])
def test_malformed_text_is_refused(text):
    with pytest.raises(RrlError, match="can't read the term"):
        parse_value(text)


def test_nesting_is_read_up_to_the_limit_and_refused_beyond():
    assert parse_value("[" * MAX_NESTING + "a" + "]" * MAX_NESTING).args
    with pytest.raises(RrlError, match="nested"):
        parse_value("f(" * 100_000 + "a" + ")" * 100_000)


def test_clauses_are_read_with_their_lines_and_variable_names():
    fact, rule = read_terms("a.\n\n% note\np(X, _) :-\n  q([X|Tail], _), \\+ Tail.", "f.pl")
    assert fact == (1, "a")
    assert rule == (4, r"':-'(p(X,_),','(q([X|Tail],_),'\\+'(Tail)))")
    assert isinstance(rule[1].args[0].args[0], Var)

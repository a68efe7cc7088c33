"""A singleton variable is an error in the pattern of a `del`, and otherwise a warning."""

import pytest

import rrl
from rrl.worlds.domain_files import list_builtin_domains

HEADER = (
    "fluent(lit(lamp)). action(off(lamp)). legal(off(Lamp)) :- lit(Lamp). goal :- \\+ lit(_).\n"
)


@pytest.mark.parametrize(
    "rules",
    [
        "effect(off(Lamp), [del(lit(Lmap))]).",
        "effect(off(Lamp), [chance(0.5, [del(lit(Lmap))])]).",
        "effect(off(Lamp), 1, Changes) :- Changes = [del(lit(Lmap))].",
        "effect(off(Lamp), [del(Fact)]) :- Fact = lit(Lmap).",
        "effect(off(Lamp), C) :- ( lit(a) -> C = [del(lit(Lmap))] ; C = [del(lit(Lmap))] ).",
        "effect(off(Lamp), C) :- remove(Lamp, C). remove(Lamp, [del(lit(Lmap))]).",
        "effect(off(Lamp), C) :- remove(lit(Lmap), C). remove(Fact, [del(Fact)]).",
    ],
)
def test_a_singleton_in_a_delete_is_refused(rules):
    with pytest.raises(rrl.RrlError, match=r"^domain\.pl:2: the singleton variable Lmap "):
        rrl.Domain(HEADER + rules)


@pytest.mark.parametrize(
    ("rules", "remaining"),
    [
        ("effect(off(_), [del(lit(_))]).", ()),
        ("effect(off(_), [del(lit(_Any))]).", ()),
        ("effect(off(_), C) :- findall(del(lit(Lamp)), lamp(Lamp), C).", ()),
        ("effect(off(_), C) :- pick(Any, C). pick(X, [del(lit(X))]) :- lit(X).", ("lit(b)",)),
    ],
)
def test_deliberate_and_bound_variables_are_accepted(rules, remaining):
    domain = rrl.Domain(HEADER + rules)
    state = domain.state("lamp(a). lamp(b). lit(a). lit(b).")
    assert domain.step(state, "off(a)").state.fluents == remaining


def test_check_names_other_singletons(scratch):
    scratch("part.pl", "\nfailed :- lamp(Lamp), \\+ lamp(_Other), lit(_).")
    source = f"{HEADER}effect(off(X), [del(lit(X))]) :- lamp(Y).\n:- include(part)."
    report = rrl.check(scratch("w.pl", source), scratch("p.pl", "lamp(a). lit(a)."))
    assert report.ok
    assert [warning.partition(" is a singleton")[0] for warning in report.warnings] == [
        "w.pl:2: the variable Y",
        "part.pl:2: the variable Lamp",
    ]


@pytest.mark.parametrize("name", list_builtin_domains())
def test_builtin_domains_have_no_singletons(name):
    assert rrl.load(name).session.list_warnings() == []

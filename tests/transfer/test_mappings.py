from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rrl
from rrl import DomainMapping, RrlError, TaskMapping
from rrl.skills.abstraction import Lifted
from rrl.transfer.tasks import Task, get_task
from rrl.worlds.mountain_car import MountainCar

SAMPLE = Path(__file__).parents[1] / "samples" / "mapping_v1.pl"
CAR_2D, CAR_3D = MountainCar(2), MountainCar(3)
BIG = Task("big", ("dist(k4)", "dist(k2)", "dist(k3)", "wind"), ("hold", "pass(k3)", "pass(k4)"))
SMALL = Task("small", ("dist(k2)", "dist(k3)"), ("hold", "pass(k3)"))
RULES = """\
like(k4, k3) :- !.
like(Same, Same).
variable_map(dist(Target), dist(Image)) :- like(Target, Image).
action_map(hold, hold).
action_map(pass(Target), pass(Image)) :- like(Target, Image).
"""


def test_many_to_one_mapping_reads_the_variable_with_the_same_name():
    mapping = TaskMapping.from_rules(BIG, SMALL, RULES)
    assert mapping.images == [1, 0, 1, None]
    assert mapping.state((4, 2, 3, 9)) == (2, 3)
    assert mapping.list_ground_actions(None, "pass(k3)", BIG.actions) == ["pass(k3)", "pass(k4)"]


def test_by_name_leaves_other_names_unmapped():
    mapping = TaskMapping.by_name(BIG, SMALL)
    assert (mapping.images, mapping.action(None, "pass(k4)")) == ([None, 0, 1, None], None)


def test_version_1_loads_with_bom_and_crlf(tmp_path):
    (tmp_path / "m.pl").write_text(SAMPLE.read_text(), encoding="utf-8-sig", newline="\r\n")
    mapping = TaskMapping.load(CAR_3D, CAR_2D, tmp_path / "m.pl")
    assert mapping.state((1, 2, 3, 4)) == (3, 4)  # the first clauses are about y
    mapping.save(tmp_path / "m.pl")
    assert (tmp_path / "m.pl").read_text() == SAMPLE.read_text()


NAMES = st.sampled_from(["a", "Pole angle", "f(X)", "it's", "größe", "x :- halt", "-", "2", "g(b)"])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(NAMES, min_size=2, unique=True))
def test_arbitrary_names_round_trip_through_clauses(names):
    task = Task("task", tuple(names), (0, *names))
    variables = dict(zip(names[::-1], names, strict=True))
    mapping = TaskMapping(task, task, variables, {0: names[0], names[1]: 0})
    reloaded = TaskMapping.from_rules(task, task, str(mapping))
    assert (reloaded.variables, reloaded.actions) == (mapping.variables, mapping.actions)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(hold, hold)", "(hld, hold)", "m.pl:4: big has no action hld; did you mean hold"),
        ("(hold, hold)", "(hold, shoot)", "m.pl:4: small has no action shoot"),
        ("(hold, hold)", "(hold)", "m.pl:4: write action_map"),
        ("map(dist(Target)", "map(angle(Target)", "m.pl:3: big has no variable angle"),
        ("(k4, k3)", "(k4, k9)", r"small has no variable dist\(k9\)"),
        ("(Same, Same)", "(k3, k3)", r"small doesn't fit big: nothing maps to .* dist\(k2\)"),
        ("variable_map", "variables", "no clause for variable_map"),
        (":- !", ":- shell(ls)", "m.pl:1: shell/1 may not be called"),
        ("like(k4", "rrl_format(mapping, 2).\nlike(k4", "version 2"),
    ],
)
def test_invalid_mapping_clauses_are_rejected(old, new, message):
    with pytest.raises(RrlError, match=message):
        TaskMapping.from_rules(BIG, SMALL, RULES.replace(old, new), "m.pl")


def test_state_of_the_wrong_length_is_rejected():
    with pytest.raises(RrlError, match="has 4 numbers"):
        TaskMapping.by_name(BIG, SMALL).state((1, 2, 3, 4, 5))


def test_gymnasium_task_gets_numbered_variables():
    assert get_task(rrl.load("gym:MountainCar-v0")).variables == ("x1", "x2")


YARD = """
constant(ground, spot). subtype(crate, spot).
fluent(rests(crate, spot)). action(shift(crate, spot)).
free(C) :- crate(C), \\+ rests(_, C).
legal(shift(C, ground)) :- free(C), \\+ rests(C, ground).
legal(shift(C, D)) :- free(C), free(D), C \\== D.
effect(shift(C, S), [del(rests(C, _)), add(rests(C, S))]).
goal :- \\+ (rests(_, Below), crate(Below)).
"""
AS_BLOCKS = """\
fact_map(crate(C), block(C)).
fact_map(rests(C, S), on(C, P)) :- map_spot(S, P).
action_map(shift(C, S), move(C, P)) :- map_spot(S, P).
map_spot(S, P) :- ( S == ground -> P = floor ; P = S ).
"""
STACK = "crate(a). crate(b). crate(c). rests(a, b). rests(b, c). rests(c, ground)."


@pytest.fixture(scope="module")
def domains():
    return rrl.Domain(YARD, "yard"), rrl.load("blocks/unstack")


def test_domain_mapping_commutes_with_transitions(domains):
    yard, blocks = domains
    mapping, state = DomainMapping(yard, blocks, AS_BLOCKS), yard.state(STACK)
    state = yard.step(state, "shift(a,ground)").state
    for action in yard.actions(state):
        expected = blocks.step(mapping.state(state), mapping.action(state, action)).state
        assert mapping.state(yard.step(state, action).state) == expected


def test_lifted_source_policy_solves_the_target_domain(domains):
    yard, blocks = domains
    rules = rrl.RulePolicy("policy(move(X, floor)) :- legal(move(X, floor)).", blocks)
    policy = Lifted(rules, DomainMapping(yard, blocks, AS_BLOCKS))
    assert rrl.evaluate(policy, yard, [yard.state(STACK)]).mean_steps == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rests(C, S)", "sits(C, S)", "m.pl:2: yard has no fact sits/2"),
        ("move(C, P)", "move(C)", "m.pl:3: blocks/unstack has no action move/1"),
        ("P = floor", "P = desk", "blocks/unstack doesn't fit yard.*desk"),
        ("move(C, P)) :-", "A) :- A = fly(C),", "has no action fly/1"),
    ],
)
def test_invalid_domain_mapping_clauses_are_rejected(domains, old, new, message):
    with pytest.raises(RrlError, match=message):
        DomainMapping(*domains, AS_BLOCKS.replace(old, new), "m.pl").state(domains[0].state(STACK))


def test_derived_facts_are_mapped(domains):
    _, blocks = domains
    yard = rrl.Domain(f"{YARD}derived(free(crate)).", "yard")
    marked = rrl.Domain(f"{YARD}fluent(top(crate)).", "marked")
    text = "fact_map(F, F) :- F \\= free(_). fact_map(free(C), top(C)). action_map(A, A)."
    state = yard.state(STACK)
    assert DomainMapping(yard, marked, text).state(state) == marked.state(f"{STACK} top(a).")
    mapping = DomainMapping(yard, blocks, f"fact_map(free(C), clear(C)).\n{AS_BLOCKS}")
    assert mapping.state(state) == DomainMapping(yard, blocks, AS_BLOCKS).state(state)


def test_relational_domain_has_no_task(domains):
    with pytest.raises(RrlError, match="yard has facts, not state variables"):
        get_task(domains[0])

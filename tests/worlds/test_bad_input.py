"""Invalid input exits with status 2 and a message with the error's location and cause."""

from pathlib import Path

import pytest

import rrl
from rrl.core.paths import get_resource_directory
from rrl.worlds.problems import Problems

HEADER = """fluent(at(spot)).
action(go(spot)).
problem(_, [spot(a), spot(b), at(a)]).
"""
LEGAL = "legal(go(X)) :- spot(X).\n"
EFFECT = "effect(go(X), [add(at(X))]).\n"


@pytest.mark.parametrize(
    ("clauses", "line", "cause"),
    [
        (f"{LEGAL}{EFFECT}oops(a,\n b c).", 7, "Syntax error"),
        (f"{LEGAL}{EFFECT}goal :- at(b) failed :- at(a).", 6, "or a full stop missing"),
        (f"{EFFECT}legal(go(X)) :- near(X).", 5, "near/1 is not defined"),
        (f"{LEGAL}effect(go(X), [add(seen(X))]).", 5, "seen/1 is not a declared fluent"),
        (f"{LEGAL}effect(go(X), [del(seen(X))]).", 5, "not a declared fluent"),
        (f"{LEGAL}effect(go(_), [add(at(_))]).", 5, "has a variable"),
        (f"{LEGAL}effect(go(_), [add(at(moon))]).", 5, "moon is not of the type spot"),
        (f"{LEGAL}effect(go(X), [put(at(X))]).", 5, "is not del(Fact), add(Fact)"),
        (f"{LEGAL}effect(go(X), add(at(X))).", 5, "is not a list of changes"),
        (f"{LEGAL}effect(go(_), [chance(1.5, [])]).", 5, "probabilities must lie from 0 to 1"),
        (f"{LEGAL}effect(go(_), 0.5, []).\neffect(go(_), 0.4, []).", 5, "sum to 0.9, not 1"),
        (f"{LEGAL}effect(go(_), -1, []).\neffect(go(_), 2, []).", 5, "from 0 to 1"),
        (f"{LEGAL}effect(go(X), []) :- at(X).", 5, "no effect clause succeeds"),
        (f"{LEGAL}{EFFECT}action(rest).", 6, "rest/0 has no effect clause"),
        (f"{EFFECT}legal(go(moon)).", 5, "moon is not of the type spot"),
        (f"{EFFECT}legal(fly).", 5, "fly/0 is not a declared action"),
        (f"{EFFECT}legal(go(_)).", 5, "has a variable"),
        (f"{EFFECT}legal(go(X)) :- X > 1.", 5, "in legal/1: Arguments are not sufficiently"),
        (
            f"{EFFECT}legal(go(X)) :- random_member(X, [a, b]).",
            5,
            "calls the random number generator",
        ),
        (f"{LEGAL}effect(go(_), [reward(random(6))]).", 5, "calls the random number generator"),
        (f"{LEGAL}effect(go(_), [C]) :- C =.. [chance, 0.5, []].", 5, "must be written in"),
        (f"{LEGAL}{EFFECT}length(a, b).", 6, "length/2 clashes with a Prolog built-in"),
        (f"{LEGAL}{EFFECT}fluent(close(spot)).", 6, "close/1 clashes with a Prolog built-in"),
        (f"{LEGAL}{EFFECT}static(option(spot)).", 6, "option/1 clashes with a name that rrl"),
        (f"{LEGAL}{EFFECT}static(best(choice)).", 6, "choice/1 clashes with a name that rrl"),
        (f"{LEGAL}{EFFECT}fluent(goal).", 6, "goal/0 clashes with a name that rrl uses"),
        (f"{LEGAL}{EFFECT}static(near(spot, Spot)).", 6, "each type must be a lower-case name"),
        (f"{LEGAL}{EFFECT}derived(near(spot)).", 6, "no rule defines it"),
        (f"{LEGAL}{EFFECT}derived(far(spot)).\nfar(X) :- X > 1.", 7, "in far/1"),
        (f"{LEGAL}{EFFECT}at(X) :- spot(X).", 6, "contains facts and no rules"),
        (f"{LEGAL}{EFFECT}wanted(at(moon)).", 6, "moon is not of the type spot"),
        (f"{LEGAL}{EFFECT}discount(2).", 6, "2 is not a valid discount"),
        (f"{LEGAL}{EFFECT}horizon(soon).", 6, "soon is not a valid horizon"),
        (f"{LEGAL}{EFFECT}:- halt.", 6, "may not call halt"),
        (f"{LEGAL}{EFFECT}:- system:halt(1).", 6, "may not call halt"),
        (f"{LEGAL}{EFFECT}:- initialization(halt).", 6, "may not call halt"),
        (f"{LEGAL}{EFFECT}goal :- halt(0).", 6, "may not call halt"),
        (f"{LEGAL}{EFFECT}goal :- G = halt, catch(G, _, true).", 6, "may not call halt"),
        (f"{LEGAL}{EFFECT}:- include(missing).", 6, "missing"),
        (f"{LEGAL}{EFFECT}:- fail.", 6, "the directive failed"),
        (f"{LEGAL}{EFFECT}deep({'f(' * 300}a{')' * 300}).", 6, "nested more than 200 deep"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_domain_error_has_location_and_cause(command, scratch, clauses, line, cause):
    status, _, err = command("check", scratch("my/w.pl", HEADER + clauses), "--sizes", 2)
    assert status == 2
    assert err.startswith(f"my/w.pl:{line}: ") and cause in err.splitlines()[0]


def test_error_in_an_included_file_names_that_file(command, scratch):
    scratch("part.pl", f"{EFFECT}legal(go(X)) :- near(X).")
    assert command("check", scratch("w.pl", f"{HEADER}:- include(part).")).err.startswith(
        "part.pl:2:"
    )


def test_check_reports_every_error(scratch):
    report = rrl.check(scratch("w.pl", f"{HEADER}{EFFECT}legal(go(X)) :- near(X).\ngoal :- done."))
    assert [line[:14] for line in report.mistakes] == ["w.pl:5: near/1", "w.pl:6: done/0"]
    problems = [scratch("p.pl", "on(a, b).\non(c, d)."), scratch("q.pl", "tall(a).")]
    report = rrl.check("blocks/on", problems)
    assert [line[:7] for line in report.mistakes] == ["p.pl:1:", "p.pl:2:", "q.pl:1:"]


def test_check_warns_of_an_action_that_is_never_legal_and_of_no_reward(command, scratch):
    source = f"{HEADER}{LEGAL}{EFFECT}action(rest). effect(rest, [])."
    status, out, err = command("check", scratch("w.pl", source), "--sizes", 2)
    assert status == 0 and "no errors" in out
    assert "rest/0 was never legal" in err and "neither wanted/1 nor goal/0" in err


def test_check_warns_of_an_unreferenced_predicate(scratch):
    scratch("part.pl", "spare(a).")
    rules = "want(at(b)).\ngoal(X) :- maplist(near, [X]), goal(X).\nnear(a).\n:- include(part)."
    report = rrl.check(scratch("w.pl", f"{HEADER}{LEGAL}{EFFECT}{rules}"))
    assert [line for line in report.warnings if "never referenced" in line] == [
        "w.pl:6: want/1 is defined but is never referenced",
        "w.pl:7: goal/1 is defined but is never referenced",
    ]


def test_problems_and_sizes_accept_scalars_and_reject_invalid_values(blocks_on, tower):
    state = blocks_on.problem(tower)
    assert (
        Problems(blocks_on, tower).initial_states
        == Problems(blocks_on, state).initial_states
        == [state]
    )
    assert [Problems(blocks_on, sizes=sizes).sizes for sizes in (3, "3-4")] == [[3], [3, 4]]
    assert rrl.check(blocks_on, tower).problems == 1
    for invalid_call, cause in [
        (lambda: Problems(blocks_on, 100), "use `sizes=`"),
        (lambda: Problems(blocks_on, sizes=[0]), "expected sizes"),
        (lambda: blocks_on.actions(tower), "expected a state"),
        (lambda: blocks_on.step(state, 0), "action must be a term"),
    ]:
        with pytest.raises(rrl.RrlError, match=cause):
            invalid_call()


@pytest.mark.parametrize(
    ("text", "prefix"),
    [
        ("block(a).\non(a floor).", "p.pl:2: Syntax error"),
        ("block(a).\non(a, floor)", "p.pl:2: Syntax error"),
        ("block(a).\ntall(a).", "p.pl:2: tall/1 is not declared"),
        ("block(a).\nclear(a).", "p.pl:2: clear/1 is not declared"),
        ("block(a).\non(floor, a).", "p.pl:2: in on(floor,a), floor is not of the type block"),
        (
            "block(a).\nsize(a, big).",
            "p.pl:2: argument 2 of size/2 must be a number literal",
        ),
        (
            "block(a).\nsize(a, 1/0).",
            "p.pl:2: argument 2 of size/2 must be a number literal",
        ),
        ("block(A).", "p.pl:1: block(_) has a variable"),
        ("block().", "p.pl:1: expected a fact"),
        ("block(a) :- true.", "p.pl:1: a problem contains facts only"),
        (":- tell('ran').", "p.pl:1: this file is data"),
        ("% nothing\n", "p.pl: the file contains no facts"),
        (b"block(a).\nblock(caf\xe9).", "p.pl:2: the file is not UTF-8"),
        (f"/* it's */\nblock({'f(' * 50_000}a{')' * 50_000}).", "p.pl:2: brackets are nested"),
        (f"block({'a-' * 200_000}a).", "p.pl:1: this is nested more than 1,000 deep"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_problem_error_has_location_and_cause(command, scratch, on_policy_file, text, prefix):
    status, out, err = command("run", "blocks/on", on_policy_file, scratch("p.pl", text))
    assert (status, out) == (2, "") and err.startswith(prefix)
    assert not Path("ran").exists()


def test_a_problem_cannot_make_the_domain_call_a_goal(scratch):
    domain = rrl.Domain(f"{HEADER}{LEGAL}{EFFECT}wanted(Fact) :- spot(Fact).")
    with pytest.raises(rrl.RrlError, match="tell/1 is not a declared fluent"):
        domain.actions(domain.state("spot(tell(ran))."))
    assert not Path("ran").exists()


def test_byte_order_marks_and_crlf_are_accepted(scratch, blocks_on, tower, on_policy_file):
    def write_windows_file(name, text):
        return scratch(name, "\ufeff" + text.replace("\n", "\r\n\r\n"))

    state = blocks_on.problem(tower)
    assert blocks_on.problem(write_windows_file("p.pl", Path(tower).read_text())) == state
    policy = rrl.load_policy(write_windows_file("rules.pl", on_policy_file.read_text()), blocks_on)
    assert len(policy.run(state).actions) == 3
    write_windows_file("part.pl", f"{LEGAL}{EFFECT}")
    assert rrl.check(write_windows_file("w.pl", f"{HEADER}:- include(part)."), sizes=[2]).ok


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["check", "blocks/onn"], "did you mean blocks/on?"),
        (["check", get_resource_directory("domains") / "logistics"], "logistics.pl?"),
        (["check", "nowhere.pl"], "nowhere.pl: can't read the file"),
        (["check", "blocks/on", "--sizes", "6-3"], "expected sizes"),
        (["check", "blocks/on", "--seed", "-1"], "expected an integer"),
        (["train", "blocks/on", "--out", "."], "not a regular file"),
        (["train", "w.pl", "--out", "./w.pl"], "would destroy"),
        (["train", "blocks/on", "--out", "p.pl", "--plot", "c.gif"], "must end in .png"),
        (["train", "blocks/on", "--out", "p.pl", "--learner", "x"], "valid learners: relational"),
        (["train", "blocks/on", "--out", "p.pl", "--learner", "q", "--set", "x=1"], "epsilon"),
        (["train", "blocks/on", "--out", "p.pl", "--time-limit", "nan"], "seconds above 0"),
        (["frobnicate"], "invalid choice"),
    ],
)
def test_invalid_command_line_exits_with_status_2(command, args, cause):
    status, _, err = command(*args)
    assert status == 2 and cause in err

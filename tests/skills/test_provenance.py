"""Edited files, domains that share a name, and directories of the first release."""

import json
import shutil
from pathlib import Path

import pytest

import rrl
from rrl.skills import homomorphisms, memory
from rrl.skills.stored_policy import StoredPolicy

SAMPLES = Path(__file__).parents[1] / "samples"
DOMAIN = """\
fluent(lit(lamp)).
static(goal_lit(lamp)).
action(turn_on(lamp)).
legal(turn_on(Lamp)) :- lamp(Lamp), \\+ lit(Lamp).
effect(turn_on(Lamp), [add(lit(Lamp))]).
wanted(lit(Lamp)) :- goal_lit(Lamp).
"""
PROBLEMS = [
    "lamp(a). lamp(b). goal_lit(a).",
    "lamp(a). lamp(b). lamp(c). goal_lit(b).",
    "lamp(a). lamp(b). lamp(c). goal_lit(c).",
]
PDDL = """(define (domain lamps) (:types lamp) (:predicates (lit ?l - lamp))
  (:action turn_on :parameters (?l - lamp) :precondition (not (lit ?l)) :effect (lit ?l)))"""
EDIT = "option_end(achieve_lit(a)).\n"


def read_tree():
    return {path: path.read_text() for path in Path("s").rglob("*") if path.is_file()}


def append_text(path, text):
    Path(path).write_text(Path(path).read_text() + text)


@pytest.fixture
def extract(command, scratch):
    """A function that extracts from the numbered problems, and returns the result and messages."""
    for name, rename in [("lamps", str), ("doors", lambda text: text.replace("lit", "locked"))]:
        scratch(f"{name}/domain.pl", rename(DOMAIN))
        for number, problem in enumerate(PROBLEMS, 1):
            scratch(f"{name}/p{number}.pl", rename(problem))

    def run_command(name, numbers, *flags):
        paths = [f"{name}/domain.pl", *(f"{name}/p{number}.pl" for number in numbers)]
        status, out, err = command("skills", "extract", *paths, "--skills", "s", "--json", *flags)
        assert status == 0, err
        (rows,) = json.loads(out).values()
        return [(row["skill"], row.get("policies")) for row in rows], err

    return run_command


def test_an_edited_skill_is_kept_and_reported_first(extract):
    extract("lamps", "12")
    append_text("s/achieve_lit.pl", EDIT)
    edited = Path("s/achieve_lit.pl").read_text()
    for _ in range(2):
        rows, err = extract("lamps", "3")
        assert rows == [("achieve_lit_2(lamp)", ["p1", "p2", "p3"])]
        assert err.startswith("Keeping s/achieve_lit.pl")
    assert Path("s/achieve_lit.pl").read_text() == edited


def test_an_edit_during_extraction_is_kept(extract, monkeypatch):
    extract("lamps", "12")
    group_policies = homomorphisms.task_types

    def edit_and_group(*args):
        monkeypatch.setattr(memory, "task_types", group_policies)
        append_text("s/achieve_lit.pl", EDIT)
        return group_policies(*args)

    monkeypatch.setattr(memory, "task_types", edit_and_group)
    assert extract("lamps", "3")[0][0][0] == "achieve_lit_2(lamp)"
    assert Path("s/achieve_lit.pl").read_text().endswith(EDIT)


def test_an_edited_policy_is_kept(extract):
    extract("lamps", "12")
    path = Path("s/policies/p1.json")
    path.write_text(edited := path.read_text().replace('"": "turn_on(a)"', '"": "turn_on(b)"'))
    for _ in range(2):
        assert sorted(extract("lamps", "1")[0][0][1]) == ["p1_2", "p2"]
    assert path.read_text() == edited


def test_a_tree_option_replaces_only_its_unedited_version(extract, scratch):
    policy = scratch("policy.pl", "policy(turn_on(L)) :- wanted(lit(L)).")
    flags = "--method", "tree", "--policy", policy
    shutil.copytree("lamps", "other")
    append_text("other/domain.pl", "goal_reward(2).\n")
    names = [extract(name, "123", *flags)[0][0][0] for name in ("lamps", "lamps", "other")]
    assert names == ["achieve_lit(lamp)", "achieve_lit(lamp)", "achieve_lit_2(lamp)"]
    append_text("s/achieve_lit.pl", EDIT)
    before = read_tree()
    assert extract("lamps", "123", *flags)[0][0][0] == "achieve_lit_3(lamp)"
    assert before.items() < read_tree().items()
    with pytest.raises(rrl.RrlError, match=r"achieve_lit\.pl: .*edited"):
        rrl.SkillMemory("s").add_skill(rrl.Skill("option(achieve_lit(lamp))."))


@pytest.mark.parametrize(("name", "skill"), [("doors", "achieve_locked"), ("v2", "achieve_lit_2")])
def test_domains_that_share_a_name_stay_apart(extract, name, skill):
    shutil.copytree("lamps", "v2")
    append_text("v2/domain.pl", "goal_reward(2).\n")
    extract("lamps", "12")
    before = read_tree()
    assert extract(name, "12")[0] == [(f"{skill}(lamp)", ["p1_2", "p2_2"])]
    assert before.items() < read_tree().items()
    assert extract("lamps", "3")[0] == [("achieve_lit(lamp)", ["p1", "p2", "p3"])]


def test_pddl_domains_that_share_a_name_stay_apart(scratch):
    text = "(define (problem p) (:domain lamps) (:objects a b - lamp) (:init) (:goal (lit a)))"
    scratch("a.pddl", PDDL), scratch("b.pddl", PDDL.replace("(not (lit ?l))", "(and)"))
    problems = [scratch("p.pddl", text)]
    groups = [rrl.SkillMemory("s").extract(rrl.load(f"{x}.pddl"), problems) for x in "aba"]
    assert [group.policies for (group,) in groups] == [["p"], ["p_2"], ["p"]]


def test_an_edited_or_moved_domain_keeps_its_policies(extract):
    extract("lamps", "12")
    append_text("lamps/domain.pl", "% A comment.\n")
    Path("lamps").rename("moved")
    assert extract("moved", "3")[0] == [("achieve_lit(lamp)", ["p1", "p2", "p3"])]


def test_policies_that_an_edit_invalidates_return_when_it_is_undone(extract, scratch):
    extract("lamps", "12")
    scratch("lamps/domain.pl", DOMAIN.replace("turn_on", "light"))
    rows, err = extract("lamps", "12")
    assert rows == [("achieve_lit_2(lamp)", ["p1_2", "p2_2"])]
    assert "Skipped s/policies/p1.json" in err
    scratch("lamps/domain.pl", DOMAIN)
    assert extract("lamps", "3")[0] == [("achieve_lit(lamp)", ["p1", "p2", "p3"])]


def test_problems_that_share_a_stem_are_all_stored(extract, scratch):
    problems = [scratch(f"{index}/p.pl", text) for index, text in enumerate(PROBLEMS)]
    (group,) = rrl.SkillMemory("s").extract(rrl.load("lamps/domain.pl"), problems)
    assert group.policies == ["p", "p_2", "p_3"]


def test_a_version_1_directory_opens_whole_and_loses_nothing(extract, command):
    shutil.copytree(SAMPLES / "skill_directory_v1", "s")
    before, listed = read_tree(), json.loads(command("skills", "list", "s", "--json").out)
    assert (len(listed["skills"]), len(listed["policies"])) == (2, 4)
    assert extract("lamps", "12")[0] == [("achieve_lit(lamp)", ["p1", "p2"])]
    assert read_tree() == before
    assert extract("doors", "12")[0] == [("achieve_locked(lamp)", ["p1_2", "p2_2"])]
    assert extract("lamps", "3")[0] == [("achieve_lit_2(lamp)", ["p1", "p2", "p3"])]
    assert before.items() < read_tree().items()


def test_the_version_2_policy_sample_matches_its_checksum():
    path = SAMPLES / "basic_policy_v2.json"
    stored = StoredPolicy.parse(path, path.read_text())
    assert stored.is_unedited and stored.provenance.domain_file == "../lamps/domain.pl"
    assert stored.policy.actions == {"": "turn_on(a)", "lit(b)": "turn_on(a)"}

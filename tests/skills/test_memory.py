import json
import os
import shutil
from pathlib import Path

import pytest

import rrl
from rrl.cli.shell import Shell
from rrl.skills.memory import SkillMemory
from rrl.skills.reuse import bundle_skills
from rrl.skills.rules import Skill
from rrl.skills.stored_policy import BasicPolicy

SAMPLES = Path(__file__).parents[1] / "samples"
ROOMS = "#########\n#>..#...#\n#...G...#\n#...#...#\n#########\n"


def snapshot_directory(directory):
    return {path: path.is_file() and path.read_bytes() for path in Path(directory).rglob("*")}


@pytest.fixture
def run_extract(command, scratch, tower_facts):
    """A function that stores a policy for each (tower, goal)."""

    def run_command(*tasks):
        files = [scratch(f"{names}.pl", tower_facts(names) + goal) for names, goal in tasks]
        return command("skills", "extract", "blocks/errands", *files, "--skills", "s", "--json")

    return run_command


@pytest.fixture
def skill_directory(scratch, block_skills, reach_skill):
    for skill in (*block_skills, reach_skill):
        SkillMemory("s").add_skill(skill)
    return "s"


def test_extraction_is_incremental(run_extract, command):
    first = run_extract(("abcd", "goal_clear(c)."))
    assert json.loads(first.out)["task_types"] == [{"skill": None, "policies": ["abcd"]}]
    run_extract(("efgh", "goal_floor(f)."), ("ijkl", "goal_clear(l)."))
    clear = Path("s/achieve_clear.pl").read_text()
    assert json.loads(run_extract(("mnop", "goal_floor(o).")).out)["task_types"] == [
        {"skill": "achieve_clear(block)", "policies": ["abcd", "ijkl"]},
        {"skill": "achieve_on_floor(block)", "policies": ["efgh", "mnop"]},
    ]
    assert command("skills", "show", "s", "achieve_clear").out == clear
    listed = json.loads(command("skills", "list", "--skills", "s", "--json").out)
    assert (len(listed["skills"]), len(listed["policies"])) == (2, 4)
    assert "the directory has achieve_clear" in command("skills", "show", "s", "fly").err


def test_tasks_too_small_for_cross_validation_give_a_skill(command):
    arguments = "--sizes", 4, "--tasks", 3, "--skills", "s"
    assert "achieve_clear(block)" in command("skills", "extract", "blocks/clear", *arguments).out


def test_skill_loading_accepts_bom_crlf_and_upper_case_suffix(scratch, block_skills):
    scratch("s/CLEAR.PL", "\ufeff" + block_skills[0].text.replace("\n", "\r\n"))
    scratch("s/._CLEAR.PL", "\0")
    assert [skill.text for skill in SkillMemory("s").load_skills()] == [block_skills[0].text]


def test_generated_tasks_differ(scratch):
    messages, memory = [], SkillMemory("s")
    memory.extract(rrl.load("blocks/clear"), sizes=[2], tasks=3, log=messages.append)
    learned = [message.split()[1] for message in messages if message.startswith("Learned")]
    assert len({policy.problem for policy in memory.load_policies()}) == len(learned) > 1
    assert learned == [policy.name for policy in memory.load_policies()]


def test_policies_of_different_task_types_are_rejected(run_extract):
    status, _, err = run_extract(("abcd", "goal_clear(c)."), ("efgh", "goal_floor(f)."))
    assert (status, "no general policy" in err, Path("s").exists()) == (2, True, False)


def test_a_skill_of_another_origin_is_never_overwritten(run_extract, skill_directory):
    before = Path("s/achieve_clear.pl").read_text()
    result = json.loads(run_extract(("abcd", "goal_clear(c)."), ("ijkl", "goal_clear(l).")).out)
    assert result["task_types"][0]["skill"] == "achieve_clear_2(block)"
    assert Path("s/achieve_clear.pl").read_text() == before


def test_a_failed_save_leaves_the_directory_unchanged(run_extract, monkeypatch):
    run_extract(("abc", "goal_clear(c)."), ("def", "goal_clear(f)."))
    before, replace = snapshot_directory("s"), os.replace
    for failing_call in range(1, 6):  # the journal, and two files that are staged and moved
        calls = iter(range(1, 100))

        def replace_or_fail(*paths, calls=calls, failing_call=failing_call):
            if next(calls) == failing_call:
                raise OSError(28, "No space left on device")
            replace(*paths)

        monkeypatch.setattr(os, "replace", replace_or_fail)
        status, _, err = run_extract(("ghi", "goal_clear(i)."))
        assert (status, "No space left" in err) == (2, True)
        assert snapshot_directory("s") == before


def test_the_stored_policy_sample_loads_and_a_damaged_file_is_reported(scratch, errands):
    path = Path(scratch("s/policies/old.json", ""))
    shutil.copy(SAMPLES / "basic_policy_v1.json", path)
    (policy,) = SkillMemory("s").load_policies()
    state = errands.state(policy.problem)
    assert policy.to_goal_policy(errands).get_action_probabilities(state) == {"move(a,floor)": 1}
    text = path.read_text()
    for damaged, message in [
        (text[:60], "not valid JSON"),
        (text.replace('"version": 1', '"version": 7'), "version 7"),
        ("[]", "not a file in the format rrl-basic-policy"),
        (text.replace('"choices"', '"other"'), "damaged"),
    ]:
        path.write_text(damaged)
        with pytest.raises(rrl.RrlError, match=f"old.json.*{message}"):
            SkillMemory("s").load_policies()


def test_a_stored_problem_may_give_an_object_unrelated_types():
    domain = rrl.Domain("""fluent(lit(lamp)). static(locked(door)). action(light(lamp)).
        legal(light(X)) :- lamp(X). effect(light(X), [add(lit(X))]). wanted(lit(X)) :- lamp(X).""")
    policy = BasicPolicy("old", domain.name, "door(a).\nlamp(a).\n", {"": "light(a)"})
    base = policy.to_goal_policy(domain)
    assert base.get_action_probabilities(base.states[0]) == {"light(a)": 1}


@pytest.mark.parametrize(("learner", "episodes"), [("q", 60), ("tg", 12), ("relational", 12)])
def test_policy_runs_without_its_skill_directory(
    command, skill_directory, tower, learner, episodes
):
    arguments = "--learner", learner, "--episodes", episodes, "--skills", skill_directory
    status, _, err = command("train", "blocks/on", tower, *arguments, "--out", "p")
    assert status == 0
    assert "Skipped s/reach.pl" in err
    shutil.rmtree(skill_directory)
    status, out, _ = command("run", "blocks/on", "p", tower)
    assert (status, out.split()[-1]) == (0, "move(c,a).")


def test_the_default_learner_reuses_a_skill(blocks_on, skill_directory):
    learner = rrl.with_skills("relational", blocks_on, skill_directory).learn(
        sizes=[4], episodes=12
    )
    assert "option_takes(achieve_on(" in learner.policy.rules[0].text
    assert learner.policy.run(blocks_on.reset(20, seed=0)).ending == "goal"


def test_bundling_renames_clashing_helper_predicates(blocks_on, tower_facts):
    text = """option({0}). option_start({0}).
        option_policy({0}, A) :- % it's
            pick(A), % what's picked
            true.
        pick({1})."""
    skills = [Skill(text.format("one", "move(a,b)")), Skill(text.format("two", "move(b,a)"))]
    policy = rrl.RulePolicy("policy(A) :- option_takes(two, A).")
    state = blocks_on.state(tower_facts("a") + tower_facts("b") + "goal_on(b, a).")
    assert bundle_skills(blocks_on, policy, skills).ranked(state) == ["move(b,a)"]


def test_incompatible_skills_and_learners_are_rejected(command, skill_directory):
    def get_training_error(*arguments):
        status, _, err = command("train", *arguments, "--out", "p")
        assert status == 2
        return err

    assert "needs the type block, which logistics lacks" in get_training_error(
        "logistics", "--skills", skill_directory
    )
    assert "no such skill directory" in get_training_error("blocks/on", "--skills", "nowhere")
    assert "can't use skills" in get_training_error(
        "blocks/on", "--skills", skill_directory, "--learner", "sarsa"
    )


def test_the_console_explains_applicability(reach, skill_directory, scratch, capsys):
    shell = Shell(reach, scratch("a.map", "#########\n#>..G.D.#\n#########"))
    shell.execute_line(":skills s")
    assert capsys.readouterr().out.splitlines() == [
        "reach(door1) applies: this state maps to s(3,0); it would take forward",
        "reach(door2) doesn't apply: its state map doesn't cover this state",
    ]


def test_the_covered_region_is_plotted(command, skill_directory, scratch):
    arguments = "--plot", "c.png", "--maps", scratch("a.map", ROOMS)
    assert command("skills", "show", skill_directory, "reach", *arguments).status == 0
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")

import json
from pathlib import Path

import pytest

from rrl.cli.main import COMMANDS

PLAN = "move(a,floor).\nmove(b,floor).\nmove(c,a).\n"
UNSOLVABLE_PROBLEM = "block(a). on(a, floor). goal_on(a, a)."


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_with_an_example(command, name):
    status, out, _ = command(name, "--help")
    assert status == 0 and f"rrl {name}" in out.partition("example")[2]


def test_usage_errors_include_a_hint(command):
    assert command("help", "run") == command("run", "--help")
    assert "did you mean train?" in command("trian").err
    assert "--sizes 3,5" in command("check", "blocks/on", "--sizes", 3, 5).err


def test_run_prints_only_the_plan(command, on_policy_file, tower):
    assert command("run", "blocks/on", on_policy_file, tower)[:2] == (0, PLAN)


def test_run_continues_after_a_failed_problem(command, scratch, on_policy_file, tower):
    arguments = [
        "run",
        "blocks/on",
        on_policy_file,
        "--out",
        "plans",
        scratch("no.pl", UNSOLVABLE_PROBLEM),
    ]
    status, out, err = command(*arguments, tower)
    assert (status, out) == (1, "") and "no.pl: not solved" in err
    assert {path.name: path.read_text() for path in Path("plans").iterdir()} == {"tower.plan": PLAN}
    status, out, _ = command(*arguments, "missing.pl", tower, "--json")
    endings = [result["ending"] for result in json.loads(out)["problems"]]
    assert (status, endings) == (2, ["failed", "error", "goal"])


def test_run_rejects_problems_with_the_same_plan_file(command, scratch, on_policy_file, tower):
    same_stem = scratch("other/tower.pl", UNSOLVABLE_PROBLEM)
    assert (
        command("run", "blocks/on", on_policy_file, tower, same_stem, "--out", "plans").status == 2
    )
    assert not Path("plans").exists()


def test_the_time_limit_is_per_problem(command, scratch, tower):
    policy = scratch("p.pl", "policy(A) :- block(z), policy(A).\npolicy(A) :- legal(A).")
    slow_problem = scratch("slow.pl", f"{UNSOLVABLE_PROBLEM} block(z). on(z, floor).")
    status, out, _ = command(
        "run", "blocks/on", policy, slow_problem, tower, "--time-limit", 0.5, "--json"
    )
    endings = [result["ending"] for result in json.loads(out)["problems"]]
    assert (status, endings) == (1, ["time", "goal"])


def test_a_policy_needs_a_compatible_signature(command, on_policy_file, tower):
    status, out, err = command("run", "blocks/arrange", on_policy_file, tower)
    assert (status, out) == (0, PLAN) and "trained on blocks/on, not blocks/arrange" in err
    status, _, err = command("eval", "logistics", on_policy_file)
    assert status == 2 and "for another domain" in err


def test_eval_reports_as_a_table_or_as_json(command, scratch, on_policy_file, tower):
    status, out, _ = command("eval", "blocks/on", on_policy_file, tower)
    assert status == 0
    assert out.splitlines()[1].split() == [tower, "1", "100.0%", "3.0", "1.000", "1.000", "1.000"]
    arguments = [on_policy_file, tower, scratch("no.pl", UNSOLVABLE_PROBLEM), "--json"]
    status, out, _ = command("eval", "blocks/on", *arguments)
    assert (status, json.loads(out)["success_rate"]) == (1, 0.5)


def test_show_prints_the_rules_with_their_helpers(command, on_policy_file):
    out = command("show", on_policy_file).out
    assert "domain blocks/on" in out and "in_the_way(Block) :-" in out and "q(" not in out
    assert command("show", on_policy_file, "--all").out == on_policy_file.read_text()
    result = json.loads(command("show", on_policy_file, "--json").out)
    assert result["rules"][-1] == "choice(Action) :-\n    legal(Action)."


def test_show_draws_the_rules(command, scratch):
    policy = scratch("p.pl", "policy(go(X)) :- X = '$ <b> \\\\frac{ $'.")
    assert command("show", policy, "--out", "rules.svg").status == 0
    assert "go(X)" in Path("rules.svg").read_text()


def test_check_reports_json(command, tower):
    status, out, _ = command("check", "blocks/on", tower, "--json")
    assert status == 0 and json.loads(out)["ok"] and json.loads(out)["problems"] == 1

"""The benchmark harness, on a suite made from the library example."""

import json
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LIBRARY = ROOT / "examples" / "library"
PROBLEMS = ("small-1", "small-2")
RULES = """
policy(put_down(B, P)) :- legal(put_down(B, P)), goal_lies_at(B, P).
policy(walk(F, T)) :- carrying(B), goal_lies_at(B, T), legal(walk(F, T)).
policy(pick_up(B, P)) :- legal(pick_up(B, P)), \\+ goal_lies_at(B, P).
policy(walk(F, T)) :- legal(walk(F, T)), lies_at(B, T), \\+ goal_lies_at(B, T).
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the limits need Linux")


@pytest.fixture
def run_ipc(tmp_path, monkeypatch, capsys):
    """Run benchmarks/ipc.py, and return its exit status and output."""
    for part in ("training", "testing"):
        (tmp_path / "data/library" / part).mkdir(parents=True)
        for name in PROBLEMS:
            shutil.copy(LIBRARY / f"{name}.pddl", tmp_path / "data/library" / part)
    shutil.copy(LIBRARY / "domain.pddl", tmp_path / "data/library")
    costs = {"library/testing/small-1.pddl": 99, "library/testing/small-2.pddl": 0}
    (tmp_path / "data/best-known-costs.json").write_text(json.dumps(costs))
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    monkeypatch.chdir(tmp_path)
    from ipc import main

    def run_main(*arguments):
        monkeypatch.setattr(sys, "argv", ["ipc.py", "data", "--results", "out", *arguments])
        return main(), *capsys.readouterr()

    return run_main


def write_policy(rules):
    from harness import hash_file

    directory = Path("out/library")
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "policy.pl").write_text(rules)
    record = {"policy": hash_file(directory / "policy.pl"), "rules": 4, "seconds": 1}
    (directory / "training.json").write_text(json.dumps(record))


def write_stub_validator(*verdicts):
    """Write a validator that prints `verdicts` in order, and return the options that use it."""
    lines = [json.dumps({"verdict": verdict, "reason": "", "seconds": 0}) for verdict in verdicts]
    Path("validator").write_text("#!/bin/sh\n" + "".join(f"echo '{line}'\n" for line in lines))
    Path("validator").chmod(0o755)
    return "--stages", "validate", "--validator", "./validator"


def test_results_are_stored_and_rejected_plans_score_zero(run_ipc):
    write_policy(RULES)
    status, table, log = run_ipc("--guard", "on")
    assert status == 0 and log.count("goal after") == 2
    assert "| library | 2/2 | 0.500 |" in table
    assert run_ipc("--guard", "on") == (0, table, "")
    table = run_ipc(*write_stub_validator("invalid", "valid"))[1]
    assert "| library | 1/2 | 0.000 |" in table and "accepted 1 and rejected 1" in table
    write_policy(RULES + "% another policy\n")
    assert "| library | - |" in run_ipc("--stages")[1]


def test_slow_plans_are_sampled_with_more_time(run_ipc):
    write_policy(RULES)
    run_ipc("--guard", "on")
    assert "2 are unchecked" in run_ipc(*write_stub_validator("unchecked"), "--sample", "0")[1]
    _, table, log = run_ipc(*write_stub_validator("valid"))
    assert "small-2: valid" in log and "accepted 1 and rejected 0; 1 are unchecked" in table


def test_a_process_is_killed_at_the_time_limit(run_ipc):
    write_policy(RULES)
    _, table, log = run_ipc("--guard", "on", "--time-limit", "0.01")
    assert "| library | 0/2 | 0.000 |" in table and log.count(": time after") == 2
    with pytest.raises(Exception, match=r"made with time_limit=0\.01"):
        run_ipc()


def test_held_out_problems_are_not_trained_on(run_ipc, monkeypatch):
    from harness import BenchmarkRunner

    commands = []
    failure = {"status": 2, "log": ""}, ""
    monkeypatch.setattr(
        BenchmarkRunner,
        "run_command",
        lambda _, arguments, limit: commands.append(arguments) or failure,
    )
    assert run_ipc("--set-aside", "2")[0] == 1
    [arguments] = commands
    files = [str(argument) for argument in arguments if str(argument).endswith(".pddl")]
    assert files == ["data/library/domain.pddl", "data/library/training/small-1.pddl"]


def test_a_reference_plan_must_reach_the_goal(run_ipc):
    plan = Path("data/library/testing/small-1.plan")
    plan.write_text(
        "(walk desk shelf2) (pick-up book1 shelf2) (walk shelf2 shelf1) (put-down book1 shelf1)"
    )
    status, stdout, _ = run_ipc("--stages", "replay")
    assert status == 0 and stdout.startswith("1 of 1 reference plans reach the goal, 0 before")
    plan.write_text("(walk desk shelf1)")
    assert run_ipc("--stages", "replay")[0] == 1

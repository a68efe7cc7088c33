from pathlib import Path

import pytest

from rrl.cli import run


def list_plans():
    return sorted(path.name for path in Path("plans").iterdir())


@pytest.mark.parametrize("fault", ["problem", "policy", "domain", "unsolved", "interrupt"])
def test_a_failed_run_removes_only_its_stale_plan(
    command, scratch, monkeypatch, on_policy_file, tower, fault
):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    scratch("plans/tower.plan", "stale"), scratch("plans/other.plan", "unrelated")
    if fault == "problem":
        scratch(tower, "on(a")
    if fault == "interrupt":
        monkeypatch.setattr(run, "solve", interrupt)
    domain = "missing.pl" if fault == "domain" else "blocks/on"
    policy = "missing.pl" if fault == "policy" else on_policy_file
    status, _, err = command("run", domain, policy, tower, "--out", "plans", "--horizon", 2)
    assert status == {"unsolved": 1, "interrupt": 130}.get(fault, 2)
    assert list_plans() == ["other.plan"] and "tower.plan: removed" in err


def test_every_plan_path_is_checked_before_any_work(command, scratch, on_policy_file, tower):
    second = scratch("second.pl", Path(tower).read_text())
    scratch("plans/second.plan/notes", "")
    status, _, err = command("run", "blocks/on", on_policy_file, tower, second, "--out", "plans")
    assert status == 2 and "not a regular file" in err and list_plans() == ["second.plan"]


def test_an_input_at_a_plan_path_is_kept(command, scratch, on_policy_file, tower):
    problem = scratch("plans/p.plan", Path(tower).read_text())
    assert command("run", "blocks/on", on_policy_file, problem, "--out", "plans").status == 2
    assert Path(problem).read_text() == Path(tower).read_text()


def test_a_bad_domain_removes_the_plans_of_its_embedded_problems(command, scratch, on_policy_file):
    scratch("plans/world-1.plan", "stale"), scratch("plans/other-1.plan", "unrelated")
    assert (
        command("run", scratch("world.pddl", "(define"), on_policy_file, "--out", "plans").status
        == 2
    )
    assert list_plans() == ["other-1.plan"]

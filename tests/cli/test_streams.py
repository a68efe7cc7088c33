import os
import subprocess
import sys
from pathlib import Path

import pytest

UNSOLVABLE_PROBLEM = "block(a). on(a, floor). goal_on(a, a)."


@pytest.fixture
def closed_pipe():
    read_end, write_end = os.pipe()
    os.close(read_end)
    yield write_end
    os.close(write_end)


def run_rrl(*arguments, **options):
    command_line = [sys.executable, "-m", "rrl", *map(str, arguments)]
    return subprocess.run(command_line, text=True, timeout=120, **options)


def test_a_closed_pipe_drops_no_plan_and_keeps_the_status(
    closed_pipe, scratch, on_policy_file, tower
):
    problems = scratch("no.pl", UNSOLVABLE_PROBLEM), tower
    arguments = "run", "blocks/on", on_policy_file, *problems, "--out", "plans", "--json"
    assert run_rrl(*arguments, stdout=closed_pipe, stderr=closed_pipe).returncode == 1
    assert Path("plans/tower.plan").exists()


def test_training_survives_closed_descriptors(tower):
    def close_streams():
        os.close(1)
        os.close(2)

    arguments = "train", "blocks/on", tower, "--learner", "q", "--episodes", 50, "--out", "q.json"
    assert run_rrl(*arguments, preexec_fn=close_streams).returncode == 0
    assert Path("q.json").read_text().startswith('{"format"')


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_full_standard_output_is_one_line_and_status_2(unbuffered):
    with open("/dev/full", "w") as device:
        variables = os.environ | {"PYTHONUNBUFFERED": unbuffered}
        process = run_rrl("--help", stdout=device, stderr=subprocess.PIPE, env=variables)
    assert process.returncode == 2
    assert process.stderr == "can't write to standard output: No space left on device\n"


def test_a_full_standard_error_drops_no_result(on_policy_file, tower):
    with open("/dev/full", "w") as device:
        process = run_rrl(
            "run", "blocks/on", on_policy_file, tower, stdout=subprocess.PIPE, stderr=device
        )
    assert process.returncode == 2 and process.stdout.endswith("move(c,a).\n")


def test_a_domain_may_print_to_a_closed_pipe(closed_pipe, scratch):
    source = "fluent(p). action(go). legal(go) :- writeln(hello). effect(go, [add(p)]). wanted(p)."
    files = scratch("d.pl", source), scratch("p.pl", "policy(A) :- legal(A)."), scratch("e.pl", "")
    process = run_rrl("run", *files, stdout=subprocess.PIPE, stderr=closed_pipe)
    assert (process.returncode, process.stdout) == (0, "go.\n")

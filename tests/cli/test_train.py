import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import rrl
from rrl.agents import registry

SHORT_TRAINING = ["blocks/unstack", "--sizes", "3-4", "--episodes", "12"]


class BlockingLearner:
    """A learner that ignores its time limit."""

    def __init__(self, world, seed):
        self.history, self.policy = [], rrl.RulePolicy("policy(A) :- legal(A).")
        self.save = self.policy.save

    def learn(self, *_, **__):
        time.sleep(60)


def test_train_writes_a_policy_that_scales_and_plots_its_curve(command):
    status, out, err = command("train", *SHORT_TRAINING, "--out", "p.pl", "--plot", "curve.png")
    assert status == 0 and "choice(move(" in out and "episodes" in err
    assert Path("curve.png").read_bytes().startswith(b"\x89PNG")
    assert command("eval", "blocks/unstack", "p.pl", "--sizes", 60, "--episodes", 2).status == 0


def test_equal_seeds_give_equal_files_across_processes(command, python):
    status, out, _ = command("train", *SHORT_TRAINING, "--seed", 3, "--out", "first.pl", "--json")
    assert status == 0 and json.loads(out)["rules"]
    python(
        "-m",
        "rrl",
        "train",
        *SHORT_TRAINING,
        "--seed",
        "3",
        "--out",
        "second.pl",
        PYTHONHASHSEED="7",
    )
    assert Path("first.pl").read_bytes() == Path("second.pl").read_bytes()


def test_no_policy_is_written_without_a_reward(command, scratch):
    source = "fluent(p). action(go). legal(go). effect(go, []). wanted(p). problem(_, [])."
    scratch("p.pl", "original")
    status, _, err = command("train", scratch("w.pl", source), "--episodes", 5, "--out", "p.pl")
    assert status == 2 and "before there was any policy" in err
    assert Path("p.pl").read_text() == "original"


def test_out_does_not_overwrite_an_included_file(command, scratch):
    source = "fluent(p). action(go). legal(go). effect(go, [add(p)]). wanted(p). problem(_, [])."
    included_file, domain_file = scratch("part.pl", source), scratch("w.pl", ":- include(part).")
    assert "would destroy" in command("train", domain_file, "--out", included_file).err
    assert Path(included_file).read_text() == source


def test_out_overwrites_a_policy_but_not_a_problem(command, scratch, tower):
    arguments = ["train", "blocks/on", tower, "--learner", "value-iteration", "--out"]
    other_problem = scratch("other.pl", Path(tower).read_text())
    assert "would destroy this problem" in command(*arguments, other_problem).err
    assert [
        command(*arguments, scratch("p.pl", "")).status,
        command(*arguments, "p.pl").status,
    ] == [0, 0]


def test_the_time_limit_holds_even_if_the_learner_overruns(command, monkeypatch):
    monkeypatch.setitem(registry.LEARNERS, "blocking", "blocking")
    monkeypatch.setattr(registry, "resolve_name", lambda _: BlockingLearner)
    arguments = ["blocks/on", "--learner", "blocking", "--time-limit", 0.6, "--out", "p.pl"]
    status, _, err = command("train", *arguments)
    assert status == 0 and "Time limit reached" in err and Path("p.pl").exists()


def test_ctrl_c_keeps_the_best_policy_so_far(scratch):
    arguments = [sys.executable, "-m", "rrl", "train", "blocks/arrange", "--out", "p.pl"]
    with subprocess.Popen(
        arguments,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # background jobs ignore SIGINT
    ) as process:
        assert "episodes" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "Interrupted. Wrote p.pl" in process.stderr.read()
    assert process.returncode == 130
    assert rrl.load_policy("p.pl", rrl.load("blocks/arrange")).rules


def test_ctrl_c_while_saving_still_writes_the_policy(command, monkeypatch):
    def interrupt_once(*_):
        monkeypatch.setattr(rrl.RulePolicy, "save", save)
        raise KeyboardInterrupt

    save = rrl.RulePolicy.save
    monkeypatch.setattr(rrl.RulePolicy, "save", interrupt_once)
    assert command("train", *SHORT_TRAINING, "--out", "p.pl").status == 130
    assert rrl.load_policy("p.pl").rules


def test_a_tabular_policy_is_trained_run_and_shown(command, tower):
    arguments = ["--learner", "q", "--set", "epsilon=0.5", "--episodes", 200, "--out", "q.json"]
    assert command("train", "blocks/on", tower, *arguments).status == 0
    assert command("run", "blocks/on", "q.json", tower).out.endswith("move(c,a).\n")
    assert "states" in command("show", "q.json").out

import json
from pathlib import Path

import pytest

import rrl
from rrl.cli import train

UNSTACK = ["train", "blocks/unstack", "--sizes", "3-4", "--episodes", 12, "--out", "p.pl"]
TABLE = ["train", "blocks/on", "--learner", "q", "--sizes", 5, "--episodes", 20, "--out", "q.json"]


def test_the_verdict_is_printed_last_recorded_and_shown(command):
    status, out, _ = command(*UNSTACK, "--min-success-rate", 1)
    assert status == 0 and "size 16" in out and "random play" in out.splitlines()[-1]
    assert command("show", "p.pl").out == out
    record = json.loads(command("show", "p.pl", "--json").out)["validation"]
    expected = rrl.validate("p.pl", rrl.load("blocks/unstack"), sizes="3-4")
    assert record == json.loads(json.dumps(expected.as_dict()))
    Path("p.pl").write_text("choice(A) :- legal(A).\n" + Path("p.pl").read_text())
    assert "the file was edited" in command("show", "p.pl").out


def test_a_poor_policy_is_written_and_exits_1(command):
    status, out, err = command(*TABLE, "--min-success-rate", 0.99, "--json")
    validation = json.loads(out)["validation"]
    assert status == 1 and "don't generalise" in err and validation["poor"]
    assert [row["name"] for row in validation["rows"]][:2] == ["size 5", "size 10"]
    assert (
        json.loads(Path("q.json").read_text())["validation"]["outcomes"] == validation["outcomes"]
    )
    assert "This policy is poor" in command("show", "q.json").out


def test_a_table_that_solves_by_a_random_walk_is_poor(command):
    out = command(*TABLE, "--sizes", 3, "--episodes", 2).out
    assert "its table lacks the state" in out and "This policy is poor" in out


def test_a_gymnasium_policy_is_compared_with_random_play(command):
    arguments = "gym:CliffWalking-v1", "--learner", "value-iteration", "--out", "p.json", "--json"
    validation = json.loads(command("train", *arguments).out)["validation"]
    assert validation["mean_return"] == -13 > validation["random_mean_return"]
    assert not validation["poor"]


def test_ctrl_c_during_validation_keeps_the_policy(command, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(train, "validate", interrupt)
    status, out, _ = command(*UNSTACK)
    assert status == 130 and "Not validated" in out and rrl.load_policy("p.pl").rules


@pytest.mark.parametrize("learner", ["relational", "tg"])
def test_a_short_time_limit_is_named_as_the_cause(command, learner):
    options = "--sizes", 40, "--learner", learner, "--time-limit", 0.01, "--out", "p.pl"
    status, _, err = command("train", "blocks/arrange", *options)
    assert status == 2 and "time limit" in err and "can be done" not in err

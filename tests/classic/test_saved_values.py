import json
from pathlib import Path

import pytest

import rrl
from rrl.agents.registry import make_learner
from rrl.values.storage import load_greedy_policy

SAMPLES = Path(__file__).parents[1] / "samples"
LEARNER_NAMES = (
    "q sarsa dyna-q r-max fitted-q value-iteration policy-iteration cmac network instances"
)


@pytest.mark.parametrize("name", LEARNER_NAMES.split())
def test_each_learner_trains_saves_and_runs_from_the_command_line(command, tower, name):
    arguments = "train", "blocks/on", tower, "--learner", name, "--episodes", 60, "--out", "p.json"
    assert command(*arguments).status == 0
    result = command("run", "blocks/on", "p.json", tower)
    assert (result.status, result.out.split()[-1]) == (0, "move(c,a).")
    assert "Greedy policy for blocks/on" in command("show", "p.json").out


def test_a_gymnasium_environment_from_the_command_line(command):
    world = "gym:CliffWalking-v1"
    assert command("train", world, "--learner", "policy-iteration", "--out", "p.json").status == 0
    assert json.loads(command("eval", world, "p.json", "--json").out)["mean_return"] == -13


@pytest.mark.parametrize("name", ["cmac", "network", "instances"])
def test_values_round_trip(tmp_path, name):
    world = rrl.load("gym:MountainCar-v0")
    agent = make_learner(name, world).learn(episodes=2)
    agent.save(tmp_path / "p.json")
    loaded = rrl.load_policy(tmp_path / "p.json", world)
    for state in (-0.5, 0.0), (-0.45, 0.004):
        assert loaded.q.values(state, range(3)) == agent.q.values(state, range(3)) != [0, 0, 0]


def test_version_1_table_loads(blocks_on, tower):
    policy = rrl.load_policy(SAMPLES / "values_table_v1.json", blocks_on)
    assert policy.q.values(blocks_on.problem(tower), ["move(a,floor)"]) == pytest.approx([0.99**2])


@pytest.mark.parametrize("name", ["cmac", "network", "instances"])
def test_version_1_approximator_loads(name):
    q = load_greedy_policy(SAMPLES / f"values_{name}_v1.json").q
    assert q.values((-0.5, 0.0), [0, 1]) == pytest.approx([0, 3], abs=0.01)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "version 2"),
        ("blocks/on", "logistics", "learned in logistics, not blocks/on"),
        ('"Table"', '"os.system"', "damaged"),
        ('"setting": 0', '"setting": 9', "damaged"),
        ('"initial": 0.0', '"initial": NaN', "damaged"),
        ('"rows"', "rows", "p.json:1: the file is not valid JSON"),
    ],
)
def test_invalid_files_are_rejected(scratch, blocks_on, old, new, message):
    path = scratch("p.json", (SAMPLES / "values_table_v1.json").read_text().replace(old, new))
    with pytest.raises(rrl.RrlError, match=message):
        rrl.load_policy(path, blocks_on)

import json
import shutil
from pathlib import Path

import pytest

import rrl
from rrl.agents.registry import LEARNERS
from rrl.storage.checkpoints import Checkpoint, container

SAMPLES = Path(__file__).parents[1] / "samples"
CAR = "gym:MountainCar-v0"
# For each learner: a world, an episode budget and hyperparameters
RUNS = {
    "relational": ("blocks/stack", None, {}),
    "tg": ("blocks/stack", 41, {"decay": 0.99}),
    "rib": ("blocks/stack", 12, {}),
    "kbr": ("blocks/stack", 12, {}),
    "boosted": ("blocks/stack", 6, {"trees": 2}),
    "q": ("blocks/slippery", 40, {"trace_decay": 0.5}),
    "sarsa": ("gym:FrozenLake-v1", 400, {}),
    "dyna-q": ("blocks/stack", 20, {}),
    "r-max": ("blocks/stack", 20, {}),
    "fitted-q": ("blocks/stack", 20, {}),
    "cmac": (CAR, 4, {}),
    "network": (CAR, 4, {}),
    "instances": (CAR, 4, {}),
    "team": ("team", 8, {}),
    "hsmq": ("subtasks.pl", 10, {}),
}


class SimulatedKill(BaseException):
    pass


class InterruptingCheckpoint(Checkpoint):
    """Saves once, after `after` episodes, and then raises."""

    def __init__(self, path, after):
        super().__init__(path, every=0)
        self.after = after

    def save(self, episodes, loop_state):
        if episodes >= self.after:
            super().save(episodes, loop_state)
            raise SimulatedKill


def get_curve(learner):
    return [point._replace(seconds=0) for point in learner.history]


def test_every_learner_with_iterations_is_covered():
    assert set(LEARNERS) - set(RUNS) == {"value-iteration", "policy-iteration"}


@pytest.mark.parametrize("name", RUNS)
def test_a_resumed_run_equals_an_uninterrupted_one(name, scratch):
    world, episodes, hyperparameters = RUNS[name]
    corridor = (SAMPLES / "corridor.pl").read_text()
    scratch("subtasks.pl", f"{corridor}subtask(root, [walk]).\nsubtask(walk, [go(_)]).\n")
    sizes = None if world.startswith("gym") else [3, 4]

    def learn(checkpoint=None, callback=None):
        learner = rrl.make_learner(name, rrl.load(world), 3, **hyperparameters)
        learner.report_every = 2
        return learner.learn(
            sizes=sizes, episodes=episodes, checkpoint=checkpoint, callback=callback
        )

    uninterrupted = learn()
    uninterrupted.save("uninterrupted")
    with pytest.raises(SimulatedKill):
        learn(
            InterruptingCheckpoint(
                "saved", uninterrupted.history[len(uninterrupted.history) // 2 - 1].episodes + 1
            )
        )
    new_points = []
    resumed = learn(Checkpoint("saved", resume=True), new_points.append)
    resumed.save("resumed")
    assert Path("resumed").read_bytes() == Path("uninterrupted").read_bytes()
    assert get_curve(resumed) == get_curve(uninterrupted)
    assert 0 < len(new_points) < len(uninterrupted.history)


def learn_table(
    world, seed=0, sizes=(3,), episodes=30, checkpoint=None, problems=(), **hyperparameters
):
    learner = rrl.make_learner("q", world, seed, **hyperparameters)
    return learner.learn(problems, sizes=sizes, episodes=episodes, checkpoint=checkpoint)


@pytest.fixture
def saved(scratch, blocks_on):
    with pytest.raises(SimulatedKill):
        learn_table(blocks_on, checkpoint=InterruptingCheckpoint("saved", 10))
    return Checkpoint("saved", resume=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "its seed is 0, not 1"),
        ({"sizes": [3, 4]}, "its list of sizes is 3, not 3,4"),
        ({"epsilon": 0.2}, "epsilon is 0.1, not 0.2"),
        ({"step_size": 0.5}, "step_size is None, not 0.5"),
        ({"problems": ["tower.pl"]}, "its list of problems is none, not 1"),
        ({"episodes": 5}, "episodes=5 must exceed the checkpoint's 10 episodes"),
    ],
)
def test_another_run_is_refused_by_name(saved, blocks_on, tower, change, message):
    with pytest.raises(rrl.RrlError, match=message):
        learn_table(blocks_on, checkpoint=saved, **change)


def test_a_change_in_an_included_file_is_another_domain(scratch):
    shutil.copytree(SAMPLES.parents[1] / "domains" / "blocks", "blocks")
    with pytest.raises(SimulatedKill):
        learn_table(rrl.load("blocks/on.pl"), checkpoint=InterruptingCheckpoint("saved", 5))
    with open("blocks/_world.pl", "a") as file:
        file.write("discount(0.5).\n")
    with pytest.raises(rrl.RrlError, match="its domain is on"):
        learn_table(rrl.load("blocks/on.pl"), checkpoint=Checkpoint("saved", resume=True))


def test_corruption_is_detected(saved, blocks_on):
    content = saved.path.read_bytes()
    for corrupt in (content[:-9], content.replace(b"floor", b"flour", 1), b"", b"\x80\x04N."):
        saved.path.write_bytes(corrupt)
        with pytest.raises(rrl.RrlError, match="damaged"):
            learn_table(blocks_on, checkpoint=saved)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"table"', '"pathlib:Path"'),
        ('"table"', '"rrl.values.table:RrlError"'),
        ('"table"', '"rrl.storage.files:write_atomically"'),
        ('"table"', '"this:s"'),
        ('"block(', '":-(x,halt)", "block('),
        ('"block(', '"a]),halt,f([b", "block('),
        ('"initial"', '"+static_facts"'),
        ('"initial"', '"+__class__"'),
        ('"trace_decay"]', '"+_traces"]'),
        ('"table"', '"rrl.values.cmac:_ReplacingTraces"'),
        ('"table"', '"rrl.ilp.facts:FactStore"'),
    ],
)
def test_a_forged_file_with_a_valid_checksum_runs_no_code(saved, blocks_on, old, new, capsys):
    _, document, raw = container.read_container(saved.path)
    text = json.dumps(document)
    assert old in text
    container.write_container(saved.path, json.loads(text.replace(old, new)), [bytes(raw)])
    with pytest.raises(rrl.RrlError, match="damaged"):
        learn_table(blocks_on, checkpoint=saved)
    assert capsys.readouterr().out == ""


def test_starting_afresh_keeps_the_earlier_checkpoint(saved, blocks_on):
    content = saved.path.read_bytes()
    learn_table(blocks_on, seed=1, checkpoint=Checkpoint("saved", every=0))
    assert Path("saved.old").read_bytes() == content


def test_a_full_disk_neither_stops_training_nor_corrupts_the_file(saved, blocks_on, monkeypatch):
    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    content, messages = saved.path.read_bytes(), []
    monkeypatch.setattr("os.fsync", raise_disk_full)
    learner = learn_table(blocks_on, checkpoint=Checkpoint("saved", True, 0, messages.append))
    assert len(learner.episodes) == 30 and "No space left" in messages[-1]
    assert [path.read_bytes() for path in Path().iterdir()] == [content]


def test_the_command_resumes_with_a_larger_budget(command):
    arguments = ["train", "blocks/stack", "--learner", "tg", "--sizes", "3-4", "--episodes"]
    assert command(*arguments, 30, "--out", "uninterrupted.pl").status == 0
    assert command(*arguments, 12, "--out", "p.pl", "--checkpoint-every", 1e-9).status == 0
    outcome = command(*arguments, 30, "--out", "p.pl", "--resume")
    assert "after 11 episodes" in outcome.err
    assert Path("p.pl").read_bytes() == Path("uninterrupted.pl").read_bytes()
    refused = command(*arguments, 30, "--out", "p.pl", "--resume", "--seed", 1)
    assert refused.status == 2 and "seed is 0, not 1" in refused.err


def test_a_finished_run_leaves_only_its_policy(command):
    arguments = ["train", "blocks/stack", "--sizes", 3, "--out", "p.pl", "--checkpoint-every", 1e-9]
    assert "starts afresh" in command(*arguments, "--resume").err
    assert [path.name for path in Path().iterdir()] == ["p.pl"]

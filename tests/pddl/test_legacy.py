"""What rrl 0.1 stored for PDDL tasks still works, although their translation has changed.

The `lamps` task has costs, a negative and existential goal, and a problem for each kind of metric.
"""

from pathlib import Path
from zipfile import ZipFile

import pytest

import rrl
from rrl.agents.td import QLearning
from rrl.values.storage import load_greedy_policy
from rrl.worlds.pddl import convert

ROOT = Path(__file__).parents[2]
LIBRARY = [ROOT / "examples/library/domain.pddl", *sorted(ROOT.glob("examples/library/small-*"))]
LAMPS = ["lamps.pddl", *(f"lamps-{number}.pddl" for number in range(1, 5))]


@pytest.fixture(autouse=True)
def extract_sample(scratch):
    with ZipFile(ROOT / "tests/samples/pddl_release_0_1.zip") as archive:
        archive.extractall()


def resume_training(name, learner_class, domain, *problems):
    messages = []
    checkpoint = rrl.Checkpoint(f"{name}.checkpoint", resume=True, notify=messages.append)
    learner = learner_class(rrl.load(domain), seed=0)
    learner.learn(problems, episodes=40, checkpoint=checkpoint)
    assert messages[0].startswith("Resumed from")
    return learner


@pytest.mark.parametrize(
    ("name", "learner_class", "files"),
    [
        ("library", rrl.RelationalQLearning, LIBRARY),
        ("lamps", rrl.RelationalQLearning, LAMPS),
        ("lamps-q", QLearning, LAMPS),
    ],
)
def test_checkpoint_resumes(name, learner_class, files):
    assert resume_training(name, learner_class, *files).history[-1].episodes > 2


def test_resumed_learner_has_the_domains_discount():
    learner = resume_training("lamps-q", QLearning, *LAMPS)
    assert learner.discount == learner.world.discount == 0.99


@pytest.mark.parametrize(
    ("path", "old", "new", "entry"),
    [(LAMPS[0], ") 2)", ") 3)", "domain"), (LAMPS[3], "50", "60", "list of problems")],
)
def test_checkpoint_of_another_task_is_refused(path, old, new, entry):
    Path(path).write_text(Path(path).read_text().replace(old, new))
    with pytest.raises(rrl.RrlError, match=f"another run: its {entry} is"):
        resume_training("lamps-q", QLearning, *LAMPS)


def test_fingerprint_ignores_the_translation_and_comments():
    expected = rrl.load(LAMPS[0]).get_fingerprint()
    Path(LAMPS[0]).write_text("; A comment.\n" + Path(LAMPS[0]).read_text().upper())
    domain = rrl.load(LAMPS[0])
    domain.source += "\n% Another translation."
    assert domain.get_fingerprint() == expected


def test_unedited_conversion_is_replaced():
    convert(LAMPS[0], LAMPS[1:], "converted")
    assert "1000000" not in Path("converted/lamps.pl").read_text()


def test_edited_conversion_is_kept():
    path = Path("converted/lamps.pl")
    path.write_text(path.read_text().replace("1000000", "500"))
    with pytest.raises(rrl.RrlError, match="was edited"):
        convert(LAMPS[0], LAMPS[1:], "converted")


@pytest.mark.parametrize("problem", LAMPS[1:])
def test_table_finds_its_states(problem):
    domain = rrl.load(LAMPS[0])
    policy = load_greedy_policy(Path(problem).with_suffix(".json"), domain)
    assert domain.problem(problem) in policy.q.rows
    assert len(rrl.solve(policy, domain, domain.problem(problem)).actions) == 3

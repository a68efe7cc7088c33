"""The stored checkpoints of every version resume, and today's have their version's layout.

Run this file to write the samples of the current version. Once a version is released, its samples
stay as they are: raise the version of `container.FORMAT` first.
"""

import sys
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_LZMA, ZipFile

import pytest

import rrl
from rrl.core.exploration import EpsilonGreedy
from rrl.storage import schema
from rrl.storage.checkpoints import container

sys.path.append(str(Path(__file__).resolve().parent))
cases = import_module("checkpoint_cases")  # under the name that the samples use

CURRENT_ARCHIVE = cases.SAMPLES / f"checkpoints_v{container.FORMAT.version}.zip"
CURRENT_NAMES = [*cases.REGISTERED, "skills-tg-option", "skills-q-option", "subclass-table"]
CURRENT_NAMES += ["advice-macro", "advice-lifted-rules", "advice-rule-policy", "readings-direct"]
SAMPLES = [
    pytest.param(archive, name, id=f"{archive.stem}-{name}")
    for archive in sorted(cases.SAMPLES.glob("checkpoints_v*.zip"))
    for name in ZipFile(archive).namelist()
]


def read_document(path):
    return container.read_container(Path(path))[1]


def write_sample(name):
    class InterruptingCheckpoint(rrl.Checkpoint):
        def save(self, episodes, loop_state):
            if episodes >= cases.SAVE_AFTER[name]:
                super().save(episodes, loop_state)
                raise InterruptedError

    with pytest.raises(InterruptedError):
        cases.CASES[name](InterruptingCheckpoint(Path(name).resolve(), every=0), 10_000)
    return read_document(name)


@pytest.mark.parametrize(("archive", "name"), SAMPLES)
def test_a_sample_resumes(archive, name, scratch, monkeypatch):
    monkeypatch.setattr(rrl, "__version__", "99.0")
    path, messages = Path(ZipFile(archive).extract(name)), []
    spent = read_document(path)["episodes"]
    episodes = spent + (40 if name in cases.REGISTERED else 2)
    learner = cases.CASES[name](rrl.Checkpoint(path, True, notify=messages.append), episodes)
    assert messages[0] == f"Resumed from {path} after {spent} episodes."
    assert spent < learner.history[-1].episodes <= episodes
    if name in cases.REGISTERED:
        assert learner.history[-1].solved > 0.9
        if not name.startswith("transfer"):  # a sum of Q-functions has no policy file
            learner.save("policy")


@pytest.mark.parametrize("name", CURRENT_NAMES)
def test_the_saved_fields_change_only_with_the_version(name, scratch):
    expected = read_document(ZipFile(CURRENT_ARCHIVE).extract(name, "sample"))
    actual = write_sample(name)
    assert {*map(tuple, actual["layouts"])} == {*map(tuple, expected["layouts"])}, __doc__
    if not name.startswith("subclass"):  # no module path, and no attribute without a key
        assert [key for layout in actual["layouts"] for key in layout if {*key} & {":", "+"}] == []


def test_renaming_a_class_and_an_attribute_leaves_the_saved_names(monkeypatch):
    monkeypatch.setattr(schema, "_CLASSES", {})

    @schema.checkpointed("counting", "count=_episode_count")
    class Renamed(EpsilonGreedy):
        def __init__(self):
            super().__init__(None)
            self._episode_count = 3

    assert schema.find_class(schema.get_tag(Renamed)) is schema.find_class("counting")
    assert list(schema.get_fields(Renamed())) == ["q", "epsilon", "decay", "floor", "count"]


if __name__ == "__main__":
    with TemporaryDirectory() as directory, chdir(directory):
        for sample_name in CURRENT_NAMES:
            write_sample(sample_name)
        with ZipFile(CURRENT_ARCHIVE, "w", ZIP_LZMA) as output:
            for sample_name in CURRENT_NAMES:
                output.write(sample_name)

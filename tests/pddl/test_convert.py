import json
import shutil
from pathlib import Path

import pytest

import rrl
from rrl.cli.main import main

LIBRARY = Path(__file__).parents[2] / "examples" / "library"
DOMAIN, PROBLEM = LIBRARY / "domain.pddl", LIBRARY / "small-3.pddl"


def run_convert(output_directory, *files):
    return main(["convert", *map(str, files), "--out", str(output_directory), "--json"])


def test_converted_files_define_the_same_task(tmp_path, capsys):
    assert run_convert(tmp_path, DOMAIN, PROBLEM) == 0
    paths = json.loads(capsys.readouterr().out)
    assert paths["problems"] == [str(tmp_path / "small-3.pl")]
    original, converted = rrl.load(DOMAIN), rrl.load(paths["domain"])
    state = original.problem(PROBLEM)
    assert converted.problem(tmp_path / "small-3.pl") == state
    assert original.problem(tmp_path / "small-3.pl") == state
    assert converted.actions(state) == original.actions(state)


def test_embedded_problem_is_converted(tmp_path):
    combined = tmp_path / "small-3.pddl"
    combined.write_text(DOMAIN.read_text() + PROBLEM.read_text())
    assert run_convert(tmp_path / "out", combined, combined) == 0
    names = {path.name for path in (tmp_path / "out").iterdir()}
    assert names == {"small-3.pl", "small-3-problem.pl"}


def test_invalid_input_writes_no_files(tmp_path, capsys):
    duplicate = shutil.copy(PROBLEM, tmp_path)
    assert run_convert(tmp_path / "out", DOMAIN, PROBLEM, duplicate) == 2
    assert "would be written as small-3.pl" in capsys.readouterr().err
    assert run_convert(tmp_path / "out", DOMAIN, PROBLEM, tmp_path / "missing.pddl") == 2
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("edited", ["domain.pl", "small-3.pl"])
def test_edited_output_is_never_overwritten(tmp_path, capsys, edited):
    assert run_convert(tmp_path, DOMAIN, PROBLEM) == 0
    (tmp_path / edited).write_text((tmp_path / edited).read_text() + "% A note.\n")
    before = {path: path.read_text() for path in tmp_path.iterdir()}
    assert run_convert(tmp_path, DOMAIN, LIBRARY / "small-1.pddl", PROBLEM) == 2
    assert f"{edited}: this file was edited" in capsys.readouterr().err
    assert {path: path.read_text() for path in tmp_path.iterdir()} == before


def test_unedited_output_follows_a_changed_input(tmp_path):
    source = Path(shutil.copy(DOMAIN, tmp_path))
    assert run_convert(tmp_path, source) == 0
    source.write_text(DOMAIN.read_text().replace("walk", "stroll"))
    assert run_convert(tmp_path, source) == 0
    assert "stroll" in (tmp_path / "domain.pl").read_text()

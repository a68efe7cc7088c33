import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

import rrl
from rrl.cli.main import main

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


class CommandResult(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Changes to an empty directory, and returns a function that writes a file there."""
    monkeypatch.chdir(tmp_path)

    def write_file(name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return name

    return write_file


@pytest.fixture
def command(scratch, capsys):
    """Runs an `rrl` command line in this process, in the scratch directory."""
    return lambda *arguments: CommandResult(main(list(map(str, arguments))), *capsys.readouterr())


@pytest.fixture
def python(scratch):
    """Runs Python in a process of its own, with extra environment variables."""

    def run_python(*arguments, **variables):
        process = subprocess.run(
            [sys.executable, *arguments],
            env=os.environ | variables,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )
        return CommandResult(process.returncode, process.stdout, process.stderr)

    return run_python


@pytest.fixture(scope="session")
def blocks_on():
    return rrl.load("blocks/on")


@pytest.fixture(scope="session")
def on_policy_file():
    """A policy for blocks/on, in version 1 of the format."""
    return Path(__file__).parent / "samples" / "policy_v1.pl"


@pytest.fixture
def tower(scratch):
    """A problem for blocks/on that takes three moves: a on b on c, and c is to go on a."""
    facts = "block(a). block(b). block(c).\non(a, b). on(b, c). on(c, floor).\ngoal_on(c, a).\n"
    return scratch("tower.pl", facts)

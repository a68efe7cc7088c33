"""Saving the problems that a policy leaves unsolved."""

import os
from itertools import count
from pathlib import Path

from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError
from rrl.logic.state import State
from rrl.storage.files import check_writable, write_atomically
from rrl.worlds.domain import Domain


class FailureDirectory:
    """Writes each distinct problem once, as Prolog facts, and never replaces a file."""

    def __init__(self, directory: PathLike, world: object) -> None:
        if not (isinstance(world, Domain) and world.has_prolog_dynamics):
            raise RrlError("saving failures needs a Prolog or PDDL domain, which has problem files")
        self.directory, self.paths = Path(directory), dict[State, Path]()
        check_writable(self.directory / "problem.pl")

    def save_problem(self, row_name: str, state: State) -> None:
        """Write `STEM-N.pl` with the least free N, unless such a file already holds `state`."""
        if state in self.paths:
            return
        stem, content = Path(row_name).stem.replace(" ", "-"), str(state).encode()
        for number in count(1):
            path = self.paths[state] = self.directory / f"{stem}-{number}.pl"
            if not os.path.lexists(path):
                return write_atomically(path, content)
            if path.is_file() and os.access(path, os.R_OK) and path.read_bytes() == content:
                return

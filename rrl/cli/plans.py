"""The directory of `rrl run --out`."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from rrl.cli.output import print_message
from rrl.logic.errors import RrlError
from rrl.storage.files import check_writable, write_atomically


class PlanDirectory:
    """Earlier plans are removed before any work, so that not even a killed run leaves a stale one.

    With no `directory` it does nothing. A file among `inputs` is never removed or replaced.
    """

    def __init__(self, directory: str | None, inputs: Sequence[str]) -> None:
        self._directory, self._inputs = directory, {Path(path).resolve() for path in inputs}
        self._removed_paths: list[Path] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for path in self._removed_paths:
            if not path.exists():
                print_message(f"{path}: removed, because it was from an earlier run")

    def has_plan(self, problem_name: str) -> bool:
        return bool(self._directory) and os.path.isfile(self._get_path(problem_name))

    def reserve_paths(self, problem_names: Iterable[str]) -> None:
        """Remove these problems' plans, and then raise RrlError if one of them can't be written."""
        errors, names_by_path = [], dict[Path, str]()
        for name in problem_names if self._directory else ():
            path = self._get_path(name)
            if (first := names_by_path.setdefault(path, name)) != name:
                message = f"{first} and {name} both have this plan file; run them separately"
                errors.append(RrlError(message, path))
            try:
                self._remove_plan(path)
            except RrlError as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def write_plan(self, problem_name: str, text: str) -> None:
        write_atomically(self._get_path(problem_name), text)

    def _get_path(self, problem_name: str) -> Path:
        return Path(self._directory or "", f"{Path(problem_name).stem}.plan")

    def _remove_plan(self, path: Path) -> None:
        check_writable(path, self._inputs & {path.resolve()})
        try:
            path.unlink()
            self._removed_paths.append(path)
        except FileNotFoundError:
            pass
        except OSError as error:
            raise RrlError(f"can't replace the file: {error.strerror}", path) from None

"""Consistent reads and atomic updates of several text files in one directory.

Readers and writers `flock` the directory itself, so the kernel releases a dead process's lock. A
writer records the old and new texts in a rollback journal, replaces the files, and commits by
deleting the journal. If it is killed, readers take the old texts from the journal, and the next
writer restores them. A file that was edited in the meantime is left as it is.
"""

import fcntl
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rrl.logic.errors import RrlError
from rrl.storage.documents import Format
from rrl.storage.files import read_text, write_atomically

type Files = dict[Path, str]

JOURNAL_FORMAT = Format("rrl-journal")
_STAGING_DIRECTORY = Path(".rrl-transaction")
_JOURNAL = _STAGING_DIRECTORY / "journal.json"


def read_files(directory: Path, patterns: Sequence[str]) -> Files:
    """Return the committed text of each file that matches a glob pattern, in any letter case."""
    if not directory.is_dir():
        return {}
    with _lock_directory(directory, fcntl.LOCK_SH):
        files = _read_matches(directory, patterns) | _read_rollback(directory, patterns)
    return {path: text for path, text in files.items() if text is not None}


def commit_files(directory: Path, patterns: Sequence[str], expected: Files, changes: Files) -> bool:
    """Write all of `changes`, unless `read_files` would no longer return `expected`.

    Return whether they were written. Their paths must match `patterns`.
    """
    with _lock_directory(directory, fcntl.LOCK_EX):
        _roll_back(directory, patterns)
        if _read_matches(directory, patterns) != expected:
            return False
        entries = {
            path.relative_to(directory).as_posix(): {"old": expected.get(path), "new": text}
            for path, text in changes.items()
        }
        try:
            journal = json.dumps(JOURNAL_FORMAT.header | {"files": entries})
            write_atomically(directory / _JOURNAL, journal)
            for path, text in changes.items():
                _replace_file(directory, path, text)
            (directory / _JOURNAL).unlink()
        finally:
            with suppress(OSError, RrlError):  # the journal then remains for the next writer
                _roll_back(directory, patterns)
    return True


@contextmanager
def _lock_directory(directory: Path, operation: int) -> Iterator[None]:
    try:
        directory.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, operation)
            yield
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child may share the descriptor
            os.close(descriptor)
    except OSError as error:
        raise RrlError(f"can't access the directory: {error.strerror}", directory) from None


def _read_matches(directory: Path, patterns: Sequence[str]) -> Files:
    paths = (*sorted(directory.glob(pattern, case_sensitive=False)) for pattern in patterns)
    return {path: read_text(path) for path in paths if path.is_file()}


def _read_rollback(directory: Path, patterns: Sequence[str]) -> dict[Path, str | None]:
    """Map each file that an uncommitted update wrote to its old text, or to None if it was new."""
    if not (directory / _JOURNAL).exists():
        return {}
    with JOURNAL_FORMAT.open_document(directory / _JOURNAL) as journal:
        entries = {directory / name: entry for name, entry in journal["files"].items()}
        return {
            path: None if entry["old"] is None else str(entry["old"])
            for path, text in _read_matches(directory, patterns).items()
            if (entry := entries.get(path)) and entry["new"] == text
        }


def _roll_back(directory: Path, patterns: Sequence[str]) -> None:
    for path, text in reversed(_read_rollback(directory, patterns).items()):
        if text is None:
            path.unlink()
        else:
            _replace_file(directory, path, text)
    if (directory / _STAGING_DIRECTORY).exists():
        shutil.rmtree(directory / _STAGING_DIRECTORY)


def _replace_file(directory: Path, path: Path, text: str) -> None:
    """Stage the text, so that `_roll_back` removes any temporary file that a kill leaves."""
    write_atomically(staged := directory / _STAGING_DIRECTORY / "staged", text)
    path.parent.mkdir(exist_ok=True)
    os.replace(staged, path)

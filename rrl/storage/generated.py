"""Prolog files that rrl writes for users to edit, and may replace only while they are unedited.

Such a file ends in a comment with a checksum of the text before it.
"""

from pathlib import Path

from rrl.core.paths import PathLike
from rrl.storage.files import compute_digest, read_text

_STAMP_PREFIX = "% rrl replaces this file only while it matches this checksum: "


def add_stamp(text: str) -> str:
    """Return `text` with the comment that `is_replaceable` checks."""
    text = text.rstrip("\n") + "\n"
    return f"{text}{_STAMP_PREFIX}{compute_digest(text)}\n"


def remove_stamp(text: str) -> str:
    """Return `text` without the line of `add_stamp`, wherever an edit has left it."""
    return "".join(line for line in text.splitlines(True) if not line.startswith(_STAMP_PREFIX))


def is_replaceable(path: PathLike, new_text: str | None = None) -> bool:
    """Whether writing `new_text` to `path` would lose nothing that a user wrote.

    That holds if there is no such file, if it has a valid stamp, or if it already has `new_text`.
    """
    if not Path(path).exists():
        return True
    text = read_text(path)
    body = remove_stamp(text)
    return text == add_stamp(body) or (new_text is not None and body == remove_stamp(new_text))

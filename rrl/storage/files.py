"""Reading users' text files, and replacing files atomically."""

import hashlib
import os
import secrets
from collections.abc import Iterable
from pathlib import Path

from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError

MAX_FILE_BYTES = 256 << 20


def read_text(path: PathLike) -> str:
    """Read a UTF-8 file, without its byte-order mark and with `\\n` line ends.

    A byte that isn't UTF-8 becomes U+FFFD, which readers allow only in a comment: see
    `rrl.logic.lexer.check_encoding`.
    """
    try:
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise RrlError(f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MB", path)
        return Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise RrlError(f"can't read the file: {error.strerror}", path) from None


def check_writable(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any long work, a `path` that can't be written or is among the `inputs`."""
    target = Path(path).resolve()
    if any(target == Path(input_path).resolve() for input_path in inputs):
        raise RrlError("writing this file would destroy another that the command uses", path)
    if os.path.exists(target) and not target.is_file():
        raise RrlError("can't write the file: it exists and is not a regular file", path)
    directory = next(parent for parent in target.parents if os.path.exists(parent))
    if not directory.is_dir() or not os.access(directory, os.W_OK):
        raise RrlError(f"can't write the file: {directory} is not a writable directory", path)


def write_atomically(path: PathLike, content: str | bytes) -> None:
    """Replace the file whole, or leave it as it was."""
    check_writable(path)
    target = Path(path).resolve()
    temporary = target.with_name(f".{secrets.token_hex(6)}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise RrlError(f"can't write the file: {error.strerror}", path) from None


def compute_digest(*texts: str) -> str:
    """Hash `texts` to 12 hexadecimal digits. Stored files hold these digests."""
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:12]

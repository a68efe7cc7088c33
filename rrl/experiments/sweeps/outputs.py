"""Writing to a sweep's output directory without losing a file that the sweep didn't write."""

import hashlib
import os
from itertools import count
from pathlib import Path

from rrl.experiments.pools import log
from rrl.logic.errors import RrlError
from rrl.storage.files import check_writable, write_atomically

_CHECKSUMS_FILE = ".rrl-reports.sha256"  # a line for each report that the last sweep wrote


def write_output(path: Path, text: str, replaceable_digests: bytes = b"") -> None:
    """Write `text`. A different file, unless its digest is listed, is renamed to `NAME.N.bak`."""
    check_writable(path)
    try:
        content = path.read_bytes() if path.exists() else text.encode()
        if content != text.encode() and _hash_content(content) not in replaceable_digests:
            backups = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
            backup = path.rename(next(name for name in backups if not os.path.lexists(name)))
            log.warning("%s isn't known to be unedited, so it is kept as %s", path, backup.name)
    except OSError as error:
        raise RrlError(f"can't back up the file: {error.strerror}", path) from None
    write_atomically(path, text)


def write_reports(directory: Path, texts: dict[str, str]) -> None:
    """Write each text under its file name, replacing only the reports of an earlier call."""
    checksums_path = directory / _CHECKSUMS_FILE
    digests = checksums_path.read_bytes() if checksums_path.is_file() else b""
    for name, text in texts.items():
        write_output(directory / name, text, digests)
    lines = (_hash_content(text.encode()) + b"\n" for text in texts.values())
    write_atomically(checksums_path, b"".join(lines))


def _hash_content(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()

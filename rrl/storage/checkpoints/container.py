"""The checkpoint file: a JSON header line with a checksum, a JSON document line, and raw bytes."""

import hashlib
import json
from pathlib import Path
from typing import Any

from rrl.logic.errors import RrlError
from rrl.storage.documents import Format
from rrl.storage.files import write_atomically

FORMAT = Format("rrl-checkpoint", 2)
_MAX_HEADER_BYTES, _MAX_FILE_BYTES = 1000, 16 << 30


def make_corruption_error(cause: str, path: Path) -> RrlError:
    return RrlError(f"the checkpoint is damaged: {cause}. Delete it to start afresh", path)


def write_container(path: Path, document: dict[str, Any], buffers: list[bytes]) -> None:
    text = json.dumps(document, separators=(",", ":"), check_circular=False)
    parts, checksum = [text.encode(), b"\n", *buffers], hashlib.sha256()
    for part in parts:
        checksum.update(part)
    header = json.dumps(FORMAT.header | {"sha256": checksum.hexdigest()})
    write_atomically(path, b"".join([header.encode(), b"\n", *parts]))


def read_container(path: Path) -> tuple[int, Any, memoryview]:
    """Return the version, the document and the raw bytes, once the checksum has been verified."""
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise RrlError(f"the file is larger than the limit of {_MAX_FILE_BYTES >> 30} GB", path)
        with path.open("rb") as file:
            header = json.loads(file.readline(_MAX_HEADER_BYTES))
            version = FORMAT.check_header(header, path)
            text, raw = file.readline(), file.read()
    except OSError as error:
        raise RrlError(f"can't read the checkpoint: {error.strerror}", path) from None
    except ValueError, RecursionError:
        raise make_corruption_error("its first line is not a JSON header", path) from None
    checksum = hashlib.sha256(text)
    checksum.update(raw)
    if checksum.hexdigest() != header.get("sha256"):
        raise make_corruption_error("its checksum is wrong", path)
    return version, json.loads(text), memoryview(raw)

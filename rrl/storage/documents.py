"""Versioned JSON documents: the one check of a stored format's name and version."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, NoReturn

from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError
from rrl.logic.lexer import check_encoding
from rrl.storage.files import read_text


class Format(NamedTuple):
    """A stored format. `version` is written, and versions 1 to `version` are read."""

    name: str
    version: int = 1

    @property
    def header(self) -> dict[str, Any]:
        """The keys that a document begins with."""
        return {"format": self.name, "version": self.version}

    def check_header(self, document: object, path: PathLike) -> int:
        """Return the version of a parsed document; refuse another format or a later version."""
        if not isinstance(document, dict) or document.get("format") != self.name:
            raise RrlError(f"this is not a file in the format {self.name}", path)
        return self.check_version(document.get("version"), path)

    def check_version(self, version: object, path: PathLike, line: int | None = None) -> int:
        if type(version) is not int or not 1 <= version <= self.version:
            message = f"the format has version {version!r}; this rrl reads up to {self.version}"
            raise RrlError(message, path, line)
        return version

    @contextmanager
    def open_document(self, path: PathLike, text: str | None = None) -> Iterator[dict[str, Any]]:
        """Parse a file, or its `text`. A missing key or wrong type in the block means damage."""
        try:
            check_encoding(text := read_text(path) if text is None else text, path)
            document = json.loads(text, parse_constant=_reject_constant)
            self.check_header(document, path)
            yield document
        except json.JSONDecodeError as error:
            raise RrlError(f"the file is not valid JSON: {error.msg}", path, error.lineno) from None
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
            raise RrlError(f"the {self.name} file is damaged ({error!r})", path) from None


def _reject_constant(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a finite number")

"""Which of the domains that share a name a stored policy or skill came from."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

from rrl.worlds.domain import Domain
from rrl.worlds.domain_files import list_builtin_domains

_BUILTIN = "built-in"


class Provenance(NamedTuple):
    """A domain's file, relative to the skill directory, and the digest of its source.

    Both are empty if they weren't recorded. Neither identifies a domain: an edit changes the
    digest, as does a new PDDL translator, and a move changes the file.
    """

    domain_file: str = ""
    domain_digest: str = ""

    @classmethod
    def from_domain(cls, domain: Domain, directory: Path) -> Self:
        path = Path(str(domain.path).removesuffix(" (as Prolog)")).resolve()
        is_builtin = path in map(Path.resolve, list_builtin_domains().values())
        file = _BUILTIN if is_builtin else os.path.relpath(path, directory.resolve())
        return cls(file, domain.compute_digest())

    @classmethod
    def from_record(cls, record: Mapping[str, object]) -> Self:
        return cls(*(str(record.get(key, "")) for key in cls._fields))

    def is_other_domain(self, current: Provenance, directory: Path) -> bool:
        """Whether this names a file that still exists, other than `current` or a copy of it."""
        if self.domain_file == current.domain_file or self.domain_digest == current.domain_digest:
            return False
        return self.domain_file == _BUILTIN or os.path.isfile(directory / self.domain_file)

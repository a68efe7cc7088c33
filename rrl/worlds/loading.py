"""Loading any environment by its name or path."""

from typing import cast

from rrl.core.paths import PathLike
from rrl.worlds.domain import Domain
from rrl.worlds.domain_files import load_domain
lazy from rrl.worlds.gym import from_gymnasium


def load(domain: PathLike) -> Domain:
    """Load a built-in domain by name, a Prolog file, or a PDDL file.

    `gym:ID` returns a Gymnasium environment, which can be sampled but has no facts or rules.
    """
    if str(domain).startswith("gym:"):
        return cast(Domain, from_gymnasium(str(domain).removeprefix("gym:")))
    return load_domain(domain)

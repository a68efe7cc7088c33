"""Tell PDDL from Prolog without importing the PDDL parser."""

import re

# Possessive, so that a long comment causes no backtracking.
_PDDL_START = re.compile(r"(?:\s|;[^\n]*+)*+\((?:\s|;[^\n]*+)*+(?:define|in-package)\b", re.I)


def is_pddl(text: str) -> bool:
    """Whether `text` begins, after any PDDL comments, with a definition."""
    return _PDDL_START.match(text) is not None

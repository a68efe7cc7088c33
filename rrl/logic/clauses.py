"""The layout of the Prolog clauses that rrl writes. Heads and goals are Prolog text."""

from collections import Counter
from collections.abc import Sequence

from rrl.logic.lexer import list_tokens, replace_tokens

LINE_WIDTH = 100


def format_clause(head: str, goals: Sequence[str] = (), *, multiline: bool = False) -> str:
    """Write a clause on one line if it fits and not `multiline`, and else with a line a goal."""
    line = f"{head} :- {', '.join(goals)}." if goals else f"{head}."
    if goals and (multiline or len(line) > LINE_WIDTH or "\n" in line):
        return f"{head} :-\n    " + ",\n    ".join(goals) + "."
    return line


def format_conjunction(goals: Sequence[str]) -> str:
    """Write `goals` as one argument."""
    return f"({', '.join(goals)})" if len(goals) > 1 else "".join(goals) or "true"


def format_disjunction(branches: Sequence[Sequence[str]]) -> str:
    """Write a disjunction of conjunctions as one goal."""
    return f"({' ; '.join(', '.join(goals) or 'true' for goals in branches) or 'fail'})"


def mark_singletons(clause: str) -> str:
    """Put an underscore before each variable that occurs once."""
    counts = Counter(list_tokens(clause, "variable"))
    singletons = {name for name, count in counts.items() if count == 1 and name[0] != "_"}
    return replace_tokens(clause, lambda name: "_" * (name in singletons) + name, "variable")

"""Equivalence-preserving simplification of clauses."""

from collections.abc import Iterator, Sequence
from itertools import permutations

from rrl.ilp.bias import is_threshold
from rrl.logic import queries
from rrl.logic.queries import ANY, Argument, Atom, Comparison, Count, Literal, Negation, Query

_MAX_SUBSUMPTION_STEPS = 2000

type _Head = tuple[Argument, ...]


def simplify_query(width: int, query: Query) -> tuple[_Head, Query]:
    """Return the head arguments and body of a reduced clause that is equivalent to `query`.

    The head is called with its `width` arguments bound.
    """
    head, query = _eliminate_equalities(tuple(range(width)), query)
    literals = dict.fromkeys(query)
    implied = {pair[1] for pair in permutations(literals, 2) if _implies_threshold(*pair)}
    query = tuple(literal for literal in literals if literal not in implied)
    for component in _find_components(width, query):
        remainder = tuple(literal for literal in query if literal not in component)
        if _subsumes(component, remainder, width):
            query = remainder
    return head, query


def _eliminate_equalities(head: _Head, query: Query) -> tuple[_Head, Query]:
    for position, literal in enumerate(query):
        is_equality = isinstance(literal, Comparison) and literal.operator == "=="
        if is_equality and (variables := [*queries.list_variables((literal,))]):
            eliminated, (left, right) = max(variables), queries.list_arguments((literal,))
            binding: dict[Argument, Argument] = {eliminated: right if left == eliminated else left}
            remainder = query[:position] + query[position + 1 :]
            remainder = queries.substitute_variables(remainder, lambda v: binding.get(v, v))  # noqa: B023
            return _eliminate_equalities(tuple(binding.get(arg, arg) for arg in head), remainder)
    return head, query


def _implies_threshold(first: Literal, second: Literal) -> bool:
    """Whether both literals are thresholds and `first` implies `second`."""
    if not (is_threshold(first) and is_threshold(second) and first[:2] == second[:2]):
        return False
    return first.right >= second.right if ">" in first.operator else first.right <= second.right  # type: ignore[operator]


def _find_components(width: int, query: Query) -> list[Query]:
    """Return the groups of literals that are connected by non-head variables."""
    groups: list[tuple[set[int], list[Literal]]] = []
    for literal in query:
        variables = {v for v in queries.list_variables((literal,)) if v >= width}
        linked = [group for group in groups if group[0] & variables]
        groups = [group for group in groups if not group[0] & variables]
        members = [*literals for _, literals in linked]
        groups.append((variables.union(*(used for used, _ in linked)), [*members, literal]))
    return [tuple(literals) for _, literals in groups]


def _subsumes(general: Query, specific: Query, width: int) -> bool:
    """Whether `general` theta-subsumes `specific`, allowing for implied thresholds."""
    stack: list[tuple[int, dict[int, Argument]]] = [(0, {v: v for v in range(width)})]
    for _ in range(_MAX_SUBSUMPTION_STEPS):
        if not stack:
            break
        matched_count, renaming = stack.pop()
        if matched_count == len(general):
            return True
        matches = _match_literal(general[matched_count], specific, renaming)
        stack += [(matched_count + 1, extended) for extended in matches]
    return False


def _match_literal(
    literal: Literal, targets: Sequence[Literal], bindings: dict[int, Argument]
) -> Iterator[dict[int, Argument]]:
    for target in targets:
        if _get_structure(target) != _get_structure(literal):
            continue
        renaming = dict(bindings)
        # A variable that is local to a negation or a count can't be substituted.
        pairs = list(
            zip(queries.list_arguments((literal,)), queries.list_arguments((target,)), strict=True)
        )
        for arg, other in {Negation: [], Count: pairs[-1:]}.get(type(literal), pairs):
            if isinstance(arg, int) and ANY not in (arg, other):
                renaming.setdefault(arg, other)
        if all(v in renaming for v in queries.list_variables((literal,))):
            (renamed,) = queries.substitute_variables((literal,), renaming.__getitem__)
            if renamed == target or _implies_threshold(target, renamed):
                yield renaming


def _get_structure(literal: Literal) -> object:
    if isinstance(literal, Negation | Count):
        return type(literal), tuple(map(_get_structure, literal.query))
    return (literal.relation, len(literal.args)) if isinstance(literal, Atom) else literal.operator

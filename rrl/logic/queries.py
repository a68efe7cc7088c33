"""Conjunctive queries, and their formatting as Prolog goals.

A variable is an integer. An example's arguments are the first variables, from 0, and every other
variable is existential. A query is a tuple of literals, read left to right as in Prolog.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Literal as OneOf
from typing import NamedTuple

from rrl.logic.signatures import NUMBER, Relation
from rrl.logic.terms import Term, Value, Var, atom, format_term
lazy from rrl.logic.clauses import format_conjunction

ANY = -1  # the anonymous variable

type Relations = Mapping[tuple[str, int], Relation]  # by name and arity


class Constant(NamedTuple):
    value: Value


type Argument = int | Constant


class Atom(NamedTuple):
    """A positive literal, which succeeds for each matching fact of `relation`."""

    relation: str
    args: tuple[Argument, ...]


class Comparison(NamedTuple):
    """Both operands must be bound. `==` and `\\==` compare objects, and the others numbers."""

    operator: OneOf["==", "\\==", "<", "=<", ">", ">=", "=:="]
    left: Argument
    right: Argument


class Negation(NamedTuple):
    """Negation as failure. Variables that first occur in `query` are local to it."""

    query: Query


class Count(NamedTuple):
    """Binds `variable` to the number of distinct answers. It may only be compared or aggregated."""

    query: Query
    variable: int


type Literal = Atom | Comparison | Negation | Count
type Query = tuple[Literal, ...]


class Aggregate(NamedTuple):
    """The minimum or maximum of `variable` over the answers of `query`; NaN if it has none.

    Some answer has `variable >= t` exactly when the maximum does, which threshold search uses.
    """

    query: Query
    variable: int
    is_maximum: bool


def list_arguments(query: Query) -> Iterator[Argument]:
    """Yield every argument in order, including duplicates."""
    for literal in query:
        if isinstance(literal, Atom):
            yield from literal.args
        elif isinstance(literal, Comparison):
            yield from literal[1:]
        else:
            yield from list_arguments(literal.query)
            yield from literal[1:]


def list_variables(query: Query) -> Iterator[int]:
    return (arg for arg in list_arguments(query) if isinstance(arg, int) and arg != ANY)


def substitute_variables(query: Query, replace: Callable[[int], Argument]) -> Query:
    """Return `query` with each variable `v` replaced by `replace(v)`."""

    def substitute_argument(arg: Argument) -> Argument:
        return replace(arg) if isinstance(arg, int) and arg != ANY else arg

    def substitute_literal(literal: Literal) -> Literal:
        if isinstance(literal, Atom):
            return Atom(literal.relation, tuple(map(substitute_argument, literal.args)))
        if isinstance(literal, Comparison):
            return Comparison(literal.operator, *map(substitute_argument, literal[1:]))
        if isinstance(literal, Negation):
            return Negation(substitute_variables(literal.query, replace))
        counter = replace(literal.variable)
        assert isinstance(counter, int)
        return Count(substitute_variables(literal.query, replace), counter)

    return tuple(map(substitute_literal, query))


class ClauseWriter:
    """Writes the terms of one clause, naming each variable after its type.

    `outer_arguments` lists the occurrences of arguments outside `query`, including duplicates.
    A singleton variable of the clause is written `_`.
    """

    def __init__(
        self,
        relations: Relations,
        head_types: Sequence[str],
        query: Query,
        outer_arguments: Iterable[Argument] = (),
    ) -> None:
        self.relations = relations
        counts = Counter((*outer_arguments, *list_arguments(query)))
        types = dict(enumerate(head_types))
        self._collect_types(query, types)
        named = [v for v, count in counts.items() if count > 1 and isinstance(v, int) and v != ANY]
        stems = {variable: _make_variable_stem(types[variable]) for variable in named}
        totals, seen = Counter(stems.values()), Counter[str]()
        self.names: dict[int, Var] = {}
        for variable, stem in stems.items():
            seen[stem] += 1
            self.names[variable] = Var(f"{stem}{seen[stem]}" if totals[stem] > 1 else stem)

    def _collect_types(self, query: Query, types: dict[int, str]) -> None:
        for literal in query:
            if isinstance(literal, Atom):
                relation = self.relations[literal.relation, len(literal.args)]
                for arg, name in zip(literal.args, relation.types, strict=True):
                    if isinstance(arg, int):
                        quantity = relation.name.partition("(")[0]
                        types.setdefault(arg, quantity if name == NUMBER else name)
            elif isinstance(literal, Negation | Count):
                self._collect_types(literal.query, types)
                if isinstance(literal, Count):
                    types[literal.variable] = "count"

    def get_term(self, arg: Argument) -> Value:
        return arg.value if isinstance(arg, Constant) else self.names.get(arg, Var("_"))

    def format_goal(self, relation: Relation, args: Iterable[Argument]) -> str:
        return format_spaced(relation.goal(*map(self.get_term, args)))

    def format_literal(self, literal: Literal) -> str:
        if isinstance(literal, Atom):
            relation = self.relations[literal.relation, len(literal.args)]
            return self.format_goal(relation, literal.args)
        if isinstance(literal, Comparison):
            left, right = (_format_operand(self.get_term(arg)) for arg in literal[1:])
            return f"{left} {literal.operator} {right}"
        inner = format_conjunction([*map(self.format_literal, literal.query)])
        if isinstance(literal, Negation):
            return f"\\+ {inner}"
        return f"aggregate_all(count, distinct({inner}), {self.get_term(literal.variable)})"


def format_spaced(value: Value) -> str:
    """Format a term with a space after each comma."""
    if value == "'*'":
        return "*"
    if not isinstance(value, Term) or not value.endswith(")"):
        return format_term(value)
    return f"{atom(value.name)}({', '.join(map(format_spaced, value.args))})"


# An atom that is an operator needs parentheses as the operand of another operator.
_OPERATORS = frozenset(
    """dynamic discontiguous initialization meta_predicate module_transparent multifile public
    volatile thread_local thread_initialization table tnot as is mod rem div rdiv divmod xor
    *""".split()  # noqa: SIM905
)


def _format_operand(value: Value) -> str:
    text = format_spaced(value)
    return f"({text})" if text in _OPERATORS else text


def _make_variable_stem(type_name: str) -> str:
    words = "".join(c if c.isascii() and c.isalpha() else " " for c in type_name).split()
    return "".join(word.capitalize() for word in words) or "X"

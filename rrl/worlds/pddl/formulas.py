"""First-order formulas in negation normal form, over Prolog variables and atoms."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from rrl.logic.terms import Term, Var

EQUALS = "="


class Literal(NamedTuple):
    predicate: str  # the PDDL name
    args: tuple[Term, ...]
    positive: bool = True


@dataclass(frozen=True)
class Connective:
    operands: tuple[Formula, ...]


class And(Connective):
    """A conjunction."""


class Or(Connective):
    """A disjunction."""


class Exists(NamedTuple):
    """If not `positive`, this is PDDL's `forall`: no binding is a counterexample."""

    variables: tuple[Var, ...]
    body: Formula
    positive: bool = True


class PrologGoal(NamedTuple):
    """Prolog text that must be called with `args` bound."""

    text: str
    args: tuple[Term, ...]


type Formula = Literal | Connective | Exists | PrologGoal
TRUE, FALSE = And(()), Or(())


def join_formulas(connective: type[Connective], operands: Iterable[Formula]) -> Formula:
    """Return a flat conjunction or disjunction, without truth constants or duplicates."""
    flat: dict[Formula, None] = {}
    for operand in operands:
        if operand == (FALSE if connective is And else TRUE):
            return operand
        flat |= dict.fromkeys(get_operands(connective, operand))
    return next(iter(flat)) if len(flat) == 1 else connective(tuple(flat))


def get_operands(connective: type[Connective], formula: Formula) -> tuple[Formula, ...]:
    """Return the conjuncts or the disjuncts of `formula`."""
    return formula.operands if isinstance(formula, connective) else (formula,)


def negate_formula(formula: Formula) -> Formula:
    if isinstance(formula, Connective):
        dual = Or if isinstance(formula, And) else And
        return join_formulas(dual, map(negate_formula, formula.operands))
    assert not isinstance(formula, PrologGoal)
    return formula._replace(positive=not formula.positive)


def iterate_predicates(formula: Formula, positive: bool = True) -> Iterator[tuple[str, bool]]:
    """Yield the predicate of each literal, and the polarity of that occurrence."""
    if isinstance(formula, Literal):
        yield formula.predicate, formula.positive == positive
    elif isinstance(formula, Exists):
        yield from iterate_predicates(formula.body, formula.positive == positive)
    elif isinstance(formula, Connective):
        for operand in formula.operands:
            yield from iterate_predicates(operand, positive)


def list_free_variables(formula: Formula) -> list[Var]:
    """Return the free variables in order of first occurrence."""
    if isinstance(formula, Literal | PrologGoal):
        return [arg for arg in dict.fromkeys(formula.args) if isinstance(arg, Var)]
    if isinstance(formula, Exists):
        return [name for name in list_free_variables(formula.body) if name not in formula.variables]
    return list(dict.fromkeys([*list_free_variables(operand) for operand in formula.operands]))

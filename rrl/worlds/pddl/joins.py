"""Order a conjunction so that Prolog's nested-loop join doesn't enumerate cross products.

In each function, `unbound` has the variables that the conjunction binds.
"""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass

from rrl.logic.terms import Term
from rrl.worlds.pddl.formulas import EQUALS, Formula, Literal, list_free_variables

# With fewer independent components, a failure of the last one wastes at most a quadratic loop.
_MIN_LOOKAHEAD_COMPONENTS = 4


@dataclass(frozen=True)
class TypeTest:
    """Tests the type of its one variable, or enumerates the objects of that type."""

    args: tuple[Term, ...]


@dataclass(frozen=True)
class Lookahead:
    """Tests that `conjuncts` have a solution, and binds no variable."""

    conjuncts: tuple[Conjunct, ...]


type Conjunct = Formula | TypeTest | Lookahead


def list_nearby_atoms(variable: Term, atoms: list[Literal], unbound: Set[Term]) -> list[Literal]:
    """Return the prefix of `atoms` that binds `variable`, and then branches at most once more."""
    unbound, branch_count = set(unbound), 0
    for index, atom in enumerate(atoms):
        branch_count += variable not in unbound and not unbound.isdisjoint(atom.args)
        if branch_count > 1:
            return atoms[:index]
        unbound -= set(atom.args)
    return atoms


def push_down_filters(conjuncts: Sequence[Conjunct], unbound: Set[Term]) -> list[Conjunct]:
    """Move each conjunct that can't branch to the first position where that is so."""
    unbound, ordered = set(unbound), []
    pending = [(part, _list_variables(part)) for part in conjuncts]

    def rank_conjunct(index: int) -> int:
        part, variables = pending[index]
        if isinstance(part, Literal) and part.predicate == EQUALS and part.positive:
            return 2 if unbound.issuperset(part.args) else 0
        return 0 if unbound.isdisjoint(variables) else 1 if _is_generator(part) else 2

    while pending:
        part, variables = pending.pop(min(range(len(pending)), key=rank_conjunct))
        ordered.append(part)
        unbound -= variables
    return ordered


def add_lookaheads(
    conjuncts: Sequence[Conjunct],
    unbound: Set[Term],
    outputs: Set[Term],
    copy_variable: Callable[[Term], Term],
) -> list[Conjunct]:
    """Where the remaining conjuncts are independent components, test those before the loops.

    A component that binds none of the `outputs` needs only that test. Other tests use copies of
    their variables, so that `prolog/rrl_joins.pl` can still reorder the clause.
    """
    unbound, pending, ordered = set(unbound), list(conjuncts), list[Conjunct]()
    tested: list[set[Term]] = []
    while pending:
        components = _find_components(pending, unbound)
        for variables in components if len(components) > 1 else ():
            users = [part for part in pending if _list_variables(part) & variables]
            members = [part for part in users if _list_variables(part) & unbound <= variables]
            if members == users and outputs.isdisjoint(variables):
                ordered.append(Lookahead(tuple(members)))
                pending = [part for part in pending if part not in members]
            elif (
                len(components) >= _MIN_LOOKAHEAD_COMPONENTS
                and variables not in (components[0], *tested)
                and _list_variables(pending[0]) & unbound
            ):
                tested.append(variables)
                copies = {variable: copy_variable(variable) for variable in sorted(variables)}
                simple = (part for part in members if isinstance(part, Literal | TypeTest))
                ordered.append(Lookahead(tuple(_rename_variables(x, copies) for x in simple)))
        if pending:
            ordered.append(pending.pop(0))
            unbound -= _list_variables(ordered[-1])
    return ordered


def _find_components(conjuncts: Sequence[Conjunct], unbound: Set[Term]) -> list[set[Term]]:
    """Group the `unbound` variables that generators connect, in order of first occurrence."""
    components: list[set[Term]] = []
    for part in filter(_is_generator, conjuncts):
        variables = _list_variables(part) & unbound
        if connected := [component for component in components if component & variables]:
            connected[0].update(variables, *connected[1:])
            components = [component for component in components if component not in connected[1:]]
        elif variables:
            components.append(variables)
    return components


def _is_generator(part: Conjunct) -> bool:
    return isinstance(part, TypeTest) or (isinstance(part, Literal) and part.positive)


def _list_variables(part: Conjunct) -> set[Term]:
    assert not isinstance(part, Lookahead)
    return set(part.args if isinstance(part, TypeTest) else list_free_variables(part))


def _rename_variables(part: Literal | TypeTest, copies: dict[Term, Term]) -> Conjunct:
    args = tuple(copies.get(arg, arg) for arg in part.args)
    return TypeTest(args) if isinstance(part, TypeTest) else part._replace(args=args)

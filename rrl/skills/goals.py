"""The goal facts of a task, which give a skill its name and parameters."""

from collections.abc import Iterable, Sequence

from rrl.logic.signatures import NUMBER, Relation
from rrl.logic.state import State
from rrl.logic.terms import Term, Value
from rrl.worlds.domain import Domain


def list_goal_facts(domain: Domain, state: State) -> list[Term]:
    return sorted({Term(answer["Fact"]) for answer in domain.query(state, "wanted(Fact)")})


def get_argument_types(domain: Domain, fact: Term) -> tuple[str, ...]:
    key, predicates = (fact.name, len(fact.args)), domain.signature.predicates
    return next((r.types for r in predicates if (r.name, r.arity) == key), ())


def get_goal_parameters(domain: Domain, state: State) -> dict[Term, str]:
    """Map each object of the goal facts, constants excepted, to its declared type."""
    parameters: dict[Term, str] = {}
    for fact in list_goal_facts(domain, state):
        for value, type_name in zip(fact.args, get_argument_types(domain, fact), strict=False):
            if isinstance(value, Term) and value not in domain.signature.types.constants:
                parameters.setdefault(value, type_name)
    return parameters


def make_goal_name(domain: Domain, state: State) -> str:
    """Return a name such as `achieve_clear` or `achieve_on_floor`."""
    constants, words = domain.signature.types.constants, []
    for fact in list_goal_facts(domain, state):
        words += [fact.name, *(Term(value).name for value in fact.args if value in constants)]
    return "_".join(["achieve", *(dict.fromkeys(words) or ["goal"])])


def encodes_goal(
    domain: Domain, relation: Relation, tasks: Iterable[tuple[State, Sequence[Value]]]
) -> bool:
    """Whether `relation` is a static whose facts, in each task, name only the goal's objects.

    A skill that tests such a relation doesn't transfer to tasks that encode their goal otherwise.
    """
    if relation not in domain.signature.statics or NUMBER in relation.types or not relation.arity:
        return False
    return all(
        value in goal_objects or value in domain.signature.types.constants
        for state, goal_objects in tasks
        for fact in state.static_facts.statics
        if fact.name == relation.name
        for value in fact.args
    )

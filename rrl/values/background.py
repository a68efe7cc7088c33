"""The relations that a learner may test in a domain, and their facts in a state.

Those that the domain doesn't declare are derived from its signature alone, and defined
in `prolog/rrl_relations.pl`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from rrl.engine.prolog import parse_reply_term
from rrl.logic.signatures import CHAIN_PREFIX, NUMBER, STEPS_PREFIX, UNMET_PREFIX, Relation
from rrl.logic.state import State
from rrl.logic.terms import Term, Var, atom, term
from rrl.policies.program import Program
from rrl.storage.schema import checkpointed
from rrl.worlds.domain import Domain

# A relation with more facts than this in a training state is too costly to match.
MAX_FACTS = 60_000
_GOAL_PART_FORMS = (
    *("goal_unmet(nearest({}))", "goal_met(nearest({}))", "goal_unmet(not({}))"),
    *("goal_met(not({}))", "goal_unmet(any({}))", "goal_unmet(any(not({})))"),
)


def _make_variables(count: int) -> list[Var]:
    return [Var(f"A{position}") for position in range(count)]


def _make_goal(relation: Relation) -> Term:
    return relation.goal(*_make_variables(relation.arity))


def derive_relations(domain: Domain) -> Iterator[Relation]:
    """Yield the goal relations, transitive closures and distances of the declared predicates."""
    signature, fixed_goal = domain.signature, "fixed_goal" in domain.session.features
    for relation in signature.fluents + signature.derived:
        name, types, fact = relation.name, relation.types, _make_goal(relation)
        yield Relation(f"{UNMET_PREFIX}{name})", types, False, term("goal_unmet", fact))
        yield Relation(f"goal_met({name})", types, False, term("goal_met", fact))
        yield Relation(f"wanted({name})", types, fixed_goal, term("wanted", fact))
    for relation in signature.predicates:
        name, types, fact = relation.name, relation.types, _make_goal(relation)
        if relation.arity == 2 and NUMBER not in types and signature.types.intersect(*types):
            yield Relation(f"{CHAIN_PREFIX}{name})", types, relation.static, term("chain_of", fact))
            if relation in signature.fluents:
                goal_chain = term("chain_of", term("wanted", fact))
                yield Relation(f"{CHAIN_PREFIX}wanted({name}))", types, fixed_goal, goal_chain)
                unsettled = term("unsettled_along", atom(name), Var("A0"))
                yield Relation(f"unsettled_along({name})", types[:1], False, unsettled)
        if relation.static:
            yield from _derive_distances(relation, domain)


def _derive_goal_parts(domain: Domain, samples: Sequence[State]) -> Iterator[Relation]:
    """Yield the relations of `prolog/rrl_goals.pl`, unless every goal is a conjunction of facts."""
    problems = {state.static_facts: state for state in samples}.values()
    if not any(_has_goal_formula(domain, state) for state in problems):
        return
    for relation in domain.signature.fluents + domain.signature.derived:
        for form in _GOAL_PART_FORMS:
            template = Term(form.format(_make_goal(relation)))
            yield Relation(form.format(relation.name), relation.types, False, template)


def _has_goal_formula(domain: Domain, state: State) -> bool:
    if any(fact.startswith("goal_condition(") for fact in state.static_facts.statics):
        return True
    query = r"wanted(_Goal), memberchk(_Goal, [not(_), \+ _, (_, _), (_ ; _)])"
    return bool(domain.query(state, query, limit=1))


def _derive_distances(relation: Relation, domain: Domain) -> Iterator[Relation]:
    types = relation.types
    endpoints = [(i, j) for i, j in combinations(range(len(types)), 2) if types[i] == types[j]]
    if not endpoints or NUMBER in types:
        return
    positions = list(range(len(types)))
    # The other arguments either select the edges (a road's owner) or are ignored (its direction).
    for label, bound in [("", positions), (",*", list(endpoints[0]))][: 1 + (len(types) > 2)]:
        variables = _make_variables(len(bound) + 2)
        args = (variables[bound.index(p)] if p in bound else atom("*") for p in positions)
        step_types = (*(types[position] for position in bound), types[endpoints[0][0]], NUMBER)
        edge = relation.goal(*args)
        edges = {relation.name: edge}
        for name in _list_hazards(domain, types[endpoints[0][0]]):
            edges[f"avoiding({name},{relation.name})"] = term("avoiding", atom(name), edge)
        for name, edge in edges.items():
            template = term("step_towards", edge, *variables[-2:])
            yield Relation(f"{STEPS_PREFIX}{name}{label})", step_types, True, template)


def _list_hazards(domain: Domain, node_type: str) -> list[str]:
    """List the static properties of nodes that a path may need to avoid, if episodes can fail."""
    signature, can_fail = domain.signature, "failed" in domain.session.features
    properties = (x for x in signature.predicates if can_fail and x.static and x.arity == 1)
    return [x.name for x in properties if signature.types.intersect(x.types[0], node_type)]


@checkpointed("background", "domain numbers relations _program")
class Background:
    """The testable relations of a domain, without those that are redundant in `samples`.

    A derived relation is redundant if it is empty there, or has the same facts as an earlier one.
    """

    def __init__(self, domain: Domain, samples: Sequence[State]) -> None:
        self.domain, declared = domain, domain.signature.predicates
        # A type test is informative only for a variable of a supertype.
        supertypes = dict(domain.signature.types.subtypes)
        type_tests = [Relation(name, (parent,), True) for name, parent in supertypes.items()]
        derived = [*derive_relations(domain), *_derive_goal_parts(domain, samples)]
        self._set_relations([*declared, *type_tests, *domain.library_relations, *derived])
        # The numbers that occur in the samples, by relation (name and arity) and position.
        self.numbers: dict[tuple[tuple[str, int], int], set[float]] = {}
        self._set_relations(list(self._select_relations(samples, declared)))

    def get_fingerprint(self) -> dict[str, str]:
        return {}  # derived from the domain, by a procedure that may differ between releases

    def _set_relations(self, relations: list[Relation]) -> None:
        self.relations = relations
        clauses = ["fixed_fact(_) :- fail.\nchanging_fact(_) :- fail.\n"]
        for relation in relations:
            variables = _make_variables(relation.arity)
            goal, fact = relation.goal(*variables), term(relation.name, *variables)
            if relation.template is not None:
                goal = Term(f"limit({MAX_FACTS + 1}, {goal})")
            predicate = "fixed_fact" if relation.static else "changing_fact"
            clauses.append(f"{predicate}({fact}) :- {goal}.\n")
        self._program = Program(self.domain, [("background", "".join(clauses))])

    def get_static_facts(self, state: State) -> list[str]:
        """Return the facts that hold in every state of this problem, as canonical texts."""
        return self._program.find_answers(state, "fixed_fact")

    def get_dynamic_facts(self, state: State) -> list[str]:
        return self._program.find_answers(state, "changing_fact")

    def _select_relations(
        self, samples: Iterable[State], declared: Sequence[Relation]
    ) -> Iterator[Relation]:
        # Each relation's facts, as (sample, arguments); static ones are queried once a problem.
        extents: dict[tuple[str, int], set[tuple[int, str]]] = {}
        max_counts = Counter[tuple[str, int]]()
        problems: dict[object, int] = {}
        for index, state in enumerate(samples):
            fact_lists = [(index, self.get_dynamic_facts(state))]
            if problems.setdefault(state.static_facts, index) == index:
                fact_lists.append((-1 - index, self.get_static_facts(state)))
            for sample, texts in fact_lists:
                counts = Counter[tuple[str, int]]()
                for fact in map(parse_reply_term, texts):
                    key = fact.name, len(fact.args)
                    extents.setdefault(key, set()).add((sample, str(fact.args)))
                    counts[key] += 1
                    for position, arg in enumerate(fact.args):
                        if not isinstance(arg, str) and not fact.name.startswith(STEPS_PREFIX):
                            self.numbers.setdefault((key, position), set()).add(arg)
                max_counts |= counts
        seen_extents: list[set[tuple[int, str]]] = []
        for relation in self.relations:
            key = relation.name, relation.arity
            extent = extents.get(key, set())
            is_useful = extent not in seen_extents and max_counts[key] <= MAX_FACTS
            if (extent and is_useful) or (relation in declared and (extent or not relation.static)):
                seen_extents.append(extent)
                yield relation

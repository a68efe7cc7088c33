"""The features that a rule may test, their refinements, and their description lengths."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple, TypeGuard

from rrl.ilp.refinement import COUNT, RefinementOperator, Scope, is_number
from rrl.logic import queries
from rrl.logic.queries import Aggregate, Atom, Comparison, Constant, Count, Literal, Negation
from rrl.logic.signatures import CHAIN_PREFIX, STEPS_PREFIX, UNMET_PREFIX, Relation
from rrl.storage.schema import checkpointed

MAX_LITERALS = 7
_MAX_COMPARED_COUNTS = 40
_RANK_COST, _COUNT_RANK_COST = 0.3, 1.5
_OPERATORS: tuple[Any, Any] = ("<", ">", "=:="), ("<", ">")  # for numbers, and for counts
_STATE_FEATURE_COST = 0.4  # features that don't mention the action mostly overfit


@checkpointed("feature")
class Feature(NamedTuple):
    """A Boolean query or, with `rank`, an ordering by the number that the query binds."""

    query: queries.Query
    scope: Scope
    focus: tuple[int, ...]  # the variables from which a chain of literals continues
    cost: float
    rank: Aggregate | None = None

    @property
    def key(self) -> object:
        return frozenset(self.query), self.rank and self.rank.is_maximum

    def remove_rank(self) -> Feature:
        unranked = self._replace(cost=self.cost - _get_rank_cost(self), rank=None)
        return unranked if self.rank else self


def compute_literal_cost(literal: Literal) -> float:
    """About 1; more for constants, thresholds and counts, which seldom generalise across sizes."""
    if isinstance(literal, Atom):
        # Ties go to unmet goals, and then to the predicates that the domain declares.
        name = literal.relation
        tie_breaker = -0.05 if name.startswith(UNMET_PREFIX) else 0.1 * ("(" in name)
        return 1 + tie_breaker + 0.4 * any(isinstance(arg, Constant) for arg in literal.args)
    if isinstance(literal, Comparison):
        if literal.operator in ("==", "\\=="):
            return 0.6 if literal.operator == "==" and isinstance(literal.right, Constant) else 0.9
        return 2.0 if isinstance(literal.right, Constant) else 1.0
    inner_cost = sum(map(compute_literal_cost, literal.query))
    return inner_cost + (0.1 if isinstance(literal, Negation) else 2.0)


def is_size_sensitive(feature: Feature, negated: bool, arity: int) -> bool:
    """Whether a larger problem may make this condition false in every state."""
    ignores_action = all(variable >= arity for variable in queries.list_variables(feature.query))
    return ignores_action or COUNT in feature.scope or (negated and len(feature.query) > 1)


def compute_priority(feature: Feature) -> float:
    """Chains with a low value are extended first: those of distinct links, goals and paths."""
    atoms = [literal for literal in feature.query if isinstance(literal, Atom)]
    names, link_count = [a.relation for a in atoms], sum(len(a.args) > 1 for a in atoms)
    goal_count = sum(any(n.startswith(p) for n in names) for p in (STEPS_PREFIX, UNMET_PREFIX))
    repeat_count = len(names) - len(set(names))
    return feature.cost + 0.7 * (len(feature.query) - link_count - goal_count + repeat_count)


def list_initial_features(language: RefinementOperator, action: Relation) -> list[Feature]:
    """List the features of one refinement step. A rule may negate any, so none is a negation."""
    root = Feature((), action.types, tuple(range(action.arity)), 0.0)
    features = refine_feature(language, root, root.focus)
    features += refine_feature(language, root._replace(cost=_STATE_FEATURE_COST), ())
    counts = [feature for feature in features if isinstance(feature.query[0], Count)]
    if len(counts) <= _MAX_COMPARED_COUNTS:
        features += [*_add_comparisons(language, count, action.arity) for count in counts]
    return [feature for feature in features if not _is_negative(feature.query[0])]


def refine_feature(
    language: RefinementOperator, parent: Feature, focus: tuple[int, ...]
) -> list[Feature]:
    """List the features one refinement step longer than `parent`."""
    children = []
    for literals, scope in language.list_extensions(parent.scope, focus):
        literal = literals[0]
        if literal not in parent.query and _is_tractable(literal, parent):
            is_final = isinstance(literal, Comparison) and literal.operator not in ("==", "\\==")
            new_variables = tuple(range(len(parent.scope), len(scope)))
            next_focus = new_variables or (() if is_final or not parent.query else parent.focus)
            cost = parent.cost + compute_literal_cost(literal)
            children.append(child := Feature(parent.query + literals, scope, next_focus, cost))
            if isinstance(literal, Atom) and not _is_path(literal):
                children += _add_comparisons(language, child, len(parent.scope))
    return [child for child in children if len(child.query) <= MAX_LITERALS]


def refine_exhaustively(language: RefinementOperator, parent: Feature, arity: int) -> list[Feature]:
    """Refine at every existential variable, and compare counts too, of which there are many."""
    focus = tuple(range(arity, len(parent.scope)))
    children = refine_feature(language, parent, focus) if focus else []
    if focus and parent.scope[-1] == COUNT and isinstance(parent.query[-1], Count):
        children += _add_comparisons(language, parent, len(parent.scope) - 1)
    return children


def extend_chain(language: RefinementOperator, parent: Feature, arity: int) -> list[Feature]:
    """List the features one link longer: on from the chain's end, or back to the action."""
    children: list[Feature] = []
    bound_count, first = len(parent.scope), parent.query[0]
    if not _is_link(first) or all(
        variable >= arity for variable in queries.list_variables((first,))
    ):
        return []
    for (literal,), scope in language.list_extensions(parent.scope, parent.focus):
        if _is_link(literal):
            reused = {v for v in queries.list_variables((literal,)) if arity <= v < bound_count}
            if reused <= set(parent.focus) and len(parent.query) < MAX_LITERALS:
                focus = tuple(range(bound_count, len(scope)))
                cost = parent.cost + compute_literal_cost(literal)
                children.append(Feature((*parent.query, literal), scope, focus, cost))
    return children


def generate_ranks(feature: Feature) -> Iterator[Feature]:
    """Yield the orderings by the one number that `feature` binds and doesn't compare."""
    numbers = [variable for variable, name in enumerate(feature.scope) if is_number(name)]
    is_compared = any(isinstance(x, Comparison) and x.left in numbers for x in feature.query)
    if len(numbers) != 1 or is_compared:
        return
    numeric_type = feature.scope[numbers[0]]
    if numeric_type != COUNT or len(feature.query) <= 2:
        for greatest in (False,) if STEPS_PREFIX in numeric_type else (False, True):
            rank = Aggregate(feature.query, numbers[0], greatest)
            yield feature._replace(cost=feature.cost + _get_rank_cost(feature), rank=rank)


def rank_by_nearest_target(feature: Feature, arity: int) -> Aggregate | None:
    """Order by distance if `feature` asks for a step towards any target.

    Small problems often have only one target. With several, unordered steps can oscillate.
    """
    paths = list(filter(_is_path, feature.query))
    if paths and isinstance(target := paths[0].args[-2], int) and target >= arity:
        return next((ranked.rank for ranked in generate_ranks(feature)), None)
    return None


def _add_comparisons(
    language: RefinementOperator, feature: Feature, bound_count: int
) -> Iterator[Feature]:
    """If the last literal binds the only numbers, add a second such literal and a comparison."""
    last, size = feature.query[-1], len(feature.scope)
    numbers = [variable for variable, name in enumerate(feature.scope) if is_number(name)]
    if len(feature.query) > 2 or not numbers or numbers[0] < bound_count:
        return
    is_count, objects = isinstance(last, Count), tuple(v for v in range(size) if v not in numbers)
    extensions = language.list_extensions(feature.scope, objects) if objects else []
    for (literal,), scope in extensions + language.list_extensions(feature.scope, ()):
        if type(literal) is type(last) and _is_tractable(literal, feature):
            others = [v for v in range(size, len(scope)) if is_number(scope[v])]
            cost = feature.cost + (2.5 if is_count else compute_literal_cost(literal) + 1)
            for left, right, operator in product(numbers, others, _OPERATORS[is_count]):
                query = (*feature.query, literal, Comparison(operator, left, right))
                yield Feature(query, scope, (), cost)


def _get_rank_cost(feature: Feature) -> float:
    """Counts cost more: one can break any tie in a few examples, and is slow on large problems."""
    return _COUNT_RANK_COST if COUNT in feature.scope else _RANK_COST


def _is_tractable(literal: Literal, feature: Feature) -> bool:
    """A feature has at most one path literal, on a bound link and never counted."""
    inner = literal.query[0] if isinstance(literal, Negation | Count) else literal
    if not _is_path(inner):
        return True
    if any(STEPS_PREFIX in name for name in feature.scope):
        return False
    bound = [isinstance(arg, Constant) or 0 <= arg < len(feature.scope) for arg in inner.args]
    return all(bound[:-2]) and (inner is literal or (isinstance(literal, Negation) and bound[-2]))


def _is_path(literal: Literal) -> TypeGuard[Atom]:
    return isinstance(literal, Atom) and literal.relation.startswith(STEPS_PREFIX)


def _is_link(literal: Literal) -> bool:
    derived = STEPS_PREFIX, CHAIN_PREFIX
    return isinstance(literal, Atom) and not literal.relation.startswith(derived)


def _is_negative(literal: Literal) -> bool:
    is_inequality = isinstance(literal, Comparison) and literal.operator == "\\=="
    return is_inequality or isinstance(literal, Negation)

"""The rules of a decision list as values, and as Prolog clauses."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rrl.ilp.simplify import simplify_query
from rrl.logic import queries
from rrl.logic.clauses import format_clause
from rrl.logic.queries import Aggregate, ClauseWriter, Comparison, Negation, Query, Relations
from rrl.logic.signatures import Relation
from rrl.storage.schema import checkpointed

_NEGATED_OPERATORS: dict[str, Any] = {"==": "\\==", "\\==": "==", "<": ">=", ">=": "<"}


@checkpointed("rule_condition")
class RuleCondition(NamedTuple):
    """A Boolean feature, by its index in the action's pool, or its negation."""

    feature: int
    negated: bool


@checkpointed("rule")
class Rule(NamedTuple):
    """Take a legal `action` that satisfies the `conditions`, and is best by the feature `rank`."""

    action: Relation
    conditions: tuple[RuleCondition, ...] = ()
    rank: int | None = None

    def add_condition(self, condition: RuleCondition) -> Rule:
        return Rule(self.action, tuple(sorted({*self.conditions, condition})), self.rank)

    def list_generalisations(self) -> list[Rule]:
        """Return the rule without each condition in turn, and then without its rank."""
        subsets = (tuple(c for c in self.conditions if c != dropped) for dropped in self.conditions)
        rules = [self._replace(conditions=subset) for subset in subsets]
        return rules if self.rank is None else [*rules, self._replace(rank=None)]

    def subsumes(self, other: Rule) -> bool:
        """Whether this rule fires wherever `other` does."""
        comparable = self.action == other.action and self.rank in (None, other.rank)
        return comparable and set(self.conditions) <= set(other.conditions)

    def map_features(self, indices: Mapping[int, int]) -> Rule:
        """Return the same rule over another pool, in which each feature has its new index."""
        conditions = sorted(c._replace(feature=indices[c.feature]) for c in self.conditions)
        rank = None if self.rank is None else indices[self.rank]
        return Rule(self.action, tuple(conditions), rank)

    @property
    def features(self) -> list[int]:
        return [c.feature for c in self.conditions] + ([] if self.rank is None else [self.rank])


type DecisionList = tuple[Rule, ...]


def negate_query(query: Query) -> Query:
    match query:
        case (Comparison(operator=operator) as comparison,) if operator in _NEGATED_OPERATORS:
            return (comparison._replace(operator=_NEGATED_OPERATORS[operator]),)
    return (Negation(query),)


def format_rule(
    name: str,
    action: Relation,
    conditions: Sequence[Query],
    rank: Aggregate | None,
    relations: Relations,
) -> str:
    """Write one clause for `name(Action)`. The `conditions` share no existential variables."""
    arity, offset = action.arity, 0
    body: Query = ()
    positive_first = sorted(conditions, key=lambda query: isinstance(query[0], Negation))
    for query in positive_first + ([rank.query] if rank else []):
        offset = max(queries.list_variables(body), default=0) + 1
        body += _shift_variables(query, arity, offset)
    sort_key = [rank.variable + (offset if rank.variable >= arity else 0)] if rank else []
    # A temporary comparison keeps the sort key's variable from being simplified away.
    markers = tuple(Comparison("=:=", variable, variable) for variable in sort_key)
    head, body = simplify_query(arity, body + markers)
    body = tuple(literal for literal in body if literal not in markers)
    writer = ClauseWriter(relations, action.types, body, [*head, *head, *sort_key])
    call = writer.format_goal(action, head)
    goals = [f"legal({call})", *map(writer.format_literal, body)]
    if rank:
        order = f"{'desc' if rank.is_maximum else 'asc'}({writer.get_term(sort_key[0])})"
        goals = [f"order_by([{order}],\n        ( {',\n          '.join(goals)}\n        ))"]
    return format_clause(f"{name}({call})", goals, multiline=True) + "\n"


def _shift_variables(query: Query, arity: int, offset: int) -> Query:
    return queries.substitute_variables(query, lambda v: v + offset * (v >= arity))

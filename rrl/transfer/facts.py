"""A relational view of a task whose state variables are named by terms."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from rrl.ilp.conditions import Arguments
from rrl.logic.clauses import format_clause
from rrl.logic.errors import RrlError
from rrl.logic.signatures import NUMBER, Relation
from rrl.logic.terms import Term, Value, term
from rrl.storage.schema import checkpointed
from rrl.transfer.mapping import parse_name
from rrl.transfer.tasks import TaskLike, get_task


@checkpointed("schema")
class Schema(NamedTuple):
    """A term with its objects replaced by their types: `dist(k1,t2)` has `dist(k1,taker)`."""

    name: str
    slots: Arguments  # each a type or a constant
    is_type: tuple[bool, ...]

    @property
    def types(self) -> tuple[str, ...]:
        return tuple(str(slot) for slot, free in zip(self.slots, self.is_type, strict=True) if free)

    def instantiate(self, args: Sequence[Value | str]) -> Term:
        remaining = iter(args)
        slots = zip(self.slots, self.is_type, strict=True)
        return term(self.name, *(next(remaining) if free else slot for slot, free in slots))


@checkpointed("relational_view", "task objects _types actions relations variable_indices _heads")
class RelationalView:
    """A state as facts: the variable `min_angle(k2)` with value 31.5 is `min_angle(k2, 31.5)`.

    `objects`, by default the world's attribute, lists names by type; any other argument of a
    variable's name is a constant. If a functor has constants or several schemas, the schema is
    part of the relation's name: `dist(k1,t2)` gives `dist_k1_taker(t2, 7.25)`.
    """

    def __init__(self, world: TaskLike, objects: dict[str, Sequence[str]] | None = None) -> None:
        self.task = get_task(world)
        self.objects: dict[str, Sequence[str]] = objects or getattr(world, "objects", {})
        self._types = {name: kind for kind, names in self.objects.items() for name in names}
        self.actions = {action: self._split_name(action) for action in self.task.actions}
        variables = list(map(self._split_name, self.task.variables))
        schema_counts = Counter((schema.name, len(schema.slots)) for schema in dict(variables))
        self.relations: dict[tuple[str, int], Relation] = {}
        self.variable_indices: dict[tuple[str, int], list[tuple[Arguments, int]]] = {}
        self._heads: list[tuple[str, Arguments]] = []
        for index, (schema, args) in enumerate(variables):
            is_plain = schema_counts[schema.name, len(schema.slots)] == 1 and all(schema.is_type)
            name = schema.name if is_plain else "_".join([schema.name, *map(str, schema.slots)])
            self.relations[name, len(args) + 1] = Relation(name, (*schema.types, NUMBER))
            self.variable_indices.setdefault((name, len(args) + 1), []).append((args, index))
            self._heads.append((name, args))

    @property
    def task_name(self) -> str:
        return self.task.name

    def _split_name(self, name: Any) -> tuple[Schema, Arguments]:
        value = parse_name(name)
        if not isinstance(value, Term):
            return Schema("action", (value,), (False,)), ()
        slots = tuple(Term(self._types[a]) if a in self._types else a for a in value.args)
        is_type = tuple(arg in self._types for arg in value.args)
        return Schema(value.name, slots, is_type), tuple(a for a in value.args if a in self._types)

    def make_fact(self, index: int, value: float) -> Term:
        name, args = self._heads[index]
        return term(name, *args, value)

    def facts(self, state: Sequence[float]) -> list[Term]:
        """Return a fact for each state variable."""
        if len(state) != len(self._heads):
            raise RrlError(f"a state of {self.task_name} has {len(self._heads)} numbers: {state}")
        return [self.make_fact(index, value) for index, value in enumerate(state)]

    def program(self, state: Sequence[float]) -> str:
        """Return the objects, facts and legal actions as Prolog, for running printed rules."""
        objects = [term(kind, name) for name, kind in self._types.items()]
        legal = [term("legal", schema.instantiate(args)) for schema, args in self.actions.values()]
        return "".join(f"{format_clause(fact)}\n" for fact in objects + self.facts(state) + legal)

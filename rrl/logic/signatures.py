"""Typed signatures: what a domain declares, and all that a learner knows of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from rrl.logic.terms import Term, Value, Var, term

NUMBER = "number"
# How the names of the derived relations step_towards/3, goal_unmet/1 and chain_of/1 begin.
STEPS_PREFIX, UNMET_PREFIX, CHAIN_PREFIX = "steps(", "goal_unmet(", "chain_of("


@dataclass(frozen=True)
class Relation:
    """A typed relation, whose facts are written `name(arg, ...)`.

    A relation that the system derives is called in Prolog by its `template`, in which the
    variables `A0`, `A1`, ... stand for the arguments: `closure(on(A0,A1))`.
    """

    name: str
    types: tuple[str, ...]
    static: bool = False  # the same in every state of a problem
    template: Term | None = None

    def __hash__(self) -> int:
        return hash(self.name)

    @classmethod
    def declared(cls, signature: Term, static: bool = False) -> Relation:
        """Return the relation that a term such as `on(block, place)` declares."""
        types = tuple(arg.name for arg in signature.args if isinstance(arg, Term))
        return cls(signature.name, types, static)

    @property
    def arity(self) -> int:
        return len(self.types)

    def goal(self, *args: Value) -> Term:
        """Return the Prolog goal that queries this relation on `args`."""
        if self.template is None:
            return term(self.name, *args)
        return term(
            self.template.name, *(_fill_template(part, args) for part in self.template.args)
        )

    def __str__(self) -> str:
        return self.goal(*(term(name) for name in self.types))


def _fill_template(part: Value, args: tuple[Value, ...]) -> Value:
    if isinstance(part, Var):
        return part if part == "_" else args[int(part[1:])]
    if isinstance(part, Term) and part.args:
        return term(part.name, *(_fill_template(inner, args) for inner in part.args))
    return part


@dataclass(frozen=True)
class TypeHierarchy:
    """A type hierarchy, and the constants that rules may name."""

    subtypes: tuple[tuple[str, str], ...] = ()  # (subtype, supertype)
    constants: Mapping[Term, tuple[str, ...]] = field(default_factory=dict)

    @cached_property
    def _subtype_pairs(self) -> frozenset[tuple[str, str]]:
        pairs = set(self.subtypes)
        while implied := {(a, d) for a, b in pairs for c, d in self.subtypes if b == c} - pairs:
            pairs |= implied
        return frozenset(pairs)

    def is_subtype(self, subtype: str, supertype: str) -> bool:
        """Whether every object of the first type is of the second."""
        return subtype == supertype or (subtype, supertype) in self._subtype_pairs

    def intersect(self, first: str, second: str) -> str | None:
        """Return a type that includes the objects of both, or None if they are disjoint."""
        if self.is_subtype(first, second):
            return first
        if self.is_subtype(second, first):
            return second
        overlap = any(
            parent == first and self.is_subtype(child, second)
            for child, parent in self._subtype_pairs
        )
        return first if overlap else None

    def get_constants(self, name: str) -> list[Term]:
        return [
            constant
            for constant, types in self.constants.items()
            if any(self.is_subtype(declared, name) for declared in types)
        ]


@dataclass(frozen=True)
class Signature:
    """A domain's declarations."""

    types: TypeHierarchy
    type_names: tuple[str, ...]
    fluents: tuple[Relation, ...]
    statics: tuple[Relation, ...]
    derived: tuple[Relation, ...]
    actions: tuple[Relation, ...]

    @property
    def predicates(self) -> tuple[Relation, ...]:
        return self.fluents + self.statics + self.derived

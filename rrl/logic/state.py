"""States: the facts that are true, split into what a problem fixes and what actions change."""

from bisect import insort
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from rrl.logic.html import render_facts
from rrl.logic.terms import Term, parse_term


@dataclass(frozen=True, slots=True, weakref_slot=True)
class StaticFacts:
    """What all the states of one problem share. Both tuples are sorted."""

    objects: tuple[Term, ...]  # type facts, such as block(a)
    statics: tuple[Term, ...]
    size: int = field(init=False, compare=False)  # the number of objects
    _hash: int = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", len({fact.args for fact in self.objects}))
        object.__setattr__(self, "_hash", hash((self.objects, self.statics)))

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return StaticFacts, (self.objects, self.statics)


class State:
    """An immutable set of ground facts, which prints as a problem file. Domains make states."""

    __slots__ = ("_fluents", "_hash", "_static_facts")

    def __init__(self, static_facts: StaticFacts, fluents: tuple[Term, ...]) -> None:
        self._static_facts = static_facts
        self._fluents = fluents
        self._hash = hash((static_facts._hash, fluents))

    @property
    def static_facts(self) -> StaticFacts:
        return self._static_facts

    @property
    def fluents(self) -> tuple[Term, ...]:
        """The facts that actions change, sorted."""
        return self._fluents

    @property
    def facts(self) -> tuple[Term, ...]:
        """Objects, statics and fluents."""
        return self._static_facts.objects + self._static_facts.statics + self._fluents

    def apply_changes(self, removed: Iterable[Term], added: Iterable[Term]) -> State:
        """Return the state without `removed`, which must hold, and with `added`, which must not."""
        fluents = list(self._fluents)
        for fact in removed:
            fluents.remove(fact)
        for fact in added:
            insort(fluents, fact)
        return State(self._static_facts, tuple(fluents))

    def __iter__(self) -> Iterator[Term]:
        return iter(self.facts)

    def __contains__(self, fact: str) -> bool:
        return parse_term(fact) in self.facts

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, State)
            and self._fluents == other._fluents
            and (
                self._static_facts is other._static_facts
                or self._static_facts == other._static_facts
            )
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return State, (self._static_facts, self._fluents)

    def __str__(self) -> str:
        return "".join(f"{fact}.\n" for fact in self.facts)

    def _repr_html_(self) -> str:
        statics = {"statics": self._static_facts.statics, "objects": self._static_facts.objects}
        return render_facts({"fluents": self._fluents, **statics})

    def __repr__(self) -> str:
        return f"State({', '.join(self._fluents)})"

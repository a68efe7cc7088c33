"""Fixed indices for a domain's ground facts and actions, over problems of bounded size."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from math import prod

import numpy as np

from rrl.logic.errors import RrlError
from rrl.logic.signatures import NUMBER, Relation, Signature
from rrl.logic.state import State, StaticFacts
from rrl.logic.terms import Term, Value, term

MAX_GROUNDINGS = 2_000_000
_MAX_RESERVED_SIZE = 100_000  # of a growing predicate's part of an observation

type _SlotKey = tuple[str, ...]  # a constant's name, or "" for another object, and then its types
type _Indicator = tuple[str, int]  # name, arity
type _Layout = dict[_Indicator, tuple[Relation, int]]  # the relation and its offset


def list_facts(state: State) -> tuple[Term, ...]:
    return state.static_facts.statics + state.fluents


class Grounding:
    """Objects get slots by type, in name order, so the encoding is independent of their names.

    An observation has an occupancy flag for each slot, then a flag for each fact over slots,
    followed by that fact's numeric arguments. Facts that differ only in those arguments take
    consecutive entries, in numeric order. There are enough slots and entries for `problems`.
    A numeric fluent that exceeds them in one of `transitions` gets enough entries to grow at that
    rate for `horizon` steps, and each has at least `min_entries`.
    Call `assign_slots` before encoding or decoding anything.
    """

    def __init__(
        self,
        signature: Signature,
        problems: Iterable[State],
        name: str,
        transitions: Iterable[tuple[State, State]] = (),
        horizon: int = 0,
        min_entries: int = 1,
    ) -> None:
        self.signature = signature
        for action in signature.actions:
            if NUMBER in action.types:
                reason = "whose numeric argument has no Discrete space"
                hint = "declare a type with a constant for each value, and use that type"
                raise RrlError(f"{name} has the action {action}, {reason}; {hint}")
        self._capacity: Counter[_SlotKey] = Counter()
        predicates = signature.statics + signature.fluents
        self._numeric = {(x.name, x.arity): x for x in predicates if NUMBER in x.types}
        self._entry_counts = Counter(dict.fromkeys(self._numeric, 1))
        for problem in problems:
            self._capacity |= Counter(self._compute_slot_keys(problem.static_facts).values())
            self._entry_counts |= self._count_entries(list_facts(problem))
        self._slot_keys = sorted(self._capacity.elements())
        # For each type, each slot's index among the slots of that type.
        self._ranks: dict[str, dict[int, int]] = defaultdict(dict)
        for slot, key in enumerate(self._slot_keys):
            for type_name in key[1:]:
                self._ranks[type_name][slot] = len(self._ranks[type_name])
        if fluents := [(x.name, x.arity) for x in signature.fluents if NUMBER in x.types]:
            self._reserve_entries(transitions, horizon)
            self._entry_counts |= Counter(dict.fromkeys(fluents, min_entries))
        self._action_layout, self.action_count = self._build_layout(signature.actions, 0)
        self._fact_layout, self.size = self._build_layout(predicates, len(self._slot_keys))
        if max(self.action_count, self.size) > MAX_GROUNDINGS:
            limit = f"{MAX_GROUNDINGS:,} ground actions or facts"
            raise RrlError(f"{name} has more than {limit} at this size; use fewer objects")

    def _compute_slot_keys(self, problem: StaticFacts) -> dict[Value, _SlotKey]:
        types, type_names = self.signature.types, self.signature.type_names
        declared_types = defaultdict[Value, tuple[str, ...]](tuple, types.constants.items())
        for fact in problem.objects:
            declared_types[fact.args[0]] += (fact.name,)
        return {
            value: (
                str(value) if value in types.constants else "",
                *(t for t in type_names if any(types.is_subtype(name, t) for name in names)),
            )
            for value, names in declared_types.items()
        }

    def _reserve_entries(self, transitions: Iterable[tuple[State, State]], horizon: int) -> None:
        peaks, rates = Counter[_Indicator](), Counter[_Indicator]()
        for state, successor in transitions:
            peaks |= (counts := self._count_entries(successor.fluents))
            rates |= counts - self._count_entries(state.fluents)
        for indicator in peaks - self._entry_counts:
            *object_counts, entry_count, width = self._get_shape(self._numeric[indicator])
            limit = max(peaks[indicator], _MAX_RESERVED_SIZE // (prod(object_counts) * width))
            self._entry_counts[indicator] = min(entry_count + rates[indicator] * horizon, limit)

    def _count_entries(self, facts: Iterable[Term]) -> Counter[_Indicator]:
        """Return each numeric predicate's maximum number of facts with the same objects."""
        groups = Counter[tuple[_Indicator, tuple[Value, ...]]]()
        for fact in facts:
            if relation := self._numeric.get(indicator := (fact.name, len(fact.args))):
                typed = zip(relation.types, fact.args, strict=True)
                groups[indicator, tuple(arg for name, arg in typed if name != NUMBER)] += 1
        # In ascending order, so each predicate keeps its largest count.
        return Counter({key[0]: size for key, size in reversed(groups.most_common())})

    def _build_layout(self, relations: Sequence[Relation], offset: int) -> tuple[_Layout, int]:
        layout = {}
        for relation in relations:
            layout[relation.name, relation.arity] = relation, offset
            offset += prod(self._get_shape(relation))
        return layout, offset

    def _get_shape(self, relation: Relation) -> list[int]:
        counts = [len(self._ranks[name]) for name in relation.types if name != NUMBER]
        if NUMBER not in relation.types:
            return [*counts, 1, 1]
        entry_count = self._entry_counts[relation.name, relation.arity]
        return [*counts, entry_count, 1 + relation.types.count(NUMBER)]

    def compute_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper bounds of an observation."""
        numeric = np.zeros(self.size, dtype=bool)
        for relation, offset in self._fact_layout.values():
            shape = self._get_shape(relation)
            numeric[offset : offset + prod(shape)].reshape(shape)[..., 1:] = True
        limit = np.finfo(np.float32).max
        return np.where(numeric, -limit, 0).astype("f"), np.where(numeric, limit, 1).astype("f")

    def assign_slots(self, problem: State) -> bool:
        """Assign a slot to each object of `problem`. Return False if there are too few."""
        keys = self._compute_slot_keys(problem.static_facts)
        entry_counts = self._count_entries(list_facts(problem))
        if not (Counter(keys.values()) <= self._capacity and entry_counts <= self._entry_counts):
            return False
        free_slots = {key: count(self._slot_keys.index(key)) for key in self._capacity}
        self._slots = {value: next(free_slots[keys[value]]) for value in sorted(keys, key=str)}
        self._objects = {slot: value for value, slot in self._slots.items()}
        self._index_cache: dict[tuple[bool, Term], int] = {}
        return True

    def get_index(self, item: Term, is_action: bool) -> int:
        """Return an action's index in the action space, or a fact's in an observation."""
        if (is_action, item) not in self._index_cache:
            layout = self._action_layout if is_action else self._fact_layout
            relation, offset = layout[item.name, len(item.args)]
            typed = zip(relation.types, item.args, strict=True)
            ranks = [self._ranks[name][self._slots[arg]] for name, arg in typed if name != NUMBER]
            index = np.ravel_multi_index((*ranks, 0, 0), self._get_shape(relation))
            self._index_cache[is_action, item] = offset + int(index)
        return self._index_cache[is_action, item]

    def decode_action(self, index: int) -> Term | None:
        """Return the action at `index`, or None if it refers to an empty slot."""
        relation, offset = [pair for pair in self._action_layout.values() if pair[1] <= index][-1]
        ranks = np.unravel_index(index - offset, self._get_shape(relation))
        typed = zip(relation.types, ranks, strict=False)
        slots = [list(self._ranks[name])[rank] for name, rank in typed]
        if not all(slot in self._objects for slot in slots):
            return None
        return term(relation.name, *(self._objects[slot] for slot in slots))

    def encode_facts(self, facts: Iterable[Term]) -> np.ndarray:
        vector = np.zeros(self.size, dtype=np.float32)
        vector[list(self._objects)] = 1
        entries = defaultdict[tuple[int, _Indicator], list[list[Value]]](list)
        for fact in facts:
            if (indicator := (fact.name, len(fact.args))) in self._numeric:
                typed = zip(self._numeric[indicator].types, fact.args, strict=True)
                entry: list[Value] = [1, *(arg for name, arg in typed if name == NUMBER)]
                entries[self.get_index(fact, False), indicator].append(entry)
            elif indicator in self._fact_layout:  # goal facts are hidden
                vector[self.get_index(fact, False)] = 1
        for (index, (name, arity)), rows in entries.items():
            if len(rows) > (limit := self._entry_counts[name, arity]):
                excess = f"{len(rows)} facts of {name}/{arity} that differ only in their numbers"
                hint = f"raise numeric_capacity above {limit}"
                raise RrlError(f"an observation can't encode {excess}; {hint}")
            values = [*row for row in sorted(rows)]
            vector[index : index + len(values)] = values
        return vector

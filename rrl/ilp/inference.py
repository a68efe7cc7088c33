"""Inference of signatures and constants from the facts of the examples."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rrl.ilp.cases import convert_to_value
from rrl.ilp.facts import EncodedExamples
from rrl.ilp.refinement import MAX_CONSTANTS
from rrl.ilp.typed import TypedBias
from rrl.logic.errors import RrlError
from rrl.logic.signatures import NUMBER, Relation, TypeHierarchy
from rrl.logic.terms import Term, parse_term

_ID_SAMPLE_SIZE = 100

type _Facts = Mapping[tuple[str, int], NDArray[np.int32]]


class InferredBias(TypedBias):
    """Infers `relations` and `constants` from the examples where they are None.

    Argument positions that share a value have the same type. A type's constants are its values that
    are never a first argument, such as `red` in `colour(a,red)`, if at most `MAX_CONSTANTS`.
    """

    def __init__(
        self,
        head: Sequence[str],
        relations: Iterable[str] | None,
        constants: Mapping[str, Iterable[Any]] | None,
        **options: Any,
    ) -> None:
        super().__init__(head, (), **options)
        parsed = None if relations is None else [*map(_parse_signature, relations)]
        self._declarations = tuple(head), parsed, constants

    def adapt(self, examples: EncodedExamples) -> None:
        facts, (head, relations, by_type) = examples.collect_facts(), self._declarations
        if relations is None:
            head, relations = _infer_signatures(head, facts, examples)
        elif facts and not any((r.name, r.arity) in facts for r in relations):
            raise RrlError(f"no fact matches the declared relations {[*map(str, relations)]}")
        if by_type is None:
            by_type = _infer_constants(relations, facts, examples)
        constants: dict[Term, tuple[str, ...]] = {}
        for name, values in by_type.items():
            for value in map(convert_to_value, values):
                constants[value] = (*constants.get(value, ()), name)  # type: ignore[index, arg-type]
        self.set_signatures(head, relations, TypeHierarchy((), constants))
        super().adapt(examples)


def _parse_signature(signature: str) -> Relation:
    return Relation.declared(parse_term(signature.strip().removesuffix(".")))


def _infer_signatures(
    head: tuple[str, ...], facts: _Facts, examples: EncodedExamples
) -> tuple[tuple[str, ...], list[Relation]]:
    numbers = np.array(examples.store.numbers)
    keys = sorted(key for key, rows in facts.items() if len(rows))
    columns = [*examples.heads.T] + [*facts[key].T for key in keys]
    is_numeric = [not np.isnan(numbers[column]).any() for column in columns]
    is_numeric[: len(head)] = [name == NUMBER for name in head]
    # Each group of positions is identified by its lowest position.
    groups, last_positions = np.arange(len(columns)), np.full(len(numbers), -1)
    for position, column in enumerate(columns):
        if not is_numeric[position]:
            linked = np.union1d(groups[np.setdiff1d(last_positions[column], [-1])], [position])
            groups[np.isin(groups, linked)] = linked[0]
            last_positions[column] = position
    labels = [*head] + [name if p else "object" for name, arity in keys for p in range(arity)]
    names = [NUMBER if is_numeric[p] else f"{labels[g]} {g}" for p, g in enumerate(groups.tolist())]
    relations, start = [], len(head)
    for name, arity in keys:
        if arity > 1 and is_numeric[start]:
            raise RrlError(
                f"{name}/{arity} begins with a number, which may be a quantity or an object's id. "
                f"Specify `relations`, such as ['{name}({', '.join(['object'] * arity)})']"
            )
        relations.append(Relation(name, tuple(names[start : start + arity])))
        start += arity
    _check_unary_numbers([r.name for r in relations if r.types == (NUMBER,)], examples)
    return tuple(names[: len(head)]), relations


def _check_unary_numbers(names: list[str], examples: EncodedExamples) -> None:
    """Refuse unary facts whose numbers act as ids: as quantities they could never be joined."""
    indices = (
        range(0, examples.size, 1 + examples.size // _ID_SAMPLE_SIZE) if len(names) > 1 else ()
    )
    sample = [examples.take(slice(index, index + 1)).collect_facts() for index in indices]
    values = {name: [{*np.ravel(facts.get((name, 1), []))} for facts in sample] for name in names}
    for first, second in combinations(names, 2):
        left, right = values[first], values[second]
        match_count = sum(bool(a & b) for a, b in zip(left, right, strict=True))
        # Quantities coincide about as often between examples as within one.
        coincidence_count = sum(bool(a & b) for a, b in zip(left, right[1:], strict=False))
        has_many = any(len(ids) > 1 for ids in left + right)
        if match_count > (0 if has_many else 2 * coincidence_count + 5):
            raise RrlError(
                f"{first}/1 and {second}/1 share numbers, which may be quantities or objects' ids. "
                f"Specify `relations`, such as ['{first}(object)'] or ['{first}(number)']"
            )


def _infer_constants(
    relations: list[Relation], facts: _Facts, examples: EncodedExamples
) -> dict[str, list[Any]]:
    is_first_argument = np.zeros(len(examples.store.values), bool)
    for rows in facts.values():
        is_first_argument[rows[:, :1]] = True
    ids_by_type: dict[str, dict[int, None]] = {}
    for relation in relations:
        rows = facts.get((relation.name, relation.arity), np.zeros((0, 0), np.int32))
        for name, column in zip(relation.types, rows.T, strict=False):
            if name != NUMBER:
                ids = column[~is_first_argument[column]].tolist()
                ids_by_type.setdefault(name, {}).update(dict.fromkeys(ids))
    values = list(examples.store.values)
    constants = {name: [values[i] for i in ids] for name, ids in ids_by_type.items()}
    return {name: sorted(v, key=str) for name, v in constants.items() if len(v) <= MAX_CONSTANTS}

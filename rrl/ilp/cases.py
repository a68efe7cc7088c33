"""The examples that estimators accept, and their encoding."""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import chain, compress, islice
from numbers import Real
from operator import is_not, itemgetter
from typing import Any, NamedTuple

import numpy as np

from rrl.ilp.facts import EncodedExamples, FactCache
from rrl.logic.errors import RrlError
from rrl.logic.terms import Value, Var, atom, parse_value

_MAX_CACHED_MEMBERS = 1_000_000
_MAX_CACHED_TABLE_SIZE = 300_000
_BACKGROUND_BLOCK = 1


class Case(NamedTuple):
    """An example: its arguments, and the ground facts that hold in addition to the background."""

    args: Sequence[Any] = ()
    facts: Collection[str] = ()


def convert_to_cases(examples: Any, arity: int) -> list[Case]:
    """Convert each row that is not a `Case`: it holds facts if `arity` is 0, and else arguments."""
    rows = examples.to_numpy() if hasattr(examples, "to_numpy") else examples
    cases = []
    for row in rows.tolist() if hasattr(rows, "tolist") else rows:
        case = row
        if type(row) is not Case:
            is_scalar = isinstance(row, str) or not hasattr(row, "__iter__")
            items: Any = row if is_scalar else tuple(row)
            case = Case((row,) if is_scalar else items) if arity else Case((), items)
        if len(case.args) != arity:
            raise RrlError(f"`head` has {arity} types, but an example's arguments are {case.args}")
        if isinstance(case.facts, str) or not hasattr(case.facts, "__len__"):
            raise RrlError(f"an example must be a collection of facts, not {case.facts!r:.80}")
        cases.append(case)
    return cases


@lru_cache(maxsize=1 << 16, typed=True)
def convert_to_value(argument: Any) -> Value:
    """Return a number, or the term that a string parses to; any other string becomes an atom."""
    if isinstance(argument, Real):
        return int(argument) if float(argument).is_integer() else float(argument)  # type: ignore[call-overload]
    try:
        value = parse_value(str(argument))
    except RrlError:
        return atom(str(argument))
    return atom(str(argument)) if isinstance(value, Var) else value


class CaseEncoder:
    """Encodes batches of cases that share a `background`, in bounded memory."""

    def __init__(self, background: Iterable[str] = ()) -> None:
        if isinstance(background, str):
            raise RrlError(f"background must be a collection of facts, not {background!r:.80}")
        self._cache = FactCache(_MAX_CACHED_MEMBERS, _MAX_CACHED_TABLE_SIZE, background)

    def __call__(self, cases: Sequence[Case]) -> EncodedExamples:
        try:
            examples = self._encode_cases(cases)
        except BaseException:
            self._cache.clear()  # the store may hold a rejected or partly added fact
            raise
        self._cache.evict_if_full()
        return examples

    def _encode_cases(self, cases: Sequence[Case]) -> EncodedExamples:
        fact_sets = [*map(itemgetter(1), cases)]
        # Consecutive cases often share a collection of facts, which is then stored once.
        is_new = np.fromiter(map(is_not, fact_sets, [None, *fact_sets]), bool, len(cases))
        try:
            checked_count = self._cache.value_count
            store = self._cache.store
            first = store.add_blocks([*compress(fact_sets, is_new.tolist())], _BACKGROUND_BLOCK)
        except (AttributeError, TypeError) as error:
            raise RrlError("a fact must be a term or its text, such as 'on(a,b)'") from error
        for value in islice(reversed(store.values), len(store.values) - checked_count):
            if isinstance(value, Var):
                raise RrlError(f"a fact has the variable {value}; for an atom, write '{value}'")
        args = [*chain.from_iterable(map(itemgetter(0), cases))]
        ids = {arg: store.intern_value(convert_to_value(arg)) for arg in dict.fromkeys(args)}
        heads = np.fromiter(map(ids.__getitem__, args), np.int32, len(args))
        shared = np.full(len(cases), _BACKGROUND_BLOCK, np.int32)
        local = (first - 1 + np.cumsum(is_new)).astype(np.int32)
        arity = len(args) // max(len(cases), 1)
        return EncodedExamples(store, shared, local, heads.reshape(len(cases), arity))

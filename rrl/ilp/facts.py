"""The integer encoding of ground facts, and of examples that refer to blocks of them."""

import re
from array import array
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import batched, chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rrl.logic.terms import Value, parse_term, parse_value

_MEMBERS_PER_CHUNK = 1 << 20
_SETS_PER_BATCH = 2048
_FLAT_FACT = re.compile(r"([a-z]\w*)\(([-\w. ]+(?:,[-\w. ]+)*)\)", re.A)


class _FactOffsets(dict[str, int]):
    """Maps the text of a fact to its offset in the table, appending the fact on a miss."""

    def __init__(self, store: FactStore) -> None:
        self.store = store
        self.rows: dict[tuple[int, ...], int] = {}

    def __missing__(self, text: str) -> int:
        store, (name, args) = self.store, _parse_fact(text)
        relation = store.relations.setdefault((name, len(args)), len(store.relations))
        if relation == len(store.fact_counts):
            store.fact_counts.append(0)
        # Distinct texts can denote the same fact: spaces are ignored, and 1 equals 1.0.
        row = (relation, *map(store.intern_value, args))
        offset = self[text] = self.rows.setdefault(row, len(store.table))
        if offset == len(store.table):
            store.fact_counts[relation] += 1
            store.table.extend(row)
        return offset


def _parse_fact(text: str) -> tuple[str, Sequence[Value]]:
    match = _FLAT_FACT.fullmatch(text)
    if match:  # arguments repeat far more often than facts, and `parse_value` caches them
        return match[1], [*map(parse_value, match[2].split(","))]
    fact = parse_term(text.strip().removesuffix("."))
    return fact.name, fact.args


class FactStore:
    """Sets of facts, called blocks. Block 0 is empty.

    Each distinct fact is stored once in `table`, as its relation's id and then its arguments' ids.
    Block `b` consists of the table offsets `members[starts[b] : starts[b + 1]]`.
    """

    def __init__(self) -> None:
        self.relations: dict[tuple[str, int], int] = {}
        self.fact_counts: list[int] = []
        self.values: dict[Value, int] = {}
        self.numbers = array("d")  # by value id; NaN for a non-numeric value
        self.table = array("i")
        self.members = array("i")
        self.starts = array("q", [0, 0])
        self.max_block_size = 0
        self._offsets = _FactOffsets(self)

    def intern_value(self, value: Value) -> int:
        value_id = self.values.setdefault(value, len(self.values))
        if value_id == len(self.numbers):
            self.numbers.append(np.nan if isinstance(value, str) else value)
        return value_id

    def add_block(self, facts: Iterable[str]) -> int:
        """Store a set of ground facts, given as terms or their texts; return its block index."""
        offsets = set(map(self._offsets.__getitem__, facts))
        self.members.extend(offsets)
        self.starts.append(len(self.members))
        self.max_block_size = max(self.max_block_size, len(offsets))
        return len(self.starts) - 2

    def add_blocks(self, sets: Sequence[Collection[str]], excluded_block: int = 0) -> int:
        """Store each set minus the facts of `excluded_block`; return the first block index."""
        first, (start, end) = len(self.starts) - 1, self.starts[excluded_block : excluded_block + 2]
        excluded = np.array(self.members[start:end])
        for batch in batched(sets, _SETS_PER_BATCH, strict=False):
            sizes = np.fromiter(map(len, batch), np.int64, len(batch))
            offsets = map(self._offsets.__getitem__, chain.from_iterable(batch))
            # A key has the set's index in its upper 32 bits and the fact's offset in the lower.
            keys = np.repeat(np.arange(len(batch)) << 32, sizes) + np.fromiter(offsets, np.int64)
            keys.sort()
            keys = keys[np.diff(keys, prepend=-1) > 0]
            if len(excluded):
                keys = keys[~np.isin(keys.astype(np.int32), excluded)]
            sizes = np.bincount(keys >> 32, minlength=len(batch))
            self.starts.frombytes((len(self.members) + np.cumsum(sizes)).tobytes())
            self.members.frombytes(keys.astype(np.int32).tobytes())
            self.max_block_size = max(self.max_block_size, int(sizes.max()))
        return first

    def build_examples(
        self, shared: Sequence[int], local: Sequence[int], heads: Sequence[Sequence[Value]]
    ) -> EncodedExamples:
        """Encode examples from their two block indices and arguments. The blocks are disjoint."""
        ids = np.array([self.intern_value(value) for head in heads for value in head], np.int32)
        width = len(heads[0]) if len(heads) else 0
        blocks = np.asarray(shared, np.int32), np.asarray(local, np.int32)
        return EncodedExamples(self, *blocks, ids.reshape(len(heads), width))


class FactCache:
    """A `FactStore` of bounded size, whose blocks are memoised by key. Block 1 is `background`.

    The bounds exclude the background. Eviction replaces `store`, so encoded examples stay valid.
    """

    def __init__(
        self, max_members: int, max_table_size: float = np.inf, background: Iterable[str] = ()
    ) -> None:
        self._max_members, self._max_table_size = max_members, max_table_size
        self._background = tuple(background)
        self._blocks: dict[Hashable, int] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return FactCache, (self._max_members, self._max_table_size, self._background)

    @cached_property
    def store(self) -> FactStore:
        store = FactStore()
        store.add_block(self._background)
        self._background_sizes = len(store.members), len(store.table)
        return store

    @property
    def value_count(self) -> int:
        """The number of interned values; 0 until `store` is built."""
        return len(self.store.values) if "store" in vars(self) else 0

    def get_block(self, key: Hashable, list_facts: Callable[..., Iterable[str]], *args: Any) -> int:
        """Return the block of `key`, adding `list_facts(*args)` on a miss. This never evicts."""
        block = self._blocks.get(key)
        if block is None:
            block = self._blocks[key] = self.store.add_block(list_facts(*args))
        return block

    def evict_if_full(self) -> None:
        store = self.store
        member_count = len(store.members) + len(store.starts) - self._background_sizes[0]
        table_size = len(store.table) - self._background_sizes[1]
        if member_count > self._max_members or table_size > self._max_table_size:
            self.clear()

    def clear(self) -> None:
        vars(self).pop("store", None)
        self._blocks = {}


class EncodedExamples(NamedTuple):
    """Examples whose facts are a `shared` block (a problem's statics, or a knowledge base) and a
    `local` block. Matching is fastest when examples with equal blocks are adjacent.
    """

    store: FactStore
    shared: NDArray[np.int32]
    local: NDArray[np.int32]
    heads: NDArray[np.int32]

    @property
    def size(self) -> int:
        return len(self.local)

    @property
    def max_block_size(self) -> int:
        """The number of facts in the largest block of these examples."""
        starts = np.frombuffer(self.store.starts, np.int64)
        blocks = np.concatenate([self.shared, self.local])
        return int((starts[blocks + 1] - starts[blocks]).max(initial=0))

    def take(self, rows: NDArray[np.integer] | NDArray[np.bool_] | slice) -> EncodedExamples:
        return EncodedExamples(self.store, self.shared[rows], self.local[rows], self.heads[rows])

    def sample(self, max_size: int) -> EncodedExamples:
        """Return up to `max_size` evenly spaced examples."""
        count = min(max_size, self.size)
        return self.take(np.arange(count) * self.size // max(count, 1))

    def collect_facts(self) -> dict[tuple[str, int], NDArray[np.int32]]:
        """Return each relation's distinct facts in these examples, as rows of value ids."""
        store = self.store
        members, table = np.frombuffer(store.members, np.int32), np.array(store.table, np.int32)
        is_selected, is_used = np.zeros(len(store.starts) + 1, np.int8), np.zeros(len(table), bool)
        is_selected[self.shared + 1] = is_selected[self.local + 1] = 1
        for first, last in np.flatnonzero(np.diff(is_selected)).reshape(-1, 2).tolist():
            for start in range(store.starts[first], store.starts[last], _MEMBERS_PER_CHUNK):
                is_used[members[start : min(start + _MEMBERS_PER_CHUNK, store.starts[last])]] = True
        offsets = np.flatnonzero(is_used)
        relations = table[offsets]
        return {
            key: table[offsets[relations == relation][:, None] + np.arange(1, key[1] + 1)]
            for key, relation in store.relations.items()
        }

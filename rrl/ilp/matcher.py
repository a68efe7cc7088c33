"""Query packs: the matching of many queries against many examples in one pass."""

from array import array
from collections.abc import Iterable
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rrl.ilp import kernel
from rrl.ilp.facts import EncodedExamples, FactStore
from rrl.logic.queries import ANY, Aggregate, Atom, Comparison, Constant, Count, Literal, Query
from rrl.storage.schema import checkpointed

type Bits = NDArray[np.uint64]

_COMPARISONS = {
    "==": (kernel.IDENTICAL, False),
    "\\==": (kernel.DIFFERENT, False),
    "<": (kernel.LESS, False),
    ">": (kernel.LESS, True),
    "=<": (kernel.LESS_EQUAL, False),
    ">=": (kernel.LESS_EQUAL, True),
    "=:=": (kernel.EQUAL, False),
}
_MAX_INDEXED_POSITION = 30

type _Path = tuple[int, frozenset[int]]  # its last node, and the variables bound along it


class Matches(NamedTuple):
    """Bit `i % 64` of `bits[i // 64, q]` is set if query `q` covers example `i`."""

    bits: Bits
    measures: NDArray[np.float64]  # [example, measure]

    def to_matrix(self) -> NDArray[np.bool_]:
        """Return the coverage as a Boolean matrix indexed by query and example."""
        octets = np.ascontiguousarray(self.bits.T).view(np.uint8)
        return np.unpackbits(octets, -1, len(self.measures), bitorder="little").view(np.bool_)


def pack_bits(truth: NDArray[np.bool_]) -> Bits:
    """Pack the Booleans on the last axis, whose length is a multiple of 64, into words."""
    return np.packbits(np.ascontiguousarray(truth), axis=-1, bitorder="little").view(np.uint64)


@checkpointed("query_pack")
class QueryPack:
    """Queries and aggregates over examples with `width` arguments, compiled into one trie.

    A pack is independent of any fact store, so it can be cached and reused.
    """

    def __init__(self, width: int, queries: Iterable[Query], measures: Iterable[Aggregate] = ()):
        builder, queries, measures = _TrieBuilder(width), tuple(queries), tuple(measures)
        self._source = width, queries, measures
        self._outputs = np.array([builder.add_query(query) for query in queries], np.intp)
        for index, measure in enumerate(measures):
            builder.add_measure(measure, index)
        self._output_count, self._measure_count = builder.output_count, len(measures)
        self._nodes = np.array(builder.nodes, np.int32)
        self._pending_counts = np.array(builder.pending_counts, np.int32)
        self._lookups = np.array(builder.lookups, np.intp).reshape(-1, 3).T
        self._copy_tables(builder)

    def to_checkpoint(self) -> tuple[int, tuple[Query, ...], tuple[Aggregate, ...]]:
        return self._source

    @classmethod
    def from_checkpoint(cls, *source: Any) -> Self:
        return cls(*source)

    def _copy_tables(self, builder: _TrieBuilder) -> None:
        self._patterns, self._registers = builder.patterns, builder.registers
        self._relations, self._indexed = builder.relations, builder.indexed
        self._register_count = len(builder.registers) + 1
        self._constants = [key for key in builder.registers if type(key) is Constant]

    def prepend_query(self, width: int, prefix: Query) -> QueryPack:
        """Return the pack for examples with `width` arguments, where `prefix` binds the others.

        This is much faster than compiling `prefix + query` for each query.
        """
        builder, offset = _TrieBuilder(0), len(self._nodes)
        builder.patterns, builder.indexed = self._patterns[:], self._indexed[:]
        builder.relations, builder.registers = dict(self._relations), dict(self._registers)
        builder.nodes = [[kernel.PASS, 0, 0, 0, -1, 0, 0, 0, 0, 0]] * offset
        builder.pending_counts = [0] * offset
        last, bound = builder.add_node(0, kernel.PASS), frozenset(range(width))
        for literal in prefix:
            last, bound = builder.add_literal(last, bound, literal)
        builder.add_pending(last, 0, int(self._pending_counts[1]))
        pack = copy(self)
        del pack._source
        nodes = np.concatenate([self._nodes, np.array(builder.nodes[offset:], np.int32)])
        nodes[0, kernel.CHILD], nodes[last, kernel.CHILD], nodes[1, kernel.PARENT] = offset, 1, last
        pack._nodes = nodes
        pending_counts = np.array(builder.pending_counts[offset:], np.int32)
        pack._pending_counts = np.concatenate([self._pending_counts, pending_counts])
        lookups = np.array(builder.lookups, np.intp).reshape(-1, 3).T
        pack._lookups = np.concatenate([self._lookups, lookups], axis=1)
        pack._copy_tables(builder)
        return pack

    def match(
        self, examples: EncodedExamples, positions: NDArray[np.int64] | None = None
    ) -> Matches:
        """Write the result of example `i` to bit `positions[i]`, which increases with `i`."""
        store = examples.store
        # The kernel has no bounds checks, and a forged checkpoint can supply another type.
        if type(examples) is not EncodedExamples or examples.heads.shape[1] > self._register_count:
            raise ValueError("examples must be EncodedExamples with the arity of the queries")
        positions = np.arange(examples.size) if positions is None else positions
        word_count = int(positions[-1]) // 64 + 1 if examples.size else 0
        bits = np.zeros((word_count, self._output_count), np.uint64)
        measures = np.full((examples.size, self._measure_count), np.nan)
        registers = np.zeros(self._register_count, np.int32)
        for constant in self._constants:
            registers[self._registers[constant]] = store.intern_value(constant.value)
        nodes, layout, bucket_count = self._build_layout(store)
        patterns = np.frombuffer(self._patterns, np.int32)
        trie = nodes, self._pending_counts, patterns, registers, layout
        numbers = np.concatenate([np.frombuffer(store.numbers), np.zeros(self._register_count)])
        table, members = (np.frombuffer(ids, np.int32) for ids in (store.table, store.members))
        facts = numbers, table, members, np.frombuffer(store.starts, np.int64)
        blocks = np.array([examples.shared, examples.local])
        inputs = blocks, np.ascontiguousarray(examples.heads), np.ascontiguousarray(positions, int)
        entries_per_fact = max(map(int.bit_count, self._indexed), default=0)
        entries = np.empty((2 * store.max_block_size * entries_per_fact + 1, 3), np.int32)
        buffers = np.zeros(bucket_count, np.int32), entries, np.empty((2, len(nodes)), np.int32)
        kernel.match(trie, facts, inputs, buffers, bits, measures)
        all_distinct = self._output_count == len(self._outputs)
        return Matches(bits if all_distinct else bits[:, self._outputs], measures)

    def _build_layout(self, store: FactStore) -> tuple[NDArray[np.int32], NDArray[np.int32], int]:
        """Allocate a hash table for each indexed argument position of each relation."""
        layout = np.zeros((len(store.relations) + 1, 3), np.int32)
        bucket_count, ids = 1, []  # bucket 0 stays empty, for relations that have no facts
        for key, indexed in zip(self._relations, self._indexed, strict=True):
            relation = store.relations.get(key, -1)
            ids.append(relation)
            if relation >= 0:
                fact_count = store.fact_counts[relation]
                capacity = min(len(store.values), 2 * fact_count, 8 * store.max_block_size)
                size = 1 << capacity.bit_length()
                layout[relation] = bucket_count, size - 1, indexed
                bucket_count += size * indexed.bit_length()
        nodes = self._nodes.copy()
        node, relation_index, position = self._lookups
        base, mask, indexed_bits = layout[np.array(ids, np.intp)[relation_index]].T
        nodes[node, kernel.BASE] = np.where(indexed_bits, base + position * (mask + 1), 0)
        nodes[node, kernel.MASK] = np.where(position, mask, 0)
        return nodes, layout, bucket_count


class _TrieBuilder:
    def __init__(self, width: int) -> None:
        self.nodes = [[kernel.PASS, 0, 0, 0, -1, 0, 0, 0, 0, 0]]
        self.pending_counts = [0]  # for each node, the queries and aggregates in its subtree
        self.patterns = array("i")
        self.relations: dict[tuple[str, int], int] = {}
        self.indexed: list[int] = []  # for each relation, a bit mask of its indexed positions
        self.lookups: list[tuple[int, int, int]] = []
        self.registers: dict[object, int] = {variable: variable for variable in range(width)}
        self.output_count = 0
        start = self.add_node(0, kernel.PASS)
        self.prefixes: dict[Query, _Path] = {(): (start, frozenset(range(width)))}

    def add_query(self, query: Query) -> int:
        node = self.add_prefix(query)[0]
        if self.nodes[node][kernel.OUTPUT] < 0:
            self.nodes[node][kernel.OUTPUT] = self.output_count
            self.output_count += 1
            self.add_pending(node, 0)
        return self.nodes[node][kernel.OUTPUT]

    def add_measure(self, measure: Aggregate, index: int) -> None:
        operation = kernel.MAXIMUM if measure.is_maximum else kernel.MINIMUM
        parent = self.add_prefix(measure.query)[0]
        node = self.add_node(parent, operation, self.get_register(measure.variable))
        self.nodes[node][kernel.PATTERN] = index
        self.add_pending(node, 0)

    def add_pending(self, node: int, top: int, query_count: int = 1) -> None:
        while node != top:
            self.pending_counts[node] += query_count
            node = self.nodes[node][kernel.PARENT]

    def get_register(self, key: object) -> int:
        return self.registers.setdefault(key, len(self.registers))

    def add_node(self, parent: int, operation: int, first: int = 0, second: int = 0) -> int:
        """Insert a node as the first child of `parent`, and return its index."""
        row, index = self.nodes[parent], len(self.nodes)
        self.nodes.append([operation, parent, 0, row[kernel.CHILD], -1, first, second, 0, 0, 0])
        self.pending_counts.append(0)
        row[kernel.CHILD] = index
        return index

    def add_prefix(self, query: Query) -> _Path:
        path = self.prefixes.get(query)
        if path is None:
            path = self.prefixes[query] = self.add_literal(*self.add_prefix(query[:-1]), query[-1])
        return path

    def add_literal(self, parent: int, bound: frozenset[int], literal: Literal) -> _Path:
        if isinstance(literal, Atom):
            return self.add_lookup(parent, bound, literal, kernel.HOLDS)
        if isinstance(literal, Comparison):
            operation, swapped = _COMPARISONS[literal.operator]
            sides = [self.get_register(literal.left), self.get_register(literal.right)]
            return self.add_node(parent, operation, *(sides[::-1] if swapped else sides)), bound
        if isinstance(literal, Count):
            counter = self.get_register(literal.variable)
            return self.add_count(parent, bound, literal.query, counter), bound | {literal.variable}
        if len(literal.query) == 1 and isinstance(literal.query[0], Atom):
            return self.add_lookup(parent, bound, literal.query[0], kernel.ABSENT)[0], bound
        counter = self.get_register(f"negation {len(self.nodes)}")
        continuation = self.add_count(parent, bound, literal.query, counter)
        zero = self.get_register(Constant(0))
        return self.add_node(continuation, kernel.EQUAL, counter, zero), bound

    def add_count(self, parent: int, bound: frozenset[int], query: Query, counter: int) -> int:
        """Add the nodes that count the answers of `query`; return their continuation node."""
        node = reset = self.add_node(parent, kernel.RESET, counter)
        continuation = self.add_node(reset, kernel.PASS)
        for literal in query:
            node, bound = self.add_literal(node, bound, literal)
        self.add_pending(self.add_node(node, kernel.INCREMENT, counter), reset)
        return continuation

    def add_lookup(self, parent: int, bound: frozenset[int], literal: Atom, opcode: int) -> _Path:
        start, key, position, now_bound = len(self.patterns), 0, 0, bound
        for arg_position, arg in enumerate(literal.args, 1):
            if arg == ANY:
                self.patterns.append(kernel.SKIP)
            elif isinstance(arg, int) and arg not in now_bound:
                self.patterns.append(-2 - self.get_register(arg))
                now_bound |= {arg}
            else:
                self.patterns.append(self.get_register(arg))
                # A variable usually selects fewer facts than a constant does.
                replaces_constant = arg in bound and type(literal.args[position - 1]) is Constant
                is_key = replaces_constant if position else arg in bound or type(arg) is Constant
                if is_key and arg_position <= _MAX_INDEXED_POSITION:
                    key, position = self.patterns[-1], arg_position
        node = self.add_node(parent, opcode, key, len(literal.args))
        self.nodes[node][kernel.PATTERN] = start
        signature = literal.relation, len(literal.args)
        relation = self.relations.setdefault(signature, len(self.relations))
        if relation == len(self.indexed):
            self.indexed.append(0)
        self.indexed[relation] |= 1 << position
        self.lookups.append((node, relation, position))
        return node, now_bound

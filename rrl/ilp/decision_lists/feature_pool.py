"""The features from which the rules for one action schema are built.

A feature is a connected query, so its value for an example doesn't depend on the rule that uses it
and is computed once. A pool grows in two ways: best-first along chains of literals, which finds
features whose prefixes are uninformative; and by refining the features that rules found useful.
"""

import heapq
import math
from collections.abc import Sequence
from copy import copy
from itertools import batched

import numpy as np

from rrl.ilp.decision_lists import features as refinement
from rrl.ilp.decision_lists.examples import ActionRows
from rrl.ilp.decision_lists.features import Feature, compute_priority, generate_ranks
from rrl.ilp.matcher import Bits, QueryPack, pack_bits
from rrl.ilp.refinement import RefinementOperator
from rrl.ilp.walks import build_count_pack
from rrl.logic.queries import Comparison
from rrl.logic.signatures import Relation
from rrl.storage.schema import checkpointed

_PACK_SIZE = 5000
_MAX_FANOUT = 100
_NEVER = 1000  # a priority at which a chain isn't extended


@checkpointed(
    "feature_pool",
    "action language arity chains_only features _indices _packs _parents _frontier _deferred "
    "_refined",
)
class FeaturePool:
    """A new pool has the features of one literal.

    With `chains_only` it adds links and no other literals, so its chains get much longer.
    """

    def __init__(
        self, action: Relation, language: RefinementOperator, chains_only: bool = False
    ) -> None:
        self.action, self.language, self.arity = action, language, action.arity
        self.chains_only = chains_only
        self.features: list[Feature] = []
        self._indices: dict[object, int] = {}
        self._packs: list[QueryPack] = []
        self._parents: dict[int, int] = {}
        self._frontier: list[tuple[float, int]] = []  # a heap of the chains still to be extended
        self._deferred: list[tuple[float, int]] = []  # those that were uninformative so far
        self._refined: set[int] = set()
        self._add_children({-1: refinement.list_initial_features(language, action)})

    def fork(self) -> FeaturePool:
        """Return a pool that starts with these features and grows independently."""
        other = copy(self)
        vars(other).update({name: copy(value) for name, value in vars(self).items()})
        other.language = self.language
        return other

    def add_features(self, features: Sequence[Feature]) -> list[int]:
        """Add those of the `features` that are new, and return the index of each."""
        new = {f.key: f for f in features if f.key not in self._indices}.values()
        if new:
            for feature in sorted(new, key=lambda feature: feature.rank is not None):
                self._indices[feature.key] = len(self.features)
                self.features.append(feature)
            queries, ranks = [f.query for f in new if not f.rank], [f.rank for f in new if f.rank]
            self._packs.append(QueryPack(self.arity, queries, ranks))
        return [self._indices[feature.key] for feature in features]

    def compute_columns(self, rows: ActionRows) -> Bits:
        """Return each feature's bits. A rank's bits mark the rows that are best in their state."""
        for pack in self._packs[len(rows.columns) :]:
            bits, values = pack.match(rows.examples, rows.positions)
            start = sum(matrix.shape[1] for matrix in rows.columns) + bits.shape[1]
            ranks = [f.rank for f in self.features[start : start + values.shape[1]] if f.rank]
            is_best = np.zeros((len(ranks), rows.word_count * 64), bool)
            if ranks:
                values *= [-1 if rank.is_maximum else 1 for rank in ranks]
                minima = np.fmin.reduceat(values, rows.first_rows)
                lengths = np.diff(rows.first_rows, append=len(values))
                is_best[:, rows.positions] = (values == minima.repeat(lengths, 0)).T
            rows.columns.append(np.hstack([bits, pack_bits(is_best).T]))
        return np.hstack(rows.columns)

    def refine_features(self, indices: Sequence[int], limit: float, rows: ActionRows) -> None:
        """Add about `limit` refinements of the features at `indices`, in that order."""
        children: dict[int, list[Feature]] = {}
        new = [index for index in dict.fromkeys(indices) if index not in self._refined][:200]
        for index, fanout in zip(new, self._measure_fanouts(new, rows), strict=True):
            if limit > 0 and fanout < _MAX_FANOUT:
                self._refined.add(index)
                parent = self.features[index].remove_rank()
                children[index] = refinement.refine_exhaustively(self.language, parent, self.arity)
                limit -= len(children[index]) * max(1, fanout / 4)
        self._add_children(children)

    def extend_chains(self, size: int, data: Sequence[ActionRows]) -> None:
        """Extend chains, best first, until the pool has about `size` features."""
        if len(self.features) >= size or not data:
            return
        self._frontier, self._deferred = sorted(self._frontier + self._deferred), []
        frontier = self._frontier
        while frontier and (capacity := size - len(self.features)) > 0:
            parts = [hash_columns(self.compute_columns(rows), n) for n, rows in enumerate(data)]
            hashes = np.sum(parts, axis=0, dtype=np.uint64)
            redundant = self._find_redundant_parents(hashes)
            children: dict[int, list[Feature]] = {}
            max_priority = frontier[0][0] + 0.95  # beyond it, the new children may come first
            entries: list[tuple[float, int]] = []
            while frontier and frontier[0][0] < max_priority and len(entries) < 20 + capacity // 20:
                entries.append(heapq.heappop(frontier))
            fanouts = self._measure_fanouts([index for _, index in entries], data[-1])
            for (priority, index), fanout in zip(entries, fanouts, strict=True):
                feature, parent = self.features[index], self._parents[index]
                same_scope = parent >= 0 and feature.scope == self.features[parent].scope
                is_implied = same_scope and hashes[index] == hashes[parent]
                adjusted = compute_priority(feature) + math.log(max(1, fanout / 3), 4)
                if not hashes[index] or parent in redundant or is_implied:
                    self._deferred.append((priority, index))
                elif capacity <= 0:
                    heapq.heappush(frontier, (priority, index))
                elif priority < adjusted:
                    heapq.heappush(frontier, (adjusted + _NEVER * (fanout > _MAX_FANOUT), index))
                elif priority < _NEVER:
                    children[index] = self._extend_feature(feature)
                    capacity -= len(children[index])
            self._add_children(children)

    def _extend_feature(self, feature: Feature) -> list[Feature]:
        if self.chains_only:
            return refinement.extend_chain(self.language, feature, self.arity)
        return refinement.refine_feature(self.language, feature, feature.focus)

    def _add_children(self, children: dict[int, list[Feature]]) -> None:
        pairs = ((child, parent) for parent, siblings in children.items() for child in siblings)
        for batch in batched(pairs, _PACK_SIZE, strict=False):
            features, parents = zip(*batch, strict=True)
            first_new = len(self.features)
            ranks = [*generate_ranks(feature) for feature in features if self.arity]
            indices = self.add_features([*features, *ranks])
            for feature, parent, index in zip(features, parents, indices, strict=False):
                if index >= first_new and index not in self._parents:
                    self._parents[index] = parent
                    if feature.focus:
                        heapq.heappush(self._frontier, (compute_priority(feature), index))

    def _measure_fanouts(self, indices: Sequence[int], rows: ActionRows) -> list[float]:
        """Return each feature's mean number of answers, which multiplies its children's work."""
        pack = build_count_pack(self.arity, [self.features[index].query for index in indices])
        sample = rows.examples.take(slice(None, None, 1 + rows.examples.size // 60))
        return pack.match(sample).measures.mean(axis=0).tolist()

    def _find_redundant_parents(self, hashes: Bits) -> set[int]:
        """Find features whose new variable equals an old one, or whose children repeat others."""
        children: dict[int, list[int]] = {}
        redundant = set()
        for index, parent in self._parents.items():
            children.setdefault(parent, []).append(index)
            last = self.features[index].query[-1]
            if type(last) is Comparison and last.operator == "\\==" and not hashes[index]:
                redundant.add(parent)
        parents_by_key: dict[bytes, int] = {}
        for parent, siblings in children.items():
            key = np.unique(hashes[siblings]).tobytes()
            if len(key) > 64 and parents_by_key.setdefault(key, parent) != parent:
                redundant.add(parent)
        return redundant - {-1}


def hash_columns(bits: Bits, seed: int = 0) -> Bits:
    """Return a hash of each column; 0 for an empty one."""
    total = np.zeros(bits.shape[1], np.uint64)
    factors = np.random.default_rng(seed).integers(0, 2**64, len(bits), np.uint64) | np.uint64(1)
    for word, factor in zip(bits, factors, strict=True):
        mixed = word * factor
        total += (mixed ^ (mixed >> np.uint64(29))) * factor
    return total

"""Candidate tests and their coverage. A node's coverage matrices are reused in its subtree."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rrl.ilp.bias import OUT_OF_SCOPE, CompiledExtensions, LanguageBias, compute_length
from rrl.ilp.facts import EncodedExamples
from rrl.ilp.kernel import accumulate_sums
from rrl.ilp.nodes import Floats, NodeTest, RowIndices
from rrl.ilp.refinement import Scope
from rrl.ilp.walks import build_count_pack
from rrl.logic.queries import Atom, Query, substitute_variables

LOOKAHEAD_BUDGET = 2500  # the sum over candidates of the mean answer count of their prefix
_LOOKAHEAD_SAMPLE_SIZE = 128


class CandidateGroup(NamedTuple):
    """The candidates that begin with `base`, whose new literals no ancestor has tested."""

    base: NodeTest
    extensions: CompiledExtensions


class CoverageMatrix:
    """A column for each distinct, non-empty coverage of `examples` by the groups' candidates."""

    def __init__(
        self, bias: LanguageBias, groups: Sequence[CandidateGroup], examples: EncodedExamples
    ) -> None:
        self._groups, self._indices = groups, list[int]()  # each column's index in its group
        self._ends: list[int] = []  # for each group, the index after its last column
        seen, bit_rows, lengths = {bytes(8 * -(-examples.size // 64))}, [], []
        for base, (_, pack, item_lengths) in groups:
            pack = pack.prepend_query(len(bias.head), base.query) if base.query else pack
            bits = np.ascontiguousarray(pack.match(examples).bits.T)
            longest_first = np.argsort(item_lengths, kind="stable")[::-1]
            coverages = bits.view(f"V{bits.shape[1] * 8}").ravel()[longest_first].tolist()
            shortest = dict(zip(coverages, longest_first.tolist(), strict=True))
            indices = sorted(shortest[coverage] for coverage in shortest.keys() - seen)
            seen.update(shortest)
            self._indices += indices
            self._ends.append(len(self._indices))
            bit_rows.append(bits[indices])
            lengths.append(item_lengths[indices] + compute_length(base.new_literals))
        self._bits = np.ascontiguousarray(np.concatenate(bit_rows).T).view(np.int64)
        self.length_weights: Floats = bias.length_discount ** np.concatenate(lengths)

    def sum_statistics(self, positions: RowIndices, statistics: Floats) -> Floats:
        """Return, for each column, the sum of the statistics of the examples that it covers."""
        sums = np.zeros((statistics.shape[1], len(self._indices)))
        accumulate_sums(self._bits, positions, statistics, sums)
        return sums

    def get_coverage(self, column: int, positions: RowIndices) -> NDArray[np.bool_]:
        return (self._bits[positions >> 6, column] >> (positions & 63) & 1).astype(bool)

    def get_test(self, column: int) -> NodeTest:
        base, extensions = self._groups[bisect_right(self._ends, column)]
        literals, scope = extensions.items[self._indices[column]]
        return NodeTest(base.query + literals, scope, base.new_literal_count + len(literals))


def _make_group(bias: LanguageBias, query: Query, scope: Scope, boundary: int) -> CandidateGroup:
    return CandidateGroup(NodeTest(query, scope, 0), bias.compile_extensions(scope, boundary))


def list_root_groups(bias: LanguageBias, examples: EncodedExamples) -> list[CandidateGroup]:
    root = _make_group(bias, *bias.get_root_query(), 0)
    return [root, *generate_lookahead_groups(bias, root, examples)]


def list_child_groups(bias: LanguageBias, path: Sequence[NodeTest]) -> list[CandidateGroup]:
    """Return the candidates that the last test of `path` adds to its yes-branch."""
    width, last = len(bias.head), path[-1]
    if all(name == OUT_OF_SCOPE for name in last.scope[width:]):
        return []
    groups = [_make_group(bias, last.query, last.scope, 0)]
    for index, other in enumerate(path[:-1] if bias.allows_joins else ()):
        size, shift = len(other.query), len(other.scope) - width
        if shift and not any(later.query[:size] == other.query for later in path[index + 1 :]):
            renamed = substitute_variables(last.query, lambda v: v + shift * (v >= width))  # noqa: B023
            scope = other.scope + last.scope[width:]
            groups.append(_make_group(bias, other.query + renamed, scope, len(other.scope)))
    return [group for group in groups if group.extensions.items]


def generate_lookahead_groups(
    bias: LanguageBias, group: CandidateGroup, examples: EncodedExamples
) -> Iterator[CandidateGroup]:
    """Yield groups whose prefix introduces variables, possibly with no gain by itself.

    Prefixes with the fewest answers are the most determinate, and get the budget first.
    """
    budget, level = float(LOOKAHEAD_BUDGET), [group]
    sample = examples.sample(_LOOKAHEAD_SAMPLE_SIZE)
    for _ in range(bias.lookahead):
        bases = [
            NodeTest(base.query + literals, scope, base.new_literal_count + 1)
            for base, extensions in level
            for literals, scope in extensions.items
            if len(literals) == 1 and type(literals[0]) is Atom and len(scope) > len(base.scope)
        ]
        answers = build_count_pack(len(bias.head), [b.query for b in bases]).match(sample).measures
        covered = np.count_nonzero(answers, axis=0)
        fan_out = answers.sum(axis=0) / np.maximum(covered, 1)
        level = []
        for index in np.lexsort((-covered, fan_out)):
            base = bases[index]
            if not covered[index] and sample.size == examples.size:
                continue
            if budget <= 0:
                break
            extensions = bias.compile_extensions(base.scope)
            cost = max(answers[:, index].mean(), 0.25) * len(extensions.items)
            if extensions.items and cost <= budget + LOOKAHEAD_BUDGET / 4:
                budget -= cost
                level.append(CandidateGroup(base, extensions))
        yield from level

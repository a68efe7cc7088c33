"""Walk-kernel features: the counts of the walks in an example's labelled graph.

Objects are the vertices and facts the labelled edges; the example's arguments mark their vertices.
The inner product of all these counts is the direct product kernel of Gärtner et al. (2003), for
walks of up to two edges.
"""

from typing import NamedTuple

import numpy as np

from rrl.ilp.bias import LanguageBias
from rrl.ilp.facts import EncodedExamples
from rrl.ilp.matcher import QueryPack
from rrl.ilp.nodes import Floats
from rrl.ilp.refinement import Extension, Scope
from rrl.logic.queries import Aggregate, Atom, Count, Query
from rrl.storage.schema import checkpointed

MAX_WALKS = 2000
COUNTER = 1000  # a variable index that no walk uses
_MIN_FEATURE_WEIGHT = 0.05


def enumerate_walks(bias: LanguageBias) -> list[Query]:
    """Return the queries for walks of one edge, and then those for two."""

    def list_edges(scope: Scope) -> list[Extension]:
        steps = (step for step in bias.list_extensions(scope) if len(step.literals) == 1)
        return [s for s in steps if isinstance(s.literals[0], Atom) or s.literals[0][0] == "=="]

    first_edges = list_edges(bias.head)
    walks = [literals for literals, _ in first_edges]
    for literals, scope in sorted(first_edges, key=lambda extension: len(extension[1])):
        if len(scope) > len(bias.head) and len(walks) < MAX_WALKS:
            walks += [literals + edge for edge, _ in list_edges(scope)]
    return walks[:MAX_WALKS]


def build_count_pack(width: int, queries: list[Query]) -> QueryPack:
    """Return a pack whose measures are the answer counts of `queries`."""
    counts = [Aggregate((Count(query, COUNTER),), COUNTER, True) for query in queries]
    return QueryPack(width, (), counts)


@checkpointed("embedding")
class Embedding(NamedTuple):
    """Maps examples to scaled walk counts, the space in which their distances are measured."""

    queries: list[Query]
    scales: Floats
    pack: QueryPack

    def __call__(self, examples: EncodedExamples) -> Floats:
        return self.pack.match(examples).measures * self.scales


def select_features(counts: Floats, targets: Floats, max_features: int) -> tuple[list[int], Floats]:
    """Select columns by orthogonal forward selection; return their indices and scales.

    Most walks are irrelevant to the target, and would dominate an unweighted distance.
    """
    columns, residual = counts - counts.mean(axis=0), targets - targets.mean()
    deviations, selected, gains = columns.std(axis=0), list[int](), list[float]()
    min_gain = 1e-6 * float(residual @ residual) + 1e-18
    for _ in range(max_features):
        norms = np.einsum("ij,ij->j", columns, columns)
        column_gains = np.square(residual @ columns) / np.maximum(norms, 1e-6) * (norms > 1e-6)
        best = int(np.argmax(column_gains >= column_gains.max() * (1 - 1e-6)))
        if column_gains[best] <= min_gain:
            break
        selected.append(best)
        gains.append(column_gains[best])
        direction = columns[:, best] / np.sqrt(norms[best])
        residual = residual - direction * (direction @ residual)
        columns -= np.outer(direction, direction @ columns)
    weights = np.maximum(np.array(gains) / max(sum(gains), min_gain), _MIN_FEATURE_WEIGHT)
    return selected, np.sqrt(weights) / deviations[selected]

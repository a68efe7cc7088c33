"""First-order trees, and the routing of examples to their leaves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rrl.ilp.facts import EncodedExamples
from rrl.ilp.matcher import QueryPack
from rrl.ilp.refinement import Scope
from rrl.logic.queries import Query
from rrl.storage.schema import checkpointed

type Floats = NDArray[np.float64]
type RowIndices = NDArray[np.intp]

_BATCH_SIZE = 1 << 16  # examples matched at a time


@checkpointed("node_test")
class NodeTest(NamedTuple):
    """A self-contained query: its coverage is independent of the node's ancestors.

    If it shares variables with ancestor tests, it begins with their literals, followed by its
    `new_literal_count` literals. The example's arguments come first in `scope`.
    """

    query: Query
    scope: Scope
    new_literal_count: int

    @property
    def new_literals(self) -> Query:
        return self.query[len(self.query) - self.new_literal_count :]


@dataclass(eq=False, slots=True)
class Node:
    """A leaf or an internal node, with the statistics of the training examples that reach it."""

    value: Floats  # the mean target; for classification, the class fractions
    weight: float = 0.0
    loss: float = 0.0  # the squared error or entropy
    count: int = 0
    test: NodeTest | None = None
    children: tuple[Node, ...] = ()  # yes, then no

    def make_leaf(self) -> None:
        self.test, self.children = None, ()

    def walk(self) -> Iterator[Node]:
        """Yield the nodes of this subtree in preorder, the yes-branch first."""
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack += node.children[::-1]


@checkpointed("tree")
class Tree:
    """A tree over examples whose arguments have the types `head`.

    Nodes are indexed in the order of `walk`. After mutating them, construct a new Tree.
    """

    def __init__(self, root: Node, head: Scope) -> None:
        self.root, self.head = root, head
        self.nodes = list(root.walk())
        self.values = np.array([node.value for node in self.nodes])
        # A snapshot, because growing a later tree may mutate these nodes.
        self.splits = {n: (n.test.query, n.children) for n in self.nodes if n.test is not None}
        depths = {root: 0}
        for node, (_, children) in self.splits.items():
            depths |= dict.fromkeys(children, depths[node] + 1)
        self.depth = max(depths.values())

    @cached_property
    def _router(self) -> TreeRouter:
        return TreeRouter([self])

    @property
    def test_count(self) -> int:
        return len(self.nodes) // 2

    @property
    def leaf_count(self) -> int:
        return len(self.nodes) // 2 + 1

    def apply(self, examples: EncodedExamples) -> RowIndices:
        """Return the node index of each example's leaf."""
        return self._router.find_leaves(examples)[:, 0]

    def predict(self, examples: EncodedExamples) -> Floats:
        """Return a row of outputs for each example."""
        return self.values[self.apply(examples)]

    def to_checkpoint(self) -> tuple[Scope, tuple[tuple[Any, ...], ...]]:
        return self.head, tuple((n.value, n.weight, n.loss, n.count, n.test) for n in self.nodes)

    @classmethod
    def from_checkpoint(cls, head: Scope, rows: tuple[tuple[Any, ...], ...]) -> Self:
        stack: list[Node] = []
        for row in reversed(rows):
            node = Node(*row)
            if node.test is not None:
                node.children = (stack.pop(), stack.pop())
            stack.append(node)
        return cls(stack[0], head)

    def __reduce__(self) -> tuple[Any, ...]:
        # A flat representation, so that copying a deep tree doesn't exceed the recursion limit.
        return self.from_checkpoint, self.to_checkpoint()


class TreeRouter:
    """Routes examples through several trees, matching each distinct test once.

    Node indices run consecutively across the trees.
    """

    def __init__(self, trees: Sequence[Tree]) -> None:
        indices = {node: n for n, node in enumerate(*tree.nodes for tree in trees)}
        queries: dict[Query, int] = {}
        self._columns = np.zeros(len(indices), np.intp)
        self._successors = np.arange(len(indices)).repeat(2)  # (no, yes); a leaf loops
        for node, (query, (yes, no)) in (*tree.splits.items() for tree in trees):
            index = indices[node]
            self._columns[index] = queries.setdefault(query, len(queries))
            self._successors[2 * index : 2 * index + 2] = indices[no], indices[yes]
        self._roots = [indices[tree.root] for tree in trees]
        self._depth = max(tree.depth for tree in trees)
        self._pack = QueryPack(len(trees[0].head), queries)

    def find_leaves(self, examples: EncodedExamples) -> RowIndices:
        """Return the leaf indices, with a row for each example and a column for each tree."""
        leaves = np.full((examples.size, len(self._roots)), self._roots, np.intp)
        for start in range(0, examples.size if self._depth else 0, _BATCH_SIZE):
            rows = slice(start, start + _BATCH_SIZE)
            bits = self._pack.match(examples.take(rows)).bits.view(np.int64)
            current = leaves[rows]
            word, shift = np.divmod(np.arange(len(current))[:, None], 64)
            offset, flat = word * bits.shape[1], bits.ravel()
            for _ in range(self._depth):
                outcomes = flat[offset + self._columns[current]] >> shift & 1
                current = self._successors[2 * current + outcomes]
            leaves[rows] = current
        return leaves

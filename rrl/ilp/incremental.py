"""Incremental tree induction: TG (Driessens et al. 2001), and TG with revision."""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
lazy from annotated_types import Ge

from rrl.core.hyperparameters import PositiveFraction, validate_hyperparameters
from rrl.ilp.bias import LanguageBias
from rrl.ilp.facts import EncodedExamples
from rrl.ilp.induction import TreeBuilder, TreeHyperparameters
from rrl.ilp.nodes import Floats, Node, Tree
from rrl.storage.schema import checkpointed

_MIN_WINDOW_SIZE = 100

type WindowSize = Annotated[int, Ge(2), "an integer of at least 2"]


@checkpointed(
    "incremental_tree",
    "bias encode hyperparameters revise memory recent pace tree _batches _seen_count _window_size "
    "_stored_count _new_count _refit_size",
)
class IncrementalTree:
    """A tree over a sliding window of examples. Each example updates its leaf's mean immediately.

    The window holds the latest `memory` examples, and at most the fraction `recent` of all examples
    so far, which suits streams whose early targets are inaccurate. Whenever the fraction `pace` of
    the window is new, the tree is refitted to it: leaf values are recomputed, and leaves with a
    significant test are split. With `revise`, a subtree whose test the window contradicts is
    regrown; without it, tests are permanent. `encode` converts a list of items to examples.
    """

    @validate_hyperparameters
    def __init__(
        self,
        bias: LanguageBias,
        encode: Callable[[Sequence[Any]], EncodedExamples],
        hyperparameters: TreeHyperparameters,
        output_count: int = 1,
        *,
        revise: bool = True,
        memory: WindowSize = 20_000,
        recent: PositiveFraction = 1.0,
        pace: PositiveFraction = 1.0,
    ) -> None:
        self.bias, self.encode, self.hyperparameters = bias, encode, hyperparameters
        self.revise, self.memory, self.recent, self.pace = revise, memory, recent, pace
        self.tree = Tree(Node(np.zeros(output_count)), bias.head)
        self._batches: deque[tuple[list[Any], Floats, Floats]] = deque()
        self._seen_count = self._window_size = self._stored_count = 0
        self._new_count = self._refit_size = 0

    def update(
        self, items: Sequence[Any], targets: ArrayLike, weights: ArrayLike | None = None
    ) -> None:
        """Learn from a batch, such as an episode."""
        rows = np.asarray(targets, float).reshape(len(items), self.tree.values.shape[1])
        example_weights = np.ones(len(items)) if weights is None else np.asarray(weights, float)
        self._store_batch(items, rows, example_weights)
        self._new_count += len(items)
        if self._new_count >= max(2 * self.hyperparameters.min_leaf, self.pace * self._refit_size):
            self.refit_tree()
        else:
            self._update_leaf_values(self.encode(items), rows, example_weights)

    def resume(self, tree: Tree, items: Sequence[Any], rows: Floats, weights: Floats) -> None:
        """Continue from `tree`, which was induced from these examples."""
        self._store_batch(items, rows, weights)
        self.tree, self._refit_size = tree, self._stored_count

    def _store_batch(self, items: Sequence[Any], rows: Floats, weights: Floats) -> None:
        self._seen_count += len(items)
        recent_count = int(self.recent * self._seen_count)
        self._window_size = min(self.memory, max(_MIN_WINDOW_SIZE, recent_count))
        indices = np.flatnonzero(weights)[-self._window_size :]
        retained = [items[index] for index in indices.tolist()]
        self._batches.append((retained, rows[indices], weights[indices]))
        self._stored_count += len(indices)
        while self._stored_count - len(self._batches[0][0]) >= self._window_size:
            self._stored_count -= len(self._batches.popleft()[0])

    def _update_leaf_values(self, examples: EncodedExamples, rows: Floats, weights: Floats) -> None:
        tree = self.tree
        leaves = tree.apply(examples)
        added_weights = np.bincount(leaves, weights, len(tree.nodes))
        totals = np.zeros_like(tree.values)
        np.add.at(totals, leaves, rows * weights[:, None])
        reached = np.flatnonzero(added_weights)
        nodes = [tree.nodes[index] for index in reached]
        total_weights = np.array([node.weight for node in nodes]) + added_weights[reached]
        errors = totals[reached] - added_weights[reached, None] * tree.values[reached]
        tree.values[reached] += errors / total_weights[:, None]
        updates = zip(nodes, tree.values[reached], total_weights.tolist(), strict=True)
        for node, value, weight in updates:
            node.value, node.weight = value, weight

    def get_window(self) -> tuple[list[Any], Floats, Floats]:
        """Return the items, target rows and weights of the window's examples, oldest first."""
        if not self._batches:
            return [], self.tree.values[:0], np.zeros(0)
        batches, *columns = zip(*self._batches, strict=True)
        targets, weights = (np.concatenate(column)[-self._window_size :] for column in columns)
        return [*chain.from_iterable(batches)][-self._window_size :], targets, weights

    def refit_tree(self) -> None:
        """Extend the tree, and revise it if `revise` is set, using the window's examples."""
        self._new_count, self._refit_size = 0, min(self._stored_count, self._window_size)
        if not self._stored_count:
            return
        items, targets, weights = self.get_window()
        builder = TreeBuilder(self.bias, self.encode(items), self.hyperparameters)
        self.tree = builder.grow(targets, weights, self.tree, self.revise)

"""Gradient boosting of first-order trees (Friedman 2001; Natarajan et al. 2012)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy.special import softmax

from rrl.ilp.facts import EncodedExamples
from rrl.ilp.induction import TreeBuilder
from rrl.ilp.nodes import Floats, Tree, TreeRouter
from rrl.storage.schema import checkpointed

_BATCH_SIZE = 4096  # examples routed at a time, which bounds memory

# Maps targets and scores to the negative gradient and the diagonal Hessian of the loss.
type Loss = Callable[[Floats, Floats], tuple[Floats, Floats]]


@checkpointed("ensemble", "start trees")
@dataclass(frozen=True, eq=False)
class Ensemble:
    """An additive model: the initial score `start` plus the prediction of each tree."""

    start: Floats
    trees: list[Tree]

    @cached_property
    def _router_and_values(self) -> tuple[TreeRouter, Floats]:
        return TreeRouter(self.trees), np.concatenate([tree.values for tree in self.trees]).T

    def predict(self, examples: EncodedExamples) -> Floats:
        scores = np.tile(self.start, (examples.size, 1))
        for first in range(0, examples.size if self.trees else 0, _BATCH_SIZE):
            rows, (router, values) = slice(first, first + _BATCH_SIZE), self._router_and_values
            leaves = router.find_leaves(examples.take(rows))
            scores[rows] += np.column_stack([output[leaves].sum(axis=1) for output in values])
        return scores


def compute_squared_loss(targets: Floats, scores: Floats) -> tuple[Floats, Floats]:
    return targets - scores, np.ones_like(scores)


def compute_log_loss(targets: Floats, scores: Floats) -> tuple[Floats, Floats]:
    probabilities, class_count = softmax(scores, axis=1), max(targets.shape[1], 2)
    hessians = probabilities * (1 - probabilities) * class_count / (class_count - 1)
    return targets - probabilities, hessians


def fit_ensemble(
    builder: TreeBuilder,
    targets: Floats,
    weights: Floats,
    loss: Loss,
    start: Floats,
    *,
    rounds: int,
    rate: float,
    l2: float,
) -> Ensemble:
    """Fit each tree to the negative gradient, and set its leaf values by a Newton step."""
    scores, trees = np.tile(start, (len(targets), 1)), []
    for _ in range(rounds):
        gradients, hessians = loss(targets, scores)
        tree = builder.grow(gradients, weights)
        if not tree.test_count:
            break
        leaves = tree.apply(builder.examples)
        gradient_sums, hessian_sums = np.zeros((2, *tree.values.shape))
        for output in range(targets.shape[1]):
            for sums, derivatives in ((gradient_sums, gradients), (hessian_sums, hessians)):
                sums[:, output] = np.bincount(leaves, derivatives[:, output] * weights, len(sums))
        tree.values[:] = rate * gradient_sums / (hessian_sums + l2 + 1e-12)
        for node, value in zip(tree.nodes, tree.values, strict=True):
            node.value = value
        scores += tree.values[leaves]
        trees.append(tree)
    return Ensemble(start, trees)

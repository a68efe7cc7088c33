"""Trees for samples that are too small for a significance test to have power."""

from dataclasses import replace

import numpy as np

from rrl.ilp.induction import TreeBuilder, TreeHyperparameters
from rrl.ilp.nodes import Floats, Tree

MAX_EXAMPLES = 30
_MAX_EXTRA_LEAVES = 2  # beyond one leaf for each distinct target
_MIN_STUMP_GAIN = 0.4  # as a fraction of the root's loss


def find_exact_tree(
    builder: TreeBuilder, hyperparameters: TreeHyperparameters, targets: Floats, weights: Floats
) -> Tree | None:
    """Return a tree that has no training error and is too small to have memorised noise, or None.

    It has one leaf for each distinct target, or a few more if no leaf has a single example.
    """
    if (example_count := np.count_nonzero(weights)) > MAX_EXAMPLES:
        return None
    target_count = len(np.unique(targets[weights > 0], axis=0))
    if target_count > example_count // 2 + 1:
        return None
    max_leaves = min(target_count + _MAX_EXTRA_LEAVES, hyperparameters.max_leaves or MAX_EXAMPLES)
    limits = replace(hyperparameters, max_leaves=max_leaves)
    tree = TreeBuilder(builder.bias, builder.examples, limits).grow(targets, weights)
    leaves = [node for node in tree.nodes if node.test is None]
    is_small = len(leaves) == target_count or all(leaf.count > 1 for leaf in leaves)
    return tree if is_small and not any(leaf.loss for leaf in leaves) else None


def find_dominant_stump(
    builder: TreeBuilder, hyperparameters: TreeHyperparameters, targets: Floats, weights: Floats
) -> Tree | None:
    """Return the best tree of one test if it removes much of the loss, or else None."""
    if np.count_nonzero(weights) > MAX_EXAMPLES:
        return None
    limits = replace(hyperparameters, max_leaves=min(2, hyperparameters.max_leaves or 2))
    tree = TreeBuilder(builder.bias, builder.examples, limits).grow(targets, weights)
    gain = tree.root.loss - sum(child.loss for child in tree.root.children)
    return tree if tree.test_count and gain >= _MIN_STUMP_GAIN * tree.root.loss else None

"""Bottom-up post-pruning."""

import math

import numpy as np
lazy from scipy.special import betaincinv

from rrl.ilp.criteria import Criterion
from rrl.ilp.nodes import Node, Tree


def prune_by_errors(tree: Tree, confidence: float) -> Tree:
    """Prune each subtree whose pessimistic error is no lower than a leaf's (Quinlan 1993)."""
    counts = np.array([node.count for node in tree.nodes], float)
    error_counts = counts * (1 - tree.values.max(axis=1))
    bounds = counts * betaincinv(error_counts + 1, counts - error_counts, 1 - confidence)
    errors: dict[Node, float] = {}
    for node, leaf_errors in zip(tree.nodes[::-1], bounds[::-1].tolist(), strict=True):
        subtree_errors = sum(errors[child] for child in node.children)
        if leaf_errors <= subtree_errors + 0.1:
            node.make_leaf()
        errors[node] = subtree_errors if node.children else leaf_errors
    return Tree(tree.root, tree.head)


def prune_by_evidence(tree: Tree, criterion: Criterion, candidate_count: int) -> Tree:
    """Prune subtrees that gain no more per test than the best of `candidate_count` random tests."""
    penalty = 2 * math.log(max(candidate_count, 4))
    subtrees: dict[Node, tuple[float, int]] = {}  # each subtree's total leaf loss and test count
    for node in reversed(tree.nodes):
        if node.children:
            (yes_loss, yes_tests), (no_loss, no_tests) = map(subtrees.__getitem__, node.children)
            loss, test_count = yes_loss + no_loss, yes_tests + no_tests + 1
            gain = node.loss - loss
            statistic = criterion.compute_statistic(gain, node.loss, node.count, node.weight)
            if statistic > penalty * test_count:
                subtrees[node] = loss, test_count
                continue
        node.make_leaf()
        subtrees[node] = node.loss, 0
    return Tree(tree.root, tree.head)

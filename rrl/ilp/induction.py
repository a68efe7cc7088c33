"""Top-down induction of first-order trees: TILDE (Blockeel and De Raedt 1998)."""

import heapq
from dataclasses import dataclass, fields
from functools import partial
from itertools import count
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rrl.core import hyperparameters as hp
from rrl.ilp import candidates
from rrl.ilp.bias import LanguageBias
from rrl.ilp.candidates import CandidateGroup, CoverageMatrix
from rrl.ilp.criteria import CRITERIA, CriterionName
from rrl.ilp.facts import EncodedExamples
from rrl.ilp.matcher import QueryPack
from rrl.ilp.nodes import Floats, Node, NodeTest, RowIndices, Tree
from rrl.ilp.thresholds import tune_threshold
from rrl.logic.errors import RrlError
from rrl.storage.schema import checkpointed

MAX_LITERALS = 8  # a test of this length is not extended
_MIN_LOOKAHEAD_EXAMPLES = 30  # for lookahead at a node that has no significant split
_REVISION_MARGIN = 0.8  # a test is retained while it has this fraction of the best gain


@checkpointed("tree_hyperparameters", "criterion min_leaf significance max_depth max_leaves")
@dataclass(frozen=True)
class TreeHyperparameters:
    """The split criterion and stopping rules. `significance` is a split's maximum p-value."""

    criterion: CriterionName = "variance"
    min_leaf: hp.PositiveInt = 2
    significance: hp.PositiveFraction = 0.01
    max_depth: hp.NonNegativeInt | None = None
    max_leaves: hp.PositiveInt | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            if (value := getattr(self, field.name)) is not field.default:
                hp.check_hyperparameter(field.name, value, field.type)


class _Block(NamedTuple):
    """A coverage matrix, the positions in it of a node's examples, and their summed statistics."""

    matrix: CoverageMatrix
    positions: RowIndices
    sums: Floats


@dataclass(eq=False, slots=True)
class _SearchNode:
    node: Node
    rows: RowIndices
    depth: int
    path: tuple[NodeTest, ...]  # the ancestor tests that succeeded
    blocks: list[_Block]
    unmatched: list[CandidateGroup]
    lookahead_group: CandidateGroup | None = None  # the latest group, until lookahead expands it


class _Split(NamedTuple):
    gain: float
    test: NodeTest
    coverage: NDArray[np.bool_]


def grow_tree(
    bias: LanguageBias,
    examples: EncodedExamples,
    targets: ArrayLike,
    hyperparameters: TreeHyperparameters = TreeHyperparameters(),
) -> Tree:
    """Induce a tree for `targets`, which holds a scalar or a vector for each example."""
    return TreeBuilder(bias, examples, hyperparameters).grow(targets)


class TreeBuilder:
    """Induces trees on a fixed set of examples, matching the root's candidates only once."""

    def __init__(
        self, bias: LanguageBias, examples: EncodedExamples, hyperparameters: TreeHyperparameters
    ) -> None:
        if not examples.size:
            raise RrlError("there are no examples to learn from")
        bias.adapt(examples)
        self.bias, self.examples, self.hyperparameters = bias, examples, hyperparameters
        self.criterion = CRITERIA[hyperparameters.criterion]
        self.critical_value = NormalDist().inv_cdf(hyperparameters.significance / 2) ** 2
        self.matrix = CoverageMatrix(bias, candidates.list_root_groups(bias, examples), examples)

    def grow(
        self,
        targets: ArrayLike,
        weights: ArrayLike | None = None,
        previous_tree: Tree | None = None,
        revise: bool = True,
    ) -> Tree:
        """Induce a tree, or extend the nodes of `previous_tree` in place.

        Existing tests are retained, unless `revise` is set and the examples contradict them.
        """
        size = self.examples.size
        self.targets = np.asarray(targets, float).reshape(size, -1)
        self.weights = np.ones(size) if weights is None else np.asarray(weights, float)
        # Centring the targets limits the cancellation error of the variance.
        centre = self.targets[0] if self.hyperparameters.criterion == "variance" else 0.0
        totals = (self.targets - centre) * self.weights[:, None]
        self.statistics = np.column_stack([np.ones(size), self.weights, totals])
        rows = np.flatnonzero(self.weights > 0)
        root = previous_tree.root if previous_tree else Node(self.targets[0])
        self._update_statistics(root, rows)
        block = _Block(self.matrix, rows, self.matrix.sum_statistics(rows, self.statistics[rows]))
        self._expand_tree(_SearchNode(root, rows, 0, (), [block], []), revise)
        return Tree(root, self.bias.head)

    def _expand_tree(self, first: _SearchNode, revise: bool) -> None:
        """Expand depth first, which bounds memory; with `max_leaves`, expand best first."""
        max_leaves, tiebreaker = self.hyperparameters.max_leaves, count()
        leaf_count = sum(node.test is None for node in first.node.walk())
        stack, queue = [first], list[tuple[float, int, _SearchNode, _Split]]()
        while stack or (queue and max_leaves and leaf_count < max_leaves):
            if not stack:
                _, _, current, best_split = heapq.heappop(queue)
                stack += self._apply_split(current, best_split)
                leaf_count += 1
                continue
            current = stack.pop()
            node = current.node
            if node.test is not None:
                existing = self._evaluate_test(current, node.test)
                if not (revise and self._is_contradicted(current, existing)):
                    stack += self._apply_split(current, existing)
                    continue
                leaf_count -= sum(descendant.test is not None for descendant in node.walk())
                node.make_leaf()
            split = self._find_significant_split(current)
            if split is not None and max_leaves:
                heapq.heappush(queue, (-split.gain, next(tiebreaker), current, split))
            elif split is not None:
                stack += self._apply_split(current, split)

    def _update_statistics(self, node: Node, rows: RowIndices) -> None:
        targets, weights = self.targets[rows], self.weights[rows]
        node.count, node.weight = len(rows), float(weights.sum())
        if (targets == targets[0]).all():
            node.value, node.loss = targets[0].copy(), 0.0
        else:
            node.value = weights @ targets / node.weight
            node.loss = self.criterion.compute_loss(targets, weights, node.value)

    def _can_split(self, current: _SearchNode) -> bool:
        node, limits = current.node, self.hyperparameters
        is_within_depth = limits.max_depth is None or current.depth < limits.max_depth
        return is_within_depth and node.loss > 0 and node.count >= 2 * limits.min_leaf

    def _is_significant(self, node: Node, gain: float, loss: float) -> bool:
        if gain <= 1e-10 * node.loss or loss <= 0:
            return False
        statistic = self.criterion.compute_statistic(gain, loss, node.count, node.weight)
        return statistic >= self.critical_value

    def _is_contradicted(self, current: _SearchNode, existing: _Split) -> bool:
        """Whether another test is significantly better, or the branches no longer differ."""
        node, yes = current.node, int(existing.coverage.sum())
        best = self._find_best_split(current) if self._can_split(current) else None
        if best is not None and existing.gain < _REVISION_MARGIN * best.gain:
            return self._is_significant(node, best.gain - existing.gain, node.loss - existing.gain)
        has_enough_examples = min(yes, node.count - yes) >= self.hyperparameters.min_leaf
        return has_enough_examples and not self._is_significant(node, 2 * existing.gain, node.loss)

    def _find_significant_split(self, current: _SearchNode) -> _Split | None:
        node = current.node
        while self._can_split(current):
            split = self._find_best_split(current)
            if split is not None and self._is_significant(node, split.gain, node.loss):
                return split
            group, current.lookahead_group = current.lookahead_group, None
            if group is None or node.count < _MIN_LOOKAHEAD_EXAMPLES:
                break
            examples = self.examples.take(current.rows)
            current.unmatched += candidates.generate_lookahead_groups(self.bias, group, examples)
        return None

    def _find_best_split(self, current: _SearchNode) -> _Split | None:
        statistics = self.statistics[current.rows]
        if current.unmatched:
            matrix = CoverageMatrix(self.bias, current.unmatched, self.examples.take(current.rows))
            positions = np.arange(len(current.rows))
            sums = matrix.sum_statistics(positions, statistics)
            current.blocks.append(_Block(matrix, positions, sums))
            current.unmatched = []
        total, min_leaf = statistics.sum(axis=0)[:, None], self.hyperparameters.min_leaf
        yes = np.concatenate([block.sums for block in current.blocks], axis=1)
        usable = np.flatnonzero((yes[0] >= min_leaf) & (yes[0] <= total[0] - min_leaf))
        if not len(usable):
            return None
        yes = yes[:, usable]
        gains = self._compute_gains(yes, total)
        length_weights = np.concatenate([block.matrix.length_weights for block in current.blocks])
        scores = self.criterion.compute_scores(gains, yes, total - yes) * length_weights[usable]
        while (max_score := scores.max()) > 0:
            best = int(np.argmax(scores >= max_score * (1 - 1e-9)))  # rounding must not break ties
            column = int(usable[best])
            for block in current.blocks:
                if column < block.sums.shape[1]:
                    break
                column -= block.sums.shape[1]
            test = block.matrix.get_test(column)
            if self.bias.is_allowed(current.path, test):
                return _Split(gains[best], test, block.matrix.get_coverage(column, block.positions))
            scores[best] = 0
        return None

    def _compute_gains(self, yes: Floats, total: Floats) -> Floats:
        no, min_weight = total - yes, 1e-12 * total[1, 0]
        yes[1], no[1] = np.maximum(yes[1], min_weight), np.maximum(no[1], min_weight)
        return self.criterion.compute_gains(yes, no, total)

    def _evaluate_test(self, current: _SearchNode, test: NodeTest) -> _Split:
        examples = self.examples.take(current.rows)
        coverage = QueryPack(len(self.bias.head), [test.query]).match(examples).to_matrix()[0]
        statistics = self.statistics[current.rows]
        yes, total = (coverage @ statistics)[:, None], statistics.sum(axis=0)[:, None]
        gain = self._compute_gains(yes, total)[0] if 0 < yes[0, 0] < len(coverage) else 0.0
        return _Split(gain, test, coverage)

    def _apply_split(self, current: _SearchNode, split: _Split) -> list[_SearchNode]:
        """Attach the test and children to the node; return the children to expand."""
        node, (_, test, coverage) = current.node, split
        if node.test is None:
            if self.bias.is_tunable(test):
                data = self.examples.take(current.rows), self.statistics[current.rows]
                min_leaf = self.hyperparameters.min_leaf
                test, coverage = tune_threshold(test, *data, self._compute_gains, min_leaf)
            node.test, node.children = test, (Node(node.value), Node(node.value))
        yes, no = map(partial(self._make_child, current), node.children, (coverage, ~coverage))
        active = [child for child in (no, yes) if self._needs_expansion(child)]
        if active:
            # Sum the smaller branch only, and obtain the larger by subtraction.
            smaller, larger = (no, yes) if len(no.rows) < len(yes.rows) else (yes, no)
            mask, statistics = coverage == (smaller is yes), self.statistics[smaller.rows]
            for matrix, positions, total in current.blocks:
                subset, complement = positions[mask], positions[~mask]
                sums = matrix.sum_statistics(subset, statistics)
                smaller.blocks.append(_Block(matrix, subset, sums))
                larger.blocks.append(_Block(matrix, complement, total - sums))
        yes.path += (test,)
        is_extensible = yes in active and len(test.query) < MAX_LITERALS
        if is_extensible and (groups := candidates.list_child_groups(self.bias, yes.path)):
            yes.unmatched += groups
            yes.lookahead_group = groups[0] if self.bias.lookahead else None
        return active

    def _make_child(self, parent: _SearchNode, node: Node, mask: NDArray[np.bool_]) -> _SearchNode:
        rows, depth, unmatched = parent.rows[mask], parent.depth + 1, parent.unmatched[:]
        if len(rows):
            self._update_statistics(node, rows)
        return _SearchNode(node, rows, depth, parent.path, [], unmatched, parent.lookahead_group)

    def _needs_expansion(self, child: _SearchNode) -> bool:
        return len(child.rows) > 0 and (bool(child.node.children) or self._can_split(child))

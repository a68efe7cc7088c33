"""Propositional decision trees over attributes (scikit-learn), read as rules."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier

from rrl.skills.homomorphisms.policies import Indices, Mask

type Values = NDArray[np.float32]
type Rule = tuple[ThresholdTest, ...]

FOLD_COUNT = 3
_MAX_SELECTION_ROWS = 5000
_MAX_CANDIDATE_FEATURES = 12


class ThresholdTest(NamedTuple):
    column: int
    threshold: float
    is_above: bool


class TreeNode(NamedTuple):
    """The tests on the path to a node, and the weighted count of each label's examples there."""

    rule: Rule
    counts: dict[Any, float]
    is_leaf: bool

    @property
    def label(self) -> Any:
        return max(self.counts, key=self.counts.__getitem__)


def match_rule(rule: Rule, values: Values) -> Mask:
    mask = np.ones(len(values), dtype=bool)
    for column, threshold, is_above in rule:
        mask &= (values[:, column] > threshold) == is_above
    return mask


def _fit_tree(values: Values, labels: NDArray[Any], **kwargs: Any) -> DecisionTreeClassifier:
    if labels.min() == labels.max():
        kwargs = {}  # scikit-learn rejects a `class_weight` for an absent class
    tree = DecisionTreeClassifier(criterion="entropy", random_state=0, **kwargs)
    return tree.fit(np.ascontiguousarray(values), labels, check_input=False)


def grow_tree_nodes(
    values: Values, labels: NDArray[Any], columns: Sequence[int], **kwargs: Any
) -> Iterator[TreeNode]:
    """Fit a tree on `columns`, and yield its nodes in preorder. `kwargs` go to scikit-learn."""
    inputs = values[:, columns] if len(columns) else np.zeros((len(values), 1), np.float32)
    classifier = _fit_tree(inputs, labels, **kwargs)
    tree, classes = classifier.tree_, classifier.classes_.tolist()
    counts = (tree.value[:, 0] * tree.weighted_n_node_samples[:, None]).round(6).tolist()
    stack: list[tuple[int, Rule]] = [(0, ())]
    while stack:
        node, rule = stack.pop()
        left, right = tree.children_left[node], tree.children_right[node]
        yield TreeNode(rule, dict(zip(classes, counts[node], strict=True)), left < 0)
        if left >= 0:
            column, threshold = columns[tree.feature[node]], float(tree.threshold[node])
            for child, is_above in ((right, True), (left, False)):
                others = [t for t in rule if (t.column, t.is_above) != (column, is_above)]
                stack.append((child, (*others, ThresholdTest(column, threshold, is_above))))


def select_features(
    values: Values, labels: NDArray[Any], tasks: Indices, **kwargs: Any
) -> list[int]:
    """Select columns by backward elimination, cross-validated over the rows' `tasks`.

    Holding out whole tasks rejects an attribute, such as a coordinate, that fits only one task.
    """
    if not values.shape[1] or len(np.unique(labels)) < 2:
        return []
    if labels.dtype == bool:
        positive, negative = values[labels], values[~labels]
        separating = positive.min(axis=0) > negative.max(axis=0)
        separating |= positive.max(axis=0) < negative.min(axis=0)
        if separating.any():
            return [int(separating.argmax())]
    rows = np.random.default_rng(0).permutation(len(labels))[:_MAX_SELECTION_ROWS]
    values, labels = values[rows], labels[rows]
    tasks = np.unique(tasks[rows], return_inverse=True)[1]
    folds = (tasks if tasks.any() else np.arange(len(rows))) % FOLD_COUNT
    weights = kwargs.get("class_weight", {})
    costs = np.where(labels, weights[True], weights[False]) if weights else np.ones(len(labels))

    def compute_validation_cost(columns: list[int]) -> float:
        inputs, total = values[:, columns], 0.0
        for held_out in (folds == fold for fold in np.unique(folds)):
            tree = _fit_tree(inputs[~held_out], labels[~held_out], **kwargs)
            predicted = tree.predict(np.ascontiguousarray(inputs[held_out]), check_input=False)
            total += costs[held_out][predicted != labels[held_out]].sum()
        return total

    importances = _fit_tree(values, labels, **kwargs).feature_importances_
    ranking = np.argsort(-importances, kind="stable")[:_MAX_CANDIDATE_FEATURES].tolist()
    selected = [column for column in ranking if importances[column]]
    best = compute_validation_cost(selected) if selected else 0.0
    for column in selected[::-1]:
        subset = [other for other in selected if other != column]
        # The one-standard-error rule.
        if subset and (cost := compute_validation_cost(subset)) <= best + best**0.5:
            selected, best = subset, min(best, cost)
    return sorted(selected)

"""Estimators that are a single first-order tree, induced from a batch or incrementally."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from rrl.core import hyperparameters as hp
from rrl.ilp.cases import Case, convert_to_value
from rrl.ilp.criteria import CriterionName
from rrl.ilp.estimators import base
from rrl.ilp.estimators.base import Weights
from rrl.ilp.incremental import IncrementalTree, WindowSize
from rrl.ilp.induction import TreeBuilder
from rrl.ilp.nodes import Floats, Node, RowIndices, Tree
from rrl.ilp.pruning import prune_by_errors, prune_by_evidence
from rrl.ilp.small_samples import find_dominant_stump, find_exact_tree
from rrl.logic.html import render_prolog
from rrl.logic.queries import format_spaced
from rrl.logic.terms import Value

_INCREMENTAL_SIGNIFICANCE = 1e-4  # incremental induction tests leaves repeatedly and never prunes
_INCREMENTAL_MAX_LEAVES = 4096


@dataclass(repr=False, eq=False, kw_only=True)
class _SingleTree(base.RelationalEstimator):
    pruning: Literal["evidence"] | None = "evidence"
    memory: WindowSize = 20_000
    revise: bool = True

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "tree_")

    def _fit_model(self, cases: list[Case], targets: Floats, weights: Floats) -> None:
        builder = TreeBuilder(self.bias_, self._encode(cases), self._get_hyperparameters())
        tree = self._prune_tree(builder.grow(targets, weights), builder)
        if any(node.loss for node in tree.nodes if node.test is None):
            tree = (
                find_exact_tree(builder, self._get_exact_hyperparameters(), targets, weights)
                or tree
            )
        if not tree.test_count:
            limits = self._get_hyperparameters(significance=1.0)
            tree = find_dominant_stump(builder, limits, targets, weights) or tree
        self.tree_: Tree = tree
        self._reset_stream(targets.shape[1])
        self._stream.resume(tree, cases, targets, weights)  # for a later `partial_fit`

    def _prune_tree(self, tree: Tree, builder: TreeBuilder) -> Tree:
        candidate_count = len(builder.matrix.length_weights)
        return prune_by_evidence(tree, builder.criterion, candidate_count) if self.pruning else tree

    def _reset_stream(self, output_count: int) -> None:
        significance = min(self.significance or 1.0, _INCREMENTAL_SIGNIFICANCE)
        leaves = self.max_leaves or _INCREMENTAL_MAX_LEAVES
        limits = replace(self._get_hyperparameters(), significance=significance, max_leaves=leaves)
        self._stream = IncrementalTree(
            self.bias_, self._encode, limits, output_count, revise=self.revise, memory=self.memory
        )

    def _update_tree(self, cases: list[Case], targets: Floats, weights: Floats) -> Self:
        if not hasattr(self, "tree_"):
            self._reset_stream(targets.shape[1])
        if targets.shape[1] != (expected := self._stream.tree.values.shape[1]):
            raise base.DataError(f"y has {targets.shape[1]} outputs, but the tree has {expected}")
        self._stream.update(cases, targets, weights)
        self.tree_ = self._stream.tree
        return self

    def apply(self, X: Any) -> RowIndices:
        """Return the index in `tree_.nodes` of each example's leaf."""
        examples = self._encode_inputs(X)
        return self.tree_.apply(examples)

    def to_text(self, name: str = "target") -> str:
        """Return the tree in TILDE's indented layout."""
        check_is_fitted(self)
        return self._format_tree(self.tree_, name)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """Display a fitted tree in a notebook, instead of scikit-learn's parameter diagram."""
        if not hasattr(self, "tree_"):
            return dict(super()._repr_mimebundle_(**options))
        return {"text/plain": self.to_text(), "text/html": render_prolog(self.to_text())}

    def to_prolog(self, name: str = "target") -> str:
        """Return clauses for `name(Arguments..., Prediction)`. Call it with Prediction unbound."""
        check_is_fitted(self)
        return self._format_clauses(self.tree_, name, lambda leaf: f"{leaf.count} examples")


@dataclass(repr=False, eq=False, kw_only=True)
class TreeRegressor(base.RegressionTargets, _SingleTree):
    """A first-order regression tree (TILDE-RT). `docs/trees.md` explains the parameters."""

    def partial_fit(self, X: Any, y: ArrayLike, sample_weight: Weights = None) -> Self:
        """Update the tree with a batch of examples, in bounded memory."""
        cases, weights = self._prepare_batch(X, y, sample_weight, reset=not hasattr(self, "tree_"))
        return self._update_tree(cases, self._encode_targets(y), weights)

    def predict(self, X: Any) -> Floats:
        leaves = self.apply(X)
        return self._reshape_outputs(self.tree_.values[leaves])


@dataclass(repr=False, eq=False, kw_only=True)
class TreeClassifier(base.ClassificationTargets, _SingleTree):
    """A first-order decision tree (TILDE). `docs/trees.md` explains the parameters."""

    pruning: Literal["evidence", "errors"] | None = "evidence"  # type: ignore[assignment]
    criterion: CriterionName = "entropy"
    confidence: hp.PositiveFraction = 0.25  # the default of C4.5
    max_imbalance: base.Ratio | None = None
    random_state: Any = 0  # a seed for `numpy.random.default_rng`

    def _get_criterion(self) -> CriterionName:
        return self.criterion

    def _prune_tree(self, tree: Tree, builder: TreeBuilder) -> Tree:
        if self.pruning == "errors":
            return prune_by_errors(tree, self.confidence)
        return super()._prune_tree(tree, builder)

    def partial_fit(
        self, X: Any, y: ArrayLike, classes: ArrayLike | None = None, sample_weight: Weights = None
    ) -> Self:
        """Update the tree with a batch, in bounded memory. The first call needs all `classes`."""
        is_first = not hasattr(self, "tree_")
        if is_first and classes is None:
            raise base.DataError("the first call of partial_fit needs `classes`")
        cases, weights = self._prepare_batch(X, y, sample_weight, reset=is_first)
        targets = self._encode_one_hot(y, classes if is_first else None)
        if is_first:
            self._sampling_rates = np.ones(len(self.classes_))
        return self._update_tree(cases, targets, weights * (targets @ self._sampling_rates))

    def _compute_probabilities(self, class_fractions: Floats) -> Floats:
        """Correct `class_fractions` for the undersampling of the majority class."""
        odds = class_fractions / self._sampling_rates
        return odds / odds.sum(axis=-1, keepdims=True)

    def predict_proba(self, X: Any) -> Floats:
        leaves = self.apply(X)
        return self._compute_probabilities(self.tree_.values[leaves])

    def _get_leaf_outputs(self, leaf: Node) -> list[Value]:
        label = self.classes_.tolist()[int(self._compute_probabilities(leaf.value).argmax())]
        return [convert_to_value(str(label).lower() if isinstance(label, bool) else label)]

    def format_leaf(self, leaf: Node) -> str:
        label = format_spaced(self._get_leaf_outputs(leaf)[0])
        return f"[{label}] {self._compute_probabilities(leaf.value).max():.1%} of {leaf.count}"

"""Estimators that are gradient-boosted ensembles of first-order trees."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from rrl.core import hyperparameters as hp
from rrl.ilp.boosting import Ensemble, Loss, compute_log_loss, compute_squared_loss, fit_ensemble
from rrl.ilp.cases import Case
from rrl.ilp.estimators import base
from rrl.ilp.export import format_goal
from rrl.ilp.induction import TreeBuilder
from rrl.ilp.nodes import Floats, Node, Tree
from rrl.ilp.small_samples import find_dominant_stump, find_exact_tree
from rrl.logic.clauses import format_clause
from rrl.logic.terms import Var, format_term


@dataclass(repr=False, eq=False, kw_only=True)
class _BoostedTrees(base.RelationalEstimator):
    n_estimators: hp.PositiveInt = 50
    learning_rate: hp.PositiveFloat = 0.2
    max_leaves: hp.PositiveInt | None = 8
    l2: hp.NonNegativeFloat | None = None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "ensemble_")

    def _fit_ensemble(
        self, cases: list[Case], targets: Floats, weights: Floats, loss: Loss, start: Floats
    ) -> None:
        # A leaf must be able to hold just the examples that differ from the majority.
        minority_count = int((targets != np.median(targets, axis=0)).any(axis=1).sum())
        limits = self._get_hyperparameters(min_leaf=min(max(minority_count // 2, 2), 4))
        builder, l2 = TreeBuilder(self.bias_, self._encode(cases), limits), 1.0
        if find_exact_tree(builder, exact := self._get_exact_hyperparameters(), targets, weights):
            builder, l2 = TreeBuilder(self.bias_, builder.examples, exact), 0.0
        rounds, rate, weights = self.n_estimators, self.learning_rate, weights / weights.mean()
        options: Any = {"rounds": rounds, "rate": rate, "l2": l2 if self.l2 is None else self.l2}
        ensemble = fit_ensemble(builder, targets, weights, loss, start, **options)
        limits = self._get_hyperparameters(significance=1.0)
        if not ensemble.trees and find_dominant_stump(builder, limits, targets, weights):
            builder = TreeBuilder(self.bias_, builder.examples, replace(limits, max_leaves=2))
            ensemble = fit_ensemble(builder, targets, weights, loss, start, **options)
        self.ensemble_ = ensemble

    def _predict_scores(self, X: Any) -> Floats:
        examples = self._encode_inputs(X)
        return self.ensemble_.predict(examples)

    def _name_trees(self, name: str) -> list[tuple[Tree, str]]:
        check_is_fitted(self)
        return [(tree, f"{name}_{number}") for number, tree in enumerate(self.ensemble_.trees, 1)]

    def format_leaf(self, leaf: Node) -> str:
        return f"[{', '.join(f'{value:+.4g}' for value in leaf.value)}] of {leaf.count}"

    def to_text(self, name: str = "target") -> str:
        """Return the initial scores and the trees, whose leaf values are added to them."""
        trees = [self._format_tree(*pair) for pair in self._name_trees(name)]
        return "\n".join([f"start: {base.round_outputs(self.ensemble_.start)}\n", *trees])

    def to_prolog(self, name: str = "target") -> str:
        """Return clauses for `name(Arguments..., Scores...)`.

        A classifier has a score for each class, and predicts the class with the highest.
        """
        trees, start = self._name_trees(name), base.round_outputs(self.ensemble_.start)
        args = [Var(f"X{index + 1}") for index in range(len(self.bias_.head))]
        scores = [Var(f"Score{output + 1}") for output in range(len(start))]
        rows = [[Var(f"{score}_{index + 1}") for score in scores] for index in range(len(trees))]
        goals = [format_goal(pair[1], args + row) for pair, row in zip(trees, rows, strict=True)]
        for score, initial, *addends in zip(scores, start, *rows, strict=True):
            goals.append(f"{score} is {' + '.join([format_term(initial), *addends])}")
        sum_clause = format_clause(format_goal(name, args + scores), goals, multiline=True)
        return "\n".join([sum_clause + "\n", *(self._format_clauses(*pair) for pair in trees)])


@dataclass(repr=False, eq=False, kw_only=True)
class BoostedRegressor(base.RegressionTargets, _BoostedTrees):
    """Gradient-boosted first-order trees for squared error."""

    def _fit_model(self, cases: list[Case], targets: Floats, weights: Floats) -> None:
        start = np.average(targets, axis=0, weights=weights)
        self._fit_ensemble(cases, targets, weights, compute_squared_loss, start)

    def predict(self, X: Any) -> Floats:
        return self._reshape_outputs(self._predict_scores(X))


@dataclass(repr=False, eq=False, kw_only=True)
class BoostedClassifier(base.ClassificationTargets, _BoostedTrees):
    """Gradient-boosted first-order trees for log loss."""

    max_imbalance: base.Ratio | None = None
    random_state: Any = 0  # a seed for `numpy.random.default_rng`

    def _fit_model(self, cases: list[Case], targets: Floats, weights: Floats) -> None:
        start = np.log(np.maximum(np.average(targets, axis=0, weights=weights), 1e-12))
        self._fit_ensemble(cases, targets, weights, compute_log_loss, start)
        self.ensemble_ = Ensemble(start - np.log(self._sampling_rates), self.ensemble_.trees)

    def predict_proba(self, X: Any) -> Floats:
        return softmax(self._predict_scores(X), axis=1)

"""The estimators' base classes: language bias, input validation and formatting."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, fields
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from annotated_types import Ge
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from rrl.core import hyperparameters as hp
from rrl.ilp.bias import LanguageBias
from rrl.ilp.cases import Case, CaseEncoder, convert_to_cases
from rrl.ilp.criteria import CriterionName
from rrl.ilp.export import NodeFormatter, format_goal, format_tree, format_tree_clauses
from rrl.ilp.facts import EncodedExamples
from rrl.ilp.induction import TreeHyperparameters
from rrl.ilp.inference import InferredBias
from rrl.ilp.nodes import Floats, Node, RowIndices, Tree
from rrl.logic.errors import RrlError
from rrl.logic.terms import Value

type Ratio = Annotated[float, Ge(1), "a number of at least 1"]
type Weights = ArrayLike | None

# These parameters hold data, which `CaseEncoder` and `InferredBias` check as they read it.
_DATA_PARAMETERS = ("relations", "head", "constants", "background", "modes")


class DataError(RrlError, ValueError):
    """Invalid examples, targets, weights or hyperparameters of an estimator."""


@dataclass(repr=False, eq=False, kw_only=True)
class RelationalEstimator(BaseEstimator):
    """An example is a collection of ground facts. If `head` lists argument types, it is a tuple of
    arguments, such as keys into the `background` facts. A `Case` has both arguments and facts.

    `relations` holds signatures such as `"on(block, place)"`, and `constants` maps each type to the
    constants that tests may use. Both are inferred if None. `modes` overrides both, and `head`.
    """

    relations: Sequence[str] | None = None
    head: Sequence[str] = ()
    constants: Mapping[str, Sequence[Any]] | None = None
    background: Iterable[str] = ()
    modes: LanguageBias | None = None
    counts: bool = True
    lookahead: hp.NonNegativeInt = 1
    min_leaf: hp.PositiveInt | None = None
    max_depth: hp.NonNegativeInt | None = None
    max_leaves: hp.PositiveInt | None = None
    significance: hp.PositiveFraction | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags

    def with_background(self, background: Iterable[str]) -> Self:
        """Return a copy of the fitted model that uses `background`, such as a test fold's facts."""
        check_is_fitted(self)
        model = copy(self)
        model.background, model._encode = background, CaseEncoder(background)
        return model

    def _prepare_batch(
        self, X: Any, y: Any, sample_weight: Weights, reset: bool = True
    ) -> tuple[list[Case], Floats]:
        """Return the validated cases and weights. `reset` starts a new model."""
        if reset:
            self._check_hyperparameters()
            self._encode = CaseEncoder(self.background)
            options: Any = {"counts": self.counts, "lookahead": self.lookahead}
            bias = deepcopy(self.modes)
            self.bias_ = bias or InferredBias(self.head, self.relations, self.constants, **options)
        cases = convert_to_cases(X, len(self.bias_.head))
        if not cases:
            raise DataError("X has no examples")
        weights = np.ones(len(cases)) if sample_weight is None else np.array(sample_weight, float)
        if len(y) != len(cases) or weights.shape != (len(cases),):
            raise DataError(f"each of the {len(cases)} examples needs one target and one weight")
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise DataError("sample_weight must be finite, non-negative and not all 0")
        return cases, weights

    def _check_hyperparameters(self) -> None:
        try:
            for field in fields(self):
                value = getattr(self, field.name)
                if field.name not in _DATA_PARAMETERS and value is not field.default:
                    hp.check_hyperparameter(field.name, value, field.type)
        except RrlError as error:
            raise DataError(str(error)) from None

    def _get_hyperparameters(
        self, min_leaf: int = 2, significance: float = 0.05
    ) -> TreeHyperparameters:
        """The arguments are the defaults of the parameters that are None."""
        limits = self.min_leaf or min_leaf, self.significance or significance
        return TreeHyperparameters(self._get_criterion(), *limits, self.max_depth, self.max_leaves)

    def _get_criterion(self) -> CriterionName:
        return "variance"

    def _get_exact_hyperparameters(self) -> TreeHyperparameters:
        """Return hyperparameters that allow any split, except where the user has set a limit."""
        return self._get_hyperparameters(min_leaf=1, significance=1.0)

    def _encode_inputs(self, X: Any) -> EncodedExamples:
        check_is_fitted(self)
        return self._encode(convert_to_cases(X, len(self.bias_.head)))

    def format_leaf(self, leaf: Node) -> str:
        """Return the label of `leaf`: its prediction and its number of training examples."""
        return f"[{', '.join(f'{value:.5g}' for value in leaf.value)}] of {leaf.count}"

    def _get_leaf_outputs(self, leaf: Node) -> list[Value]:
        return round_outputs(leaf.value)

    def _format_tree(self, tree: Tree, name: str) -> str:
        return format_tree(tree, self.bias_.relations, partial(format_goal, name), self.format_leaf)

    def _format_clauses(self, tree: Tree, name: str, comment: NodeFormatter | None = None) -> str:
        def format_head(args: Sequence[Value], leaf: Node) -> str:
            return format_goal(name, [*args, *self._get_leaf_outputs(leaf)])

        return format_tree_clauses(tree, self.bias_.relations, format_head, comment)


def round_outputs(values: Floats) -> list[Value]:
    return [float(f"{value:.10g}") + 0.0 for value in values]  # adding 0.0 normalises -0.0


class RegressionTargets(RegressorMixin):
    """A mixin for targets that are scalars or vectors. The estimator defines `_fit_model`."""

    def fit(self, X: Any, y: ArrayLike, sample_weight: Weights = None) -> Self:
        cases, weights = self._prepare_batch(X, y, sample_weight)
        self._fit_model(cases, self._encode_targets(y), weights)
        return self

    def _encode_targets(self, y: ArrayLike) -> Floats:
        try:
            targets = np.array(y, float)
        except (TypeError, ValueError) as error:
            raise DataError(f"regression needs numbers in y: {error}") from None
        if targets.ndim not in (1, 2) or not np.isfinite(targets).all():
            raise DataError("each item of y must be a finite number or a vector of them")
        self._is_scalar = targets.ndim == 1
        return targets.reshape(len(targets), -1)

    def _reshape_outputs(self, outputs: Floats) -> Floats:
        return outputs[:, 0] if self._is_scalar else outputs


class ClassificationTargets(ClassifierMixin):
    """A mixin for targets that are class labels. The estimator defines `_fit_model`."""

    classes_: NDArray[Any]
    max_imbalance: float | None
    random_state: Any

    def fit(self, X: Any, y: ArrayLike, sample_weight: Weights = None) -> Self:
        cases, weights = self._prepare_batch(X, y, sample_weight)
        targets = self._encode_one_hot(y, y)
        rows, self._sampling_rates = self._undersample_majority(targets)
        self._fit_model([cases[row] for row in rows], targets[rows], weights[rows])
        return self

    def _encode_one_hot(self, y: ArrayLike, classes: ArrayLike | None) -> Floats:
        labels = np.asarray(y)
        if classes is not None:
            check_classification_targets(classes)
            self.classes_ = np.unique(classes)
        targets = labels.reshape(-1, 1) == self.classes_
        if labels.ndim != 1 or not targets.any(axis=1).all():
            raise DataError(f"each item of y must be one of the classes {self.classes_.tolist()}")
        return targets.astype(float)

    def _undersample_majority(self, targets: Floats) -> tuple[RowIndices, Floats]:
        """Sample the majority class down to `max_imbalance` times the size of the other classes.

        Return the retained rows, and the sampling rate of each class.
        """
        totals, is_retained = targets.sum(axis=0), np.ones(len(targets), bool)
        majority, rates = int(totals.argmax()), np.ones(len(totals))
        minority_count = len(targets) - totals[majority]
        if self.max_imbalance is not None and minority_count:
            rows = np.flatnonzero(targets[:, majority])
            shuffled = np.random.default_rng(self.random_state).permutation(rows)
            is_retained[shuffled[int(self.max_imbalance * minority_count) :]] = False
            rates[majority] = is_retained[rows].mean()
        return np.flatnonzero(is_retained), rates

    def predict(self, X: Any) -> NDArray[Any]:
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]

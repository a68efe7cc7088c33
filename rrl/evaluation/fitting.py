"""Timing, scoring and cross-validation of estimators on a dataset."""

import time
from typing import Any

import numpy as np
lazy from sklearn.metrics import roc_auc_score
lazy from sklearn.model_selection import KFold, cross_val_predict

from rrl.ilp.datasets import Dataset
from rrl.logic.errors import RrlError
lazy from rrl.ilp.estimators import TreeRegressor
lazy from rrl.ilp.estimators.base import RelationalEstimator


def measure_fit_time(model: RelationalEstimator, dataset: Dataset) -> float:
    """Fit `model`; return the elapsed seconds, including the evaluation of background rules.

    A warm-up fit loads the compiled kernels and the validators, which a process does only once.
    """
    TreeRegressor(min_leaf=1).fit([["a"], []], [0, 1])
    start_time = time.perf_counter()
    model.fit(dataset.X, dataset.y)
    return time.perf_counter() - start_time + dataset.rule_seconds


def score_model(model: RelationalEstimator, dataset: Dataset) -> dict[str, Any]:
    """Return `predictions`, `score` (accuracy or RMSE) and, for two classes, `auc`.

    Unlabelled examples are predicted but not scored.
    """
    model = model.with_background(dataset.background)
    rows = [row for row, label in enumerate(dataset.y) if label is not None]
    labels = [dataset.y[row] for row in rows]
    if dataset.regression:
        predictions = model.predict(dataset.X)
        error = np.sqrt(np.mean(np.square(predictions[rows] - labels))) if rows else None
        return {"predictions": predictions.tolist(), "score": error}
    probabilities = model.predict_proba(dataset.X)
    predictions = model.classes_[probabilities.argmax(axis=1)].tolist()
    is_correct = [str(predictions[row]) == str(dataset.y[row]) for row in rows]
    result = {"predictions": predictions, "score": np.mean(is_correct) if rows else None}
    if len(model.classes_) == 2:
        is_positive = [str(label) == str(model.classes_[1]) for label in labels]
        scores, has_both_classes = probabilities[:, 1], len(set(is_positive)) == 2
        result["probabilities"] = scores.tolist()
        result["auc"] = roc_auc_score(is_positive, scores[rows]) if has_both_classes else None
    return result


def cross_validate(
    model: RelationalEstimator, dataset: Dataset, folds: int, seed: int = 0
) -> float:
    """Return the accuracy or RMSE of the out-of-fold predictions."""
    if not 2 <= folds <= len(dataset.y):
        raise RrlError(f"folds must be from 2 to {len(dataset.y)} (the example count), not {folds}")
    y, splitter = np.array(dataset.y), KFold(folds, shuffle=True, random_state=seed)
    predicted = cross_val_predict(model, dataset.X, y, cv=splitter)
    if dataset.regression:
        return float(np.sqrt(np.mean(np.square(predicted - y))))
    return float(np.mean(predicted == y))

"""Split criteria, computed from the sufficient statistics of the two branches.

A column of statistics holds the count, the weight, and the weighted sum of each output.
"""

import math
from abc import ABC, abstractmethod
from typing import Literal

import numpy as np

from rrl.ilp.nodes import Floats


class Criterion(ABC):
    @abstractmethod
    def compute_loss(self, targets: Floats, weights: Floats, mean: Floats) -> float:
        """Return the weighted loss of predicting `mean` for `targets`."""

    @abstractmethod
    def compute_gains(self, yes: Floats, no: Floats, total: Floats) -> Floats:
        """Return each split's reduction in loss. Both branches must have positive weight."""

    @abstractmethod
    def compute_statistic(self, gain: float, loss: float, count: int, weight: float) -> float:
        """Return the likelihood-ratio statistic (about chi-squared) of `gain` out of `loss`."""

    def compute_scores(self, gains: Floats, yes: Floats, no: Floats) -> Floats:
        """Return the values by which splits are ranked."""
        return gains


class Variance(Criterion):
    """Squared error. On classes encoded one-hot it is the Gini index."""

    def compute_loss(self, targets: Floats, weights: Floats, mean: Floats) -> float:
        return float((weights @ np.square(targets - mean)).sum())

    def compute_gains(self, yes: Floats, no: Floats, total: Floats) -> Floats:
        excess = np.square(yes[2:] - yes[1] * (total[2:] / total[1])).sum(axis=0)
        return excess * total[1] / (yes[1] * no[1])

    def compute_statistic(self, gain: float, loss: float, count: int, weight: float) -> float:
        return math.inf if gain >= loss * (1 - 1e-9) else (2 - count) * math.log1p(-gain / loss)


class Entropy(Criterion):
    """Information gain, on classes encoded one-hot."""

    def compute_loss(self, targets: Floats, weights: Floats, mean: Floats) -> float:
        return float(-weights.sum() * _x_log_x(mean).sum())

    def compute_gains(self, yes: Floats, no: Floats, total: Floats) -> Floats:
        return _compute_entropy(total) - _compute_entropy(yes) - _compute_entropy(no)

    def compute_statistic(self, gain: float, loss: float, count: int, weight: float) -> float:
        return 2 * gain * count / weight


class GainRatio(Entropy):
    """The gain ratio (Quinlan 1993), among the splits of at least average gain."""

    def compute_scores(self, gains: Floats, yes: Floats, no: Floats) -> Floats:
        split_information = _x_log_x(yes[1] + no[1]) - _x_log_x(yes[1]) - _x_log_x(no[1])
        return np.where(gains >= gains.mean() * (1 - 1e-9), gains / split_information, 0.0)


def _x_log_x(values: Floats) -> Floats:
    return values * np.log(np.maximum(values, 1e-300))


def _compute_entropy(sums: Floats) -> Floats:
    return _x_log_x(sums[1]) - _x_log_x(np.maximum(sums[2:], 0)).sum(axis=0)


type CriterionName = Literal["variance", "gini", "entropy", "gain_ratio"]

CRITERIA: dict[CriterionName, Criterion] = {
    "variance": Variance(),
    "gini": Variance(),
    "entropy": Entropy(),
    "gain_ratio": GainRatio(),
}

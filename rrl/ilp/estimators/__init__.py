"""First-order trees as scikit-learn estimators."""

from rrl.ilp.cases import Case
from rrl.ilp.estimators.boosted import BoostedClassifier, BoostedRegressor
from rrl.ilp.estimators.single import TreeClassifier, TreeRegressor

__all__ = ["BoostedClassifier", "BoostedRegressor", "Case", "TreeClassifier", "TreeRegressor"]

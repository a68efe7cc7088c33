"""A Q-function that is a gradient-boosted sum of first-order trees."""

import numpy as np

from rrl.core.hyperparameters import PositiveFloat, PositiveInt, validate_hyperparameters
from rrl.ilp.boosting import Ensemble, compute_squared_loss, fit_ensemble
from rrl.ilp.induction import TreeBuilder, TreeHyperparameters
from rrl.ilp.nodes import Floats
from rrl.storage.schema import checkpointed
from rrl.values import relational
from rrl.values.background import Background
from rrl.values.relational import ActionSchema, Pairs, RelationalQ
from rrl.worlds.domain import Domain


@checkpointed("boosted_q", "trees learning_rate growth biases ensembles")
class BoostedQ(RelationalQ):
    """`update` refits the ensemble of each schema in its examples, as fitted Q iteration needs."""

    @validate_hyperparameters
    def __init__(
        self,
        domain: Domain,
        background: Background | None = None,
        *,
        trees: PositiveInt = 12,
        learning_rate: PositiveFloat = 0.7,
        max_leaves: PositiveInt | None = 8,
        min_leaf: PositiveInt = 2,
    ) -> None:
        super().__init__(domain, background)
        self.trees, self.learning_rate = trees, learning_rate
        self.growth = TreeHyperparameters(min_leaf=min_leaf, max_leaves=max_leaves)
        self.biases = {schema: self.make_bias(schema) for schema in self.actions}
        self.ensembles = {schema: Ensemble(np.zeros(1), []) for schema in self.actions}

    def predict_schema(self, schema: ActionSchema, pairs: Pairs) -> Floats:
        return self.ensembles[schema].predict(self.encode(pairs))[:, 0]

    def update_schema(self, schema: ActionSchema, pairs: Pairs, targets: Floats) -> None:
        builder = TreeBuilder(self.biases[schema], self.encode(pairs), self.growth)
        rows, weights, rate = targets[:, None], np.ones(len(pairs)), self.learning_rate
        loss, mean = compute_squared_loss, rows.mean(axis=0)
        self.ensembles[schema] = fit_ensemble(
            builder, rows, weights, loss, mean, rounds=self.trees, rate=rate, l2=0
        )

    def format_schema(self, schema: ActionSchema, digits: int) -> str:
        ensemble, bias = self.ensembles[schema], self.biases[schema]
        total, goals, text = relational.format_number(ensemble.start[0], digits), [], ""
        for index, tree in enumerate(ensemble.trees, 1):
            total += f" + Part{index}"
            goals.append(f"part_{index}(Action, Part{index})")
            text += relational.format_value_tree(f"part_{index}", schema, tree, bias, digits)
        return relational.format_estimate_clause(schema, [*goals, f"Value is {total}"]) + text

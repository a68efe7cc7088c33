"""Fitted Q iteration (Ernst, Geurts and Wehenkel, 2005), on a growing batch."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from rrl.agents.models import CountModel
from rrl.agents.td import ValueLearner
from rrl.core.hyperparameters import PositiveInt, validate_hyperparameters
from rrl.core.interfaces import Environment, Transition
from rrl.core.targets import check_target
from rrl.storage.schema import checkpointed
from rrl.values.batches import make_batch

_REFIT_RATIO = 1.2  # refitting only after the batch grows by this factor keeps the cost linear


@checkpointed("fitted_q", "iterations _model _observed_count _fitted_count")
class FittedQ(ValueLearner):
    """Each fit regresses Q on r + discount * max Q over all transitions, `iterations` times."""

    @validate_hyperparameters
    def __init__(
        self, world: Environment, seed: int = 0, *, iterations: PositiveInt = 100, **kwargs: Any
    ) -> None:
        super().__init__(world, seed, **kwargs)
        self.iterations, self._model = iterations, CountModel(world)
        self._observed_count = self._fitted_count = 0

    def observe(self, step: Transition) -> None:
        self._model.observe(step)
        self._observed_count += 1

    def end_episode(self) -> None:
        if self._observed_count > _REFIT_RATIO * self._fitted_count:
            self.fit()

    @property
    def policy(self) -> Any:
        if self._observed_count > self._fitted_count:
            self.fit()
        return super().policy

    def get_current_policy(self) -> Any:
        return super().policy  # without a fit, which would change later training

    def fit(self, transitions: Iterable[Transition] = ()) -> Self:
        """Fit to all observed transitions and to `transitions`, which may come from any policy."""
        for transition in transitions:
            self.observe(transition)
        self._fitted_count, pairs = self._observed_count, self._model.pairs
        if not pairs:
            return self
        indices: dict[Any, int] = {}  # of each successor state
        outcomes = []
        for row, pair in enumerate(pairs):
            for probability, step in self._model.outcomes(*pair):
                discount = 0.0 if step.terminated else self.discount**step.duration
                successor = 0 if step.terminated else indices.setdefault(step.state, len(indices))
                outcomes.append((row, probability, step.reward, discount, successor))
        rows, weights, rewards, discounts, successors = map(np.array, zip(*outcomes, strict=True))
        next_pairs = [(state, action) for state in indices for action in self.world.actions(state)]
        next_states = np.array([indices[state] for state, _ in next_pairs], dtype=int)
        batch, next_batch = make_batch(self.q, pairs, allocate=True), make_batch(self.q, next_pairs)
        previous_targets = np.full(len(pairs), np.nan)
        for _ in range(self.iterations):
            values = np.full(len(indices) + 1, -np.inf)
            np.maximum.at(values, next_states, next_batch.predict())
            values[values == -np.inf] = 0.0  # no legal action
            targets = np.bincount(rows, weights * (rewards + discounts * values[successors]))
            check_target(np.abs(targets).max())
            if np.allclose(previous_targets, targets, rtol=1e-9, atol=0):
                break
            batch.fit(targets)
            previous_targets = targets
        return self

"""Policies that choose by action values, with or without exploring."""

import math
from collections.abc import Sequence
from typing import Any

from numpy.random import Generator

from rrl.core.hyperparameters import (
    NonNegativeFloat,
    PositiveFloat,
    Probability,
    validate_hyperparameters,
)
from rrl.core.interfaces import Policy, QFunction


class Uniform(Policy):
    """Every legal action is as likely as any other."""

    def probabilities(self, state: Any, actions: Sequence[Any]) -> list[float]:
        return [1 / len(actions)] * len(actions)


class EpsilonGreedy(Policy):
    """A best action, ties broken uniformly; with probability `epsilon`, any action.

    Each episode multiplies `epsilon` by `decay`, down to `floor`.
    """

    @validate_hyperparameters
    def __init__(
        self,
        q: QFunction,
        epsilon: Probability = 0.1,
        decay: Probability = 1.0,
        floor: Probability = 0.0,
    ) -> None:
        self.q = q
        self.epsilon = epsilon
        self.decay = decay
        self.floor = floor

    def begin(self, state: Any) -> None:
        self.epsilon = max(self.floor, self.epsilon * self.decay)

    def choose(self, state: Any, actions: Sequence[Any], rng: Generator) -> Any:
        if self.epsilon and rng.random() < self.epsilon:
            return actions[int(rng.random() * len(actions))]
        values = list(self.q.values(state, actions))
        best = max(values)
        if values.count(best) == 1:
            return actions[values.index(best)]
        tied = [index for index, value in enumerate(values) if value == best]
        return actions[tied[int(rng.random() * len(tied))]]

    def probabilities(self, state: Any, actions: Sequence[Any]) -> list[float]:
        values = list(self.q.values(state, actions))
        best = max(values)
        exploring = self.epsilon / len(values)
        greedy = exploring + (1 - self.epsilon) / values.count(best)
        return [greedy if value == best else exploring for value in values]


class Boltzmann(Policy):
    """Probabilities in proportion to exp(value / temperature).

    Each episode multiplies `temperature` by `decay`, down to `floor`.
    """

    @validate_hyperparameters
    def __init__(
        self,
        q: QFunction,
        temperature: PositiveFloat = 1.0,
        decay: Probability = 1.0,
        floor: NonNegativeFloat = 1e-9,
    ) -> None:
        self.q = q
        self.temperature = temperature
        self.decay = decay
        self.floor = floor

    def begin(self, state: Any) -> None:
        self.temperature = max(self.floor, self.temperature * self.decay)

    def probabilities(self, state: Any, actions: Sequence[Any]) -> list[float]:
        values = self.q.values(state, actions)
        best = max(values)
        weights = [math.exp((value - best) / self.temperature) for value in values]
        total = sum(weights)
        return [weight / total for weight in weights]

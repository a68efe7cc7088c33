"""Models learned from experience. They satisfy `Model`, so the planners accept them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from numpy.random import Generator

from rrl.core.hyperparameters import PositiveFloat, PositiveInt, validate_hyperparameters
from rrl.core.interfaces import Environment, Step, Transition, sample_index
from rrl.logic.errors import RrlError
from rrl.storage.schema import checkpointed
from rrl.values.features import make_features
from rrl.values.instances import NeighbourIndex


def is_continuous(world: object) -> bool:
    """Whether states never recur. An environment says so with a true `continuous`."""
    return bool(getattr(world, "continuous", False))


def require_discrete_states(world: object, method: str, alternative: str) -> None:
    """Reject continuous states for a `method` that learns only from repeated visits."""
    if is_continuous(world):
        raise RrlError(f"{method} doesn't support continuous states. Use {alternative}.")


class LearnedModel(ABC):
    """A model estimated from transitions. Only actions that were observed are legal in it."""

    def __init__(self, world: Environment) -> None:
        self.world, self.discount = world, world.discount
        self.pairs: list[tuple[Any, Any]] = []  # the stored (state, action) pairs

    @abstractmethod
    def observe(self, step: Transition) -> None: ...

    @abstractmethod
    def outcomes(self, state: Any, action: Any) -> Sequence[tuple[float, Step]]: ...

    def sample_transition(self, rng: Generator) -> Transition:
        """Draw a stored pair uniformly, and then one of its outcomes."""
        state, action = self.pairs[int(rng.random() * len(self.pairs))]
        outcomes = self.outcomes(state, action)
        index = sample_index([p for p, _ in outcomes], rng) if len(outcomes) > 1 else 0
        next_state, reward, terminated, _, duration = outcomes[index][1]
        return Transition(state, action, reward, next_state, terminated, False, duration)


@checkpointed("count_model", "world discount pairs _counts")
class CountModel(LearnedModel):
    """The maximum-likelihood model: an outcome's probability is its relative frequency."""

    def __init__(self, world: Environment) -> None:
        super().__init__(world)
        self._counts: dict[tuple[Any, Any], dict[Step, int]] = {}

    def observe(self, step: Transition) -> None:
        pair, outcome = (step.state, step.action), _get_outcome(step)
        if (counts := self._counts.get(pair)) is None:
            self.pairs.append(pair)
            counts = self._counts[pair] = {}
        counts[outcome] = counts.get(outcome, 0) + 1

    def count_visits(self, state: Any, action: Any) -> int:
        return sum(self._counts.get((state, action), {}).values())

    def actions(self, state: Any) -> Sequence[Any]:
        return [action for action in self.world.actions(state) if (state, action) in self._counts]

    def outcomes(self, state: Any, action: Any) -> Sequence[tuple[float, Step]]:
        counts = self._counts[state, action]
        total = sum(counts.values())
        return [(count / total, outcome) for outcome, count in counts.items()]


@checkpointed("instance_model", "world discount pairs _features _index_args _instances")
class InstanceModel(LearnedModel):
    """An action has the outcomes that it had in the nearest stored states (Ormoneit and Sen).

    An instance is stored unless `neighbours` instances of its action lie within `radius`, or
    `capacity` is reached. Outcomes are stored states, so the reachable state set is finite.
    """

    @validate_hyperparameters
    def __init__(
        self,
        world: Environment,
        neighbours: PositiveInt = 3,
        radius: PositiveFloat = 0.01,
        capacity: PositiveInt = 20_000,
    ) -> None:
        super().__init__(world)
        self._features = make_features(world)
        self._index_args = self._features.size, neighbours, radius, capacity
        self._instances: dict[Any, tuple[NeighbourIndex, list[Step]]] = {}

    def observe(self, step: Transition) -> None:
        if step.action not in self._instances:
            self._instances[step.action] = NeighbourIndex(*self._index_args), []
        points, outcomes = self._instances[step.action]
        vector = self._features(step.state)
        neighbour_count = sum(distance <= 1 for distance in points.find_nearest(vector)[1])
        if neighbour_count < points.neighbours and points.count < points.capacity:
            points.add(vector)
            outcomes.append(_get_outcome(step))
            self.pairs.append((step.state, step.action))

    def actions(self, state: Any) -> Sequence[Any]:
        return [action for action in self.world.actions(state) if action in self._instances]

    def outcomes(self, state: Any, action: Any) -> Sequence[tuple[float, Step]]:
        points, outcomes = self._instances[action]
        probabilities: dict[Step, float] = {}
        for index, weight in points.find_nearest(self._features(state))[0]:
            probabilities[outcomes[index]] = probabilities.get(outcomes[index], 0.0) + weight
        return [(probability, outcome) for outcome, probability in probabilities.items()]


def _get_outcome(step: Transition) -> Step:
    return Step(step.next_state, step.reward, step.terminated, False, step.duration)

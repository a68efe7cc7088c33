"""Instance-based approximation: kernel regression over the nearest stored states."""

from dataclasses import asdict
from functools import cached_property
from typing import Any, Self

import numpy as np

from rrl.core.hyperparameters import PositiveFloat, PositiveInt, validate_hyperparameters
from rrl.storage.schema import checkpointed
from rrl.values.features import deserialize_features, make_features
from rrl.values.table import Basis, LinearTable

_MAX_CACHED_STATES = 1000


@checkpointed("neighbour_index", "neighbours radius capacity count _vectors _squared_norms")
class NeighbourIndex:
    """A growing set of vectors, searched by brute force. Callers enforce `capacity`."""

    def __init__(self, size: int, neighbours: int, radius: float, capacity: int) -> None:
        self.neighbours, self.radius, self.capacity = neighbours, radius, capacity
        self.count = 0
        self._vectors, self._squared_norms = np.zeros((64, size)), np.zeros(64)

    @property
    def vectors(self) -> np.ndarray:
        return self._vectors[: self.count]

    def add(self, vector: np.ndarray) -> None:
        if self.count == len(self._vectors):
            self._vectors = np.concatenate([self._vectors, self._vectors])
            self._squared_norms = np.concatenate([self._squared_norms, self._squared_norms])
        self._vectors[self.count], self._squared_norms[self.count] = vector, vector @ vector
        self.count += 1

    def find_nearest(self, vector: np.ndarray) -> tuple[Basis, list[float]]:
        """Return the neighbours' indices with Gaussian weights, and their distances in radii."""
        if not self.count:
            return [], []
        squares = self._squared_norms[: self.count] - self.vectors @ (2 * vector)
        indices = squares.argpartition(min(self.neighbours, self.count) - 1)[: self.neighbours]
        squares = np.maximum(squares[indices] + vector @ vector, 0) / self.radius**2
        weights = np.exp((squares.min() - squares) / 2)
        pairs = zip(indices.tolist(), (weights / weights.sum()).tolist(), strict=True)
        return [pair for pair in pairs if pair[1] > 1e-9], np.sqrt(squares).tolist()


@checkpointed("instances", "features points")
class Instances(LinearTable):
    """A value is the kernel-weighted mean over the nearest stored states.

    An update stores its state only if none lies within `radius`, in the units of the features,
    and fewer than `capacity` are stored. A new instance is initialised to the current estimate.
    """

    @validate_hyperparameters
    def __init__(
        self,
        world: object,
        neighbours: PositiveInt = 6,
        radius: PositiveFloat = 0.05,
        capacity: PositiveInt = 10_000,
        step_size: PositiveFloat | None = 0.3,
        initial: float = 0.0,
    ) -> None:
        # Validating the default `step_size` again in `Table` would import Pydantic on loading.
        super().__init__(initial=initial)
        self.step_size, self.features = step_size, make_features(world)
        self.points = NeighbourIndex(self.features.size, neighbours, radius, capacity)

    @cached_property
    def _cache(self) -> dict[Any, tuple[Basis, list[float]]]:
        return {}

    def compute_basis(self, state: Any, allocate: bool = False) -> Basis:
        points = self.points
        if state not in self._cache:
            if len(self._cache) > _MAX_CACHED_STATES:
                self._cache.clear()
            self._cache[state] = points.find_nearest(self.features(state))
        basis, distances = self._cache[state]
        if not (allocate and min(distances, default=2) > 1 and points.count < points.capacity):
            return basis
        actions = list({a: None for key, _ in basis for a in self.rows.get(key, ())})
        self.rows[points.count] = dict(zip(actions, self.values(state, actions), strict=True))
        points.add(self.features(state))
        self._cache.clear()
        return self.compute_basis(state)

    def to_data(self) -> dict[str, Any]:
        points = self.points
        shape = points.neighbours, points.radius, points.capacity
        data = {"features": asdict(self.features), "shape": shape}
        return data | {"points": points.vectors.tolist()} | super().to_data()

    @classmethod
    def from_data(cls, data: dict[str, Any], *args: Any) -> Self:
        instances = super().from_data(data, deserialize_features(data["features"]), *data["shape"])
        for vector in data["points"]:
            instances.points.add(np.array(vector, dtype=float))
        return instances

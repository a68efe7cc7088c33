"""A feed-forward network with one output for each action (Ponsen et al., Figure 15b)."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np

from rrl.core.hyperparameters import PositiveFloat, PositiveInt, validate_hyperparameters
from rrl.core.interfaces import EligibilityTraces, Example, QFunction
from rrl.storage.schema import checkpointed
from rrl.values.features import deserialize_features, make_features

_HIDDEN_FRACTION = 0.2  # of each correction; the output weights make the remainder


@checkpointed("network", "features step_size hidden outputs")
class Network(QFunction):
    """One hidden layer of sine units, trained by backpropagation.

    With sigmoid or rectified units each update changes all states' values, and interferes with
    earlier updates; sines confine it to about 1 / `sharpness` of the variables' range. Each step is
    divided by the squared norm of its gradient, so `step_size` is the fraction of the error that it
    removes, as in a table. An action's output weights are created, as zeros, at its first update.
    """

    @validate_hyperparameters
    def __init__(
        self,
        world: object,
        hidden: PositiveInt = 128,
        sharpness: float = 10.0,
        step_size: PositiveFloat = 0.5,
        seed: int = 0,
    ) -> None:
        self.features, self.step_size = make_features(world), step_size
        rng, size = np.random.default_rng(seed), self.features.size
        weights = rng.normal(scale=sharpness / np.sqrt(size), size=(hidden, size))
        self.hidden = np.column_stack([weights, rng.uniform(0, 2 * np.pi, hidden)])
        self.outputs: dict[Any, np.ndarray] = {}

    def compute_inputs(self, state: Any) -> np.ndarray:
        return np.concatenate([self.features(state), (1.0,)])

    def values(self, state: Any, actions: Sequence[Any]) -> list[float]:
        activations = np.sin(self.hidden @ self.compute_inputs(state))
        return [float(self.outputs[a] @ activations) if a in self.outputs else 0.0 for a in actions]

    def compute_gradient(self, state: Any, action: Any) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the value, and the steps of the hidden and output weights that raise it by 1."""
        inputs = self.compute_inputs(state)
        preactivations = self.hidden @ inputs
        activations = np.sin(preactivations)
        if action not in self.outputs:
            self.outputs[action] = np.zeros(len(activations))
        output_weights = self.outputs[action]
        deltas = output_weights * np.cos(preactivations)
        squared_norm = activations @ activations + 1e-9
        deltas *= _HIDDEN_FRACTION / ((deltas @ deltas) * (inputs @ inputs) + squared_norm)
        output_step = activations * ((1 - _HIDDEN_FRACTION) / squared_norm)
        return float(output_weights @ activations), np.outer(deltas, inputs), output_step

    def update(self, examples: Sequence[Example]) -> None:
        for state, action, target in examples:
            value, hidden_step, output_step = self.compute_gradient(state, action)
            change = self.step_size * (target - value)
            self.hidden += change * hidden_step
            self.outputs[action] += change * output_step

    def make_traces(self) -> EligibilityTraces:
        return _AccumulatingTraces(self)

    def to_data(self) -> dict[str, Any]:
        outputs = [(action, weights.tolist()) for action, weights in self.outputs.items()]
        layers = {"hidden": self.hidden.tolist(), "outputs": outputs}
        return {"features": asdict(self.features), "step_size": self.step_size, **layers}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        network = cls(deserialize_features(data["features"]), step_size=data["step_size"])
        width = len(data["hidden"])
        network.hidden = np.array(data["hidden"], float).reshape(width, network.features.size + 1)
        network.outputs = {a: np.array(row, float).reshape(width) for a, row in data["outputs"]}
        return network


class _AccumulatingTraces(EligibilityTraces):
    """Each step is divided by the trace's effective length, which would otherwise multiply it."""

    def __init__(self, network: Network) -> None:
        self._network, self._length = network, 0.0
        self._hidden = np.zeros_like(network.hidden)
        self._outputs: dict[Any, np.ndarray] = {}

    def mark(self, state: Any, action: Any) -> None:
        _, hidden_step, output_step = self._network.compute_gradient(state, action)
        self._hidden += hidden_step
        self._outputs[action] = self._outputs.get(action, 0.0) + output_step
        self._length += 1

    def learn(self, error: float) -> None:
        change = self._network.step_size * error / self._length
        self._network.hidden += change * self._hidden
        for action, trace in self._outputs.items():
            self._network.outputs[action] += change * trace

    def decay(self, factor: float) -> None:
        self._hidden *= factor
        self._outputs = {a: trace * factor for a, trace in self._outputs.items() if factor}
        self._length *= factor

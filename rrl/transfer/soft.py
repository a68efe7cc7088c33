"""Soft homomorphisms (Sorg and Singh, 2009): a state maps to a distribution over images."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from operator import mul
from typing import Any

from rrl.core.hyperparameters import NonNegativeFloat, validate_hyperparameters
from rrl.core.interfaces import EligibilityTraces, Environment, Example, QFunction
from rrl.logic.errors import RrlError
from rrl.skills.mapping import Mapping
from rrl.storage.schema import checkpointed
from rrl.transfer.reuse import SourceValues
from rrl.values.table import Table

_SCALE_WINDOW = 1000  # updates
_MAX_CACHED_STATES = 8


@checkpointed(
    "soft_homomorphism",
    "own _sources world rate relative _by_state _logits _indices _scale _update_count",
)
class SoftHomomorphism(QFunction):
    """Q(s, a) = own(s, a) + the sum over mappings k of P(k | s) source(h_k(s), g_k(a)).

    The survey only outlines the method. Here a state's possible images are those under the
    candidate `mappings`. A homomorphism preserves values, so P is a softmax trained by gradient
    descent on the squared TD error. P is the same in all states, unless `logits` is an approximator
    over the target's states. With `rate=0`, P is uniform over the mappings; otherwise it includes
    the outcome "no image", initially with probability 1/2.

    Returns usually have different offsets in two tasks, so if `relative`, the source's values are
    centred on their mean in each state.
    """

    @validate_hyperparameters
    def __init__(
        self,
        world: Environment,
        source: QFunction,
        mappings: Iterable[Mapping],
        own: QFunction,
        *,
        rate: NonNegativeFloat = 0.05,
        relative: bool = True,
        logits: QFunction | None = None,
    ) -> None:
        self.own, self.world, self.rate, self.relative = own, world, rate, relative
        self._sources = [SourceValues(source, mapping, own) for mapping in mappings]
        if not self._sources:
            raise RrlError("mappings is empty; give at least one candidate mapping")
        self._by_state, self._logits = logits is not None, Table(1.0) if logits is None else logits
        self._indices, self._scale, self._update_count = range(len(self._sources)), 0.0, 0

    @property
    def make_traces(self) -> Callable[[], EligibilityTraces]:
        """Raises AttributeError if `own` has no eligibility traces."""
        make_traces = self.own.make_traces  # type: ignore[attr-defined]
        return lambda: _SoftTraces(self, make_traces())

    @cached_property
    def _cache(self) -> dict[Any, dict[Any, Sequence[float]]]:
        return {}

    def probabilities(self, state: Any) -> list[float]:
        """Return P(k | state) for each mapping. The remainder is the probability of no image."""
        count = len(self._sources)
        if not self.rate:
            return [1 / count] * count
        logits = self._logits.values(state if self._by_state else None, self._indices)
        max_logit = max(*logits, 0.0)
        weights = [math.exp(logit - max_logit) for logit in logits]
        total = sum(weights) + count * math.exp(-max_logit)
        return [weight / total for weight in weights]

    def _get_source_values(self, state: Any) -> dict[Any, Sequence[float]]:
        """Indexed by action and mapping. Cached: a learner evaluates each state several times."""
        if state not in self._cache:
            if len(self._cache) > _MAX_CACHED_STATES:
                self._cache.clear()
            actions, rows = self.world.actions(state), []
            for source in self._sources:
                values = source(state, actions)
                mean = sum(values.values()) / len(values) if self.relative and values else 0.0
                rows.append([values.get(action, mean) - mean for action in actions])
            self._cache[state] = dict(zip(actions, zip(*rows, strict=True), strict=True))
        return self._cache[state]

    def values(self, state: Any, actions: Sequence[Any]) -> list[float]:
        probabilities, source = self.probabilities(state), self._get_source_values(state)
        residuals = zip(actions, self.own.values(state, actions), strict=True)
        return [value + _dot(probabilities, source[action]) for action, value in residuals]

    def update(self, examples: Sequence[Example]) -> None:
        for state, action, target in examples:
            bias = _dot(self.probabilities(state), self._get_source_values(state)[action])
            self.update_logits(state, action, target - bias - self.own.values(state, (action,))[0])
            self.own.update((Example(state, action, target - bias),))

    def update_logits(self, state: Any, action: Any, error: float) -> None:
        """Raise the probability of the images that would have reduced the TD `error`."""
        if not self.rate:
            return
        # Each logit's natural gradient, relative to that of "no image", whose value is 0.
        gradients = [error * value for value in self._get_source_values(state)[action]]
        # Normalising by recent gradients makes `rate` independent of the rewards' units.
        self._update_count = min(self._update_count + 1, _SCALE_WINDOW)
        self._scale += (max(g * g for g in gradients) - self._scale) / self._update_count
        if self._scale:
            key, step_size = state if self._by_state else None, self.rate / math.sqrt(self._scale)
            rows = enumerate(zip(self._logits.values(key, self._indices), gradients, strict=True))
            self._logits.update([Example(key, k, logit + step_size * g) for k, (logit, g) in rows])


def _dot(probabilities: Sequence[float], values: Sequence[float]) -> float:
    return float(sum(map(mul, probabilities, values)))


class _SoftTraces(EligibilityTraces):
    """Traces for the residual Q-function. The logits learn from the latest step only."""

    def __init__(self, q: SoftHomomorphism, traces: EligibilityTraces) -> None:
        self._q, self._traces = q, traces

    def mark(self, state: Any, action: Any) -> None:
        self._latest = state, action
        self._traces.mark(state, action)

    def learn(self, error: float) -> None:
        self._traces.learn(error)
        self._q.update_logits(*self._latest, error)

    def decay(self, factor: float) -> None:
        self._traces.decay(factor)

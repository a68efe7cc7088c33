"""Q-value reuse (Taylor, Stone and Liu, 2007; Ponsen et al., section 8.2)."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from rrl.core.interfaces import EligibilityTraces, Example, Policy, QFunction
from rrl.logic.errors import RrlError
from rrl.skills.mapping import Mapping
from rrl.storage.schema import checkpointed
from rrl.transfer.mapping import TaskMapping
from rrl.transfer.tasks import Task
from rrl.values.features import ScaledFeatures

_MAX_CACHED_STATES = 32


@checkpointed("biased_q_function", "residual")
class BiasedQFunction(QFunction):
    """The sum of a fixed bias and a learned Q-function, `residual`."""

    def __init__(self, residual: QFunction) -> None:
        self.residual = residual

    @property
    def make_traces(self) -> Callable[[], EligibilityTraces]:
        """Raises AttributeError if `residual` has no eligibility traces."""
        return self.residual.make_traces  # type: ignore[attr-defined]

    @cached_property
    def _cache(self) -> dict[Any, dict[Any, float]]:
        return {}

    @abstractmethod
    def compute_bias(self, state: Any, actions: Sequence[Any]) -> Sequence[float]:
        """Return a fixed value for each action."""

    def _get_bias(self, state: Any, actions: Sequence[Any]) -> dict[Any, float]:
        """Cached, because a TD learner evaluates each state three times."""
        if len(self._cache) > _MAX_CACHED_STATES:
            self._cache.clear()
        bias = self._cache.setdefault(state, {})
        if missing := [action for action in actions if action not in bias]:
            bias.update(zip(missing, self.compute_bias(state, missing), strict=True))
        return bias

    def values(self, state: Any, actions: Sequence[Any]) -> list[float]:
        bias, residuals = self._get_bias(state, actions), self.residual.values(state, actions)
        return [bias[action] + value for action, value in zip(actions, residuals, strict=True)]

    def update(self, examples: Sequence[Example]) -> None:
        residuals = [Example(s, a, value - self._get_bias(s, (a,))[a]) for s, a, value in examples]
        self.residual.update(residuals)


@checkpointed("source_values", "source mapping")
class SourceValues(Policy):
    """A source's Q-function under a mapping. As a policy, it is greedy over the mapped actions."""

    def __init__(self, source: QFunction, mapping: Mapping, residual: QFunction | None = None):
        """`residual` is the target's Q-function, if any, and is only checked against `mapping`."""
        self.source, self.mapping = source, mapping
        if isinstance(mapping, TaskMapping):
            check_state_size(source, mapping.source)
            check_state_size(residual, mapping.target)

    def __call__(self, state: Any, actions: Sequence[Any]) -> dict[Any, float]:
        """Return source(h(s), g(a)) for each action that has an image."""
        source, mapping = self.source, self.mapping
        if (source_state := mapping.state(state)) is None:
            return {}
        images = {a: image for a in actions if (image := mapping.action(state, a)) is not None}
        values = dict(zip(images, source.values(source_state, list(images.values())), strict=True))
        if isinstance(mapping, TaskMapping):
            for action in filter(images.__contains__, mapping.action_indices):
                (values[action],) = source.values(mapping.state(state, action), (images[action],))
        return values

    def probabilities(self, state: Any, actions: Sequence[Any]) -> list[float]:
        values = self(state, actions)
        best_action = max(values, key=values.__getitem__, default=None)
        return [float(action == best_action) for action in actions]


@checkpointed("q_value_reuse", "_source")
class QValueReuse(BiasedQFunction):
    """Q(s, a) = source(h(s), g(a)) + residual(s, a). `source` is any Q-function, and is fixed.

    The source contributes 0 for a state or action that has no image.
    """

    def __init__(self, source: QFunction, mapping: Mapping, residual: QFunction) -> None:
        super().__init__(residual)
        self._source = SourceValues(source, mapping, residual)

    def compute_bias(self, state: Any, actions: Sequence[Any]) -> list[float]:
        values = self._source(state, actions)
        return [values.get(action, 0.0) for action in actions]


def check_state_size(q: QFunction | None, task: Task) -> None:
    """Raise RrlError if `q` is an approximator for states of a different length than `task`'s."""
    features = getattr(q, "features", None)
    if isinstance(features, ScaledFeatures) and features.size != len(task.variables):
        raise RrlError(
            f"this {type(q).__name__} doesn't fit {task.name}: it was made for {features.size} "
            f"state variables, not {len(task.variables)}"
        )

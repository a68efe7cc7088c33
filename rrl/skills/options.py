"""The semi-Markov decision process (SMDP) whose actions are primitive actions and option calls."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.random import Generator

from rrl.core.hyperparameters import PositiveInt, validate_hyperparameters
from rrl.core.interfaces import Environment, GoalTransition, Step, Transition
from rrl.logic.errors import RrlError
from rrl.policies.options import MAX_OPTION_STEPS, Option, OptionExecution

_MAX_CACHED_STATES = 100_000


@dataclass(frozen=True)
class FunctionOption(Option):
    """An option without parameters, defined by three functions of the state."""

    name: Hashable
    start: Callable[[Any], bool]
    policy: Callable[[Any], Any]
    end: Callable[[Any], bool]

    def list_calls(self, state: Any) -> Sequence[Any]:
        return (self.name,) if self.start(state) and not self.end(state) else ()

    def select_action(self, call: Any, state: Any) -> Any:
        return None if self.end(state) else self.policy(state)


class OptionWorld:
    """An Environment whose actions are those of `world` and the calls of `options`.

    A call is interrupted after `max_steps` steps. Other attributes are forwarded to `world`.
    """

    last_transitions: list[Transition]  # the primitive steps of the latest `step`

    @validate_hyperparameters
    def __init__(
        self,
        world: Environment,
        options: Iterable[Option],
        max_steps: PositiveInt = MAX_OPTION_STEPS,
    ) -> None:
        self.world = world
        self.options = list(options)
        self.max_steps = max_steps
        self.discount = world.discount
        self._cache: dict[Any, tuple[Sequence[Any], dict[Any, Option]]] = {}
        self._rng = np.random.default_rng(0)

    def __getattr__(self, name: str) -> Any:
        if name == "world" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.world, name)

    def reset(self, *, seed: int | None = None, **kwargs: Any) -> Any:
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        return self.world.reset(seed=seed, **kwargs)

    def outcomes(self, state: Any, action: Any) -> NoReturn:
        raise RrlError("the outcomes of options can't be enumerated; use a model-free learner")

    def horizon(self, state: Any) -> int:
        return int(self.world.horizon(state))

    def actions(self, state: Any) -> Sequence[Any]:
        return (self._cache.get(state) or self._cache_choices(state))[0]

    def get_calls(self, state: Any) -> dict[Any, Option]:
        """Map each call that can be initiated in `state` to its option."""
        return (self._cache.get(state) or self._cache_choices(state))[1]

    def step(self, state: Any, action: Any, rng: Generator | None = None) -> Step:
        """Take a primitive action, or run a call to its termination."""
        option, rng = self.get_calls(state).get(action), rng or self._rng
        if option is None:
            after, reward, terminated, success, duration = step = self.world.step(
                state, action, rng
            )
            cls = GoalTransition if success else Transition
            self.last_transitions = [
                cls(state, action, reward, after, terminated, step.truncated, duration)
            ]
            return step
        execution = OptionExecution(self.world, option, action, self.discount, self.max_steps)
        self.last_transitions = execution.transitions
        return execution.run_to_termination(state, rng)

    @property
    def primitive_world(self) -> Environment:
        return self.world

    def transform_last_step(
        self, step: Transition, transform: Callable[[Transition], Transition]
    ) -> Transition:
        """Apply `transform` to `last_transitions`, and return `step` with their new totals."""
        self.last_transitions = list(map(transform, self.last_transitions))
        reward = duration = 0.0
        for primitive in self.last_transitions:
            reward += self.discount**duration * primitive.reward
            duration += primitive.duration
        return step._replace(reward=reward, duration=duration)

    def _cache_choices(self, state: Any) -> tuple[Sequence[Any], dict[Any, Option]]:
        if len(self._cache) >= _MAX_CACHED_STATES:
            self._cache.clear()
        actions = self.world.actions(state)
        options = self.options if actions else ()
        calls = {call: option for option in options for call in option.list_calls(state)}
        return self._cache.setdefault(state, ((*actions, *calls), calls))

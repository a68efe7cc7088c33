"""Gymnasium environments behind rrl's Environment protocol."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers
from numpy.random import Generator

from rrl.core.hyperparameters import NonNegativeInt, Probability, validate_hyperparameters
from rrl.core.interfaces import Step, TruncatedStep
from rrl.logic.errors import IllegalActionError, RrlError

DEFAULT_HORIZON = 1000
# These change no observation, action or reward, so the transition table remains valid.
_TRANSPARENT_WRAPPERS = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)


def from_gymnasium(env: str | gymnasium.Env, **options: Any) -> GymWorld:
    """Wrap an environment or its id. The result is a Model too if it has a transition table `P`."""
    env = inner = make_env(env)
    while isinstance(inner, _TRANSPARENT_WRAPPERS):
        inner = inner.env
    # Taxi's `fickle_passenger` dynamics are missing from its table.
    has_table = hasattr(inner, "P") and not getattr(inner, "fickle_passenger", False)
    return (GymModel if has_table and not options.get("observe") else GymWorld)(env, **options)


def make_env(env: str | gymnasium.Env) -> gymnasium.Env:
    try:
        return gymnasium.make(env) if isinstance(env, str) else env
    except (gymnasium.error.Error, ImportError) as error:
        raise RrlError(f"Gymnasium can't make {env}: {error}") from None


def get_discrete_actions(env: gymnasium.Env, name: str) -> range:
    space = env.action_space
    if not isinstance(space, spaces.Discrete):
        kind = "a continuous action space," if _is_continuous(space) else "the action space"
        raise RrlError(f"{name} has {kind} {space}; rrl needs Discrete actions")
    return range(int(space.start), int(space.start + space.n))


def _freeze_value(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return tuple(value.ravel().tolist()) if value.ndim else value.item()
    if isinstance(value, dict):
        return tuple((key, _freeze_value(part)) for key, part in sorted(value.items()))
    if isinstance(value, tuple | list):
        return tuple(map(_freeze_value, value))
    return value.item() if isinstance(value, np.generic) else value


def _is_continuous(space: spaces.Space) -> bool:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.values() if isinstance(space, spaces.Dict) else space
        return any(map(_is_continuous, parts))
    return isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating)


class GymWorld:
    """A state is `observe(observation)` or, by default, the observation as numbers and tuples.

    It can only step from its latest state. Gymnasium doesn't distinguish success from failure, so
    a termination's success is `info["is_success"]` or, without that key, `success(reward)`.
    """

    @validate_hyperparameters
    def __init__(
        self,
        env: str | gymnasium.Env,
        *,
        discount: Probability = 0.99,
        horizon: NonNegativeInt | None = None,
        observe: Callable[[Any], Any] | None = None,
        success: Callable[[float], bool] | None = None,
    ) -> None:
        self.env = env = make_env(env)
        self.name = f"gym:{env.spec.id if env.spec else type(env.unwrapped).__name__}"
        self._actions = get_discrete_actions(env, self.name)
        self.discount = discount
        self.has_goal = success is not None
        self._horizon = horizon or (env.spec and env.spec.max_episode_steps) or DEFAULT_HORIZON
        self._success = success
        self._state: Any = None
        space = env.observation_space
        self._observe = observe or (int if isinstance(space, spaces.Discrete) else _freeze_value)
        self.continuous = observe is None and _is_continuous(space)
        if observe is None and isinstance(space, spaces.Box):
            self.bounds = space.low.ravel(), space.high.ravel()

    def reset(self, *, seed: int | None = None) -> Any:
        self._state = self._observe(self.env.reset(seed=seed)[0])
        return self._state

    def actions(self, state: Any) -> Sequence[int]:
        return self._actions

    def horizon(self, state: Any) -> int:
        return self._horizon

    def step(self, state: Any, action: int, rng: Generator | None = None) -> Step:
        """`rng` is unused: the environment has a generator, which `reset` seeds."""
        if action not in self._actions:
            raise IllegalActionError(f"{action!r} is not an action of {self.name}")
        if state is not self._state and state != self._state:
            raise RrlError(f"{self.name} can only step from its latest state; reset it first")
        observation, reward, terminated, truncated, info = self.env.step(action)
        successor, reward = self._observe(observation), float(reward)
        self._state = None if terminated or truncated else successor
        if terminated:
            success = bool(info.get("is_success", self._is_success(reward)))
            return Step(successor, reward, True, success)
        return (TruncatedStep if truncated else Step)(successor, reward, False)

    def _is_success(self, reward: float) -> bool:
        return self._success is not None and self._success(reward)


class GymModel(GymWorld):
    """An environment with a transition table, such as Gymnasium's toy text environments."""

    @property
    def starts(self) -> list[int] | None:
        """The support of the initial state distribution, if the environment exposes it."""
        probabilities = getattr(self.env.unwrapped, "initial_state_distrib", None)
        return None if probabilities is None else np.flatnonzero(probabilities).tolist()

    def outcomes(self, state: int, action: int) -> list[tuple[float, Step]]:
        probabilities: dict[Step, float] = {}
        table = self.env.unwrapped.P  # type: ignore[attr-defined]
        for probability, successor, reward, terminated in table[state][action]:
            success = bool(terminated) and self._is_success(reward)
            step = Step(int(successor), float(reward), bool(terminated), success)
            probabilities[step] = probabilities.get(step, 0.0) + probability
        return [(probability, step) for step, probability in probabilities.items()]

"""The episode loop, and the recording of trajectories."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.random import Generator

from rrl.core.interfaces import Environment, GoalTransition, Policy, Transition


class Episode(NamedTuple):
    """The summary statistics of an episode."""

    steps: int  # primitive steps
    total_reward: float
    discounted_return: float
    success: bool


@dataclass
class Trajectory:
    """The actions and rewards of an episode and, if requested, the state after each action.

    `ending` is `goal`, `failed`, `horizon`, `cycle`, `time`, `stuck` (the policy returned no
    action) or `revisit`.
    """

    ending: str
    actions: list[Any] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    states: list[Any] = field(default_factory=list)

    def discounted_return(self, discount: float) -> float:
        return sum(reward * discount**step for step, reward in enumerate(self.rewards) if reward)


def run_episode(
    world: Environment,
    policy: Policy,
    state: Any,
    rng: Generator,
    observe: Callable[[Transition], object] | None = None,
    horizon: int | None = None,
) -> Episode:
    """Follow `policy` from `state`. `observe` receives each transition before the next choice."""
    limit = world.horizon(state) if horizon is None else horizon
    discount = world.discount
    steps, total_reward, discounted_return, success = 0, 0.0, 0.0, False
    policy.begin(state)
    while steps < limit and (actions := world.actions(state)):
        action = policy.choose(state, actions, rng)
        step = world.step(state, action, rng)
        next_state, reward, terminated, success, duration = step
        total_reward += reward
        discounted_return += discount**steps * reward
        steps += duration
        truncated = not terminated and (steps >= limit or step.truncated)
        if observe is not None:
            cls = GoalTransition if success else Transition
            observe(cls(state, action, reward, next_state, terminated, truncated, duration))
        if terminated or truncated:
            break
        state = next_state
    return Episode(steps, total_reward, discounted_return, success)


def record_trajectory(
    world: Environment,
    policy: Policy,
    state: Any,
    rng: Generator,
    horizon: int | None = None,
    time_limit: float = math.inf,
    *,
    record_states: bool = False,
) -> Trajectory:
    """Run an episode for at most `time_limit` seconds. A dead end has the ending `failed`."""
    trajectory, deadline = Trajectory("failed"), time.monotonic() + time_limit

    def record_transition(transition: Transition) -> None:
        trajectory.actions.append(transition.action)
        trajectory.rewards.append(transition.reward)
        if record_states:
            trajectory.states.append(transition.next_state)
        if transition.truncated:
            trajectory.ending = "horizon"
        elif not transition.terminated and time.monotonic() > deadline:
            raise TimeoutError

    try:
        if run_episode(world, policy, state, rng, record_transition, horizon).success:
            trajectory.ending = "goal"
        elif horizon == 0 and world.actions(state):
            trajectory.ending = "horizon"
    except TimeoutError:
        trajectory.ending = "time"
    return trajectory

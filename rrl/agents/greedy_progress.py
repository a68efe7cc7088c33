"""Measuring a learner's greedy policy during training, without affecting the training."""

import copy
import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from statistics import fmean
from typing import Any

import numpy as np
from numpy.random import Generator

from rrl.core.episodes import Trajectory, record_trajectory
from rrl.core.interfaces import Policy
from rrl.core.learner import Progress
from rrl.logic.errors import RrlError
from rrl.policies.rule_policy import RulePolicy
from rrl.worlds.domain import Domain
from rrl.worlds.problems import Problems
from rrl.worlds.simulator import Simulator

_PROGRESS_STREAM = 0x6EED  # separates the random stream from training's, for equal seeds
_EPISODES, _FINAL_EPISODES = 10, 50
_MAX_STEP_FRACTION, _FREE_STEPS = 0.05, 500  # measuring takes this fraction of training's steps
_MIN_STEP_GROWTH = 1.1  # between measurements, which bounds the cost of building policies


class GreedyProgress:
    """Fills in the points of one call of `learn`. Its schedule depends only on the history.

    `generate_states(world, rng, start_index)` yields initial states as training draws them.
    """

    def __init__(
        self,
        world: Any,
        get_policy: Callable[[], Policy],
        generate_states: Callable[[Any, Generator, int], Iterator[Any]],
        seed: int,
        deadline: float,
    ) -> None:
        self._training_world = getattr(world, "primitive_world", world)
        self._get_policy, self._generate_states = get_policy, generate_states
        self._seed, self._deadline = seed, deadline

    @cached_property
    def _world(self) -> Any:
        """A copy of any environment that may keep state between episodes; None if copying fails."""
        world = inner = self._training_world
        while hasattr(inner, "world"):
            inner = inner.world
        if isinstance(inner, Simulator | Problems) and getattr(inner, "has_prolog_dynamics", True):
            return world
        try:
            return copy.deepcopy(world)
        except TypeError, ValueError, RuntimeError, copy.Error:  # it holds an external resource
            return None

    def measure_point(self, point: Progress, history: Sequence[Progress], final: bool) -> Progress:
        """Give `point` new greedy results if they are due or `final`, and else the latest ones."""
        latest = next((x for x in reversed(history) if x.greedy_episodes), None)
        spent = latest.greedy_steps if latest else 0
        step_budget = _FREE_STEPS + _MAX_STEP_FRACTION * point.steps
        is_due = not latest or (
            spent < step_budget and point.steps >= _MIN_STEP_GROWTH * latest.steps
        )
        runs = list(self._run_episodes(point, final, step_budget)) if is_due or final else []
        if runs:
            solved = fmean(run.ending == "goal" for run in runs)
            return point._replace(
                mean_return=fmean(sum(run.rewards) for run in runs),
                solved=solved if solved or point.solved is not None else None,
                greedy_episodes=len(runs),
                greedy_steps=spent + sum(len(run.actions) for run in runs),
            )
        if latest is None:
            return point._replace(note="exploring")
        return point._replace(
            mean_return=latest.mean_return, solved=latest.solved, greedy_steps=spent
        )

    def _run_episodes(self, point: Progress, final: bool, max_steps: float) -> Iterator[Trajectory]:
        if (world := self._world) is None:
            return
        try:
            policy = self._get_policy()
        except RrlError:  # there is none before the first reward
            return
        rng = np.random.default_rng([self._seed, _PROGRESS_STREAM, point.episodes])
        states = self._generate_states(world, rng, int(rng.integers(1 << 31)))
        if isinstance(policy, RulePolicy) and isinstance(world, Domain):
            policy = policy.on(world)
        for state in islice(states, _FINAL_EPISODES if final else _EPISODES):
            seconds = self._deadline - time.monotonic()
            if seconds <= 0 or max_steps <= 0:
                return
            run = _run_policy(policy, world, state, rng, seconds)
            max_steps -= len(run.actions)
            if run.ending != "time":
                yield run


def _run_policy(
    policy: Policy, world: Any, state: Any, rng: Generator, seconds: float
) -> Trajectory:
    horizon = world.horizon(state)  # that of training
    if isinstance(policy, RulePolicy):
        time_limit = None if seconds == math.inf else seconds
        return policy.run(state, loop_guard=False, time_limit=time_limit, rng=rng, horizon=horizon)
    return record_trajectory(world, policy, state, rng, horizon, seconds)

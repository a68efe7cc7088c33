"""Learning by episodes, with a budget, a history and a callback: the base of most learners."""

import math
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from statistics import fmean
from typing import Any, Self

import numpy as np

from rrl.core.episodes import Episode, run_episode
from rrl.core.interfaces import Policy, Transition
from rrl.core.learner import Progress
from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError
from rrl.storage.checkpoints import Checkpoint
from rrl.storage.schema import checkpointed
from rrl.worlds.problems import Problems

MAX_EPISODES_WITHOUT_IMPROVEMENT = 1000  # episodes


def select_problems(
    world: Any, problems: Iterable[Any], sizes: Iterable[int] | None
) -> tuple[list[Any], list[int]]:
    """The first states that were given, and the sizes to generate others of."""
    if hasattr(world, "get_default_problems"):  # a domain, or a wrapper around one
        pool = Problems(world, problems, sizes)
        return list(pool.given), pool.sizes
    given = [problems] if isinstance(problems, str | os.PathLike) else list(problems)
    if sizes or any(isinstance(problem, os.PathLike) for problem in given):
        raise RrlError("only a Prolog or PDDL domain has problem files and sizes to choose from")
    return given, []


def generate_initial_states(
    world: Any,
    problems: Iterable[Any],
    sizes: Iterable[int] | None,
    rng: np.random.Generator,
    taken: int = 0,
) -> Iterator[Any]:
    """First states without end: the problems (states or files) in turn, or generated ones."""
    given, sizes = select_problems(world, problems, sizes)
    for turn in count(taken):
        place = turn % max(1, len(given) + len(sizes))
        if place < len(given):
            yield given[place]
        elif sizes:
            yield world.reset(size=sizes[place - len(given)], seed=int(rng.integers(1 << 31)))
        else:
            yield world.reset(seed=int(rng.integers(1 << 31)))


@checkpointed("episodic_learner", "world seed rng history episodes steps _sizes _seconds _reported")
class EpisodicLearner(ABC):
    """A subclass gives `behaviour`, `observe` and `policy`, and has no loop of its own."""

    behaviour: Policy  # what it follows while it learns
    report_every = 100  # episodes to a point of `history`

    def __init__(self, world: Any, seed: int = 0) -> None:
        self.world = world
        self.seed = seed
        self.rng = np.random.default_rng(seed)
        self.history: list[Progress] = []
        self.episodes: list[Episode] = []  # every training episode so far
        self.steps = 0
        self._sizes: list[int] = []  # of the problems that it last generated
        self._seconds = 0.0
        self._reported = 0

    @abstractmethod
    def observe(self, step: Transition) -> None:
        """Learn from one transition, before the next choice."""

    def end_episode(self) -> None:  # noqa: B027
        """Called after each episode, however it ended."""

    @property
    @abstractmethod
    def policy(self) -> Any:
        """What has been learned, without exploration."""

    def save(self, path: PathLike) -> None:
        """Write the policy, unless there was nothing to learn it from."""
        if self.episodes and not any(e.total_reward or e.discounted_return for e in self.episodes):
            raise self._unrewarded()
        self.policy.save(path)

    def _unrewarded(self) -> RrlError:
        return RrlError(
            f"training never saw a reward in {self.steps:,} steps, so nothing was learned. "
            "Give it smaller problems or more episodes"
        )

    def learn(
        self,
        problems: Iterable[Any] = (),
        *,
        sizes: Iterable[int] | None = None,
        episodes: int | None = None,
        time_limit: float | None = None,
        callback: Callable[[Progress], object] | None = None,
        steps: int | None = None,
        checkpoint: Checkpoint | None = None,
    ) -> Self:
        """Run more episodes, until the first of the budgets is spent; the last one is finished.

        With no budget, stop once the mean return has set no record in the latter half of the run,
        nor in the last `PATIENCE` episodes.
        """
        started, first = time.monotonic(), len(self.episodes)
        budgets = [math.inf if limit is None else limit for limit in (episodes, steps, time_limit)]
        unlimited = min(budgets) == math.inf
        last_episode, last_step, seconds = first + budgets[0], self.steps + budgets[1], budgets[2]
        given, sizes = select_problems(self.world, problems, sizes)
        self._sizes, record, record_at = sizes, -math.inf, 0
        if checkpoint is not None:
            record, record_at = checkpoint.begin(self, given, sizes, episodes, (record, record_at))
        starts = generate_initial_states(
            self.world, given, sizes, self.rng, len(self.episodes) - first
        )
        before = self._seconds
        while (
            len(self.episodes) < last_episode
            and self.steps < last_step
            and self._seconds - before < seconds
        ):
            if checkpoint is not None and checkpoint.due:
                checkpoint.save(len(self.episodes) - first, (record, record_at))
            episode = run_episode(self.world, self.behaviour, next(starts), self.rng, self.observe)
            self.episodes.append(episode)
            self.steps += episode.steps
            self.end_episode()
            self._seconds = before + time.monotonic() - started
            if len(self.episodes) - self._reported >= self.report_every:
                score = fmean(each.discounted_return for each in self._report(callback))
                run = len(self.episodes) - first
                if score > record:
                    record, record_at = score, run
                elif unlimited and run - record_at >= max(
                    MAX_EPISODES_WITHOUT_IMPROVEMENT, record_at
                ):
                    break
        if len(self.episodes) > self._reported:
            self._report(callback)
        return self

    def _report(self, callback: Callable[[Progress], object] | None) -> Sequence[Episode]:
        recent, self._reported = self.episodes[self._reported :], len(self.episodes)
        solved = fmean(episode.success for episode in recent)
        has_goal = solved or getattr(self.world, "has_goal", False)
        mean_return = fmean(episode.total_reward for episode in recent)
        progress = Progress(
            self._reported, self.steps, self._seconds, mean_return, solved if has_goal else None
        )
        self.history.append(progress)
        if callback is not None:
            callback(progress)
        return recent

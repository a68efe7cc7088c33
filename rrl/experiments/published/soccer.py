"""The learner and the measurements that the soccer experiments have in common."""

from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from rrl.agents.episodic import EpisodicLearner
from rrl.agents.td import Sarsa
from rrl.core.interfaces import Policy, QFunction
from rrl.experiments.judging import over_time
from rrl.transfer.rules import record
from rrl.values.cmac import Cmac
from rrl.worlds.soccer.game import Game
from rrl.worlds.soccer.physics import CYCLE_SECONDS

CYCLES_PER_HOUR = round(3600 / CYCLE_SECONDS)  # cycles
WINDOW = 300  # episodes; as published, about a tenth of those that 4 v 3 needs without transfer
AXIS_LABELS = "simulated hours", "seconds an episode"


class SoccerHyperparameters(NamedTuple):
    """The defaults are the published values."""

    step_size: float = 0.125
    epsilon: float = 0.01
    initial: float = 0.0
    trace_decay: float = 0.0

    def make_cmac(self, game: Game) -> Cmac:
        return Cmac(game, **game.tiling, step_size=self.step_size, initial=self.initial)

    def make_sarsa(self, game: Any, seed: int, q: QFunction | None = None) -> Sarsa:
        q = self.make_cmac(game) if q is None else q
        return Sarsa(game, seed, q=q, epsilon=self.epsilon, trace_decay=self.trace_decay)

    def __str__(self) -> str:
        return ", ".join(f"{name} {value:g}" for name, value in self._asdict().items() if value)


def measure_learning_curve(
    agent: EpisodicLearner, hours: np.ndarray, threshold: float = np.inf
) -> np.ndarray:
    """Train `agent`, and return the mean episode duration in seconds at each of `hours`.

    Training stops at `threshold`, and the rest of the curve is constant.
    """
    for hour in hours:
        agent.learn(steps=round(hour * CYCLES_PER_HOUR) - agent.steps)
        recent = [episode.steps for episode in agent.episodes[-WINDOW:]]
        if len(recent) == WINDOW and fmean(recent) * CYCLE_SECONDS >= threshold:
            break
    cycles = np.array([episode.steps for episode in agent.episodes])
    return over_time(cycles / CYCLES_PER_HOUR, cycles * CYCLE_SECONDS, hours, WINDOW)


def measure_episode_seconds(game: Game, policy: Policy, seed: int, episodes: int) -> float:
    """Return the mean episode duration under a fixed policy."""
    recording = record(game, policy, episodes, [seed, 1])
    return CYCLE_SECONDS * fmean(episode.steps for episode, _ in recording)

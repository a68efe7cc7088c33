"""Calibration of transferred values to the target's returns. This is rrl's addition."""

from statistics import fmean, pstdev
from typing import Any

from rrl.agents.episodic import EpisodicLearner
from rrl.agents.td import ValueLearner
from rrl.core.hyperparameters import PositiveInt, validate_hyperparameters
from rrl.core.interfaces import Transition
from rrl.core.targets import compute_td_target
from rrl.storage.schema import checkpointed


@checkpointed(
    "calibrated",
    "learner behaviour remaining_episodes optimism scale shift _trajectory _values _returns",
)
class Calibrated(EpisodicLearner):
    """Corrects the offset and scale of a learner's initial values, preserving their ranking.

    TD updates on overestimated values lower only the actions taken, which destroys the ranking.
    So the first `episodes` run without learning, and fit `scale` (at most 1) and `shift` such that
    returns are about `scale * value + shift`. Later rewards are converted to the values' units,
    which is equivalent to rescaling the values and works for any Q-function.

    The policy will improve, so `shift` is raised by `optimism` standard deviations of the returns.
    That is optimistic initialisation, and also speeds up a learner with no transferred values.
    """

    @validate_hyperparameters
    def __init__(self, learner: ValueLearner, episodes: PositiveInt = 30, optimism: float = 1.0):
        super().__init__(learner.world, learner.seed)
        self.learner, self.behaviour, self.remaining_episodes = learner, learner.behaviour, episodes
        self.optimism, self.scale, self.shift = optimism, 1.0, 0.0
        self._trajectory: list[Transition] = []
        self._values: list[float] = []
        self._returns: list[float] = []

    def observe(self, step: Transition) -> None:
        if self.remaining_episodes:
            self._trajectory.append(step)
        else:
            reward = compute_td_target(step, self.world.discount, self.shift) - self.shift
            self.learner.observe(step._replace(reward=reward / self.scale))

    def end_episode(self) -> None:
        if not self.remaining_episodes:
            self.learner.end_episode()
            return
        discounted_return = 0.0
        while self._trajectory:
            step = self._trajectory.pop()
            discounted_return = compute_td_target(step, self.world.discount, discounted_return)
            self._returns.append(discounted_return)
            self._values += self.learner.q.values(step.state, (step.action,))
        self.remaining_episodes -= 1
        if not self.remaining_episodes and self._returns:
            observed, predicted = fmean(map(abs, self._returns)), fmean(map(abs, self._values))
            if 0 < observed < predicted:
                self.scale = observed / predicted
            optimistic_return = fmean(self._returns) + self.optimism * pstdev(self._returns)
            self.shift = optimistic_return - self.scale * fmean(self._values)

    @property
    def policy(self) -> Any:
        return self.learner.policy

    def get_current_policy(self) -> Any:
        return self.learner.get_current_policy()

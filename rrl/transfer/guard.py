"""A guard against negative transfer: rrl's addition for Ponsen et al., section 8.3."""

import math
from statistics import fmean, variance
from typing import Annotated, Any

lazy from annotated_types import Ge

from rrl.agents.episodic import EpisodicLearner
from rrl.core.hyperparameters import validate_hyperparameters
from rrl.core.interfaces import Transition
from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError
from rrl.storage.schema import checkpointed

_TEST_INTERVAL = 20  # episodes, half of them each learner's
_CRITICAL_VALUE = 3.0  # standard errors; high, because the test is repeated
type _TrialLength = Annotated[float, Ge(_TEST_INTERVAL), "at least 20 episodes"]


@checkpointed("guard", "trial learners behaviour kept decided_at")
class Guard(EpisodicLearner):
    """Compares a learner with transferred knowledge against a baseline, and keeps the better.

    They act in alternate episodes, and both train on every episode. The comparison ends once the
    returns differ significantly, or after `trial` episodes in favour of the higher mean. Then
    `kept` is whether `learner` won, and `decided_at` the episode count. Negative transfer that
    begins later is not detected.
    """

    @validate_hyperparameters
    def __init__(
        self,
        learner: EpisodicLearner,
        baseline: EpisodicLearner,
        seed: int = 0,
        trial: _TrialLength = 400,
    ) -> None:
        super().__init__(learner.world, seed)
        if learner.world is not baseline.world:
            raise RrlError("learner and baseline must be made with the same world object")
        self.trial, self.learners, self.behaviour = trial, [learner, baseline], learner.behaviour
        self.kept: bool | None = None
        self.decided_at: int | None = None

    def observe(self, step: Transition) -> None:
        for learner in self.learners:
            learner.observe(step)

    def end_episode(self) -> None:
        episode_count = len(self.episodes)
        self.learners[(episode_count - 1) % len(self.learners)].episodes.append(self.episodes[-1])
        for learner in self.learners:
            learner.end_episode()
        is_trial_over = episode_count >= self.trial
        if self.kept is None and (episode_count % _TEST_INTERVAL == 0 or is_trial_over):
            gain, standard_error = self._estimate_gain()
            if abs(gain) > _CRITICAL_VALUE * standard_error or is_trial_over:
                self.kept, self.decided_at = gain >= 0, episode_count
                self.learners = [self.learners[0 if self.kept else 1]]
        self.behaviour = self.learners[episode_count % len(self.learners)].behaviour

    def _estimate_gain(self) -> tuple[float, float]:
        """Return the learner's mean gain over the baseline, and its standard error.

        Pairing consecutive episodes cancels the improvement that both make.
        """
        returns = [episode.discounted_return for episode in self.episodes]
        gains = [first - second for first, second in zip(returns[::2], returns[1::2], strict=False)]
        if len(gains) < 2:
            return 0.0, math.inf
        return fmean(gains), math.sqrt(variance(gains) / len(gains))

    def _get_best_learner(self) -> EpisodicLearner:
        return self.learners[self.kept is None and self._estimate_gain()[0] < 0]

    @property
    def policy(self) -> Any:
        return self._get_best_learner().policy

    def get_current_policy(self) -> Any:
        return self._get_best_learner().get_current_policy()

    def save(self, path: PathLike) -> None:
        self._get_best_learner().save(path)

"""Selection among candidate mappings by Q-learning (Soni and Singh, 2006)."""

import math
from collections.abc import Iterable
from typing import Any

from rrl.agents.episodic import EpisodicLearner
from rrl.core.interfaces import Policy, QFunction, Transition
from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError
from rrl.skills.abstraction import Lifted
from rrl.skills.mapping import Mapping
from rrl.storage.schema import checkpointed
from rrl.transfer.reuse import SourceValues

_WARMUP_EPISODES = 10  # per arm
_LEARNER_WINDOW = 40  # episodes; the learner's returns are non-stationary


@checkpointed("mapping_choice", "learner mappings _arms values tries _variance _arm behaviour")
class MappingChoice(EpisodicLearner):
    """A bandit whose arms are the source's policy under each mapping, and the target's `learner`.

    The survey only outlines the method. Here an arm is an option that lasts an episode, because a
    single step says little about a mapping. Q-learning moves its value towards the return, and
    exploration adds Gaussian noise of each value's standard error. `learner` trains on every
    episode. It acts in alternate episodes whatever its value, because it needs on-policy data to
    overtake the advice, and in all of them once it has.

    `source` is a policy, or a Q-function, which can also rank actions that have the same image.
    """

    def __init__(
        self,
        learner: EpisodicLearner,
        source: Policy | QFunction,
        mappings: Iterable[Mapping],
        seed: int = 0,
    ) -> None:
        super().__init__(learner.world, seed)
        self.learner, self.mappings = learner, list(mappings)
        if not self.mappings:
            raise RrlError("mappings is empty; give at least one candidate mapping")
        make_advice: Any = SourceValues if isinstance(source, QFunction) else Lifted
        self._arms = [*(make_advice(source, m) for m in self.mappings), learner.behaviour]
        self.values = [0.0] * len(self._arms)  # of each mapping, and last of the learner
        self.tries = [0] * len(self._arms)
        self._variance = 0.0  # of a single return
        self._select_arm()

    def _get_sample_size(self, arm: int) -> int:
        is_learner = arm == len(self.mappings)
        return min(self.tries[arm], _LEARNER_WINDOW) if is_learner else self.tries[arm]

    def _sample_value(self, arm: int) -> float:
        standard_error = math.sqrt(self._variance / self._get_sample_size(arm))
        return self.values[arm] + standard_error * self.rng.standard_normal()

    def _select_arm(self) -> None:
        if min(self.tries) < _WARMUP_EPISODES:
            self._arm = self.tries.index(min(self.tries))
        elif len(self.episodes) % 2:
            self._arm = len(self.mappings)
        else:
            self._arm = max(range(len(self._arms)), key=self._sample_value)
        self.behaviour = self._arms[self._arm]

    def observe(self, step: Transition) -> None:
        self.learner.observe(step)

    def end_episode(self) -> None:
        self.learner.end_episode()
        if len(self.episodes) == sum(self.tries):  # under a Guard, the other learner acted
            return
        self.tries[self._arm] += 1
        error = self.episodes[-1].discounted_return - self.values[self._arm]
        self.values[self._arm] += error / self._get_sample_size(self._arm)
        if self.tries[self._arm] > 1:
            self._variance += (error**2 - self._variance) / (len(self.episodes) - len(self.tries))
        self._select_arm()

    @property
    def mapping(self) -> Mapping:
        """The most frequently selected mapping."""
        arms = range(len(self.mappings))
        return self.mappings[max(arms, key=lambda arm: (self.tries[arm], self.values[arm]))]

    @property
    def policy(self) -> Any:
        """The advice under `mapping`, until the learner's value reaches that of the advice."""
        return self._get_best_advice() or self.learner.policy

    def get_current_policy(self) -> Any:
        return self._get_best_advice() or self.learner.get_current_policy()

    def _get_best_advice(self) -> Policy | None:
        arm = self.mappings.index(self.mapping)
        return self._arms[arm] if self.values[arm] > self.values[-1] else None

    def save(self, path: PathLike) -> None:
        if self.policy in self._arms[:-1]:
            raise RrlError("the advice is still best: save the source's policy and `mapping`", path)
        self.learner.save(path)

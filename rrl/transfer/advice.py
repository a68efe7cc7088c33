"""Using a policy as advice, which a learner can later override.

Rule transfer (Taylor and Stone, 2007) is `summarise` in the source task, `Lifted` through a
mapping, and then a `ValueBonus` or an `extra_action`, each preceded by a `Demonstration`.
"""

from collections.abc import Sequence
from typing import Any

from numpy.random import Generator

from rrl.core.hyperparameters import NonNegativeInt, validate_hyperparameters
from rrl.core.interfaces import Environment, Policy, QFunction
from rrl.logic.terms import term
from rrl.skills.options import FunctionOption, OptionWorld
from rrl.storage.schema import checkpointed
from rrl.transfer.reuse import BiasedQFunction

FOLLOW_ADVICE = term("follow_advice")


@checkpointed("demonstration", "teacher pupil remaining_episodes _active_policy")
class Demonstration(Policy):
    """Follows `teacher` for the first `episodes`, and `pupil` afterwards.

    As a learner's `exploration`, it makes the learner estimate the values of `teacher` first.
    """

    @validate_hyperparameters
    def __init__(self, teacher: Policy, pupil: Policy, episodes: NonNegativeInt = 100) -> None:
        self.teacher, self.pupil, self.remaining_episodes = teacher, pupil, episodes
        self._active_policy = teacher if episodes > 0 else pupil

    @property
    def q(self) -> QFunction:
        """The Q-function of `pupil`, which a learner trains by default."""
        return self.pupil.q  # type: ignore[attr-defined]

    def begin(self, state: Any) -> None:
        self._active_policy = self.teacher if self.remaining_episodes > 0 else self.pupil
        self.remaining_episodes -= 1
        self._active_policy.begin(state)

    def probabilities(self, state: Any, actions: Sequence[Any]) -> Sequence[float]:
        return self._active_policy.probabilities(state, actions)

    def choose(self, state: Any, actions: Sequence[Any], rng: Generator) -> Any:
        return self._active_policy.choose(state, actions, rng)


@checkpointed("value_bonus", "world advice bonus")
class ValueBonus(BiasedQFunction):
    """Q(s, a) = q(s, a) + bonus * P(a | s), where P is the policy `advice`."""

    @validate_hyperparameters
    def __init__(self, world: Environment, advice: Policy, q: QFunction, bonus: float = 10.0):
        super().__init__(q)
        self.world, self.advice, self.bonus = world, advice, bonus

    def compute_bias(self, state: Any, actions: Sequence[Any]) -> list[float]:
        probabilities = _query_advice(self.world, self.advice, state)
        return [self.bonus * probabilities.get(action, 0.0) for action in actions]


def _query_advice(world: Environment, advice: Policy, state: Any) -> dict[Any, float]:
    legal = world.actions(state)
    return dict(zip(legal, advice.probabilities(state, legal), strict=True)) if legal else {}


def extra_action(world: Environment, advice: Policy) -> OptionWorld:
    """Add the action `FOLLOW_ADVICE`, which takes the most probable action of `advice` once."""

    def select_action(state: Any) -> Any:
        probabilities = _query_advice(world, advice, state)
        return max(probabilities, key=probabilities.__getitem__, default=None)

    option = FunctionOption(FOLLOW_ADVICE, lambda _: True, select_action, end=lambda _: False)
    return OptionWorld(world, [option], max_steps=1)


@checkpointed("following")
class Following(Policy):
    """Always takes `FOLLOW_ADVICE`: the policy to demonstrate in an `extra_action` world."""

    def probabilities(self, state: Any, actions: Sequence[Any]) -> list[float]:
        return [float(action == FOLLOW_ADVICE) for action in actions]

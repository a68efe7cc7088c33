"""Dyna-Q (Sutton, 1990): Q-learning on real transitions and on those of a learned model."""

from typing import Any

from rrl.agents.models import CountModel, InstanceModel, LearnedModel, is_continuous
from rrl.agents.td import ValueLearner
from rrl.core.hyperparameters import NonNegativeInt, validate_hyperparameters
from rrl.core.interfaces import Environment, Transition
from rrl.storage.schema import checkpointed


@checkpointed("dyna_q", "planning_steps model")
class DynaQ(ValueLearner):
    """The default `model` is a `CountModel` or, for continuous states, an `InstanceModel`."""

    @validate_hyperparameters
    def __init__(
        self,
        world: Environment,
        seed: int = 0,
        *,
        planning_steps: NonNegativeInt = 10,
        model: LearnedModel | None = None,
        **hyperparameters: Any,
    ) -> None:
        super().__init__(world, seed, **hyperparameters)
        self.planning_steps = planning_steps
        self.model = model or (InstanceModel(world) if is_continuous(world) else CountModel(world))

    def observe(self, step: Transition) -> None:
        self.model.observe(step)
        self.q.update((self.make_q_example(step),))
        for _ in range(self.planning_steps):
            self.q.update((self.make_q_example(self.model.sample_transition(self.rng)),))

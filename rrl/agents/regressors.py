"""Relational Q-learning with regressors other than the incremental tree."""

from typing import Any

from rrl.agents.tg import TG
from rrl.core.hyperparameters import PositiveInt, Probability, validate_hyperparameters
from rrl.core.interfaces import Transition
from rrl.storage.schema import checkpointed
from rrl.values.boosted import BoostedQ
from rrl.values.neighbours import InstanceQ, KernelQ
from rrl.worlds.domain import Domain


@checkpointed("rib")
class RIB(TG):
    """Relational instance-based regression (Driessens and Ramon, 2003)."""

    name, delegate = "rib", InstanceQ


@checkpointed("kbr")
class KBR(TG):
    """A Gaussian process with a graph kernel (Gärtner, Driessens and Ramon, 2003)."""

    name, delegate = "kbr", KernelQ


@checkpointed("boosted_fitted_q", "memory pace sweeps _buffer _new_count")
class BoostedFittedQ(TG):
    """Relational fitted Q-iteration with boosted trees (Das et al., 2020).

    It buffers the latest `memory` transitions. Whenever the fraction `pace` of them is new, it runs
    `sweeps` iterations on the buffer.
    """

    name, delegate = "boosted", BoostedQ

    @validate_hyperparameters
    def __init__(
        self,
        world: Domain,
        seed: int = 0,
        *,
        memory: PositiveInt = 3000,
        pace: Probability = 0.25,
        sweeps: PositiveInt = 2,
        **hyperparameters: Any,
    ) -> None:
        super().__init__(world, seed, **hyperparameters)
        self.memory, self.pace, self.sweeps = memory, pace, sweeps
        self._buffer: list[Transition] = []
        self._new_count = 0

    def update(self, steps: list[Transition]) -> None:
        self._buffer = (self._buffer + steps)[-self.memory :]
        self._new_count += len(steps)
        if self._new_count < self.pace * len(self._buffer):
            return
        self._new_count = 0
        successors = dict.fromkeys(step.next_state for step in self._buffer if not step.terminated)
        pairs = [(state, action) for state in successors for action in self.world.actions(state)]
        pairs += [step[:2] for step in self._buffer]
        for _ in range(self.sweeps):
            self.q.precompute_values(pairs)
            super().update(self._buffer)

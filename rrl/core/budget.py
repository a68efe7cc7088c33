"""Counting the steps and episodes that training uses, and enforcing its deadline."""

import math
import time
from dataclasses import dataclass


class BudgetExceededError(Exception):
    """The deadline has passed."""


@dataclass
class Budget:
    """All work is sized in steps, so the clock can end a run but never changes its course."""

    steps: int = 0
    episodes: int = 0
    max_episodes: float = math.inf
    deadline: float = math.inf  # on the monotonic clock

    @property
    def has_episodes(self) -> bool:
        return self.episodes < self.max_episodes

    def add_steps(self, steps: int) -> None:
        self.steps += steps
        self.check_deadline()

    def check_deadline(self) -> None:
        if time.monotonic() > self.deadline:
            raise BudgetExceededError

"""Options (Sutton, Precup and Singh, 1999) and their execution."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, cast

from numpy.random import Generator

from rrl.core.episodes import run_episode
from rrl.core.interfaces import Environment, Step, Transition, TruncatedStep
from rrl.logic.errors import IllegalActionError
from rrl.policies.loop_guard import FirstActionPolicy

MAX_OPTION_STEPS = 200
_FIRST_ACTION = FirstActionPolicy()


class Option(ABC):
    """An initiation set, a policy and a termination condition.

    An option may have parameters. A *call*, such as `reach(door1)`, is a ground instance.
    """

    @abstractmethod
    def list_calls(self, state: Any) -> Sequence[Any]:
        """Return the calls that can be initiated in `state`, in a fixed order."""

    @abstractmethod
    def select_action(self, call: Any, state: Any) -> Any:
        """Return the primitive action of a running `call`, or None if it terminates in `state`."""


class OptionExecution:
    """One call as an episode of `world`, in which the option's action is the only legal action."""

    def __init__(
        self, world: Environment, option: Option, call: Any, discount: float, max_steps: int
    ) -> None:
        self.step, self.discount = world.step, discount
        self.option, self.call, self.max_steps = option, call, max_steps
        self.transitions: list[Transition] = []

    def actions(self, state: Any) -> Sequence[Any]:
        action = self.option.select_action(self.call, state)
        return () if action is None or len(self.transitions) >= self.max_steps else (action,)

    def run_to_termination(self, state: Any, rng: Generator) -> Step:
        """Return the SMDP step of the call, and record its primitive steps in `transitions`."""
        # `actions` enforces `max_steps`, so only the wrapped world can truncate this episode.
        duration, _, reward, success = run_episode(
            cast(Environment, self), _FIRST_ACTION, state, rng, self.transitions.append, sys.maxsize
        )
        if not self.transitions:
            raise IllegalActionError(f"the call {self.call} has no action in this state")
        last = self.transitions[-1]
        step_class = TruncatedStep if last.truncated else Step
        return step_class(last.next_state, reward, last.terminated, success, duration)

"""Portable options: learned in agent space, they apply in new worlds (Konidaris and Barto)."""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.random import Generator
lazy from annotated_types import Interval

from rrl.core.exploration import EpsilonGreedy
from rrl.core.hyperparameters import PositiveInt, Probability, validate_hyperparameters
from rrl.core.interfaces import Environment, Example, QFunction, Step, Transition
from rrl.core.targets import compute_q_target
from rrl.policies.options import MAX_OPTION_STEPS, Option
from rrl.skills.options import OptionWorld
from rrl.storage.schema import checkpointed

_REPLAY_CAPACITY = 1000  # transitions
type _Discount = Annotated[float, Interval(gt=0, lt=1), "a number above 0 and below 1"]


@checkpointed("event")
class Event(NamedTuple):
    """A salient event: the states in which it is pending, and the transitions that cause it."""

    name: str
    awaited: Callable[[Any], bool]
    happened: Callable[[Any, Any], bool]  # of the state and the next state


@checkpointed("event_option", "world event q view discount _policy _rng _replay")
class EventOption(Option):
    """An option that learns to cause `event`, with `q` defined on the observation `view(state)`.

    If `view` gives the agent's sensor readings, pass the same `q` to the option in the next world.
    The default `view` gives a problem-space option. The survey specifies no learning rule. Here it
    is off-policy Q-learning from every step, with a reward of 1 for the event; the transitions
    that led to the event are then replayed in reverse order.
    """

    @validate_hyperparameters
    def __init__(
        self,
        world: Environment,
        event: Event,
        q: QFunction,
        view: Callable[[Any], Any] = lambda state: state,
        *,
        discount: _Discount = 0.9,
        epsilon: Probability = 0.01,
        seed: int = 0,
    ) -> None:
        self.world, self.event, self.q, self.view, self.discount = world, event, q, view, discount
        self._policy, self._rng = EpsilonGreedy(q, epsilon), np.random.default_rng(seed)
        self._replay: dict[tuple[Any, Any], tuple[Transition, Sequence[Any]]] = {}

    def list_calls(self, state: Any) -> Sequence[str]:
        return (self.event.name,) if self.event.awaited(state) else ()

    def select_action(self, call: Any, state: Any) -> Any:
        if not self.event.awaited(state):
            return None
        return self._policy.choose(self.view(state), self.world.actions(state), self._rng)

    def learn_step(self, state: Any, action: Any, step: Step) -> None:
        """Update `q` from a primitive step."""
        if not self.event.awaited(state):
            return
        happened = self.event.happened(state, step.state)
        ended = happened or step.terminated or not self.event.awaited(step.state)
        before, after = self.view(state), self.view(step.state)
        transition = Transition(before, action, float(happened), after, ended, False, step.duration)
        entry = transition, self.world.actions(step.state)
        self._back_up(*entry)
        if len(self._replay) >= _REPLAY_CAPACITY:
            del self._replay[next(iter(self._replay))]
        self._replay.pop((before, action), None)  # only a pair's latest transition is replayed
        self._replay[before, action] = entry
        if happened:
            for entry in reversed(self._replay.values()):
                self._back_up(*entry)
        if ended:
            self._replay.clear()

    def _back_up(self, step: Transition, next_actions: Sequence[Any]) -> None:
        target = compute_q_target(step, self.discount, self.q, next_actions)
        self.q.update((Example(step.state, step.action, target),))


class _ObservedWorld:
    """A proxy for a world that passes each step to the options' `learn_step`."""

    def __init__(self, world: Environment, options: Sequence[EventOption]) -> None:
        self._world, self._options, self.actions = world, options, world.actions

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._world, name)

    def step(self, state: Any, action: Any, rng: Generator | None = None) -> Step:
        step = self._world.step(state, action, rng)
        for option in self._options:
            option.learn_step(state, action, step)
        return step


@validate_hyperparameters
def practising(
    world: Environment, options: Iterable[EventOption], max_steps: PositiveInt = MAX_OPTION_STEPS
) -> OptionWorld:
    """Add `options` to the world's actions. They learn from every primitive step taken in it."""
    options = list(options)
    return OptionWorld(_ObservedWorld(world, options), options, max_steps)

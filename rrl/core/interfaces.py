"""The few interfaces that let any learner run in any world."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from numpy.random import Generator


class Step(NamedTuple):
    """The result of an action."""

    state: Any
    reward: float
    terminated: bool
    success: bool = False  # it terminated at a goal
    duration: Any = 1  # primitive steps taken; `reward` is discounted across them

    @property
    def truncated(self) -> bool:
        """Whether the world itself truncated the episode before its horizon."""
        return False


class TruncatedStep(Step):
    """The last step of an episode that the environment truncated."""

    @property
    def truncated(self) -> bool:
        return True


class Transition(NamedTuple):
    """One step of experience. Bootstrap after truncation, and never after termination."""

    state: Any
    action: Any
    reward: float
    next_state: Any
    terminated: bool
    truncated: bool = False
    duration: float = 1

    @property
    def success(self) -> bool:
        """Whether the step terminated at a goal."""
        return False


class GoalTransition(Transition):
    """The last transition of a successful episode."""

    @property
    def success(self) -> bool:
        return True


class Example(NamedTuple):
    """An (a, s, Q) example: the value that a Q-function should move towards."""

    state: Any
    action: Any
    target: float


@runtime_checkable
class Environment(Protocol):
    """A world that can be sampled. States and actions are hashable values."""

    @property
    def discount(self) -> float: ...

    def reset(self, *, seed: int | None = None) -> Any:
        """Return an initial state. Equal seeds give equal states."""

    def actions(self, state: Any) -> Sequence[Any]:
        """The legal actions, in a fixed order; none once the episode has ended."""

    def step(self, state: Any, action: Any, rng: Generator | None = None) -> Step:
        """Sample one step. An illegal action raises IllegalActionError."""

    def horizon(self, state: Any) -> int:
        """The steps after which an episode that starts in `state` is truncated."""


@runtime_checkable
class Model(Protocol):
    """Dynamics that can be listed, whether true or learned."""

    @property
    def discount(self) -> float: ...

    def actions(self, state: Any) -> Sequence[Any]: ...

    def outcomes(self, state: Any, action: Any) -> Sequence[tuple[float, Step]]:
        """Each distinct result with its probability; they sum to 1."""


def has_goal(world: object) -> bool:
    """Whether episodes can end in success. An environment says so with a true `has_goal`."""
    return bool(getattr(world, "has_goal", False))


class QFunction(ABC):
    """Estimates of action values."""

    @abstractmethod
    def values(self, state: Any, actions: Sequence[Any]) -> Sequence[float]:
        """One value for each action. Reading never changes the estimates."""

    @abstractmethod
    def update(self, examples: Sequence[Example]) -> None:
        """Move the estimates towards the examples' targets."""


class EligibilityTraces(ABC):
    """Eligibility traces over a Q-function's parameters (Sutton and Barto, chapter 12)."""

    @abstractmethod
    def mark(self, state: Any, action: Any) -> None:
        """Make the parameters of this action value fully eligible."""

    @abstractmethod
    def learn(self, error: float) -> None:
        """Move each parameter by the step size, times its eligibility, times `error`."""

    @abstractmethod
    def decay(self, factor: float) -> None:
        """Scale all eligibility; 0 clears it."""


class Policy(ABC):
    """A distribution over the legal actions in each state."""

    def begin(self, state: Any) -> None:  # noqa: B027
        """Called at the start of each episode, for policies with a memory or a schedule."""

    @abstractmethod
    def probabilities(self, state: Any, actions: Sequence[Any]) -> Sequence[float]:
        """One probability for each action; they sum to 1."""

    def choose(self, state: Any, actions: Sequence[Any], rng: Generator) -> Any:
        """Sample an action."""
        return actions[sample_index(self.probabilities(state, actions), rng)]


def sample_index(probabilities: Sequence[float], rng: Generator) -> int:
    """Sample an index with these probabilities; far faster than `rng.choice` on short lists."""
    remaining = rng.random()
    for index, probability in enumerate(probabilities):
        remaining -= probability
        if remaining < 0:
            return index
    return max(range(len(probabilities)), key=probabilities.__getitem__)

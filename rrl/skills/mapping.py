"""State and action maps: the interface of abstractions, homomorphisms and inter-task mappings."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


class Mapping(ABC):
    """A state map h and a state-dependent action map g. Both may be partial."""

    @abstractmethod
    def state(self, state: Any) -> Any:
        """Return h(state), or None if it is undefined."""

    def action(self, state: Any, action: Any) -> Any:
        """Return g_state(action), or None if it is undefined. The default is the identity."""
        return action

    def list_ground_actions(self, state: Any, image: Any, actions: Sequence[Any]) -> list[Any]:
        """Return those of `actions` that map to `image` in `state`."""
        return [action for action in actions if self.action(state, action) == image]


@dataclass(frozen=True)
class FunctionMapping(Mapping):
    """A mapping defined by Python functions. `g` defaults to the identity on actions."""

    h: Callable[[Any], Any]
    g: Callable[[Any, Any], Any] | None = None

    def state(self, state: Any) -> Any:
        return self.h(state)

    def action(self, state: Any, action: Any) -> Any:
        return action if self.g is None else self.g(state, action)

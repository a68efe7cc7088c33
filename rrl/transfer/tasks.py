"""The names of a task's state variables and actions."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Protocol, runtime_checkable

from rrl.core.interfaces import Environment
from rrl.logic.errors import RrlError
from rrl.logic.signatures import Signature
from rrl.storage.schema import checkpointed
from rrl.storage.state_documents import get_world_name


@checkpointed("task", "name variables actions")
@dataclass(frozen=True)
class Task:
    """A task whose states are tuples of numbers, with a name for each index of the tuple."""

    name: str
    variables: tuple[str, ...]
    actions: tuple[Any, ...]

    def get_names(self, kind: str) -> tuple[Any, ...]:
        """Return the names of one `kind`: "variable" or "action"."""
        return self.variables if kind == "variable" else self.actions

    def describe_unknown(self, kind: str, name: object) -> str:
        """Return the error message for a variable or action that the task lacks."""
        names = list(map(str, self.get_names(kind)))
        suggestions = get_close_matches(str(name), names, 1, 0.8)
        hint = f"did you mean {suggestions[0]}?" if suggestions else f"it has {', '.join(names)}"
        return f"{self.name} has no {kind} {name}; {hint}"

    def require_names(self, kind: str, names: Iterable[Any]) -> None:
        for name in names:
            if name not in self.get_names(kind):
                raise RrlError(self.describe_unknown(kind, name))


type TaskLike = Environment | Task


@runtime_checkable
class _RelationalWorld(Protocol):
    signature: Signature


def get_task(world: TaskLike) -> Task:
    """Read a world's optional `variables` and `action_names`.

    By default the variables are x1, x2, ... and the actions are those of an initial state.
    """
    if isinstance(world, Task):
        return world
    name = get_world_name(world)
    variables, actions = getattr(world, "variables", None), getattr(world, "action_names", None)
    if variables is None or actions is None:
        if isinstance(world, _RelationalWorld):
            raise RrlError(f"{name} has facts, not state variables; map it with a DomainMapping")
        state = world.reset(seed=0)
        if not isinstance(state, tuple):
            raise RrlError(f"{name} has no state variables: its states are not tuples of numbers")
        variables = variables or [f"x{index + 1}" for index in range(len(state))]
        actions = actions or world.actions(state)
    return Task(name, tuple(variables), tuple(actions))


def make_mismatch_error(source: Task, target: Task, reason: object) -> RrlError:
    return RrlError(f"the source {source.name} doesn't fit {target.name}: {reason}")

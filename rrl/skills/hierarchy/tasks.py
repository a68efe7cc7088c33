"""Subtasks and their call graph."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from rrl.core.interfaces import Policy, QFunction, Transition
from rrl.logic.errors import RrlError
from rrl.storage.schema import checkpointed


@checkpointed(
    "subtask",
    "name children actions features start end reward pseudo_reward interrupts exploration",
)
@dataclass(frozen=True, eq=False)
class Subtask:
    """A subtask chooses among `children`, which are subtasks' names, and primitive `actions`.

    Like an option, it can be initiated where `start` holds (by default, wherever `end` doesn't),
    and terminates on reaching a state where `end` holds. Its parent then receives
    `pseudo_reward`, which may be a function of that state.
    """

    name: str
    children: Sequence[str] = ()
    actions: Container[Any] = ()
    features: Callable[[Any], Any] = lambda state: state  # its state abstraction
    start: Callable[[Any], bool] | None = None
    end: Callable[[Any], bool] = lambda state: False
    reward: Callable[[Transition], float] | None = None  # replaces the world's reward
    pseudo_reward: float | Callable[[Any], float] = 0.0
    interrupts: bool = False  # a running child is interrupted whenever `features` change
    exploration: Callable[[QFunction], Policy] | None = None

    def can_start(self, state: Any) -> bool:
        return not self.end(state) if self.start is None else self.start(state)

    def get_pseudo_reward(self, state: Any) -> float:
        """Return the pseudo-reward for stopping in `state`: 0 unless `end` holds."""
        if not self.end(state):
            return 0.0
        return self.pseudo_reward(state) if callable(self.pseudo_reward) else self.pseudo_reward


@checkpointed("hierarchy", "root subtasks")
class Hierarchy:
    """The first subtask is the root, which lasts as long as the episode."""

    def __init__(self, *subtasks: Subtask) -> None:
        if not subtasks:
            raise RrlError("a hierarchy needs at least one subtask")
        self.root = subtasks[0]
        self.subtasks: dict[str, Subtask] = {}
        for task in subtasks:
            if self.subtasks.setdefault(task.name, task) is not task:
                raise RrlError(f"two subtasks are named {task.name}")
        for task in subtasks:
            if not task.children and not task.actions:
                raise RrlError(f"the subtask {task.name} has neither children nor actions")
            for child in task.children:
                if child not in self.subtasks:
                    raise RrlError(f"{task.name} calls {child}, which is not a subtask")
        try:
            TopologicalSorter({task.name: task.children for task in subtasks}).prepare()
        except CycleError as error:
            cycle = " calls ".join(reversed(error.args[1]))
            raise RrlError(f"the hierarchy is cyclic: {cycle}") from None

    def list_choices(self, task: Subtask, state: Any, legal: Sequence[Any]) -> list[Any]:
        """Return its legal actions, then `("subtask", name)` for each child that can act."""
        choices = [action for action in legal if action in task.actions]
        for name in task.children:
            child = self.subtasks[name]
            if child.can_start(state) and self.can_act(child, state, legal):
                choices.append(("subtask", name))
        return choices

    def can_act(self, task: Subtask, state: Any, legal: Sequence[Any]) -> bool:
        has_action = any(action in task.actions for action in legal)
        return has_action or bool(self.list_choices(task, state, legal))

    def get_callee(self, choice: Any) -> Subtask | None:
        """Return the subtask that `choice` calls, or None for a primitive action."""
        is_call = isinstance(choice, tuple) and choice[:1] == ("subtask",)
        return self.subtasks[choice[1]] if is_call else None

"""Hierarchical execution: a call stack of subtasks, each with its policy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from rrl.core.exploration import EpsilonGreedy
from rrl.core.interfaces import Environment, Policy, QFunction
from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError
from rrl.policies.greedy import serialize_q_function
from rrl.skills.hierarchy.declared import build_declared_hierarchy
from rrl.skills.hierarchy.tasks import Hierarchy, Subtask
from rrl.storage.schema import checkpointed
from rrl.storage.state_documents import read_document, write_document
from rrl.values.storage import deserialize_q_function

FORMAT = "rrl-hierarchy"


@checkpointed("decision", "task features choice reward duration")
@dataclass(slots=True)
class Decision:
    """A frame of the call stack: a subtask's running choice, with its reward and duration."""

    task: Subtask
    features: Any
    choice: Any
    reward: float = 0.0
    duration: float = 0


@checkpointed("executor", "hierarchy policies stack _next_task")
class Executor(Policy):
    """Holds the call stack, so it runs one episode at a time."""

    def __init__(self, hierarchy: Hierarchy, policies: dict[str, Policy]) -> None:
        self.hierarchy = hierarchy
        self.policies = policies
        self.stack: list[Decision] = []  # the root's decision is first
        self._next_task = hierarchy.root

    def begin(self, state: Any) -> None:
        self.stack, self._next_task = [], self.hierarchy.root
        for policy in self.policies.values():
            policy.begin(state)

    def unwind_stack(self, state: Any, legal: Sequence[Any]) -> list[Decision]:
        """Pop and return the decisions that terminate on reaching `state`."""
        stack = self.stack
        for depth, decision in enumerate(stack):
            child = stack[depth + 1].task if depth + 1 < len(stack) else None
            if (
                child is None
                or child.end(state)
                or (decision.task.interrupts and decision.task.features(state) != decision.features)
                or not self.hierarchy.can_act(child, state, legal)
            ):
                self.stack, self._next_task = stack[:depth], decision.task
                return stack[depth:]
        return []

    def choose(self, state: Any, actions: Sequence[Any], rng: Generator) -> Any:
        if self.stack and self.hierarchy.get_callee(self.stack[-1].choice) is None:
            self.unwind_stack(state, actions)
        task: Subtask | None = self._next_task
        while task is not None:
            choices = self.hierarchy.list_choices(task, state, actions)
            features = task.features(state)
            if not choices:
                raise RrlError(f"no child or action of {task.name} can start in {state!r}")
            choice = self.policies[task.name].choose(features, choices, rng)
            self.stack.append(Decision(task, features, choice))
            task = self.hierarchy.get_callee(choice)
        return choice

    def probabilities(self, state: Any, actions: Sequence[Any]) -> list[float]:
        """Assume an empty call stack, as at the start of an episode."""
        executor = Executor(self.hierarchy, self.policies)
        chosen = executor.choose(state, actions, np.random.default_rng(0))
        return [float(action == chosen) for action in actions]


@checkpointed("hierarchical_policy", "q world")
class HierarchicalPolicy(Executor):
    """Each subtask is greedy with respect to its Q-function."""

    def __init__(self, hierarchy: Hierarchy, q: dict[str, QFunction], world: str) -> None:
        super().__init__(hierarchy, {name: EpsilonGreedy(q[name], 0.0) for name in q})
        self.q, self.world = q, world

    def save(self, path: PathLike) -> None:
        """Write only the Q-functions: the hierarchy is code."""
        values = [(name, serialize_q_function(q)) for name, q in self.q.items()]
        write_document(path, self.world, {"subtasks": values}, FORMAT)

    def __str__(self) -> str:
        lines = [f"Hierarchical policy for {self.world}"]
        for name, q in self.q.items():
            lines.append(f"  {name}: values for {len(getattr(q, 'rows', ())):,} states")
        return "\n".join(lines)


def load_hierarchical_policy(
    path: PathLike, world: Environment | None, hierarchy: Hierarchy | None = None
) -> HierarchicalPolicy:
    """Load the Q-functions for `hierarchy`, which defaults to the one that `world` declares.

    With neither, the policy can be printed, but can't act.
    """

    def build_policy(data: dict[str, Any]) -> HierarchicalPolicy:
        q = {name: deserialize_q_function(item) for name, item in data["subtasks"]}
        if hierarchy is None and world is None:
            tasks = Hierarchy(*(Subtask(name, actions=[None]) for name in q))
        else:
            tasks = hierarchy or build_declared_hierarchy(world)
        if set(q) != set(tasks.subtasks):
            raise RrlError(f"these values are for other subtasks: {', '.join(q)}", path)
        return HierarchicalPolicy(tasks, q, data["world"])

    return read_document(path, world, build_policy, FORMAT)

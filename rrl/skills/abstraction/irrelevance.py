"""Abstraction by policy irrelevance (Jong and Stone, 2005)."""

from collections.abc import Callable
from typing import Any

from rrl.agents.planning import Solution
from rrl.logic.errors import RrlError
from rrl.skills.mapping import Mapping


class PolicyIrrelevance(Mapping):
    """Merges states that agree on `keep(state)`, wherever one action is optimal in all of them.

    There the other variables are irrelevant. Any other state is its own image.
    `keep` may be the `state` method of an Abstraction. With several solved tasks, the variables
    must be irrelevant in each, which is evidence that they will be in a new task.
    """

    def __init__(self, keep: Callable[[Any], Any], *solutions: Solution) -> None:
        if not solutions:
            raise RrlError("policy irrelevance needs the solution of at least one task")
        self._keep = keep
        self.irrelevant: dict[Any, bool] = {}  # by `keep(state)`
        for solution in solutions:
            common_actions: dict[Any, set[Any]] = {}
            for state in solution.mdp.states:
                if best := set(solution.best_actions(state)):
                    common_actions.setdefault(keep(state), best).intersection_update(best)
            for key, actions in common_actions.items():
                self.irrelevant[key] = self.irrelevant.get(key, True) and bool(actions)

    def state(self, state: Any) -> tuple[str, Any]:
        key = self._keep(state)
        return ("merged", key) if self.irrelevant.get(key) else ("apart", state)

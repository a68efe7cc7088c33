"""Hierarchical semi-Markov Q-learning with pseudo-rewards (Ponsen et al., Algorithm 3)."""

from collections.abc import Sequence
from typing import Any

from rrl.agents.episodic import EpisodicLearner
from rrl.core.exploration import EpsilonGreedy
from rrl.core.hyperparameters import PositiveFloat, Probability, validate_hyperparameters
from rrl.core.interfaces import Environment, Example, QFunction, Transition
from rrl.core.targets import compute_q_target
from rrl.skills.hierarchy.declared import build_declared_hierarchy
from rrl.skills.hierarchy.policy import Decision, Executor, HierarchicalPolicy
from rrl.skills.hierarchy.tasks import Hierarchy
from rrl.storage.schema import checkpointed
from rrl.storage.state_documents import get_world_name
from rrl.values.table import Table


@checkpointed("hsmq", "hierarchy bootstrap q behaviour")
class Hsmq(EpisodicLearner):
    """Each subtask learns a table over its features. `hierarchy` defaults to the domain's.

    As in Algorithm 3, the target of a call is the reward accumulated while it ran, plus its
    pseudo-reward. `bootstrap` adds the value of the next state, as in Dietterich's original rule,
    which is needed if the pseudo-rewards don't determine the order of the subtasks.
    """

    behaviour: Executor
    needs_additive_costs = True  # a subtask minimises its costs without seeing the goal's reward

    @validate_hyperparameters
    def __init__(
        self,
        world: Environment,
        seed: int = 0,
        *,
        hierarchy: Hierarchy | None = None,
        step_size: PositiveFloat | None = None,
        initial: float = 0.0,
        epsilon: Probability = 0.1,
        bootstrap: bool = False,
    ) -> None:
        super().__init__(world, seed)
        self.hierarchy = hierarchy or build_declared_hierarchy(world)
        self.bootstrap = bootstrap
        self.q: dict[str, QFunction] = {}
        policies = {}
        for name, task in self.hierarchy.subtasks.items():
            q = self.q[name] = Table(step_size, initial)
            policies[name] = task.exploration(q) if task.exploration else EpsilonGreedy(q, epsilon)
        self.behaviour = Executor(self.hierarchy, policies)

    def observe(self, step: Transition) -> None:
        discount = self.world.discount if self.bootstrap else 1.0
        for decision in self.behaviour.stack:
            reward = decision.task.reward(step) if decision.task.reward else step.reward
            decision.reward += discount**decision.duration * reward
            decision.duration += step.duration
        legal = () if step.terminated else self.world.actions(step.next_state)
        for decision in self.behaviour.unwind_stack(step.next_state, legal):
            self._update_value(decision, step.next_state, legal)

    def _update_value(self, decision: Decision, next_state: Any, legal: Sequence[Any]) -> None:
        task, features, choice = decision.task, decision.features, decision.choice
        q, child = self.q[task.name], self.hierarchy.get_callee(choice)
        reward = decision.reward + (0.0 if child is None else child.get_pseudo_reward(next_state))
        if child is None or self.bootstrap:  # line 11
            terminated = not legal or (task is not self.hierarchy.root and task.end(next_state))
            choices = () if terminated else self.hierarchy.list_choices(task, next_state, legal)
            next_features, duration = task.features(next_state), decision.duration
            step = Transition(features, choice, reward, next_features, terminated, False, duration)
            target = compute_q_target(step, self.world.discount, q, choices)
        else:  # line 13
            target = reward
        q.update((Example(features, choice, target),))

    @property
    def policy(self) -> HierarchicalPolicy:
        return HierarchicalPolicy(self.hierarchy, self.q, get_world_name(self.world))

"""Policies as first-order rules over a task's state variables (Ponsen et al., section 8.2)."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from rrl.core.episodes import Episode, run_episode
from rrl.core.hyperparameters import PositiveInt, validate_hyperparameters
from rrl.core.interfaces import Environment, Example, Policy, Transition
from rrl.ilp.conditions import MAX_EXAMPLES, Condition, ScoredExample, learn_condition
from rrl.ilp.nodes import Node
from rrl.logic.clauses import format_clause
from rrl.logic.errors import RrlError
from rrl.logic.queries import format_spaced
from rrl.logic.terms import Value
from rrl.storage.schema import checkpointed
from rrl.transfer.facts import RelationalView, Schema

type Recording = list[tuple[Episode, list[Transition]]]

_SUMMARY_EPSILON = 0.1
_POLICY_BODY = "order_by([desc(Score)], (legal(Action), preference(Action, Score)))"


def record(
    world: Environment, policy: Policy, episodes: int, seed: int | Sequence[int] = 0
) -> Recording:
    """Run `episodes` of `policy`, and return each with its transitions."""
    rng, recording = np.random.default_rng(seed), []
    for _ in range(episodes):
        state, steps = world.reset(seed=int(rng.integers(1 << 31))), list[Transition]()
        recording.append((run_episode(world, policy, state, rng, steps.append), steps))
    return recording


@checkpointed("preferences", "conditions view _scorers")
class Preferences(Policy):
    """A greedy policy over action scores, with a first-order regression tree per action schema.

    The trees quantify over objects by type, so `on` applies them to a task with more objects
    without a mapping. `str` gives them as Prolog.
    """

    def __init__(self, conditions: dict[Schema, Condition], view: RelationalView) -> None:
        self.conditions, self.view = conditions, view
        self._scorers = {
            action: conditions[schema].compile_scorer(view, args)
            for action, (schema, args) in view.actions.items()
            if schema in conditions
        }
        if not self._scorers:
            names = ", ".join(schema.instantiate(schema.types) for schema in conditions)
            raise RrlError(f"the rules don't fit {view.task_name}, which has no action {names}")

    @classmethod
    def fit(cls, world: Environment, examples: Iterable[Example], leaves: int = 8) -> Self:
        view, groups = RelationalView(world), dict[Schema, list[ScoredExample]]()
        for state, action, target in examples:
            schema, args = view.actions[action]
            groups.setdefault(schema, []).append((state, args, target))
        if not groups:
            raise RrlError("there are no recorded steps to learn rules from")
        return cls({s: learn_condition(view, s.types, groups[s], leaves) for s in groups}, view)

    def on(self, world: Environment) -> Self:
        return type(self)(self.conditions, RelationalView(world))

    def probabilities(self, state: Any, actions: Sequence[Any]) -> list[float]:
        scorers = self._scorers
        scores = [scorers[action](state) if action in scorers else -math.inf for action in actions]
        best_score = max(scores)
        probability = 1 / scores.count(best_score)
        return [probability if score == best_score else 0.0 for score in scores]

    def format_clauses(self) -> str:
        """Return the clauses of `preference(Action, Score)`."""
        conditions = self.conditions.items()
        return "".join(tree.format_clauses(partial(_format_head, s)) for s, tree in conditions)

    def __str__(self) -> str:
        entry_point = format_clause("policy(Action)", [_POLICY_BODY], multiline=True)
        return f"{entry_point}\n\n{self.format_clauses()}"


def _format_head(schema: Schema, args: Sequence[Value], leaf: Node) -> str:
    return f"preference({format_spaced(schema.instantiate(args))}, {leaf.value[0]:.4f})"


@checkpointed("epsilon_soft", "policy epsilon")
class EpsilonSoft(Policy):
    """Follows `policy`, but takes a uniformly random action with probability `epsilon`."""

    def __init__(self, policy: Policy, epsilon: float) -> None:
        self.policy, self.epsilon = policy, epsilon

    def probabilities(self, state: Any, actions: Sequence[Any]) -> list[float]:
        floor = self.epsilon / len(actions)
        return [floor + (1 - self.epsilon) * p for p in self.policy.probabilities(state, actions)]


@validate_hyperparameters
def summarise(
    world: Environment,
    policy: Policy,
    episodes: PositiveInt = 1000,
    leaves: PositiveInt = 3,
    seed: int = 0,
) -> Preferences:
    """Learn rules that imitate a memoryless `policy`.

    The details are rrl's. The rollouts explore, so that the rules also cover states that the policy
    avoids. If the policy has a Q-function, states are resampled in proportion to the range of their
    action values (as in Bastani, Pu and Solar-Lezama's VIPER), to fit the critical states first.
    """
    recording = record(world, EpsilonSoft(policy, _SUMMARY_EPSILON), episodes, seed)
    states = [step.state for _, steps in recording for step in steps]
    if (q := getattr(policy, "q", None)) is not None:
        weights = np.array([np.ptp(q.values(state, world.actions(state))) for state in states])
        if weights.any():
            rng = np.random.default_rng(seed)
            indices = rng.choice(len(states), MAX_EXAMPLES, p=weights / weights.sum())
            states = [states[index] for index in indices]
    examples: list[Example] = []
    for state in states:
        actions = world.actions(state)
        labelled = zip(actions, policy.probabilities(state, actions), strict=True)
        examples += [Example(state, action, probability) for action, probability in labelled]
    return Preferences.fit(world, examples, leaves)

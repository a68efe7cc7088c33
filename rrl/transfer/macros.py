"""Relational macros (Torrey et al., as outlined by Ponsen et al., section 8.2)."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from statistics import fmean
from typing import Any, Self

from numpy.random import Generator

from rrl.core.hyperparameters import PositiveInt, Probability, validate_hyperparameters
from rrl.core.interfaces import Environment, Policy, has_goal
from rrl.logic.clauses import format_clause
from rrl.logic.errors import RrlError
from rrl.logic.terms import atom
from rrl.storage.schema import checkpointed
from rrl.transfer.facts import RelationalView
from rrl.transfer.relational import compute_returns
from rrl.transfer.rules import Preferences, Recording

type Chain = tuple[str, ...]
_MIN_COVERAGE = 0.8  # fraction of the positive episodes
_MAX_CANDIDATES = 50

_INTERPRETER = """\
% In a stage: its own and the later stages' actions, best first, each with the stage it leads to.
macro(Stage, Action, Next) :-
    order_by([desc(Score), asc(Next)],
        (   legal(Action), functor(Action, Name, _), stage(Next, Name), Next >= Stage,
            preference(Action, Score)
        )).

"""


@checkpointed("macro", "chain rules _action_names stage")
class Macro(Policy):
    """A finite-state machine: a chain of stages, each labelled with an action name.

    A transition loops on a stage or leads to a later stage, and the one whose first-order rule
    scores highest is taken. `on` applies a macro to a task with more objects. To learn from it
    there, pass it to a `Demonstration`.
    """

    def __init__(self, chain: Chain, rules: Preferences) -> None:
        self.chain, self.rules, self.stage = chain, rules, 0
        view = rules.view
        self._action_names = {action: schema.name for action, (schema, _) in view.actions.items()}
        for name in chain:
            if name not in self._action_names.values():
                raise RrlError(f"the macro doesn't fit {view.task_name}: it has no action {name}")

    @classmethod
    @validate_hyperparameters
    def fit(
        cls,
        world: Environment,
        recording: Recording,
        leaves: PositiveInt = 4,
        discount: Probability = 0.95,
    ) -> Self:
        """Learn a macro from recorded episodes, in which about half the actions should be random.

        The details are rrl's. An episode is positive if it reaches the goal or, in a world without
        goals, exceeds the mean return. The chain is the shortest recorded sequence of action names,
        with repeats merged, that covers 80% of the positive episodes, or else the one that covers
        the most. A rule's score is the discounted return after such actions, over all episodes.
        Random actions and a low `discount` favour short-term reward, which transfers better.
        """
        view = RelationalView(world)
        counts = Counter(
            tuple(name for name, _ in groupby(view.actions[step.action][0].name for step in steps))
            for _, steps in _select_positive(recording, has_goal(world))
        )
        if not counts:
            raise RrlError(f"no recorded episode of {view.task_name} is a positive example")

        def score_chain(chain: Chain) -> tuple[float, int]:
            covered = sum(count for names, count in counts.items() if _is_subsequence(names, chain))
            return min(covered / counts.total(), _MIN_COVERAGE), -len(chain)

        chain = max((chain for chain, _ in counts.most_common(_MAX_CANDIDATES)), key=score_chain)
        return cls(chain, Preferences.fit(world, compute_returns(recording, discount), leaves))

    def on(self, world: Environment) -> Self:
        return type(self)(self.chain, self.rules.on(world))

    def begin(self, state: Any) -> None:
        self.stage = 0

    def probabilities(self, state: Any, actions: Sequence[Any]) -> list[float]:
        """If no legal action belongs to a remaining stage, the rules choose among all of them."""
        stages = self.chain[self.stage :]
        allowed = [action for action in actions if self._action_names[action] in stages] or actions
        probabilities = dict(zip(allowed, self.rules.probabilities(state, allowed), strict=True))
        return [probabilities.get(action, 0.0) for action in actions]

    def choose(self, state: Any, actions: Sequence[Any], rng: Generator) -> Any:
        action = super().choose(state, actions, rng)
        if self._action_names[action] in self.chain[self.stage :]:
            self.stage = self.chain.index(self._action_names[action], self.stage)
        return action

    def __str__(self) -> str:
        stages = (format_clause(f"stage({n}, {atom(s)})") for n, s in enumerate(self.chain, 1))
        return "\n".join([*stages, "", _INTERPRETER + self.rules.format_clauses()])


def _is_subsequence(names: Chain, chain: Chain) -> bool:
    remaining = iter(chain)
    return all(name in remaining for name in names)


def _select_positive(recording: Recording, by_success: bool) -> Recording:
    if by_success or not recording:
        return [(episode, steps) for episode, steps in recording if episode.success]
    mean_return = fmean(episode.total_reward for episode, _ in recording)
    return [(episode, steps) for episode, steps in recording if episode.total_reward > mean_return]

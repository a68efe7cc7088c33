"""The training problems: small ones first, and larger ones as those get solved.

A policy soon overfits a few problem files, so they are also sampled with subsets of their goals.
That gives many short problems with many objects.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TypeVar

import numpy as np

from rrl.logic.errors import RrlError
from rrl.logic.state import State, StaticFacts
from rrl.logic.terms import Term
from rrl.storage.schema import checkpointed
from rrl.worlds.initial_states import expand_initial_states
from rrl.worlds.problems import Problems

Rung = TypeVar("Rung")

_INITIAL_PROBLEMS = 16
_MAX_INITIAL_STATES = 256  # of a problem whose initial state is random


@checkpointed("curriculum", "domain sizes rng problems admitted_count _goals")
class Curriculum:
    """The `admitted_count` smallest `problems` are sampled, and every one of the `sizes`."""

    def __init__(self, problems: Problems, rng: np.random.Generator) -> None:
        self.domain, self.sizes, self.rng = problems.domain, problems.sizes, rng
        running = [
            s
            for s in dict.fromkeys(
                expand_initial_states(problems.initial_states, rng, _MAX_INITIAL_STATES)
            )
            if self.domain.ending(s) == "running"
        ]
        self.problems = sorted(
            running, key=lambda state: (state.static_facts.size, len(state.facts))
        )
        if problems.initial_states and not self.problems and not self.sizes:
            raise RrlError("there is nothing to learn: every problem is over before it starts")
        self.admitted_count = min(_INITIAL_PROBLEMS, len(self.problems))
        self._goals: dict[StaticFacts, list[Term]] = {}

    @property
    def admits_all(self) -> bool:
        return self.admitted_count == len(self.problems)

    def admit_more(self, factor: float) -> None:
        self.admitted_count = min(len(self.problems), int(self.admitted_count * factor) + 1)

    def generate_problem(self, size: int) -> State:
        return self.domain.reset(size, int(self.rng.integers(2**62)))

    def sample_smallest(self, count: int) -> list[State]:
        """Return the problems of the first iterations, smallest first."""
        sizes = sorted(self.sizes[:3] * count)[:: max(1, len(self.sizes[:3]))]
        return [*map(self.generate_problem, sizes), *self.problems[: self.admitted_count]]

    def sample_all_sizes(self, count: int) -> list[State]:
        """Return problems across the range of sizes, admitted or not."""
        quantiles = np.linspace(0, 1, count)
        problems = [
            self.problems[round(q * (len(self.problems) - 1))] for q in quantiles if self.problems
        ]
        sizes = [self.sizes[round(q * (len(self.sizes) - 1))] for q in quantiles if self.sizes]
        return [*dict.fromkeys(problems), *map(self.generate_problem, sizes)]

    def sample_problems(self, count: int) -> Iterator[State]:
        """Yield up to `count` problems, the larger ones with higher probability."""
        admitted = self.problems[: self.admitted_count]
        for _ in range(count):
            if self.sizes and not (admitted and self.rng.random() < 0.5):
                state = self.generate_problem(self._sample_large(self.sizes))
            elif not admitted:
                return
            elif self.rng.random() < 0.4:
                state = self._sample_large(admitted)
            else:
                state = self._drop_goals(self._sample_large(admitted))
            if self.domain.ending(state) == "running":
                yield state

    def drop_static_facts(self, state: State) -> State:
        """Remove about half the facts of one static relation other than the goal's.

        That makes rare situations, such as a long path or a missing capability, common. The result
        may have no solution.
        """
        goals, relations = (
            set(self._find_goal_facts(state)),
            _group_by_predicate(state.static_facts.statics),
        )
        links = [facts for facts in relations if not facts & goals and len(min(facts).args) > 1]
        if not links:
            return state
        facts = sorted(links[self.rng.integers(len(links))])
        return _remove_statics(state, {fact for fact in facts if self.rng.random() < 0.45})

    def _sample_large[T](self, ascending: Sequence[T]) -> T:
        return ascending[int(len(ascending) * self.rng.random() ** 0.6)]

    def _drop_goals(self, state: State) -> State:
        goals = self._find_goal_facts(state)
        if len(goals) < 2:
            return state
        # Mostly one or two goals, and sometimes any number.
        goal_count = min(int(len(goals) ** self.rng.random() ** 2 + 0.3), len(goals) - 1)
        dropped = {goals[index] for index in self.rng.permutation(len(goals))[goal_count:]}
        return _remove_statics(state, dropped)

    def _find_goal_facts(self, state: State) -> list[Term]:
        """Return the static facts that only state the goal, such as `goal_on(a, b)`."""
        if state.static_facts not in self._goals:
            goals = self._query_goals(state)
            goal_arguments = {fact.args for fact in goals}
            self._goals[state.static_facts] = sorted(
                fact
                for facts in _group_by_predicate(state.static_facts.statics if goals else ())
                if all(fact.args in goal_arguments for fact in facts)
                and len(goals - self._query_goals(_remove_statics(state, facts))) == len(facts)
                for fact in facts
            )
        return self._goals[state.static_facts]

    def _query_goals(self, state: State) -> set[Term]:
        return {Term(answer["Fact"]) for answer in self.domain.query(state, "wanted(Fact)")}


def _group_by_predicate(facts: Sequence[Term]) -> list[set[Term]]:
    """`facts` must be sorted."""
    return [set(group) for _, group in groupby(facts, lambda fact: fact.name)]


def _remove_statics(state: State, statics: set[Term]) -> State:
    remaining = tuple(fact for fact in state.static_facts.statics if fact not in statics)
    return State(StaticFacts(state.static_facts.objects, remaining), state.fluents)

"""Problems whose initial state is random, such as those with PPDDL's probabilistic `:init`.

Each fact `initial_choice([outcome(Probability, Facts), ...])` of a problem is an independent choice
of one list of further facts or, with the remaining probability, of none.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from math import prod
from typing import Any

from numpy.random import Generator

from rrl.core.interfaces import sample_index
from rrl.logic.state import State, StaticFacts
from rrl.logic.terms import Term, term

_CHOICE_PREFIX = "initial_choice("
_MIN_PROBABILITY = 1e-12  # a smaller remainder is rounding error

type _Choice = list[tuple[float, list[Term]]]


class RandomInitialState(State):
    """A distribution over initial states. As a state, it has each choice's likeliest outcome."""

    __slots__ = ("_base", "_choices", "_interned", "_statics")

    def __init__(self, base: State, choices: Sequence[_Choice], statics: frozenset[Term]) -> None:
        """`base` has the certain facts. `statics` includes the static facts of the `choices`."""
        self._base, self._choices, self._statics = base, choices, statics
        self._interned: dict[frozenset[Term], StaticFacts] = {}
        mode = self._build_state(max(choice, key=lambda pair: pair[0]) for choice in choices)
        super().__init__(mode.static_facts, mode.fluents)

    def __reduce__(self) -> tuple[Any, ...]:
        return RandomInitialState, (self._base, self._choices, self._statics)

    def __str__(self) -> str:
        """Return the problem file of the distribution."""
        outcomes = ([term("outcome", *outcome) for outcome in choice] for choice in self._choices)
        return str(self._base) + "".join(f"{term('initial_choice', item)}.\n" for item in outcomes)

    def sample_state(self, rng: Generator) -> State:
        return self._build_state(
            choice[sample_index([pair[0] for pair in choice], rng)] for choice in self._choices
        )

    def list_states(self, rng: Generator, max_count: int) -> list[State]:
        """Return every possible state or, if there are more than `max_count`, a sample."""
        if prod(map(len, self._choices)) > max_count:
            return [self.sample_state(rng) for _ in range(max_count)]
        return list(map(self._build_state, product(*self._choices)))

    def _build_state(self, outcomes: Iterable[tuple[float, list[Term]]]) -> State:
        facts, base = frozenset([*facts for _, facts in outcomes]), self._base
        if (statics := facts & self._statics) not in self._interned:
            all_statics = tuple(sorted(statics.union(base.static_facts.statics)))
            self._interned[statics] = StaticFacts(base.static_facts.objects, all_statics)
        return State(self._interned[statics], tuple(sorted((facts - statics).union(base.fluents))))


def resolve_initial_choices(state: State, load_facts: Callable[[list[Term]], State]) -> State:
    """Return a `RandomInitialState` if `state` has `initial_choice` facts, and else `state`.

    `load_facts` is `Domain.state`, which checks the types of the facts in the choices.
    """
    statics = state.static_facts.statics
    choices = [_parse_choice(fact) for fact in statics if fact.startswith(_CHOICE_PREFIX)]
    if not choices:
        return state
    certain_facts = [fact for fact in state.facts if not fact.startswith(_CHOICE_PREFIX)]
    union = load_facts(certain_facts + [*facts for choice in choices for _, facts in choice])
    all_statics = frozenset(union.static_facts.statics)
    return RandomInitialState(load_facts(certain_facts), choices, all_statics)


def sample_initial_state[S](problem: S, rng: Generator) -> S | State:
    """Return an episode's initial state. Only a `RandomInitialState` draws from `rng`."""
    return problem.sample_state(rng) if isinstance(problem, RandomInitialState) else problem


def expand_initial_states[S](
    problems: Iterable[S], rng: Generator, max_count: int
) -> list[S | State]:
    """Replace each `RandomInitialState` by up to `max_count` of its states."""
    return [
        *(item.list_states(rng, max_count) if isinstance(item, RandomInitialState) else [item])
        for item in problems
    ]


def _parse_choice(fact: Term) -> _Choice:
    choice: Any = fact.args[0]
    outcomes = [(float(item.args[0]), list(item.args[1].args)) for item in choice.args]
    outcomes.append((1 - sum(probability for probability, _ in outcomes), []))
    return [outcome for outcome in outcomes if outcome[0] > _MIN_PROBABILITY]

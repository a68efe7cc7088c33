"""A finite MDP as sparse matrices, and its enumeration from any model."""

import time
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from rrl.core.interfaces import Model, Policy, Step
from rrl.logic.errors import RrlError

type Values = NDArray[np.float64]

MAX_STATES = 2_000_000
MAX_OUTCOMES = 50_000_000
_HINT = "Use a smaller problem, an abstraction, or a learner that only samples, such as q."


class TooManyStatesError(RrlError):
    """A model is too large to enumerate."""


@dataclass(frozen=True, eq=False)
class Mdp:
    """One row for each legal (state, action) pair, and one column for each state.

    An outcome that terminates has no column, so a row of `transitions` sums to the probability
    that the episode continues. A state with no legal action has no row, and has value 0.
    An Mdp is itself a Model, in which every outcome has its pair's expected reward.
    """

    states: Sequence[Any]
    index: dict[Any, int]  # of each state in `states`
    first_row: NDArray[np.int64]  # state i has the rows first_row[i]:first_row[i + 1]
    row_actions: Sequence[Any]
    transitions: csr_array
    discounted: csr_array  # `transitions`, each entry times discount ** duration
    rewards: Values  # expected, by row
    durations: Values  # expected, by row
    successes: Values  # the probability of terminating at a goal, by row
    discount: float

    @cached_property
    def row_states(self) -> NDArray[np.int64]:
        """The index of each row's state."""
        return np.repeat(np.arange(len(self.states)), np.diff(self.first_row))

    def get_rows(self, state: Any) -> slice:
        index = self.index[state]
        return slice(self.first_row[index], self.first_row[index + 1])

    def actions(self, state: Any) -> Sequence[Any]:
        return self.row_actions[self.get_rows(state)]

    def outcomes(self, state: Any, action: Any) -> list[tuple[float, Step]]:
        """Every step has duration 1, and a terminating step leads to the state None."""
        row = self.get_rows(state).start + self.actions(state).index(action)
        entries = slice(*self.transitions.indptr[row : row + 2])
        reward, success = float(self.rewards[row]), float(self.successes[row])
        probabilities = self.transitions.data[entries].tolist()
        steps = [Step(self.states[i], reward, False) for i in self.transitions.indices[entries]]
        steps += [Step(None, reward, True, True), Step(None, reward, True)]
        probabilities += [success, 1 - success - sum(probabilities)]
        return [pair for pair in zip(probabilities, steps, strict=True) if pair[0] > 1e-12]

    def maximize_rows(self, row_values: Values) -> Values:
        """Return the maximum over each state's rows, or 0 if it has none."""
        has_actions = np.diff(self.first_row) > 0
        values = np.zeros(len(self.states))
        values[has_actions] = np.maximum.reduceat(row_values, self.first_row[:-1][has_actions])
        return values

    def compute_uniform_weights(self, mask: NDArray[np.bool_]) -> Values:
        """Return each row's probability in a uniform choice among its state's rows in `mask`."""
        return mask / np.bincount(self.row_states, mask)[self.row_states]

    def select_rows(self, mask: NDArray[np.bool_]) -> Mdp:
        """Return the MDP in which only the rows in `mask` are legal."""
        names = "transitions", "discounted", "rewards", "durations", "successes"
        return replace(
            self,
            first_row=np.append(0, np.cumsum(mask))[self.first_row],
            row_actions=list(compress(self.row_actions, mask)),
            **{name: getattr(self, name)[mask] for name in names},
        )

    def with_discount(self, discount: float) -> Mdp:
        """Return the MDP with another discount, for steps of duration 1."""
        return replace(self, discount=discount, discounted=self.transitions * discount)

    def following(self, policy: Policy) -> Mdp:
        """Return the Markov chain that `policy` induces, as an MDP with one row for each state."""
        weights = array("d")
        for state in self.states:
            if actions := self.actions(state):
                weights.extend(policy.probabilities(state, actions))
        return self.mix_rows(np.asarray(weights))

    def mix_rows(self, weights: Values) -> Mdp:
        """Return the Markov chain in which each row is taken with its probability in `weights`."""
        has_actions = np.diff(self.first_row) > 0
        offsets = np.append(self.first_row[:-1][has_actions], len(weights))
        shape = (len(offsets) - 1, len(weights))
        mixture = csr_array((weights.copy(), np.arange(len(weights)), offsets), shape=shape)
        mixture.eliminate_zeros()
        return replace(
            self,
            first_row=np.append(0, np.cumsum(has_actions)),
            row_actions=[None] * shape[0],
            transitions=mixture @ self.transitions,
            discounted=mixture @ self.discounted,
            rewards=mixture @ self.rewards,
            durations=mixture @ self.durations,
            successes=mixture @ self.successes,
        )


def require_model(world: object) -> None:
    if not isinstance(world, Model):
        raise RrlError("planning needs a world that can list its outcomes; use a learner such as q")


def enumerate_model(
    model: Model, starts: Iterable[Any], limit: int = MAX_STATES, time_limit: float | None = None
) -> Mdp:
    """Enumerate the states reachable from `starts`, which get the lowest indices."""
    require_model(model)
    deadline = None if time_limit is None else time.monotonic() + time_limit
    states = list(dict.fromkeys(starts))
    index = {state: i for i, state in enumerate(states)}
    row_actions: list[Any] = []
    first_row, first_entry, columns = array("q", [0]), array("i", [0]), array("i")
    probabilities, discounted, rewards, durations, successes = (array("d") for _ in range(5))
    discount = model.discount
    for state in states:  # breadth-first: the list grows during iteration
        if len(states) > limit:
            raise TooManyStatesError(f"more than {limit:,} states (`limit`) are reached. {_HINT}")
        if len(columns) > MAX_OUTCOMES:
            raise TooManyStatesError(f"there are more than {MAX_OUTCOMES:,} outcomes. {_HINT}")
        if deadline is not None and time.monotonic() > deadline:
            raise TooManyStatesError(f"enumeration exceeded time_limit={time_limit:g}. {_HINT}")
        for action in model.actions(state):
            mean_reward = mean_duration = success_rate = 0.0
            for probability, step in model.outcomes(state, action):
                next_state, reward, terminated, success, duration = step
                mean_reward += probability * reward
                mean_duration += probability * duration
                if terminated:
                    success_rate += probability * success
                elif probability > 0:
                    column = index.setdefault(next_state, len(states))
                    if column == len(states):
                        states.append(next_state)
                    columns.append(column)
                    probabilities.append(probability)
                    discounted.append(probability * discount**duration)
            row_actions.append(action)
            first_entry.append(len(columns))
            rewards.append(mean_reward)
            durations.append(mean_duration)
            successes.append(success_rate)
        first_row.append(len(row_actions))

    def build_matrix(data: array[float]) -> csr_array:
        parts = (np.asarray(data), np.array(columns), np.array(first_entry))
        return csr_array(parts, shape=(len(row_actions), len(states)))

    row_arrays = np.asarray(rewards), np.asarray(durations), np.asarray(successes)
    matrices = build_matrix(probabilities), build_matrix(discounted)
    return Mdp(states, index, np.asarray(first_row), row_actions, *matrices, *row_arrays, discount)

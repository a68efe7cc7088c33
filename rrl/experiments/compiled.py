"""Tabular Q-learning on an enumerated MDP, compiled for experiments of 10^8 steps and more.

Given the same random numbers it learns the same values as `SmdpQLearning`, and without options as
`QLearning`; tests check both. Those accept any environment and Q-function, so can't be compiled.
A *choice* is a column of the Q-table: the primitive actions come first, and then the option calls.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from rrl.agents.planning import Mdp
from rrl.core.jit import compile_kernel
from rrl.policies.options import MAX_OPTION_STEPS, Option

_TERMINAL = -1  # arrays indexed by state have a last row for the terminal state
_NO_ACTION = -1
_MIN_VALUE = np.finfo(float).min  # exceeds -inf, the value of an unavailable choice


class TabularMdp(NamedTuple):
    """An MDP with the same actions in every state. A step yields its expected reward."""

    successors: np.ndarray  # [state, action, outcome]
    probabilities: np.ndarray  # [state, action, outcome]
    rewards: np.ndarray  # [state, action]
    choice_actions: np.ndarray  # [state, choice]: the primitive action that the choice takes
    abstract_states: np.ndarray  # [state]: its row of the Q-table
    discount: float
    start_count: int  # episodes start in the first `start_count` states
    horizon: int

    @classmethod
    def from_mdp(cls, mdp: Mdp, start_count: int, horizon: int) -> Self:
        state_count, actions = len(mdp.states), mdp.actions(mdp.states[0])
        distributions = [mdp.outcomes(state, action) for state in mdp.states for action in actions]
        shape = state_count, len(actions), max(map(len, distributions))
        successors, probabilities = np.full(shape, _TERMINAL), np.zeros(shape)
        for row, outcomes in zip(np.ndindex(shape[:2]), distributions, strict=True):
            for column, (probability, step) in enumerate(outcomes):
                successors[row][column] = mdp.index.get(step.state, _TERMINAL)
                probabilities[row][column] = probability
        choice_actions = np.tile(np.arange(len(actions)), (state_count + 1, 1))
        choice_actions[_TERMINAL] = _NO_ACTION
        rewards, states = mdp.rewards.reshape(shape[:2]), np.arange(state_count + 1)
        arrays = successors, probabilities, rewards, choice_actions, states
        return cls(*arrays, mdp.discount, start_count, horizon)

    def with_calls(self, mdp: Mdp, option: Option, calls: Sequence[Any]) -> Self:
        """Add option calls. Each call's initiation set must contain every state where it acts."""
        call_actions = np.full((len(self.choice_actions), len(calls)), _NO_ACTION)
        for index, state in enumerate(mdp.states):
            for call in set(option.list_calls(state)).intersection(calls):
                action = option.select_action(call, state)
                call_actions[index, calls.index(call)] = mdp.actions(state).index(action)
        return self._replace(choice_actions=np.hstack([self.choice_actions, call_actions]))

    def with_abstraction(self, abstract_states: np.ndarray) -> Self:
        """Make states with equal entries in `abstract_states` use one row of the Q-table."""
        return self._replace(abstract_states=np.append(abstract_states, abstract_states.max() + 1))

    def make_policy(self, weights: np.ndarray) -> np.ndarray:
        """Normalise `weights`, by state and action or by row of the `Mdp`, to probabilities."""
        weights = weights.reshape(self.rewards.shape)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))


class CompiledHyperparameters(NamedTuple):
    """After n updates, a Q-value's step size is `step_size * (1 + n / decay_scale) ** -0.7`."""

    step_size: float = 1.0
    decay_scale: float = 10.0
    epsilon: float = 0.1
    initial: float = 0.0


class CompiledLearner:
    """Episodes cycle through a random permutation of the initial states."""

    def __init__(self, world: TabularMdp, settings: CompiledHyperparameters, seed: int) -> None:
        self.world, self.rng, self.steps = world, np.random.default_rng(seed), 0
        self.settings = CompiledHyperparameters(*map(float, settings))  # one Numba signature
        self.q = np.empty((world.abstract_states[_TERMINAL] + 1, world.choice_actions.shape[1]))
        is_unavailable = world.choice_actions == _NO_ACTION
        self.q[world.abstract_states] = np.where(is_unavailable, -np.inf, settings.initial)
        self.q[_TERMINAL] = 0.0
        self._update_counts = np.zeros(self.q.shape)

    def measure_curve(
        self, steps: np.ndarray, score: Callable[[np.ndarray], float], stop_score: float = np.inf
    ) -> list[float]:
        """Score the greedy policy after each number of `steps`. Stop early at `stop_score`."""
        actual_steps, scores = [], []
        for step_count in steps.tolist():
            self.learn_until(step_count)
            actual_steps.append(self.steps)
            scores.append(score(self.compute_greedy_policy()))
            if scores[-1] >= stop_score:
                break
        return list(np.interp(steps, actual_steps, scores))

    def learn_until(self, steps: int) -> None:
        """Learn until `steps` have been taken in total, and finish the last episode."""
        start_states = self.rng.permutation(self.world.start_count)
        arguments = self.world, self.q, self._update_counts, self.settings, self.rng
        self.steps += _run_episodes(*arguments, steps - self.steps, start_states)

    def compute_greedy_policy(self) -> np.ndarray:
        """Return probabilities by state and action, uniform over the greedy choices' actions."""
        values = self.q[self.world.abstract_states[:_TERMINAL]]
        states, choices = np.nonzero(values == values.max(axis=1, keepdims=True))
        policy = np.zeros(self.world.rewards.shape)
        policy[states, self.world.choice_actions[states, choices]] = 1.0
        return self.world.make_policy(policy)


@compile_kernel()
def _find_max(q: np.ndarray, row: int) -> float:
    maximum = -np.inf
    for choice in range(q.shape[1]):
        maximum = max(maximum, q[row, choice])
    return maximum


@compile_kernel()
def _sample_choice(q: np.ndarray, row: int, min_value: float, rng: Generator) -> int:
    """Sample uniformly from the choices whose value is at least `min_value`."""
    count = 0
    for choice in range(q.shape[1]):
        count += q[row, choice] >= min_value
    remaining = int(rng.random() * count) if count > 1 else 0
    for choice in range(q.shape[1]):
        remaining -= q[row, choice] >= min_value
        if remaining < 0:
            break
    return choice


@compile_kernel()
def _run_episodes(
    world: TabularMdp,
    q: np.ndarray,
    update_counts: np.ndarray,
    settings: CompiledHyperparameters,
    rng: Generator,
    step_budget: int,
    start_states: np.ndarray,
) -> int:
    """Run epsilon-greedy episodes, updating `q` in place. Return the number of steps taken."""
    successors, probabilities, rewards, choice_actions, rows, discount, _, horizon = world
    step_size, decay_scale, epsilon, _ = settings
    path, action_count = np.zeros(MAX_OPTION_STEPS + 1, np.int64), rewards.shape[1]
    steps, episodes, last_outcome = 0, 0, probabilities.shape[2] - 1
    while steps < step_budget:
        state, step_limit = start_states[episodes % len(start_states)], steps + horizon
        episodes += 1
        while state != _TERMINAL and steps < step_limit:
            min_value = _MIN_VALUE if rng.random() < epsilon else _find_max(q, rows[state])
            choice = _sample_choice(q, rows[state], min_value, rng)
            length, path[0] = 0, state
            while length < MAX_OPTION_STEPS and choice_actions[state, choice] != _NO_ACTION:
                action, mass, outcome = choice_actions[state, choice], rng.random(), 0
                while outcome < last_outcome and mass >= probabilities[state, action, outcome]:
                    mass -= probabilities[state, action, outcome]
                    outcome += 1
                state = successors[state, action, outcome]
                length += 1
                path[length] = state
                if choice < action_count:
                    break
            steps += length

            # In reverse order: the SMDP update of the executed choice, and the intra-option
            # update of every other choice that takes the same action.
            smdp_target = _find_max(q, rows[state])
            for index in range(length - 1, -1, -1):
                origin, successor = path[index], path[index + 1]
                row, action = rows[origin], choice_actions[origin, choice]
                reward, max_value = rewards[origin, action], _find_max(q, rows[successor])
                smdp_target = reward + discount * smdp_target
                for column in range(q.shape[1]):
                    if choice_actions[origin, column] != action:
                        continue
                    is_call = column >= action_count
                    continues = is_call and choice_actions[successor, column] != _NO_ACTION
                    value = q[rows[successor], column] if continues else max_value
                    target = smdp_target if column == choice else reward + discount * value
                    alpha = step_size * (1 + update_counts[row, column] / decay_scale) ** -0.7
                    update_counts[row, column] += 1
                    q[row, column] += alpha * (target - q[row, column])
    return steps


@compile_kernel()
def compute_expected_return(
    world: TabularMdp, policy: np.ndarray, horizon: int, discount: float = 1.0
) -> tuple[float, float]:
    """Return the expected return and episode length, from a uniform initial state."""
    successors, probabilities, rewards = world[:3]
    occupancy, expected_return, steps = np.zeros(len(policy) + 1), 0.0, 0.0
    occupancy[: world.start_count] = 1 / world.start_count
    for time_step in range(horizon):
        previous, occupancy, weight = occupancy, np.zeros(len(occupancy)), discount**time_step
        for state in range(len(policy)):
            if previous[state] < 1e-9:
                continue
            steps += previous[state]
            for action in range(rewards.shape[1]):
                mass = previous[state] * policy[state, action]
                if mass > 0:
                    expected_return += weight * mass * rewards[state, action]
                    for outcome in range(probabilities.shape[2]):
                        successor = successors[state, action, outcome]
                        occupancy[successor] += mass * probabilities[state, action, outcome]
    return expected_return, steps

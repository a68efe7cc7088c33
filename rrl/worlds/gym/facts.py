"""A Gymnasium environment whose observations are converted to facts, for relational learners."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from numpy.random import Generator

from rrl.core.interfaces import Step
from rrl.logic.errors import IllegalActionError, RrlError
from rrl.logic.state import State, StaticFacts
from rrl.logic.terms import Term, parse_term
from rrl.worlds.domain import DEFAULT_SIZE, Domain
from rrl.worlds.gym.world import get_discrete_actions, make_env


class _ReplayNode(NamedTuple):
    """A call that reproduces a state: a reset if `parent` is None, and else a step from it."""

    parent: _ReplayNode | None
    argument: int  # the size of a reset, or the action of a step
    seed: int
    depth: int = 0


class FactDomain(Domain):
    """`source` declares the signatures, `legal/1` and any derived rules; `env` is the dynamics.

    `env` is an environment, its id, or a function from a size to either. `facts` converts an
    observation to objects, statics and fluents, which should form a Markov state.
    `actions` maps each action's name to its index, or is a function of the action.
    A termination is a success if `success(reward)`; None means that there is no goal.

    A learner may step from any visited state: the environment is reset with the same seed, and
    the same actions and random numbers are replayed.
    """

    has_prolog_dynamics = False

    def __init__(
        self,
        source: str,
        env: str | gymnasium.Env | Callable[[int], str | gymnasium.Env],
        facts: Callable[[Any], Iterable[str]],
        actions: Mapping[str, int] | Callable[[Term], int],
        *,
        name: str = "gym",
        deterministic: bool = False,
        success: Callable[[float], bool] | None = lambda reward: reward > 0,
    ) -> None:
        super().__init__(f"{source}\neffect(_, []).\n", name)
        self.deterministic, self.has_goal = deterministic, success is not None
        self.has_generator = True
        self._env, self._extract_facts = env, facts
        self._action_indices, self._is_success = actions, success
        self._fluent_keys = {(fluent.name, fluent.arity) for fluent in self.signature.fluents}
        self._envs: dict[int, gymnasium.Env] = {}
        self._nodes: dict[State, _ReplayNode] = {}
        self._endings: dict[State, str] = {}
        self._steps: dict[tuple[State, str], Step] = {}
        self._last_problem: tuple[list[Term], StaticFacts] | None = None
        self._current_node: _ReplayNode | None = None
        if not callable(env):
            self._get_env(DEFAULT_SIZE)
        for action in self.signature.actions:
            if not callable(actions) and action.name not in actions:
                raise RrlError(f"`actions` has no index for the action {action}")

    def _get_env(self, size: int) -> gymnasium.Env:
        size = size if callable(self._env) else DEFAULT_SIZE
        if size not in self._envs:
            self._envs[size] = make_env(self._env(size) if callable(self._env) else self._env)
            get_discrete_actions(self._envs[size], self.name)
        return self._envs[size]

    def observe(self, observation: Any) -> State:
        """Convert an observation to a state."""
        statics, fluents = self._split_facts(observation)
        if self._last_problem is None or self._last_problem[0] != statics:
            state = self.state([*statics, *fluents])
            self._last_problem = statics, state.static_facts
            return state
        return State(self._last_problem[1], fluents)

    def _split_facts(self, observation: Any) -> tuple[list[Term], tuple[Term, ...]]:
        """Return the objects and statics, and the sorted fluents."""
        statics, fluents = [], set()
        for text in self._extract_facts(observation):
            fact = text if type(text) is Term else parse_term(text)
            if (fact.name, len(fact.args)) in self._fluent_keys:
                fluents.add(fact)
            else:
                statics.append(fact)
        return statics, tuple(sorted(fluents))

    def reset(self, size: int | None = None, seed: int | None = None) -> State:
        env_seed = int(self._reseed_rng(seed).integers(1 << 62))
        node = _ReplayNode(None, size or DEFAULT_SIZE, env_seed)
        state = self.observe(self._execute_node(node)[0])
        self._nodes[state] = node
        return state

    def ending(self, state: State) -> str:
        return self._endings.get(state, "running")

    def actions(self, state: State) -> tuple[Term, ...]:
        return () if state in self._endings else super().actions(state)

    def outcomes(self, state: State, action: str) -> list[tuple[float, Step]]:
        if not self.deterministic:
            raise RrlError(f"{self.name} can be sampled, but can't enumerate its outcomes")
        return super().outcomes(state, action)

    def step(self, state: State, action: str, rng: Generator | None = None) -> Step:
        """The objects and statics remain those of the initial state."""
        if (cached := self._steps.get((state, action))) is not None:
            return cached
        action = parse_term(action)
        if action not in self.actions(state):
            raise IllegalActionError(f"{action} is not a legal action in this state")
        if state not in self._nodes:
            raise RrlError(f"{self.name} can only step from states that its environment reached")
        parent, indices = self._nodes[state], self._action_indices
        self._replay_path(parent)
        index = indices(action) if callable(indices) else indices[action.name]
        seed = 0 if self.deterministic else int((rng or self._rng).integers(1 << 62))
        node = _ReplayNode(parent, index, seed, parent.depth + 1)
        observation, reward, terminated, _, _ = self._execute_node(node)
        successor = State(state.static_facts, self._split_facts(observation)[1])
        success = bool(terminated and self._is_success is not None and self._is_success(reward))
        if terminated:
            if successor not in self._nodes:  # else it aliases a non-terminal state
                self._endings[successor] = "goal" if success else "failed"
        elif successor not in self._nodes or node.depth < self._nodes[successor].depth:
            self._nodes[successor] = node
        step = Step(successor, float(reward), bool(terminated), success)
        if self.deterministic:
            self._steps[state, action] = step
            if not terminated:
                self._current_node = self._nodes[successor]  # equivalent to the shortest path
        return step

    def _replay_path(self, node: _ReplayNode | None) -> None:
        path = []
        while node is not None and node is not self._current_node:
            path.append(node)
            node = node.parent
        for ancestor in reversed(path):
            self._execute_node(ancestor)

    def _execute_node(self, node: _ReplayNode) -> Any:
        self._current_node = None  # unknown if the environment raises
        if node.parent is None:
            self._active_env = self._get_env(node.argument)
            result: Any = self._active_env.reset(seed=node.seed)
        else:
            if not self.deterministic:
                self._active_env.unwrapped.np_random = np.random.default_rng(node.seed)
            result = self._active_env.step(node.argument)
        self._current_node = node
        return result

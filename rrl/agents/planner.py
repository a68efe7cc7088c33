"""The planners behind the `Learner` interface, for `rrl train`."""

import time
from collections.abc import Callable, Iterable
from itertools import islice
from statistics import fmean
from typing import Any, Self

import numpy as np

from rrl.agents.episodic import generate_initial_states, select_problems
from rrl.agents.planning.lexicographic import solve_objective
from rrl.agents.planning.mdp import Mdp, enumerate_model, require_model
from rrl.agents.planning.solvers import Solution, policy_iteration, value_iteration
from rrl.core.hyperparameters import PositiveInt, validate_hyperparameters
from rrl.core.interfaces import Model
from rrl.core.learner import Progress
from rrl.core.objective import Objective, get_objective
from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError
from rrl.policies.greedy import GreedyPolicy
from rrl.policies.loop_guard import get_declared_horizon
from rrl.storage.state_documents import get_world_name
from rrl.worlds.initial_states import expand_initial_states

_INITIAL_STATE_COUNT = 100


class ValueIteration:
    """Enumerates the reachable states and solves their MDP. It samples no transitions.

    `limit` bounds the state count. Prolog takes about a minute to enumerate the default.
    """

    solve: Callable[[Mdp], Solution] = staticmethod(value_iteration)

    @validate_hyperparameters
    def __init__(self, world: Model, seed: int = 0, *, limit: PositiveInt = 200_000) -> None:
        require_model(world)
        self.world, self.limit, self.rng = world, limit, np.random.default_rng(seed)
        self.history: list[Progress] = []
        self.solution: Solution | None = None

    def learn(
        self,
        problems: Iterable[Any] = (),
        *,
        sizes: Iterable[int] | None = None,
        episodes: int | None = None,
        time_limit: float | None = None,
        callback: Callable[[Progress], object] | None = None,
        checkpoint: object = None,  # ignored: a planner has no intermediate state to save
    ) -> Self:
        """`episodes` is the number of initial states to draw; `time_limit` bounds enumeration."""
        start_time = time.monotonic()
        problems, sizes = select_problems(self.world, problems, sizes)
        # An environment may list all its initial states as `starts`.
        states = None if problems or sizes else getattr(self.world, "starts", None)
        if states is None:
            problems = expand_initial_states(problems, self.rng, self.limit)
            count = max(episodes or _INITIAL_STATE_COUNT, len(problems) + len(sizes))
            states = [
                *islice(generate_initial_states(self.world, problems, sizes, self.rng), count)
            ]
        objective, *others = {get_objective(self.world, state)[:2] for state in states}
        if others:
            raise RrlError("the problems declare different objectives; plan for them separately")
        mdp = enumerate_model(self.world, states, self.limit, time_limit)
        horizon = min(get_declared_horizon(self.world, state) or 0 for state in states)
        self.solution = solve_objective(
            mdp, Objective(*objective), self.solve, horizon, len(set(states))
        )
        mean_value = fmean(map(self.solution.value, states))
        note = f"{len(mdp.states):,} states, {self.solution.iterations} iterations"
        self.history.append(Progress(0, 0, time.monotonic() - start_time, mean_value, None, note))
        if callback is not None:
            callback(self.history[-1])
        return self

    @property
    def policy(self) -> GreedyPolicy:
        if self.solution is None:
            raise RrlError("there is no policy: the planner has not finished")
        return GreedyPolicy(self.solution.q, get_world_name(self.world))

    def save(self, path: PathLike) -> None:
        self.policy.save(path)


class PolicyIteration(ValueIteration):
    """Solves the same MDP by policy iteration."""

    solve = staticmethod(policy_iteration)

"""Exact values of the optimal and the uniform random policy, by dynamic programming."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rrl.core.episodes import Trajectory
from rrl.core.exploration import Uniform
from rrl.core.interfaces import Model, Policy, Step, has_goal
from rrl.core.objective import get_objective
from rrl.evaluation.performance import Comparison, Performance
from rrl.logic.errors import RrlError
from rrl.logic.state import State
from rrl.policies.greedy import GreedyPolicy
from rrl.policies.loop_guard import get_declared_horizon
from rrl.policies.rule_policy import RulePolicy
from rrl.worlds.domain import Domain
lazy from rrl.agents.planning import Mdp, enumerate_model, horizon_values, value_iteration
lazy from rrl.agents.planning.finite_horizon import solve_within_horizon
lazy from rrl.agents.planning.lexicographic import find_goal_first_rows
lazy from rrl.agents.planning.solvers import find_goal_ancestors

DEFAULT_MAX_STATES = 5_000
_DEFAULT_WORK_BUDGET = 120_000  # outcomes of small problems, over a whole evaluation: a few seconds
_FACTS_PER_WORK_UNIT = 25
_MAX_EXPECTATION_STEPS = 20_000  # stands for no limit, where the horizon is only a default


class OptimalBaseline:
    """Solves problems exactly, and skips those at least as large as one that exceeded a limit.

    With no `max_states`, total work is limited too. The budget counts enumerated outcomes, not
    time, so that results are machine-independent. As a `Model`, it is `world` under that budget.
    `horizon` replaces the world's, and `work_budget` the default budget.
    """

    def __init__(
        self,
        world: Any,
        policy: Policy,
        max_states: int | None = None,
        horizon: int | None = None,
        work_budget: int = _DEFAULT_WORK_BUDGET,
    ) -> None:
        self.world, self.policy, self.horizon = world, policy, horizon
        self.discount = world.discount
        self.max_states = DEFAULT_MAX_STATES if max_states is None else max_states
        self.work_budget = work_budget if max_states is None else math.inf
        self.size_cutoff = math.inf if self.max_states and isinstance(world, Model) else 0
        self._problems: dict[Any, _SolvedProblem] = {}

    def compare(self, state: Any, trajectory: Trajectory) -> Comparison | None:
        """Compare an episode from `state` with the baselines; None if a limit is exceeded."""
        size = state.static_facts.size if isinstance(self.world, Domain) else 0
        if state not in self._problems:
            if size >= self.size_cutoff or not (trajectory.actions or trajectory.ending == "stuck"):
                return None
            if (mdp := self._enumerate_mdp(state)) is None:
                self.size_cutoff = size
                return None
            self._problems[state] = _SolvedProblem(self.world, mdp, self.policy, self.horizon)
        return self._problems[state].compare(trajectory)

    def actions(self, state: Any) -> Sequence[Any]:
        return self.world.actions(state)

    def outcomes(self, state: Any, action: Any) -> Sequence[tuple[float, Step]]:
        outcomes = self.world.outcomes(state, action)
        fact_count = len(state.fluents) if isinstance(state, State) else 0
        self.work_budget -= len(outcomes) * (1 + fact_count // _FACTS_PER_WORK_UNIT)
        if self.work_budget < 0:
            raise RrlError("state enumeration exceeded its work budget")
        return outcomes

    def _enumerate_mdp(self, state: Any) -> Mdp | None:
        try:
            # Reject a large problem by its branching factor, without listing all its actions.
            if isinstance(self.world, Domain):
                max_actions = math.isqrt(self.max_states) * 3
                if len(self.world.query(state, "legal(_)", limit=max_actions + 1)) > max_actions:
                    return None
            return enumerate_model(self, [state], self.max_states)
        except RrlError:
            return None


class _SolvedProblem:
    """The expectations from state 0 of `mdp`.

    A policy that stops short of an ending, by a cycle or by offering no action, is charged the
    lowest reward for every remaining step: otherwise it could beat the optimum by stopping.
    """

    def __init__(self, world: Any, mdp: Mdp, policy: Policy, horizon: int | None) -> None:
        self.objective = objective = get_objective(world, mdp.states[0])
        default_horizon = horizon or world.horizon(mdp.states[0])
        is_default = isinstance(world, Domain) and not get_declared_horizon(world, mdp.states[0])
        self._is_unlimited = is_default and has_goal(world) and not horizon
        self._horizon = max(default_horizon, _MAX_EXPECTATION_STEPS * self._is_unlimited)
        mdp = mdp if objective.discount == mdp.discount else mdp.with_discount(objective.discount)
        self._min_reward = float(mdp.rewards.min(initial=0))
        # Where the return is the objective, these rows still give the fewest steps to the goal.
        best_chain = mdp.mix_rows(mdp.compute_uniform_weights(find_goal_first_rows(mdp, objective)))
        optimal = self._measure_chain(best_chain, self._horizon)
        if not objective.goal_first:
            optimal = optimal._replace(discounted_return=self._compute_return(mdp))
        elif not self._is_unlimited:
            optimal = self._select_optimum_within_horizon(mdp, optimal)
        random = self._measure_chain(mdp.following(Uniform()), default_horizon)
        costs = objective.compute_cost(mdp.rewards, mdp.successes).round(12)
        is_uniform = costs.min() >= 0 and np.allclose(costs, costs[0], rtol=1e-9, atol=0)
        flags = objective.goal_first, bool(costs.any()), bool(is_uniform)
        # In a stochastic world an episode is a noisy estimate, so evaluate exactly if possible.
        is_deterministic = isinstance(world, Domain) and world.deterministic
        chain = None if is_deterministic else self._build_policy_chain(mdp, policy)
        self._is_exact = chain is not None
        expected = optimal if chain is None else self._measure_chain(chain, self._horizon)
        self._comparison = Comparison(expected, optimal, random, *flags)

    def compare(self, trajectory: Trajectory) -> Comparison:
        if self._is_exact:
            return self._comparison
        objective, steps = self.objective, len(trajectory.actions)
        value = trajectory.discounted_return(objective.discount)
        is_truncated = trajectory.ending == "horizon" and not self._is_unlimited
        if trajectory.ending not in ("goal", "failed") and not is_truncated:
            value += self._compute_worst_return(steps)
        success = trajectory.ending == "goal"
        cost = objective.compute_cost(sum(trajectory.rewards), success)
        performance = Performance(value, success, cost * success, steps * success)
        return self._comparison._replace(policy=performance)

    def _select_optimum_within_horizon(self, mdp: Mdp, stationary: Performance) -> Performance:
        """The horizon may cut off the cheapest policy, so that a faster one reaches more goals."""
        if stationary.goal_probability > 1 - 1e-9:
            return stationary
        solution = solve_within_horizon(mdp, self.objective, self._horizon)
        expectations = (float(values[0]) for values in solution[:3])
        best = Performance(self._compute_return(mdp), *expectations)
        is_better = best.goal_probability > stationary.goal_probability * (1 + 1e-9)
        return best if is_better else stationary

    def _compute_worst_return(self, first_step: int) -> float:
        discounts = self.objective.discount ** np.arange(first_step, self._horizon)
        return self._min_reward * float(discounts.sum())

    def _build_policy_chain(self, mdp: Mdp, policy: Policy) -> Mdp | None:
        """Return None for a policy that may have a memory."""
        if not isinstance(policy, RulePolicy):
            return mdp.following(policy) if type(policy) in (GreedyPolicy, Uniform) else None
        chosen = [policy.act(state) for state in mdp.states]
        rows = zip(mdp.row_actions, mdp.row_states, strict=True)
        chain = mdp.mix_rows(np.array([float(action == chosen[i]) for action, i in rows]))
        is_stuck = chain.durations == 0
        return replace(chain, rewards=chain.rewards + is_stuck * self._compute_worst_return(0))

    def _compute_return(self, mdp: Mdp) -> float:
        if self._is_unlimited and mdp.discount < 1:
            return float(value_iteration(mdp).values[0])
        return float(horizon_values(mdp, self._horizon)[0])

    def _measure_chain(self, chain: Mdp, horizon: int) -> Performance:
        """Propagate the distribution over states for at most `horizon` steps."""
        is_live = find_goal_ancestors(chain, np.ones(len(chain.rewards), bool))[chain.row_states]
        backward = chain.transitions[:, chain.row_states].T.tocsr()
        distribution = (chain.row_states == 0) * is_live.astype(float)
        visits = np.zeros(len(distribution))
        for _ in range(horizon):
            if distribution.sum() < 1e-13:
                break
            visits += distribution
            distribution = backward @ distribution * is_live
        costs = self.objective.compute_cost(chain.rewards, chain.successes)
        totals = (float(visits @ values) for values in (chain.successes, costs, chain.durations))
        return Performance(self._compute_return(chain), *totals)

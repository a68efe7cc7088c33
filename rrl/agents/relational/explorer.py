"""Sampling one problem's transitions.

A small problem is expanded breadth first. In a larger one, a novelty search (Lipovetzky and
Geffner, 2012) finds a reward, and policy rollout (Tesauro and Galperin, 1996) then estimates the
values of the actions in states along the path.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, islice, repeat, zip_longest

import numpy as np

from rrl.agents.relational.empirical_model import EmpiricalModel, LabelledState, ModelSolution
from rrl.core.budget import Budget
from rrl.core.episodes import Trajectory
from rrl.core.interfaces import Step
from rrl.logic.state import State
from rrl.logic.terms import Term
from rrl.policies.loop_guard import get_declared_horizon
from rrl.policies.program import Program, RevisitMode
from rrl.worlds.domain import Domain

MAX_ACTIONS = 24  # tried in one state
SAMPLES_PER_PASS, MAX_SAMPLES = 16, 1000  # of each stochastic action, in breadth-first expansion
ROLLOUTS_PER_ACTION = 6  # in a stochastic domain
STATES_PER_EPISODE = 24


class Explorer:
    """Builds the `model` of the problem `start`. A `step_budget` counts sampled steps."""

    def __init__(self, domain: Domain, start: State, rng: np.random.Generator, budget: Budget):
        self.domain, self.start, self.rng, self._budget = domain, start, rng, budget
        self.model = EmpiricalModel(
            domain.get_objective(start),
            domain.deterministic,
            domain.has_goal,
            get_declared_horizon(domain, start),
        )
        self.model.add_state(start)
        self.horizon = domain.horizon(start)

    def run_policy(
        self,
        policy: Program,
        state: State,
        horizon: int,
        revisits: RevisitMode = "guard",
        forced_actions: Sequence[Term] = (),
        keep_visits: bool = False,
    ) -> Trajectory:
        """Run `Program.rollout`, and add its transitions to the model."""
        trajectory = policy.rollout(
            state, self.rng, horizon=horizon, revisits=revisits, record_states=True,
            forced_actions=forced_actions, keep_visits=keep_visits,
        )  # fmt: skip
        steps = list(map(Step, trajectory.states, trajectory.rewards, repeat(False)))
        if steps and trajectory.ending in ("goal", "failed"):
            steps[-1] = steps[-1]._replace(terminated=True, success=trajectory.ending == "goal")
        for action, step in zip(trajectory.actions, steps, strict=True):
            self.model.add_transition(state, action, step)
            state = step.state
        self._budget.add_steps(len(steps))
        return trajectory

    def expand_breadth_first(self, step_budget: int) -> bool:
        """Sample every action in every reachable state. Return False if the budget ran out."""
        budget, deterministic = self._budget, self.domain.deterministic
        limit = budget.steps + step_budget
        # Repeated samples are cheap, because the domain caches outcomes.
        pass_limit = limit if deterministic else limit + 3 * step_budget
        for _ in range(1 if deterministic else MAX_SAMPLES // SAMPLES_PER_PASS):
            steps_before = budget.steps
            for state in self.model.states:  # grows during the loop
                actions = self.domain.actions(state)
                if budget.steps + len(actions) > pass_limit:
                    return self.model.is_complete
                self._sample_actions(state, actions, 1 if deterministic else SAMPLES_PER_PASS)
            if 2 * budget.steps - steps_before > limit:
                break
        return True

    def search_by_novelty(self, policy: Program | None, step_budget: int) -> None:
        """Expand novel states first, until a reward is found.

        A state is novel if it has a fact not yet seen with the same number of unmet goals.
        """
        model, limit = self.model, self._budget.steps + step_budget
        goals = {answer["Fact"] for answer in self.domain.query(self.start, "wanted(Fact)")}
        seen_facts: defaultdict[int, set[Term]] = defaultdict(set)
        queue: list[tuple[bool, int, int, int]] = []
        queued_count, tie_breakers = 0, count()
        for expansion in count():
            for index in range(queued_count, len(model.states)):
                facts = model.states[index].fluents
                unmet_count = len(goals) - len(goals.intersection(facts))
                is_seen = seen_facts[unmet_count].issuperset(facts)
                seen_facts[unmet_count].update(facts)
                heapq.heappush(queue, (is_seen, unmet_count, next(tie_breakers), index))
            queued_count = len(model.states)
            if model.rewarded or self._budget.steps >= limit or not queue:
                return
            _, unmet_count, _, index = heapq.heappop(queue)
            state, tried = model.states[index], model.rows[index]
            untried = [action for action in self.domain.actions(state) if action not in tried]
            sample_count = 1 if self.domain.deterministic else 3
            self._sample_actions(state, self._select_actions(untried), sample_count)
            if len(untried) > MAX_ACTIONS:
                heapq.heappush(queue, (True, unmet_count, next(tie_breakers), index))
            if policy is not None and expansion % 8 == 0:
                self.run_policy(policy, state, 30, "stop")

    def estimate_by_rollouts(
        self, policy: Program, states: Sequence[State], horizon: int, step_budget: int
    ) -> Sequence[State]:
        """Roll out each action in the first `states` that the budget allows, and return those."""
        limit, keep_visits = self._budget.steps + step_budget, False
        for state_count, state in enumerate(states, 1):
            tried = list(self.model.get_tried_actions(state))[:MAX_ACTIONS]
            for action in dict.fromkeys(tried + self._select_actions(self.domain.actions(state))):
                if self.domain.deterministic:  # stop at states that an earlier rollout visited
                    self.run_policy(policy, state, horizon, "stop", [action], keep_visits)
                    keep_visits = True
                else:
                    for _ in range(ROLLOUTS_PER_ACTION):
                        self.run_policy(policy, state, horizon, "allow", [action])
            self._sample_actions(state, (), 0)
            if self._budget.steps >= limit:
                return states[:state_count]
        return states

    def label_states(
        self,
        policy: Program | None,
        visited: Sequence[State],
        cycle: Sequence[State],
        step_budget: int,
    ) -> list[LabelledState]:
        """Label states that `policy` visited, its `cycle` first, and states on the best paths."""
        model, solution, rng = self.model, ModelSolution(self.model), self.rng
        best_path = states = solution.sample_best_path(self.start, rng, self.horizon)
        on_policy = [state for state in dict.fromkeys(visited) if state in model.indices]
        if model.is_complete:
            indices = rng.permutation(np.flatnonzero(solution.reaches_reward))
            shuffled = [model.states[index] for index in indices]
            second_path = solution.sample_best_path(self.start, rng, self.horizon)
            states = [*cycle, *best_path, *on_policy, *second_path][: 2 * STATES_PER_EPISODE]
            states += shuffled[: STATES_PER_EPISODE // 2]
            if policy is not None:
                errors = _find_errors(policy, solution, shuffled[:100])
                states += islice(errors, STATES_PER_EPISODE // 2)
        elif policy is not None and best_path:
            pool = list(dict.fromkeys(best_path + on_policy[: len(best_path)]))
            pool = [pool[index] for index in rng.permutation(len(pool))][: 4 * STATES_PER_EPISODE]
            first_errors = list(_find_errors(policy, solution, pool))[: STATES_PER_EPISODE // 4]
            mixed = dict.fromkeys([*cycle, *interleave(first_errors, pool[::2], pool[1::2])])
            states = list(mixed)[: STATES_PER_EPISODE // (3 if cycle else 1)]
            horizon = 2 * len(best_path) + 10
            states = list(self.estimate_by_rollouts(policy, states, horizon, step_budget))
            solution = ModelSolution(model)
        return list(filter(None, map(solution.label_state, dict.fromkeys(states))))

    def _sample_actions(self, state: State, actions: Sequence[Term], sample_count: int) -> None:
        for action in actions:
            for _ in range(sample_count):
                self.model.add_transition(state, action, self.domain.step(state, action, self.rng))
        if len(self.model.get_tried_actions(state)) == len(self.domain.actions(state)):
            self.model.expanded.add(self.model.indices[state])
        self._budget.add_steps(len(actions) * sample_count)

    def _select_actions(self, actions: Sequence[Term]) -> list[Term]:
        """Sample up to MAX_ACTIONS of the `actions`, stratified by schema."""
        by_schema = defaultdict(list)
        for index in self.rng.permutation(len(actions)).tolist():
            by_schema[actions[index].name].append(actions[index])
        return list(islice(interleave(*by_schema.values()), MAX_ACTIONS))


def interleave[T](*iterables: Iterable[T]) -> Iterator[T]:
    """Yield one item from each of the `iterables` in turn, until all are exhausted."""
    return filter(None, chain(*zip_longest(*iterables)))


def _find_errors(policy: Program, solution: ModelSolution, states: list[State]) -> Iterator[State]:
    """Yield the labelled `states` in which `policy` doesn't take an action known to be best."""
    for state, actions, _, losses, _ in filter(None, map(solution.label_state, states)):
        chosen = policy.find_answers(state, "policy", 1)
        if not any(a in chosen and loss == 0 for a, loss in zip(actions, losses, strict=True)):
            yield state

"""Selecting the problems of an iteration, and labelling states in them within a step budget."""

from collections.abc import Sequence

import numpy as np

from rrl.agents.relational.batches import EXACT, FAILED_ROLLOUT, ROLLOUT
from rrl.agents.relational.empirical_model import LabelledState
from rrl.agents.relational.evaluator import PolicyEvaluator
from rrl.agents.relational.explorer import Explorer, interleave
from rrl.core.budget import Budget
from rrl.logic.state import State
from rrl.policies.program import Program
from rrl.storage.schema import checkpointed
from rrl.worlds.domain import Domain

_STATES_PER_ITERATION = 400
_INITIAL_STEP_BUDGET, _MAX_STEP_BUDGET = 2500, 12_000  # for one problem
_MAX_SEARCH_STEPS = 400_000  # for one problem, while no reward has ever been seen
_SHORT_EXPANSION_STEPS = 600  # for a breadth-first expansion that rollouts could replace
_MAX_COUNTEREXAMPLES, _MAX_POSSIBLY_UNSOLVABLE, _RELABELLED_COUNTEREXAMPLES = 32, 8, 8
_CYCLE_WEIGHT = 5.0  # an error that causes a cycle costs more than the step that it wastes

type LabelsBySource = dict[str, list[LabelledState]]


@checkpointed("example_sampler", "domain rng budget counterexamples _iteration _failed_expansions")
class ExampleSampler:
    """`counterexamples` are problems that some policy failed on. Every evaluation repeats them."""

    def __init__(self, domain: Domain, rng: np.random.Generator, budget: Budget) -> None:
        self.domain, self.rng, self.budget = domain, rng, budget
        self.counterexamples: list[State] = []
        self._iteration = 0
        self._failed_expansions: list[tuple[int, int]] = []  # object counts and step budgets

    def select_problems(self, evaluator: PolicyEvaluator) -> list[State]:
        """Order the failures, the smaller more likely first, with a success after every two."""
        outcomes = list(zip(evaluator.problems, evaluator.results, strict=True))
        failed = [problem for problem, result in outcomes if result.success < 1]
        failed.sort(key=lambda state: (state.static_facts.size, len(state.facts)))
        order = np.argsort(np.arange(len(failed)) * self.rng.random(len(failed)))
        failed = [failed[index] for index in order]
        solved = [problem for problem, result in reversed(outcomes) if result.success == 1]
        if not failed:  # their labels came from failed rollouts, and can now be unbiased
            solved = [*self.counterexamples[:_RELABELLED_COUNTEREXAMPLES], *solved]
        others = evaluator.possibly_unsolvable[:_MAX_POSSIBLY_UNSOLVABLE]
        return list(interleave(failed[::2], failed[1::2], solved, others))

    def sample_labels(
        self, problems: Sequence[State], policy: Program | None, solves_all: bool = False
    ) -> LabelsBySource:
        """Explore `problems` until enough states are labelled. Budgets grow with each iteration.

        In a deterministic domain, rollouts of a policy that `solves_all` problems are as
        informative as a full expansion, and far cheaper.
        """
        budget = self.budget
        labels: LabelsBySource = {EXACT: [], FAILED_ROLLOUT: [], ROLLOUT: []}
        if policy is None:
            step_budget = min(_INITIAL_STEP_BUDGET * 2**self._iteration, _MAX_SEARCH_STEPS)
            limit = budget.steps + 6 * min(step_budget, _MAX_STEP_BUDGET)
        else:
            step_budget = int(min(_INITIAL_STEP_BUDGET * 1.3**self._iteration, _MAX_STEP_BUDGET))
            limit, step_budget = budget.steps + 8 * step_budget, step_budget // 3
        self._iteration += 1
        is_short = solves_all and self.domain.deterministic
        expansion_budget = min(
            step_budget, _SHORT_EXPANSION_STEPS if is_short else _MAX_STEP_BUDGET
        )
        # If there are few problems, each is explored several times, along different paths.
        for problem in list(problems) * max(1, 8 // max(1, len(problems))):
            label_count = sum(map(len, labels.values())) - len(labels[EXACT]) * 2 // 3
            if (
                label_count >= _STATES_PER_ITERATION
                or budget.steps >= limit
                or not budget.has_episodes
            ):
                break
            budget.episodes += 1
            source, states = self._explore_problem(problem, policy, step_budget, expansion_budget)
            labels[source] += states
        return labels

    def _explore_problem(
        self, start: State, policy: Program | None, step_budget: int, expansion_budget: int
    ) -> tuple[str, list[LabelledState]]:
        """Run one episode, and label states around it."""
        domain, explorer = self.domain, Explorer(self.domain, start, self.rng, self.budget)
        model, visited, cycle, failed = explorer.model, [], [], False
        if policy is not None:
            detects_cycles = domain.deterministic and domain.has_goal
            episode = explorer.run_policy(
                policy, start, explorer.horizon, "stop" if detects_cycles else "allow"
            )
            visited, failed = [start, *episode.states], domain.has_goal and episode.ending != "goal"
            if episode.ending == "revisit":
                cycle = visited[visited.index(visited[-1]) : -1]
                explorer.run_policy(policy, visited[-1], 60)
            elif failed and episode.ending == "horizon":
                cycle = list(dict.fromkeys(visited[-20:]))
        size = start.static_facts.size
        failures = (
            size >= n and expansion_budget < 2 * steps for n, steps in self._failed_expansions
        )
        if sum(failures) < 3 and not explorer.expand_breadth_first(expansion_budget):
            self._failed_expansions.append((size, expansion_budget))
        if not model.rewarded:
            explorer.search_by_novelty(policy, 2 * step_budget)
        if not model.rewarded:
            return EXACT, []
        if failed and (cycle or domain.deterministic) and start not in self.counterexamples:
            self.counterexamples = [start, *self.counterexamples][:_MAX_COUNTEREXAMPLES]
        labels = explorer.label_states(policy, visited, cycle[:4], step_budget)
        if failed and policy is not None:
            labels = [_drop_unknown_actions(label, policy) for label in labels]
        labels = [x._replace(weight=_CYCLE_WEIGHT) if x.state in cycle else x for x in labels]
        is_biased = failed or policy is None
        return EXACT if model.is_complete else FAILED_ROLLOUT if is_biased else ROLLOUT, labels


def _drop_unknown_actions(label: LabelledState, policy: Program) -> LabelledState:
    """Where `policy` fails anyway, its failure after another action is no evidence against it."""
    chosen = policy.find_answers(label.state, "policy", 1)
    indices = [i for i, a in enumerate(label.actions) if label.losses[i] >= 0 or a in chosen]
    actions = [label.actions[index] for index in indices]
    return LabelledState(label.state, actions, label.values[indices], label.losses[indices])

"""Approximate policy iteration over decision lists (Fern, Yoon and Givan, JAIR 2006).

Each iteration evaluates the incumbent policy on new problems, labels states with sampled Q-values,
feeds those to the Q-tree (Ponsen et al., section 7), fits decision lists to the actions' regrets,
and keeps the list whose rollouts are best.
"""

import gc
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from statistics import fmean
from typing import Any, Literal, Self

import numpy as np

from rrl.agents.relational.curriculum import Curriculum
from rrl.agents.relational.empirical_model import LabelledState
from rrl.agents.relational.evaluator import PolicyEvaluator
from rrl.agents.relational.improvement import improve_policy
from rrl.agents.relational.inducer import PolicyInducer
from rrl.agents.relational.sampler import ExampleSampler, LabelsBySource
from rrl.core.budget import Budget, BudgetExceededError
from rrl.core.episodes import run_episode
from rrl.core.exploration import Boltzmann, EpsilonGreedy, Uniform
from rrl.core.hyperparameters import validate_hyperparameters
from rrl.core.interfaces import Example, Policy, Transition
from rrl.core.learner import Progress
from rrl.core.paths import PathLike
from rrl.engine.bridge import enforce_deadline
from rrl.ilp.decision_lists.rules import DecisionList
from rrl.logic.errors import RrlError
from rrl.logic.state import State
from rrl.policies.rule_policy import RulePolicy, format_header
from rrl.storage.checkpoints import Checkpoint
from rrl.storage.schema import checkpointed
from rrl.values.relational import sample_background
from rrl.values.tree import TreeQ
from rrl.worlds.domain import Domain, require_domain
from rrl.worlds.problems import Problems

_Q_LEAVES, _Q_EXAMPLES_PER_ITERATION = 8, 200
_EVALUATION_PROBLEMS = 150
_TRUSTED_RULES, _MAX_EXTRA_EVALUATIONS = 3, 4  # each further rule adds one evaluation's problems
# Without and with a budget; twice as many while the policy fails on some problem.
_MAX_ITERATIONS_WITHOUT_IMPROVEMENT = 4, 10
_MAX_CONSISTENT_ITERATIONS = 3  # an error may show in only one problem of a hundred
_MIN_GAIN, _MIN_GAIN_WHEN_SOLVED = 0.003, 0.01  # the second applies only without a budget


@checkpointed(
    "relational_q_learning",
    "domain seed exploration rng history q _budget _sampler _inducer _rules _validated_rules "
    "_consistent_iterations _unimproved_iterations _trained_on",
)
class RelationalQLearning:
    """The default learner. It sees signatures, sampled steps and rewards, and no effect rule.

    `exploration` is the policy over the Q-tree whose short walks give further initial states.
    """

    @validate_hyperparameters
    def __init__(
        self,
        domain: Domain,
        seed: int = 0,
        exploration: Literal["epsilon", "boltzmann"] = "epsilon",
    ) -> None:
        self.domain = require_domain(domain, "the relational learner")
        self.seed, self.exploration = seed, exploration
        self.rng = np.random.default_rng(seed)
        self.history: list[Progress] = []
        self.q: TreeQ | None = None
        self._budget = Budget()
        self._sampler = ExampleSampler(domain, self.rng, self._budget)
        self._inducer: PolicyInducer | None = None
        self._rules: DecisionList | None = None
        self._validated_rules: DecisionList | None = None  # the last to solve all new problems
        self._consistent_iterations = self._unimproved_iterations = 0  # consecutive ones
        self._trained_on: dict[str, object] = {}

    def learn(
        self,
        problems: Iterable[Any] = (),
        *,
        sizes: Iterable[int] | None = None,
        episodes: int | None = None,
        time_limit: float | None = None,
        callback: Callable[[Progress], object] | None = None,
        checkpoint: Checkpoint | None = None,
    ) -> Self:
        """Learn until the policy stops improving, or a budget is spent.

        An episode is one run from an initial state, with the rollouts that branch from it.
        """
        now, first_episode = time.monotonic(), self._budget.episodes
        source = Problems(self.domain, problems, sizes)
        trained_on = {"sizes": source.sizes, "problems": len(source.initial_states)}
        self._trained_on = {name: value for name, value in trained_on.items() if value}
        curriculum = Curriculum(source, self.rng)
        has_budget = episodes is not None or time_limit is not None
        max_unimproved = _MAX_ITERATIONS_WITHOUT_IMPROVEMENT[has_budget]
        self._consistent_iterations = self._unimproved_iterations = 0
        if checkpoint is not None:
            curriculum = checkpoint.begin(
                self, source.initial_states, source.sizes, episodes, curriculum
            )
        budget, start_time = self._budget, now - (self.history[-1].seconds if self.history else 0.0)
        budget.deadline = now + (math.inf if time_limit is None else time_limit)
        budget.max_episodes = first_episode + (math.inf if episodes is None else episodes)
        stopping = suppress(BudgetExceededError, TimeoutError)
        with stopping, enforce_deadline(budget.deadline), _raise_gc_threshold():
            if not self.history:
                self.history.append(self._evaluate_random_policy(curriculum))
            while (
                budget.has_episodes
                and self._consistent_iterations < _MAX_CONSISTENT_ITERATIONS
                and self._unimproved_iterations < 2 * max_unimproved
            ):
                if checkpoint is not None and checkpoint.due:
                    checkpoint.save(budget.episodes - first_episode, curriculum)
                if evaluator := self._run_iteration(curriculum, has_budget):
                    self._record_progress(evaluator, time.monotonic() - start_time)
                    if callback is not None:
                        callback(self.history[-1])
                    if (
                        evaluator.success_rate == 1
                        and self._unimproved_iterations >= max_unimproved
                    ):
                        break
        self._get_best_rules()
        return self

    @property
    def policy(self) -> RulePolicy:
        """The best rules so far, with the Q-tree."""
        rules = self._get_best_rules()
        assert self._inducer is not None and self.q is not None
        clauses = f"{self._inducer.format_policy(rules)}\n{self.q.format_clauses()}"
        origin = {"domain": self.domain.name, "learner": "relational", "seed": self.seed}
        header = format_header("policy", self.domain.signature, clauses, origin | self._trained_on)
        return RulePolicy(f"{header}\n{clauses}", self.domain)

    def save(self, path: PathLike) -> None:
        self.policy.save(path)

    def _get_best_rules(self) -> DecisionList:
        if self._rules is not None:
            return self._validated_rules or self._rules
        budget = self._budget
        if time.monotonic() > budget.deadline:
            cause, advice = "the time limit expired", "raise the time limit"
        elif not self.history:
            raise RrlError("there is no policy yet: call learn first")
        elif not budget.has_episodes:
            cause, advice = f"the budget of episodes ({budget.episodes}) ran out", "raise it"
        elif self._unimproved_iterations < 2 * min(_MAX_ITERATIONS_WITHOUT_IMPROVEMENT):
            cause, advice = "training was interrupted", "let it run longer"
        else:
            raise RrlError(
                f"training never saw a reward in {budget.steps:,} steps. "
                "Use smaller problems, and check that the task can be done"
            )
        raise RrlError(
            f"{cause} after {budget.steps:,} steps, before there was any policy; "
            f"{advice}, or use smaller problems"
        )

    def _run_iteration(self, curriculum: Curriculum, has_budget: bool) -> PolicyEvaluator | None:
        self._unimproved_iterations += 1
        if self._rules is None:
            labels = self._sampler.sample_labels(curriculum.sample_smallest(12), None)
            self._add_labels(labels, curriculum)
            if self._inducer is None:
                curriculum.admit_more(1.2)
                return None
            self._rules = next(self._inducer.propose_rules(self._inducer.build_fitter(), ()))
            self._unimproved_iterations = 0
            evaluator = self._evaluate_rules(curriculum, self._rules)
        else:
            evaluator = self._evaluate_rules(curriculum, self._rules)
            if evaluator.success_rate == 1 and self.domain.has_goal:
                # The more rules, the likelier a rare failure, and the longer the search for one.
                effort = min(len(self._rules) - _TRUSTED_RULES, _MAX_EXTRA_EVALUATIONS)
                problems = curriculum.sample_problems(effort * _EVALUATION_PROBLEMS)
                evaluator.add_counterexamples(problems, effort)
            is_solved = evaluator.success_rate == 1 and not has_budget
            min_gain = _MIN_GAIN_WHEN_SOLVED if is_solved else _MIN_GAIN
            if self._improve_rules(evaluator, curriculum, self._rules) > min_gain:
                self._unimproved_iterations = 0
        curriculum.admit_more(1.7 if evaluator.success_rate > 0.7 else 1.05)
        return evaluator

    def _improve_rules(
        self, evaluator: PolicyEvaluator, curriculum: Curriculum, rules: DecisionList
    ) -> float:
        """Label states of the evaluated problems and refit. Return the gain's lower bound."""
        inducer, validated = self._inducer, self._validated_rules
        assert inducer is not None
        problems, incumbent = self._sampler.select_problems(evaluator), inducer.load_program(rules)
        solves_all = evaluator.success_rate == 1 and curriculum.admits_all
        if solves_all:
            self._validated_rules = rules
        elif (
            validated
            and evaluator.compare_candidate(inducer.load_program(validated), 0) is not None
        ):
            self._rules = rules = validated
        if evaluator.success_rate < 1:
            self._validated_rules = None
        self._add_labels(self._sampler.sample_labels(problems, incumbent, solves_all), curriculum)
        if solves_all:
            inducer.drop_biased_states()
        fitter = inducer.build_fitter()
        is_consistent = solves_all and fitter.is_consistent(rules)
        self._consistent_iterations = self._consistent_iterations + 1 if is_consistent else 0
        total_gain = 0.0
        for improved, gain in improve_policy(rules, inducer, fitter, evaluator):
            self._rules, total_gain = improved, total_gain + gain
        return total_gain

    def _evaluate_rules(self, curriculum: Curriculum, rules: DecisionList) -> PolicyEvaluator:
        assert self._inducer is not None
        seed, incumbent = int(self.rng.integers(2**62)), self._inducer.load_program(rules)
        evaluator = PolicyEvaluator(self.domain, incumbent, seed, self._budget)
        for problem in self._sampler.counterexamples:
            evaluator.add_problem(problem)
        for index, problem in enumerate(curriculum.sample_problems(_EVALUATION_PROBLEMS)):
            if evaluator.is_full:
                break
            if index % 6 == 5:
                evaluator.add_problem(self._perturb_state(problem), solvable=False)
            elif index % 3 == 1 and not curriculum.sizes:
                variant = curriculum.drop_static_facts(problem)
                evaluator.add_problem(variant, solvable=variant == problem)
            else:
                evaluator.add_problem(problem)
        return evaluator

    def _perturb_state(self, state: State) -> State:
        """Return the last nonterminal state of a short exploratory walk from `state`."""
        assert self.q is not None
        behaviour: Policy = EpsilonGreedy(self.q, 0.7)
        if self.exploration == "boltzmann":
            value_range = np.ptp(self.q.values(state, self.domain.actions(state)))
            behaviour = Boltzmann(self.q, max(float(value_range), 1e-9))
        steps: list[Transition] = []
        length = int(self.rng.integers(2, 9))
        run_episode(self.domain, behaviour, state, self.rng, steps.append, length)
        self._budget.add_steps(len(steps))
        return steps[-1].state

    def _add_labels(self, labels: LabelsBySource, curriculum: Curriculum) -> None:
        shuffled = [*states for states in labels.values()]
        shuffled = [shuffled[index] for index in self.rng.permutation(len(shuffled))]
        if shuffled and self._inducer is None:
            samples = [*curriculum.sample_all_sizes(8), *(label.state for label in shuffled[:12])]
            background, memory = (
                sample_background(self.domain, samples),
                5 * _Q_EXAMPLES_PER_ITERATION,
            )
            self.q = TreeQ(
                self.domain, background, max_leaves=_Q_LEAVES, lookahead=0, memory=memory
            )
            self._inducer = PolicyInducer(self.q.encode, self.rng, self._budget)
        if self._inducer is not None and self.q is not None:
            for source, states in labels.items():
                self._inducer.add_states(states, source)
            self.q.update(list(islice(_generate_examples(shuffled), _Q_EXAMPLES_PER_ITERATION)))

    def _evaluate_random_policy(self, curriculum: Curriculum) -> Progress:
        """Return the first point of the learning curve."""
        has_goal = self.domain.has_goal
        horizon = 30 if has_goal else None  # a long enough random walk solves any small problem
        problems = curriculum.sample_problems(8)
        runs = [run_episode(self.domain, Uniform(), s, self.rng, horizon=horizon) for s in problems]
        returns = [run.total_reward for run in runs] or [0.0]
        solved = sum(run.success for run in runs) / len(returns) if has_goal else None
        self._budget.steps += sum(run.steps for run in runs)
        return Progress(0, self._budget.steps, 0.0, fmean(returns), solved)

    def _record_progress(self, evaluator: PolicyEvaluator, seconds: float) -> None:
        mean_return = fmean([result.total_reward for result in evaluator.results] or [0.0])
        solved = evaluator.success_rate if self.domain.has_goal else None
        mean_steps = fmean([result.steps for result in evaluator.results] or [0.0])
        assert self.q is not None
        sizes = f"rules {len(self._rules or ())}, leaves {self.q.leaf_count}"
        note = f"{sizes}, {mean_steps:.1f} steps a problem"
        episodes, steps = self._budget.episodes, self._budget.steps
        self.history.append(Progress(episodes, steps, seconds, mean_return, solved, note))


@contextmanager
def _raise_gc_threshold() -> Iterator[None]:
    """Learning allocates millions of small acyclic objects; collections would take 20% of it."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000, *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _generate_examples(labels: Sequence[LabelledState]) -> Iterator[Example]:
    """Yield up to six (a, s, Q) examples from each state."""
    for state, actions, values, _, _ in labels:
        known = np.flatnonzero(~np.isnan(values))
        for index in known[:: 1 + len(known) // 6]:
            yield Example(state, actions[index], float(values[index]))

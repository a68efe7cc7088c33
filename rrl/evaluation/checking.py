"""Random testing of a domain and its problems."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from rrl.core.interfaces import Step
from rrl.core.paths import PathLike
from rrl.logic.errors import QueryTimeoutError, RrlError
from rrl.logic.state import State
from rrl.logic.terms import Term
from rrl.worlds.domain import Domain, require_domain
from rrl.worlds.initial_states import expand_initial_states
from rrl.worlds.loading import load
from rrl.worlds.problems import ProblemsArgument, SizesArgument, normalize_problems, normalize_sizes

_DEFAULT_SIZES = (3, 4, 5)
_PROBLEMS_PER_SIZE = 4
_MAX_INITIAL_STATES = 8  # of a problem whose initial state is random
_MAX_WALK_LENGTH = 50
_CANDIDATES_PER_SCHEMA = 200  # legal actions enumerated in each state
_SAMPLES_PER_SCHEMA = 3
_SECONDS_PER_PROBLEM = 1.0
_NO_GOAL_HINT = "the domain has neither wanted/1 nor goal/0"


@dataclass
class CheckReport:
    """The result of `check`. `mistakes` are errors; a warning may be a false positive."""

    domain: str
    mistakes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    problems: int = 0
    steps: int = 0

    @property
    def ok(self) -> bool:
        return not self.mistakes

    @property
    def messages(self) -> list[str]:
        return self.mistakes + [f"warning: {text}" for text in self.warnings]

    @property
    def summary(self) -> str:
        if count := len(self.mistakes):
            return f"{self.domain}: {count} error{'s' * (count > 1)}"
        problems = f"{self.problems} problem{'s' * (self.problems != 1)}"
        return f"{self.domain}: no errors in {self.steps:,} steps on {problems}"

    def __str__(self) -> str:
        return "\n".join([*self.messages, self.summary])


def check(
    domain: Domain | PathLike,
    problems: ProblemsArgument = (),
    *,
    sizes: SizesArgument = None,
    seed: int = 0,
) -> CheckReport:
    """Load a domain, and take random walks in its problems. Errors are reported, not raised.

    Without `problems` or `sizes`, it uses the problems in the domain file and generates small ones.
    """
    report = CheckReport(domain.name if isinstance(domain, Domain) else str(domain))
    try:
        domain = domain if isinstance(domain, Domain) else require_domain(load(domain), "check")
        tester = _RandomTester(domain, report, seed)
        tester.test_problems(normalize_problems(problems), normalize_sizes(sizes))
    except RrlError as error:
        report.mistakes += str(error).splitlines()
    return report


class _RandomTester:
    def __init__(self, domain: Domain, report: CheckReport, seed: int) -> None:
        self.domain, self.report, self.rng = domain, report, np.random.default_rng(seed)
        self.untested = {(action.name, action.arity) for action in domain.signature.actions}
        self.error_locations: set[str] = set()
        self.has_reward = False

    def test_problems(self, problems: list[State | PathLike], sizes: list[int]) -> None:
        domain, report = self.domain, self.report
        report.warnings += domain.session.list_warnings()
        if not problems and not sizes:
            problems += domain.get_default_problems()
            sizes = list(_DEFAULT_SIZES) if domain.has_generator else []
        for problem in problems:
            with self.collect_errors("problem"):
                state = problem if isinstance(problem, State) else domain.problem(problem)
                for initial_state in expand_initial_states([state], self.rng, _MAX_INITIAL_STATES):
                    self.run_walk(initial_state)
        for size in sizes * _PROBLEMS_PER_SIZE:
            with self.collect_errors("generator"):
                self.run_walk(domain.reset(size, int(self.rng.integers(2**31))))
        if report.ok and not report.problems:
            report.warnings.append("no action was tested: pass problem files")
        elif report.ok:
            report.warnings += [f"{name}/{n} was never legal" for name, n in sorted(self.untested)]
            if not self.has_reward:
                hint = "train on smaller problems too" if domain.has_goal else _NO_GOAL_HINT
                report.warnings.append(f"random walks received no reward; {hint}")

    @contextmanager
    def collect_errors(self, component: str) -> Iterator[None]:
        """Report the first error at each source location of a `component`, and continue."""
        try:
            yield
        except QueryTimeoutError:  # each recurrence would take another full timeout
            raise
        except RrlError as error:
            lines, errors = str(error).splitlines(), self.report.mistakes
            locations = [f"{component} {line.partition(': ')[0]}" for line in lines]
            for location, line in zip(locations, lines, strict=True):
                if location not in self.error_locations and line not in errors:
                    errors.append(line)
            self.error_locations.update(locations)

    def run_walk(self, initial_state: State) -> None:
        """Sample several steps from each state, and move to a non-terminal successor or restart.

        The walk branches and survives errors, so it is not an episode of `run_episode`.
        """
        domain, deadline = self.domain, time.process_time() + _SECONDS_PER_PROBLEM
        self.report.problems += 1
        with self.collect_errors("draw"):
            domain.draw(initial_state)
        domain.horizon(initial_state)
        state = initial_state
        for depth in range(_MAX_WALK_LENGTH):
            if depth % 10 == 0:
                with self.collect_errors("background"):
                    domain.session.query_state(state, "audit")
            steps = list(self.sample_steps(state)) if domain.ending(state) == "running" else []
            self.report.steps += len(steps)
            self.has_reward |= any(step.reward or step.success for step in steps)
            if not steps or time.process_time() > deadline:
                return
            successors = [step.state for step in steps if not step.terminated] or [initial_state]
            state = successors[self.rng.integers(len(successors))]

    def sample_steps(self, state: State) -> Iterator[Step]:
        """Take a few legal actions of each action schema."""
        query = f"action_groups({_CANDIDATES_PER_SCHEMA})"
        for row in self.domain.session.query_state(state, query):
            for index in self.rng.permutation(len(row))[:_SAMPLES_PER_SCHEMA]:
                action = Term(row[index])
                self.untested.discard((action.name, len(action.args)))
                with self.collect_errors(action.name):
                    yield self.domain.step(state, action, self.rng)

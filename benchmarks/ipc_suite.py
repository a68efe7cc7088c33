"""The files of the IPC 2023 learning track, and the names under which their results are stored."""

import json
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

from harness import BenchmarkRunner, Record, hash_file

from rrl.logic.errors import RrlError
from rrl.storage.files import read_text

GUARDED, UNGUARDED = "guard", "no-guard"


@dataclass(frozen=True)
class Suite:
    """One domain: the problems to train on, and those to test on, smallest first."""

    name: str
    domain: Path
    training: list[Path]
    test_problems: list[Path]
    best_costs: dict[Path, float]


@dataclass(frozen=True)
class Attempt:
    """One policy on one problem, with or without the loop guard."""

    runner: BenchmarkRunner
    suite: Suite
    mode: str
    problem: Path

    @property
    def name(self) -> str:
        return f"{self.suite.name}/{self.mode}/{self.problem.stem}"

    @property
    def plan(self) -> Path:
        return self.runner.args.results / f"{self.name}.plan"

    @property
    def result(self) -> Record | None:
        return self.runner.load_record(
            self.name, policy=hash_file(self.runner.get_policy_path(self.suite.name))
        )

    @property
    def verdict_name(self) -> str:
        """Keyed by the plan's digest, so no plan is validated twice and no verdict is stale."""
        return f"{self.suite.name}/verdicts/{self.problem.stem}-{hash_file(self.plan)}"

    @property
    def verdict(self) -> Record | None:
        return self.runner.load_record(self.verdict_name)


def find_suites(args: Namespace) -> list[Suite]:
    available_names = sorted(path.parent.name for path in args.data.glob("*/domain.pddl"))
    if not available_names:
        raise RrlError("expected a directory for each domain, with a domain.pddl", args.data)
    for name in set(args.domains or ()) - set(available_names):
        raise RrlError(
            f"there is no domain {name}; choose from {', '.join(available_names)}", args.data
        )
    costs_path = args.data / "best-known-costs.json"
    costs = json.loads(read_text(costs_path)) if costs_path.exists() else {}
    best_costs = {args.data / name: cost for name, cost in costs.items()}
    return [
        _load_suite(args.data / name, best_costs, args) for name in args.domains or available_names
    ]


def _load_suite(directory: Path, best_costs: dict[Path, float], args: Namespace) -> Suite:
    training = sorted(directory.glob("training/*.pddl"))
    if args.set_aside:  # counting back from the last, which is the largest
        test_problems = training[:: -args.set_aside]
        training = [path for path in training if path not in test_problems]
    else:
        test_problems = list(directory.glob("testing/*.pddl"))
    test_problems = [path for path in test_problems if path.match(f"{args.problems}.pddl")]
    test_problems.sort(key=lambda path: (path.stat().st_size, path))
    return Suite(directory.name, directory / "domain.pddl", training, test_problems, best_costs)


def list_attempts(runner: BenchmarkRunner, suite: Suite, mode: str) -> list[Attempt]:
    return [Attempt(runner, suite, mode, problem) for problem in suite.test_problems]

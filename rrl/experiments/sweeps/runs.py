"""One run of a sweep: training and then evaluation, on any machine that has rrl."""

import json
import os
import platform
import re
import time
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rrl import RrlError, RulePolicy, __version__, evaluate, load, make_learner
from rrl.agents.episodic import EpisodicLearner
from rrl.engine.prolog import run_query
from rrl.storage.documents import Format
from rrl.storage.files import compute_digest, read_text
lazy from rrl.skills.reuse import with_skills

FORMAT = Format("rrl-run", 1)
type Record = dict[str, Any]

_MAX_SUMMARY_LINES = 80
_MIN_CURVE_POINTS = 20  # if the number of episodes is known


@dataclass(frozen=True)
class SweepTask:
    """A domain with its problems. `texts` maps the file names in the other fields to contents."""

    domain: str
    texts: dict[str, str]
    digest: str
    problems: list[str]
    test_problems: list[str]
    skills: list[str]
    sizes: list[int] | None
    test_sizes: list[int] | None
    test_episodes: int | None


@dataclass(frozen=True)
class Run:
    """`settings` includes the budgets. `variant_keys` are those from the learner's own table."""

    domain: str
    task: SweepTask
    learner: str
    settings: dict[str, Any]
    variant_keys: tuple[str, ...]
    seed: int

    @cached_property
    def name(self) -> str:
        """The stem of the run's files. It ends in a digest of its parameters and input files."""
        inputs = json.dumps([self.domain, self.learner, self.settings, self.seed], sort_keys=True)
        domain = re.sub(r"[^A-Za-z0-9]+", "-", self.domain).strip("-")[-40:]
        return f"{domain}_{self.learner}_{self.seed}_{compute_digest(inputs, self.task.digest)}"

    @property
    def variant(self) -> str:
        keys = [key for key in self.variant_keys if self.settings[key] != ""]
        return " ".join([self.learner, *(f"{key}={self.settings[key]}" for key in keys)])

    def make_record(self, error: str | None) -> Record:
        """Return the run's record without its results."""
        task_keys = ("digest", "problems", "sizes", "test_problems", "test_sizes", "test_episodes")
        return FORMAT.header | {
            "run": self.name,
            **{key: getattr(self, key) for key in ("domain", "learner", "settings", "seed")},
            "task": {key: getattr(self.task, key) for key in task_keys},
            "versions": _get_versions(),
            "error": error,
        }


@cache
def _get_versions() -> dict[str, str]:
    number = int(run_query("current_prolog_flag(version, V)")[0]["V"])
    return {
        "rrl": __version__,
        "python": platform.python_version(),
        "swi_prolog": f"{number // 10000}.{number // 100 % 100}.{number % 100}",
        **{name: version(name) for name in ("numpy", "numba")},
    }


def execute_run(run: Run) -> tuple[Record, str | None]:
    """Return the run's record and its policy's text. An exception becomes the record's `error`."""
    with TemporaryDirectory(prefix="rrl-run-") as temporary:
        directory, policy_path = Path(temporary, "files"), Path(temporary, "policy")
        try:
            for name, text in run.task.texts.items():
                (directory / name).parent.mkdir(parents=True, exist_ok=True)
                (directory / name).write_text(text, encoding="utf-8")
            results = _train_and_evaluate(run, directory, policy_path)
            return run.make_record(None) | results, read_text(policy_path)
        except Exception as error:
            prefix = "" if isinstance(error, RrlError) else f"{type(error).__name__}: "
            return run.make_record(f"{prefix}{error}".replace(f"{directory}{os.sep}", "")), None


def _train_and_evaluate(run: Run, directory: Path, policy_path: Path) -> Record:
    task, settings = run.task, dict(run.settings)
    world = load(directory / task.domain if task.domain in task.texts else task.domain)
    budgets = {key: settings.pop(key, None) for key in ("episodes", "time_limit")}
    settings.pop("skills", None)
    if task.skills:
        skill_directory = (directory / task.skills[0]).parent
        learner = with_skills(run.learner, world, skill_directory, run.seed, **settings)
    else:
        learner = make_learner(run.learner, world, run.seed, **settings)
    if isinstance(learner, EpisodicLearner) and (episodes := budgets["episodes"]):
        learner.report_every = max(1, min(learner.report_every, episodes // _MIN_CURVE_POINTS))
    start_time = time.monotonic()
    learner.learn([directory / name for name in task.problems], sizes=task.sizes, **budgets)
    seconds = time.monotonic() - start_time
    learner.save(policy_path)

    test_set = task.test_problems, task.test_sizes
    names, sizes = test_set if any(test_set) else (task.problems, task.sizes)
    policy, problems = learner.policy, [directory / name for name in names]
    options: dict[str, Any] = {"sizes": sizes, "episodes": task.test_episodes, "seed": run.seed}
    evaluation = evaluate(policy, world, problems, max_states=0, **options)
    lines = (policy.summary() if isinstance(policy, RulePolicy) else str(policy)).splitlines()
    if len(lines) > _MAX_SUMMARY_LINES:
        lines[_MAX_SUMMARY_LINES:] = ["..."]
    return {
        "seconds": seconds,
        "history": [point._asdict() for point in learner.history],
        "tests": [
            {
                "test": row.name.removeprefix(f"{directory}{os.sep}"),
                "test_episodes": row.episodes,
                "test_solved": row.success_rate,
                "test_steps": row.mean_steps,
                "test_return": row.mean_return,
            }
            for row in (evaluation, *evaluation.rows)
        ],
        "rules": "\n".join(lines),
        "policy": f"policies/{run.name}{'.pl' if isinstance(policy, RulePolicy) else '.json'}",
    }

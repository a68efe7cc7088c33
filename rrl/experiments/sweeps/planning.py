"""Expand a sweep file into runs, each with the text of every file that it needs."""

import glob
import json
import os
from itertools import product
from math import prod
from pathlib import Path

from rrl import Domain, RrlError, load
from rrl.core.paths import PathLike
from rrl.engine.sources import list_included_files
from rrl.experiments.sweeps.config import MAX_RUNS, TRAINING_KEYS, SweepFile
from rrl.experiments.sweeps.runs import Run, SweepTask
from rrl.skills.snapshot import SKILL_PATTERN
from rrl.skills.transactions import read_files
from rrl.storage.files import compute_digest, read_text
from rrl.worlds.domain_files import list_builtin_domains
from rrl.worlds.problems import Problems


def plan_runs(path: PathLike) -> list[Run]:
    """List the runs. Each domain and problem is loaded, so that its errors precede any run."""
    sweep_file = SweepFile(path)
    variant_count = sum(prod(map(len, grid.values())) for grid in sweep_file.settings.values())
    if (count := len(sweep_file.domains) * variant_count * len(sweep_file.seeds)) > MAX_RUNS:
        raise RrlError(f"this sweep has {count:,} runs, and the limit is {MAX_RUNS:,}", path)
    runs, names = {}, set()
    for index, config in enumerate(sweep_file.domains):
        name = config.domain if config.name is None else config.name
        if name in names:
            message = f"{name} is listed twice; give each entry a name"
            raise sweep_file.make_domain_error(message, name, index, "name")
        names.add(name)
        builder, tasks = _TaskBuilder(sweep_file, index), {}
        defaults = config.model_dump(include=set(TRAINING_KEYS), exclude_unset=True)
        for learner, grid in sweep_file.settings.items():
            for values in product(*grid.values()):
                settings = defaults | dict(zip(grid, values, strict=True))
                if (skills := settings.get("skills", "")) not in tasks:
                    tasks[skills] = builder.build_task(skills, learner)
                for seed in sweep_file.seeds:
                    run = Run(name, tasks[skills], learner, settings, tuple(grid), seed)
                    runs[run.name] = run
    return list(runs.values())


class _TaskBuilder:
    """Collects the files of one entry of `domains`. Paths are relative to the sweep file."""

    def __init__(self, sweep_file: SweepFile, index: int) -> None:
        self._index, config = index, sweep_file.domains[index]
        self._file, self._config, self._directory = sweep_file, config, Path(sweep_file.path).parent
        name, path = config.domain, self._directory / config.domain
        is_builtin = name in list_builtin_domains() or name.startswith("gym:")
        is_file = not is_builtin and bool(Path(name).suffix or os.path.isfile(path))
        try:
            world = load(path if is_file else name)
        except RrlError as error:
            if is_file and os.path.isfile(path):
                raise
            raise self._make_error(str(error), name, "domain") from None
        self._paths = {
            key: [*self._find_files(pattern, key) for pattern in getattr(config, key)]
            for key in ("problems", "test_problems", "files")
        }
        self._domain_paths, self._domain_digest = [path] if is_file else [], name
        if isinstance(world, Domain):
            self._domain_paths += list_included_files(world.session) if is_file else []
            self._domain_digest = world.compute_digest()
            self._check_problems(world)

    def _make_error(self, message: str, token: str, key: str) -> RrlError:
        return self._file.make_domain_error(message, token, self._index, key)

    def _check_problems(self, domain: Domain) -> None:
        states = [domain.problem(path) for path in self._paths["problems"]]
        test_states = [domain.problem(path) for path in self._paths["test_problems"]]
        try:
            Problems(domain, states, self._config.sizes)
            if self._config.test_sizes:
                Problems(domain, test_states, self._config.test_sizes)
        except RrlError as error:
            raise self._make_error(str(error), self._config.domain, "domain") from None

    def _find_files(self, pattern: str, key: str) -> list[Path]:
        is_literal = os.path.isfile(self._directory / pattern)
        names = [pattern] if is_literal else sorted(glob.glob(pattern, root_dir=self._directory))
        if not names:
            raise self._make_error(f"no file matches {pattern}", pattern, key)
        return [self._directory / name for name in names]

    def build_task(self, skill_directory: str, learner: str) -> SweepTask:
        """The digest is part of each run's name, so its inputs are a stored format."""
        skills = {}
        if skill_directory:
            skills = read_files(self._directory / skill_directory, [SKILL_PATTERN])
            if not skills:
                message = f"no file matches {skill_directory}/*.pl"
                raise self._file.make_skills_error(message, skill_directory, self._index, learner)
        groups = {"skills": list(skills)} | self._paths
        paths = [*self._domain_paths, *(path for group in groups.values() for path in group)]
        absolute = {path: Path(os.path.abspath(path)) for path in paths}
        root = os.path.commonpath([path.parent for path in absolute.values()]) if paths else ""
        names = {path: absolute[path].relative_to(root).as_posix() for path in paths}
        texts = {names[path]: skills[path] if path in skills else read_text(path) for path in paths}
        options = self._config.model_dump(include={"sizes", "test_sizes", "test_episodes"})
        contents = {key: [texts[names[path]] for path in group] for key, group in groups.items()}
        inputs = json.dumps([contents, options], sort_keys=True)
        for key in ("problems", "test_problems", "skills"):
            options[key] = [names[path] for path in groups[key]]
        domain = names[paths[0]] if self._domain_paths else self._config.domain
        return SweepTask(domain, texts, compute_digest(self._domain_digest, inputs), **options)

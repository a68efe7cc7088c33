"""Independent runs in parallel. Results depend on the seed, never on the number of processes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
lazy from joblib import Parallel, delayed

from rrl.core.hyperparameters import NonNegativeInt, PositiveInt, check_hyperparameter
from rrl.experiments.pools import check_job_count, log
from rrl.experiments.statistics import Curve

type Methods = Mapping[str, Callable[[int], list[float]]]

_PROGRESS_LINES = 5  # per call of `map`


@dataclass(frozen=True)
class Runner:
    """`jobs` is the number of processes, -1 for one per core. `runs` overrides each run count."""

    seed: int = 0
    jobs: int = -1
    runs: int | None = None

    def __post_init__(self) -> None:
        check_hyperparameter("seed", self.seed, NonNegativeInt)
        check_job_count(self.jobs)
        check_hyperparameter("runs", self.runs, PositiveInt | None)

    def generate_seeds(self, runs: int) -> list[int]:
        """Return a seed per run. More runs extend the list; each `seed` has an independent list."""
        states = np.random.SeedSequence(self.seed).generate_state(self.runs or runs)
        return [int(state) >> 1 for state in states]

    def map[Item, Result](
        self, work: Callable[[Item], Result], items: Iterable[Item], label: str = "runs"
    ) -> list[Result]:
        """Return `work(item)` for each item, in order. `work` and the items must be picklable."""
        calls = [delayed(work)(item) for item in items]
        results, total = [], len(calls)
        # Never fork: the children would share SWI-Prolog's random state and locks.
        parallel = Parallel(self.jobs, backend="loky", return_as="generator")
        for count, result in enumerate(parallel(calls), 1):
            results.append(result)
            if count * _PROGRESS_LINES // total > (count - 1) * _PROGRESS_LINES // total:
                log.info("%s: %d of %d", label, count, total, extra={"progress": (count, total)})
        return results

    def repeat[T](self, work: Callable[[int], T], runs: int, label: str = "runs") -> list[T]:
        """Return `work(seed)` for each run. Every call uses the same seeds."""
        return self.map(work, self.generate_seeds(runs), label)

    def measure_curves(self, x: ArrayLike, methods: Methods, runs: int) -> dict[str, Curve]:
        """Repeat each method, a function from a seed to its scores at the points of `x`."""
        return {name: Curve(x, self.repeat(work, runs, name)) for name, work in methods.items()}

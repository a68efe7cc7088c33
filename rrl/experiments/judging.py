"""Taylor and Stone's transfer metrics, and tuning of the baseline that they compare against."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import product, starmap
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rrl.experiments.runner import Runner
from rrl.experiments.statistics import Curve, Interval, compute_half_width, interval, ratio
from rrl.logic.errors import RrlError

type Scorer[T] = Callable[[T, int], ArrayLike]  # from a setting and a seed

BASELINE = "no transfer"
_TUNING_SEED_OFFSET = 1_000_003  # so that no tuning run is a reported run


@dataclass(frozen=True)
class TransferMetrics:
    """A method's results against the baseline. Higher scores are better; times are in units of x.

    A run that never reaches the threshold is censored at its end, so a time is a lower bound
    unless `reached`, the fraction of runs that reach it, is 1.
    """

    threshold: float
    jump_start: Interval  # the gain in initial score
    final_gain: Interval
    final: Interval
    area_ratio: Interval  # the gain in area under the curve, as a fraction of the baseline's area
    baseline_time: Interval
    time: Interval  # to the threshold, in the target task only
    total_time: Interval  # including the source task's cost
    time_ratio: Interval  # relative to the baseline's time: 0.3 is a reduction of 70%
    total_time_ratio: Interval
    baseline_reached: float
    reached: float

    def to_row(self, method: str) -> dict[str, Any]:
        """Return a row of a report's table."""
        return {
            "method": method,
            "jump-start": self.jump_start,
            "time to threshold": self.time,
            "with the source": self.total_time,
            "reached": self.reached,
            "final": self.final,
            "area ratio": self.area_ratio,
        }


def make_baseline_row(baseline: Curve, name: str = BASELINE, **options: Any) -> dict[str, Any]:
    """Return the baseline's row, to go with those of `judge(baseline, method, **options)`."""
    return judge(baseline, baseline, **options).to_row(name) | {"jump-start": "", "area ratio": ""}


def compute_threshold(baseline: Curve, first: int = 1, last: int = 1) -> float:
    """Interpolate 90% from the mean of the baseline's `first` points to that of its `last`."""
    start, end = baseline.runs[:, :first].mean(), baseline.final(last).mean()
    return float(start + 0.9 * (end - start))


def judge(
    baseline: Curve,
    method: Curve,
    *,
    threshold: float | None = None,
    source_cost: ArrayLike = 0.0,
    earliest: ArrayLike = 0.0,
    first: int = 1,
    last: int = 1,
    window: int = 1,
) -> TransferMetrics:
    """Compare two sets of independent runs that are scored at the same points.

    The initial score is the mean of the `first` points, and the final score that of the `last`.
    Times are read from curves smoothed over `window` points. The method's time is at least
    `earliest`, the time needed to measure its first score. `earliest` and `source_cost` are scalars
    or have a value per run. The default `threshold` depends only on the baseline.
    """
    if not np.array_equal(baseline.x, method.x):
        raise RrlError("the baseline and the method must be scored at the same points")
    if threshold is None:
        threshold = compute_threshold(baseline, first, last)
    smoothed = [curve.smooth(window) for curve in (baseline, method)]
    baseline_time, time = (curve.time_spent(threshold) for curve in smoothed)
    time = np.maximum(time, earliest)
    total_time = time + np.asarray(source_cost)
    baseline_area, area = (np.trapezoid(curve.runs, curve.x) for curve in (baseline, method))
    area_unit = abs(baseline_area.mean()) or np.nan
    with np.errstate(divide="ignore", invalid="ignore"):  # a baseline may start at the threshold
        return TransferMetrics(
            threshold,
            estimate_gain(*(curve.runs[:, :first].mean(axis=1) for curve in (method, baseline))),
            estimate_gain(method.final(last), baseline.final(last)),
            interval(method.final(last)),
            estimate_gain(area / area_unit, baseline_area / area_unit),
            interval(baseline_time),
            interval(time),
            interval(total_time),
            time_ratio=ratio(time, baseline_time),
            total_time_ratio=ratio(total_time, baseline_time),
            baseline_reached=float(np.isfinite(smoothed[0].time_to(threshold)).mean()),
            reached=float(np.isfinite(smoothed[1].time_to(threshold)).mean()),
        )


def estimate_gain(scores: ArrayLike, baseline: ArrayLike) -> Interval:
    """Return the difference of two means, with Banerjee's interval for unequal variances."""
    scores, baseline = np.asarray(scores, dtype=float), np.asarray(baseline, dtype=float)
    gain = float(scores.mean() - baseline.mean())
    margin = float(np.hypot(compute_half_width(scores), compute_half_width(baseline)))
    return Interval(gain, gain - margin, gain + margin)


def over_time(costs: ArrayLike, scores: ArrayLike, x: ArrayLike, window: int = 1) -> NDArray[Any]:
    """Interpolate a run's per-episode `scores` at the cumulative costs `x` (steps, or hours).

    Each point is the moving average of `window` episodes; the first `window` all have their mean.
    """
    values, total_costs = np.asarray(scores, dtype=float), np.cumsum(np.asarray(costs, dtype=float))
    window = min(window, len(values))
    means = np.convolve(values, np.full(window, 1 / window), "valid")
    return np.asarray(np.interp(np.asarray(x, dtype=float), total_costs[window - 1 :], means))


def make_grid[T](make_setting: Callable[..., T], *values: Iterable[float]) -> list[T]:
    """Call `make_setting` with each combination of `values`, which has an iterable per argument."""
    return list(starmap(make_setting, product(*values)))


def tune[T](runner: Runner, scores: Scorer[T], settings: Iterable[T], runs: int = 3) -> T:
    """Return the setting with the highest mean `scores(setting, seed)`, on held-out seeds."""
    seed, grid = runner.seed + _TUNING_SEED_OFFSET, list(settings)
    tuner = replace(runner, seed=seed, runs=min(runs, runner.runs or runs))

    def score_grid(run_seed: int) -> list[float]:
        """A seed's settings run in the same process, so that they reuse its cached source."""
        return [float(np.mean(np.asarray(scores(setting, run_seed)))) for setting in grid]

    return grid[int(np.mean(tuner.repeat(score_grid, runs, "tuning"), axis=0).argmax())]

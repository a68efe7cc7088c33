"""Learning curves over independent runs, and estimates with confidence intervals."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy.special import stdtrit
lazy from scipy.stats import bootstrap

type FloatArray = NDArray[np.float64]

CONFIDENCE = 0.95
_RESAMPLE_COUNT = 2000


class Interval(NamedTuple):
    """An estimate with its 95% confidence interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        mean, low, high = (f"{x:,.0f}" if abs(x) >= 1000 else f"{x:.3g}" for x in self)
        return mean if low == high else f"{mean} ({low} to {high})"


def compute_half_width(samples: FloatArray) -> FloatArray:
    """Return the half-width of Student's t interval along axis 0; NaN for a single sample."""
    count = len(samples)
    if count < 2:
        return np.full(samples.shape[1:], np.nan)
    standard_error = samples.std(axis=0, ddof=1) / np.sqrt(count)
    return np.asarray(stdtrit(count - 1, (1 + CONFIDENCE) / 2) * standard_error)


def interval(samples: ArrayLike) -> Interval:
    """Return the mean of independent samples, with Student's t interval."""
    values = np.asarray(samples, dtype=float)
    mean, margin = float(values.mean()), float(compute_half_width(values))
    return Interval(mean, mean - margin, mean + margin)


def ratio(numerators: ArrayLike, denominators: ArrayLike) -> Interval:
    """Return the ratio of two samples' means, with a seeded percentile bootstrap interval.

    The samples are resampled independently, so their sizes may differ.
    """
    samples = [np.asarray(sample, dtype=float) for sample in (numerators, denominators)]
    low, high = bootstrap(
        # SciPy needs two observations. Duplicating a single one leaves its resamples' mean as is.
        [np.resize(sample, max(2, len(sample))) for sample in samples],
        lambda first, second, axis: first.mean(axis) / second.mean(axis),
        n_resamples=_RESAMPLE_COUNT,
        confidence_level=CONFIDENCE,
        method="percentile",  # the default, BCa, is undefined for constant samples
        rng=np.random.default_rng(0),
    ).confidence_interval
    return Interval(float(samples[0].mean() / samples[1].mean()), float(low), float(high))


@dataclass(frozen=True, init=False, eq=False)
class Curve:
    """One method's scores: a row for each run, and a column for each point of `x`."""

    x: FloatArray
    runs: FloatArray

    def __init__(self, x: ArrayLike, runs: ArrayLike) -> None:
        object.__setattr__(self, "x", np.asarray(x, dtype=float))
        object.__setattr__(self, "runs", np.asarray(runs, dtype=float).reshape(-1, len(self.x)))

    @property
    def mean(self) -> FloatArray:
        return np.asarray(self.runs.mean(axis=0))

    def smooth(self, window: int) -> Curve:
        """Return the trailing moving average over up to `window` points."""
        totals = np.cumsum(self.runs, axis=1)
        totals[:, window:] = totals[:, window:] - totals[:, :-window]
        return Curve(self.x, totals / np.minimum(np.arange(1, len(self.x) + 1), window))

    def final(self, points: int = 1) -> FloatArray:
        """Return each run's mean over its last `points` scores."""
        return np.asarray(self.runs[:, -points:].mean(axis=1))

    def time_to(self, threshold: float) -> FloatArray:
        """Return the interpolated x at which each run first reaches `threshold`, or infinity."""
        return np.array([_find_crossing(self.x, run, threshold) for run in self.runs])

    def time_spent(self, threshold: float) -> FloatArray:
        """Return `time_to`, censored at the last x."""
        return np.minimum(self.time_to(threshold), self.x[-1])

    def find_mean_crossing(self, threshold: float) -> float:
        """Return `time_to` of the mean curve."""
        return _find_crossing(self.x, self.mean, threshold)

    def format_success_count(self, threshold: float) -> str:
        """Return "K of N", where K of the N runs reach `threshold`."""
        return f"{np.isfinite(self.time_to(threshold)).sum()} of {len(self.runs)}"


def _find_crossing(x: FloatArray, y: FloatArray, threshold: float) -> float:
    indices = np.flatnonzero(y >= threshold)
    if not len(indices):
        return float("inf")
    segment = slice(max(indices[0] - 1, 0), indices[0] + 1)
    return float(np.interp(threshold, y[segment], x[segment]))

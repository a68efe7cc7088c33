"""Numeric thresholds: a coarse grid for candidates, and an exact search for the selected test."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from rrl.ilp.facts import EncodedExamples
from rrl.ilp.matcher import QueryPack
from rrl.ilp.nodes import Floats, NodeTest
from rrl.logic.queries import Aggregate, Comparison, Constant


def select_thresholds(values: Floats, bins: int) -> list[float]:
    """Return up to `bins` evenly spaced distinct values, excluding the minimum."""
    distinct = np.unique(values[np.isfinite(values)])[1:]
    if len(distinct) > bins:
        distinct = distinct[(2 * np.arange(bins) + 1) * len(distinct) // (2 * bins)]
    return [_normalize_number(value) for value in distinct]


def tune_threshold(
    test: NodeTest,
    examples: EncodedExamples,
    statistics: Floats,
    compute_gains: Callable[[Floats, Floats], Floats],
    min_leaf: int,
) -> tuple[NodeTest, NDArray[np.bool_]]:
    """Return `test` with the last threshold that maximises the gain, and its coverage."""
    last = test.query[-1]
    assert isinstance(last, Comparison) and isinstance(last.left, int)
    is_lower_bound = last.operator in (">=", ">")
    measure = Aggregate(test.query[:-1], last.left, is_lower_bound)
    values = QueryPack(examples.heads.shape[1], (), [measure]).match(examples).measures[:, 0]
    order = np.argsort(-values if is_lower_bound else values, kind="stable")  # NaN (no answer) last
    sorted_values, sums = values[order], np.cumsum(statistics[order], axis=0).T
    ends = np.flatnonzero((sorted_values[:-1] != sorted_values[1:]) & ~np.isnan(sorted_values[:-1]))
    ends = ends[(ends + 1 >= min_leaf) & (len(values) - ends - 1 >= min_leaf)]
    end = ends[np.argmax(compute_gains(sums[:, ends], sums[:, -1:]))]
    last_covered, first_uncovered = float(sorted_values[end]), float(sorted_values[end + 1])
    if np.isnan(first_uncovered):
        threshold, operator = _normalize_number(last_covered), ">=" if is_lower_bound else "=<"
    else:
        threshold = _choose_split_point(*sorted((last_covered, first_uncovered)))
        operator = ">=" if is_lower_bound else "<"
    comparison = Comparison(operator, last.left, Constant(threshold))  # type: ignore[arg-type]
    coverage = np.zeros(len(values), bool)
    coverage[order[: end + 1]] = True
    return test._replace(query=(*test.query[:-1], comparison)), coverage


def _choose_split_point(low: float, high: float) -> float:
    """Return a number with few digits in (`low`, `high`], near the midpoint."""
    if not np.isfinite(high - low):
        return _normalize_number(high)
    if low.is_integer() and high.is_integer():
        return _normalize_number(high - (high - low) // 2)
    roundings = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    margin = (high - low) / 4
    central = (x for x in roundings if low + margin < x <= high - margin)
    return _normalize_number(next(central, high))


def _normalize_number(value: float) -> float:
    """Convert an integral value to int, so that it prints without a decimal point."""
    return int(value) if abs(value) < 2**53 and value == int(value) else float(value)

"""A sweep's records as tables, comparisons and charts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rrl.agents.registry import DEFAULT_LEARNER
from rrl.experiments.plots import Chart
from rrl.experiments.statistics import Curve, Interval, interval
from rrl.experiments.sweeps.outputs import write_reports
from rrl.experiments.sweeps.runs import Record
from rrl.reporting.tables import format_keyed_csv
lazy from rrl.reporting.html import render_template

type Row = dict[str, Any]

_CURVE_POINTS = 120
_LOG_SCALE_RATIO = 50  # of the largest x to the smallest
_CURVE_METRICS = {  # key: (label, range)
    "solved": ("fraction solved", (0.0, 1.0)),
    "mean_return": ("mean return", None),
    "length": ("episode length", (0.0, np.inf)),
}
_TABLE_METRICS = {  # column: (key, minimum, maximum)
    "solved": ("test_solved", 0, 1),
    "return": ("test_return", -np.inf, np.inf),
    "steps": ("test_steps", 0, np.inf),
    "training steps": ("train_steps", 0, np.inf),
}


@dataclass
class Results:
    """A record per run, in the sweep file's order. `skipped` counts the runs finished earlier."""

    name: str
    output_directory: Path
    records: list[Record]
    skipped: int

    @property
    def failed(self) -> list[Record]:
        return [record for record in self.records if record["error"]]

    def tables(self) -> dict[str, list[Row]]:
        """Return the CSV tables by file stem. Only `timings` depends on wall-clock time."""
        setting_keys = dict.fromkeys(key for record in self.records for key in record["settings"])
        tables: dict[str, list[Row]] = {"runs": [], "curves": [], "tests": [], "timings": []}
        for record in self.records:
            run = _select_keys(record, "run", "domain", "learner", "variant", "seed")
            settings = {f"set_{key}": record["settings"].get(key) for key in setting_keys}
            outcome = _get_metrics(record) | _select_keys(record, "policy", "error")
            tables["runs"].append(run | settings | outcome | record["versions"])
            for point in record.get("history", ()):
                metrics = _select_keys(point, "episodes", "steps", "mean_return", "solved")
                metrics |= _select_keys(point, "training_return", "training_solved")
                tables["curves"].append(run | metrics)
            tables["tests"] += [run | row for row in record.get("tests", ())[1:]]
            tables["timings"].append(run | _select_keys(record, "seconds"))
        return tables

    def group_records(self) -> dict[str, dict[str, list[Record]]]:
        """Group the records by domain, and then by variant."""
        groups: dict[str, dict[str, list[Record]]] = {}
        for record in self.records:
            groups.setdefault(record["domain"], {}).setdefault(record["variant"], []).append(record)
        return groups

    def comparison(self) -> list[Row]:
        """Return a row per domain and variant: the means of its finished runs, with intervals."""
        domains = self.group_records()
        return [{"domain": name} | row for name in domains for row in self.compare_variants(name)]

    def compare_variants(self, domain: str) -> list[Row]:
        rows = []
        for variant, records in self.group_records()[domain].items():
            finished = [_get_metrics(record) for record in records if not record["error"]]
            counts = {"runs": len(finished), "failed": len(records) - len(finished)}
            rows.append({"variant": variant, **counts, **_estimate_means(finished)})
        return rows

    def by_test(self, domain: str) -> list[Row]:
        """Return a row per test size or test problem of `domain`, and per variant."""
        groups: dict[str, dict[str, list[Row]]] = {}
        for variant, records in self.group_records()[domain].items():
            for row in (*record.get("tests", ())[1:] for record in records):
                groups.setdefault(row["test"], {}).setdefault(variant, []).append(row)
        return [
            {"test": test, "variant": variant} | _estimate_means(rows)
            for test, variants in groups.items()
            for variant, rows in variants.items()
        ]

    def list_failures(self) -> list[Row]:
        return [_select_keys(run, "domain", "variant", "seed", "error") for run in self.failed]

    def list_versions(self) -> list[Row]:
        return list({str(run["versions"]): run["versions"] for run in self.records}.values())

    def build_charts(self, domain: str) -> list[Chart]:
        """Plot against steps, as episodes differ between learners. Omit constant charts."""
        charts: list[Chart] = []
        groups = self.group_records()[domain]
        # Colours are assigned in order, so the variants that one chart lacks come last.
        variants = sorted(groups, key=lambda variant: _counts_rollout_steps(groups[variant][0]))
        for key, (label, bounds) in _CURVE_METRICS.items():
            candidates = {variant: _build_curve(groups[variant], key) for variant in variants}
            if curves := {variant: curve for variant, curve in candidates.items() if curve}:
                x = np.concatenate([curve.x for curve in curves.values()])
                log_x = bool(x.max() > _LOG_SCALE_RATIO * x.min())
                title = f"{label.capitalize()} in training"
                charts.append(Chart(title, "steps", label, curves, log_x=log_x, bounds=bounds))
        return [chart for chart in charts if np.ptp(chart.scores)] or charts[:1]

    def save(self) -> None:
        texts = {f"{key}.csv": format_keyed_csv(rows, "run") for key, rows in self.tables().items()}
        texts["report.html"] = render_template("sweep_page.html", results=self)
        write_reports(self.output_directory, texts)

    def __repr__(self) -> str:
        return f"<Results of {self.name}: {len(self.records)} runs, {len(self.failed)} failed>"

    def _repr_html_(self) -> str:
        return render_template("sweep_sections.html", results=self)


def _select_keys(row: Row, *keys: str) -> Row:
    return {key: row.get(key) for key in keys}


def _get_metrics(record: Record) -> Row:
    last_point, aggregate = (record.get("history") or [{}])[-1], record.get("tests", [{}])[0]
    training = {f"train_{key}": last_point.get(key) for key in ("episodes", "steps")}
    return training | _select_keys(aggregate, "test_solved", "test_steps", "test_return")


def _estimate_means(runs: list[Row]) -> Row:
    """Estimate each metric that the runs have, with an interval clipped to its range."""
    means: Row = {}
    for column, (key, low, high) in _TABLE_METRICS.items():
        if all(key in run for run in runs):
            values = [run[key] for run in runs if run[key] is not None]
            means[column] = None
            if values:
                means[column] = Interval(*np.clip(interval(values), low, high).tolist())
    return means


def _counts_rollout_steps(record: Record) -> bool:
    """Whether the step count is dominated by rollouts, so that it gives no episode length."""
    return bool(record["learner"] == DEFAULT_LEARNER)


def _extract_points(record: Record, key: str) -> list[tuple[int, float]]:
    points = [point for point in record["history"] if point["steps"]]
    if key != "length":
        return [(point["steps"], point[key]) for point in points if point[key] is not None]
    if _counts_rollout_steps(record):
        return []
    steps = [point["steps"] for point in points]
    episode_counts = np.diff([point["episodes"] for point in points], prepend=0).clip(min=1)
    return list(zip(steps, np.diff(steps, prepend=0) / episode_counts, strict=True))


def _build_curve(records: list[Record], key: str) -> Curve | None:
    """Interpolate the runs on a common grid of steps. A stopped run keeps its last value."""
    histories = (_extract_points(record, key) for record in records if not record["error"])
    runs = [np.array(points, float).T for points in histories if points]
    if not runs:
        return None
    first, last = max(x[0] for x, _ in runs), max(x[-1] for x, _ in runs)
    steps = np.geomspace(first, last, _CURVE_POINTS if last > first else 1)
    return Curve(steps, [np.interp(steps, x, y) for x, y in runs])

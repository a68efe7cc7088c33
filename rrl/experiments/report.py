"""The result of an experiment: claims, a table, charts and other files."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rrl.core.paths import PathLike
from rrl.experiments.plots import Chart
from rrl.experiments.statistics import Interval
from rrl.reporting.figures import render_figure
from rrl.reporting.tables import format_csv
from rrl.storage.documents import Format
from rrl.storage.files import write_atomically

FORMAT = Format("rrl-report", 1)


class Claim(NamedTuple):
    """A measurement and its target. Construct it with `at_least`, `at_most` or `above`."""

    name: str
    measured: float
    target: float
    met: bool
    relation: str


def at_least(name: str, measured: float, target: float) -> Claim:
    return Claim(name, float(measured), target, bool(measured >= target), ">=")


def at_most(name: str, measured: float, target: float) -> Claim:
    return Claim(name, float(measured), target, bool(measured <= target), "<=")


def above(name: str, measured: float, target: float) -> Claim:
    return Claim(name, float(measured), target, bool(measured > target), ">")


@dataclass
class Report:
    """`table` has a dict for each row; `charts` and `files` are keyed by file stem and name."""

    claims: list[Claim]
    table: list[dict[str, Any]] = field(default_factory=list)
    charts: dict[str, Chart] = field(default_factory=dict)
    files: dict[str, str | bytes] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        """Return the contents of `report.json`. An infinite or NaN measurement becomes null."""
        return FORMAT.header | _to_json_value({"claims": self.claims, "table": self.table})

    def save(self, output_directory: PathLike) -> list[Path]:
        """Write `report.json`, each chart as PNG and CSV, and `files`. Return their paths."""
        files = {"report.json": json.dumps(self.to_json(), indent=2) + "\n", **self.files}
        for stem, chart in self.charts.items():
            files[f"{stem}.csv"] = format_csv(_generate_rows(chart))
            files[f"{stem}.png"] = render_figure(chart.draw())
        for name, content in files.items():
            write_atomically(Path(output_directory, name), content)
        return [Path(output_directory, name) for name in files]


def _to_json_value(value: Any) -> Any:
    if isinstance(value, Interval | Claim):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    value = value.item() if isinstance(value, np.generic | np.ndarray) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _generate_rows(chart: Chart) -> Iterator[tuple[object, ...]]:
    yield "method", "run", chart.x_label, chart.y_label
    for method, curve in chart.curves.items():
        for run, scores in enumerate(curve.runs.tolist()):
            for x, score in zip(curve.x.tolist(), scores, strict=True):
                yield method, run, int(x) if x.is_integer() else x, score

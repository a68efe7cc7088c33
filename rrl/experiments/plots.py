"""Charts of learning curves. They don't use pyplot, so they need no display."""

from dataclasses import dataclass, field
from itertools import cycle

import numpy as np
lazy from matplotlib.figure import Figure

from rrl.experiments.statistics import Curve, compute_half_width

_MAX_TWO_COLUMN_LABEL_LENGTH = 46


@dataclass
class Chart:
    """Curves by method, and horizontal lines by label.

    `window` is the length of a moving average that smooths the plot, and not the saved curves.
    `bounds` is the range of possible scores, to which the confidence bands are clipped.
    """

    title: str
    x_label: str
    y_label: str
    curves: dict[str, Curve]
    levels: dict[str, float] = field(default_factory=dict)
    log_x: bool = False
    window: int = 1
    bounds: tuple[float, float] | None = None

    @property
    def scores(self) -> np.ndarray:
        """The scores of all methods and runs, as a flat array."""
        return np.concatenate([curve.runs.ravel() for curve in self.curves.values()])

    def draw(self) -> Figure:
        """Plot each method's mean with its 95% confidence band."""
        figure = Figure(figsize=(8, 4.8), layout="constrained")
        axes = figure.subplots()
        for method, raw_curve in self.curves.items():
            curve, run_count = raw_curve.smooth(self.window), len(raw_curve.runs)
            label = f"{method} ({run_count} {'run' if run_count == 1 else 'runs'})"
            margins = np.outer((-1, 1), compute_half_width(curve.runs))
            low, high = np.clip(curve.mean + margins, *(self.bounds or (None, None)))
            marker = "o" if len(curve.x) == 1 else None
            (line,) = axes.plot(curve.x, curve.mean, label=label, marker=marker)
            axes.fill_between(curve.x, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        for (label, level), style in zip(self.levels.items(), cycle(("--", ":", "-."))):
            axes.axhline(level, color="0.35", linestyle=style, linewidth=1, label=label)
        axes.set(title=self.title, xlabel=self.x_label, ylabel=self.y_label)
        axes.set_xscale("log" if self.log_x else "linear")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        label_length = max(map(len, axes.get_legend_handles_labels()[1]), default=0)
        column_count = 2 if label_length <= _MAX_TWO_COLUMN_LABEL_LENGTH else 1
        figure.legend(loc="outside lower center", ncols=column_count, frameon=False)
        return figure

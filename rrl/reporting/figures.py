"""Image files, a canvas for diagrams, and a learner's learning curve."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import MaxNLocator, PercentFormatter

from rrl.core.learner import Progress
from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError
from rrl.storage.files import write_atomically

_FORMATS = ("png", "svg", "pdf")
TEST_COLOUR, LEAF_COLOUR = "#e8f0fa", "#e3f4e1"


def get_image_format(path: PathLike) -> str:
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in _FORMATS:
        raise RrlError("the name of an image file must end in .png, .svg or .pdf", path)
    return suffix


def render_figure(
    figure: Figure, image_format: str = "png", dpi: float | str = 130, **options: Any
) -> bytes:
    """Return the contents of an image file. `options` go to `Figure.savefig`."""
    content = io.BytesIO()
    figure.savefig(content, format=image_format, dpi=dpi, **options)
    return content.getvalue()


def save_figure(figure: Figure, path: PathLike) -> None:
    write_atomically(path, render_figure(figure, get_image_format(path), dpi=120))


class TextCanvas:
    """A figure for monospaced text of size `points`. Its x unit is a character; y, a line."""

    def __init__(self, width: float, height: float, points: int) -> None:
        self.figure = Figure(figsize=(width * 0.602 * points / 72, height * 1.3 * points / 72))
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
        self.axes.axis("off")
        self._font = {"family": "DejaVu Sans Mono", "size": points}

    def write(self, x: float, y: float, text: str, colour: str = "black", **style: Any) -> None:
        self.axes.text(x, y, text, self._font, va="center", color=colour, parse_math=False, **style)


def plot_learning_curve(history: Sequence[Progress], path: PathLike, title: str = "") -> None:
    """Plot a learner's `history`: mean return and, if the domain has a goal, success rate."""
    curves = {"mean return": [(point.episodes, point.mean_return) for point in history]}
    if solved := [(point.episodes, point.solved) for point in history if point.solved is not None]:
        curves["solved"] = solved
    figure = Figure(figsize=(6.4, 1 + 2 * len(curves)), layout="constrained")
    panels = figure.subplots(len(curves), sharex=True, squeeze=False)[:, 0]
    for axes, (label, points) in zip(panels, curves.items(), strict=True):
        axes.plot(*zip(*points, strict=True), marker="." if len(points) < 60 else None)
        axes.set_ylabel(label)
        axes.grid(alpha=0.3)
    if solved:
        panels[-1].set_ylim(-0.05, 1.05)
        panels[-1].yaxis.set_major_formatter(PercentFormatter(1))
    panels[0].set_title(title, parse_math=False)
    panels[-1].set_xlabel("episodes")
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    save_figure(figure, path)

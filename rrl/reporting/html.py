"""Self-contained HTML from the Jinja templates in `templates/`. Values are escaped by default."""

import base64
from collections.abc import Callable

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure

from rrl.logic.html import render_prolog, render_table
from rrl.reporting.figures import render_figure


def render_template(name: str, **context: object) -> str:
    loader = PackageLoader("rrl.reporting")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"prolog": render_prolog, "table": render_table, "svg": _render_svg_uri}
    return environment.get_template(name).render(context)


def _render_svg_uri(draw: Callable[[], Figure], scores: np.ndarray) -> str:
    """Return a chart as a reproducible `data:` URI, with its y axis limited to near `scores`."""
    with rc_context({"svg.hashsalt": "rrl", "font.size": 12}):
        figure = draw()
        for label in figure.legends[0].get_texts():  # users' text, which may contain a $
            label.set_parse_math(False)
        # The band of two or three runs can be so wide that it would flatten every curve.
        if margin := np.ptp(scores) / 2:
            (low, high), axes = figure.axes[0].get_ylim(), figure.axes[0]
            axes.set_ylim(max(low, scores.min() - margin), min(high, scores.max() + margin))
        svg = render_figure(figure, "svg", dpi="figure", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"

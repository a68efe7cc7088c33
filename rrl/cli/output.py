"""Results go to standard output; progress and errors go to standard error.

On a terminal, Rich draws tables and progress bars. A pipe gets plain lines, and doesn't import it.
"""

import json
import logging
import math
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rrl.core.learner import Progress
lazy from rrl.cli.terminal import ProgressBar, render_table

EXIT_UNSOLVED, EXIT_BAD_INPUT, EXIT_INTERRUPTED = 1, 2, 130
_PROGRESS_INTERVAL_SECONDS = 0.5


def print_message(message: str) -> None:
    """Print a progress or error message to standard error."""
    print(message, file=sys.stderr, flush=True)


def print_result(args: Namespace, text: str, data: object) -> None:
    """Print a command's result: `data` under `--json`, and otherwise `text`."""
    if args.json:
        print(json.dumps(_convert_to_json(data), indent=2, default=str))
    elif text:
        print(text.rstrip("\n"))
    sys.stdout.flush()  # before any later message, if both streams go to one file


def _convert_to_json(data: object) -> object:
    """Convert NumPy values to built-in types, and infinity and NaN to None."""
    if hasattr(data, "tolist"):  # not isinstance: `rrl --help` must not import NumPy
        data = data.tolist()
    if isinstance(data, dict):
        return {key: _convert_to_json(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_convert_to_json(value) for value in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_comment(text: str) -> str:
    """Format `text` as Prolog comment lines, so that output with rules remains Prolog."""
    return "\n".join(f"% {line}" for line in text.splitlines())


def format_table(rows: list[dict[str, Any]]) -> str:
    """Format `rows` for standard output, with one column for each key."""
    keys = list(dict.fromkeys(key for row in rows for key in row))
    lines = [keys, *([_format_cell(row.get(key, "")) for key in keys] for row in rows)]
    if rows and sys.stdout.isatty():
        return render_table(lines)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return "-" if value is None else str(value)


@contextmanager
def report_log_messages() -> Iterator[None]:
    """Print the records of the `rrl.experiments` logger.

    On a terminal, a record with `extra={"progress": (completed, total)}` also updates a bar.
    """
    logger, handler = logging.getLogger("rrl.experiments"), _ProgressHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        if handler.bar:
            handler.bar.stop()


class _ProgressHandler(logging.Handler):
    bar: ProgressBar | None = None

    def emit(self, record: logging.LogRecord) -> None:
        print_message(self.format(record))
        if sys.stderr.isatty() and (progress := vars(record).get("progress")):
            self.bar = self.bar or ProgressBar()
            self.bar.show("{} of {}".format(*progress), progress[0] / progress[1])


@contextmanager
def report_progress(
    episodes: int | None = None, time_limit: float | None = None
) -> Iterator[Callable[[Progress], None]]:
    """Yield a learner callback that prints at most two lines a second, and the last line.

    On a terminal it prints only the last line, after a bar of the fraction of the budget used.
    """
    bar = ProgressBar() if sys.stderr.isatty() else None
    pending_line, next_print_time, start_time = "", 0.0, time.monotonic()

    def report_point(point: Progress) -> None:
        nonlocal pending_line, next_print_time
        solved = "" if point.solved is None else f"  solved {point.solved:4.0%}"
        pending_line = (
            f"{point.seconds:6.1f} s  {point.episodes:7,} episodes  {point.steps:9,} steps  "
            f"return {point.mean_return:.3f}{solved}  {point.note}".rstrip()
        )
        if bar:
            usage = (point.episodes, episodes), (time.monotonic() - start_time, time_limit)
            fraction = max((used / limit for used, limit in usage if limit), default=None)
            bar.show(pending_line, fraction)
        elif time.monotonic() >= next_print_time:
            print_message(pending_line)
            pending_line, next_print_time = "", time.monotonic() + _PROGRESS_INTERVAL_SECONDS

    try:
        yield report_point
    finally:
        if bar:
            bar.stop()
        if pending_line:
            print_message(pending_line)

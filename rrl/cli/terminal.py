"""Tables and progress bars for a terminal, drawn by Rich. Text is never read as Rich markup."""

import re
from collections.abc import Sequence

from rich import box, progress_bar
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

_NUMERIC_CELL = re.compile(r"[-+\d.,e%]*")
_WIDE_TERMINAL = 120  # columns
_BAR_WIDTH = 40  # at full width, an echoed ^C wraps and the wrong lines are erased


def render_table(lines: Sequence[Sequence[str]]) -> str:
    """Render a header and rows to the terminal's width. Long cells wrap; none is truncated."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title, *cells in zip(*lines, strict=True):
        is_numeric = all(map(_NUMERIC_CELL.fullmatch, cells))
        if is_numeric and Console().width < _WIDE_TERMINAL:  # else Rich splits titles inside words
            title = title.replace("/", "/\n").replace(" ", "\n", 1)
        table.add_column(Text(title), justify="right" if is_numeric else "left", overflow="fold")
    for cells_of_row in lines[1:]:
        table.add_row(*map(Text, cells_of_row))
    console = Console()
    with console.capture() as capture:
        console.print(table)
    return capture.get().rstrip("\n")


class ProgressBar(Live):
    """A status line and a bar on standard error, from construction until `stop` erases them."""

    def __init__(self) -> None:
        console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
        super().__init__(console=console, transient=True, redirect_stdout=False)
        self.show("", None)
        self.start()

    def show(self, status: str, fraction: float | None) -> None:
        """Set the status and the completed `fraction`; with None the bar is indeterminate."""
        bar = progress_bar.ProgressBar(1, fraction or 0, _BAR_WIDTH, pulse=fraction is None)
        self.update(Group(Text(status, no_wrap=True, overflow="ellipsis"), bar))

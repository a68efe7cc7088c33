"""Tables as CSV."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def format_csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def format_keyed_csv(rows: Sequence[Mapping[str, object]], default_column: str) -> str:
    """Write a column for each key of `rows`, or only `default_column` if there is none."""
    columns = list(dict.fromkeys(key for row in rows for key in row)) or [default_column]
    return format_csv([columns, *([_escape_cell(row.get(key)) for key in columns] for row in rows)])


def _escape_cell(value: object) -> object:
    """Encode a container as JSON, and quote text that a spreadsheet would evaluate as a formula."""
    if isinstance(value, list | dict):
        return json.dumps(value)
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_PREFIXES) else value

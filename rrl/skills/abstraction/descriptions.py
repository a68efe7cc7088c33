"""States as object-by-feature matrices (Ponsen et al., section 4)."""

from dataclasses import dataclass
from hashlib import blake2b
from numbers import Real
from typing import Any

import numpy as np

from rrl.logic.state import State
from rrl.logic.terms import Term, Var, term


@dataclass(frozen=True, eq=False)
class Description:
    """The rows are the domain, and the columns the co-domain."""

    rows: tuple[Any, ...]
    columns: tuple[Any, ...]
    matrix: np.ndarray

    @classmethod
    def from_entries(cls, entries: dict[tuple[Any, Any], float]) -> Description:
        """Build the matrix from values keyed by (row, column). Missing entries are 0."""
        rows, columns = (sorted({pair[axis] for pair in entries}, key=repr) for axis in (0, 1))
        row_indices = {row: index for index, row in enumerate(rows)}
        column_indices = {column: index for index, column in enumerate(columns)}
        matrix = np.zeros((len(rows), len(columns)))
        for (row, column), value in entries.items():
            matrix[row_indices[row], column_indices[column]] = value
        return cls(tuple(rows), tuple(columns), matrix)

    def get_entries(self) -> dict[tuple[Any, Any], float]:
        """Return the non-zero values, keyed by (row, column)."""
        rows, columns = np.nonzero(self.matrix)
        values = self.matrix[rows, columns].tolist()
        cells = zip(rows.tolist(), columns.tolist(), values, strict=True)
        return {(self.rows[row], self.columns[column]): value for row, column, value in cells}

    def compute_digest(self) -> str:
        """Hash the non-zero entries."""
        entries = sorted(f"{pair}{value:.12g}" for pair, value in self.get_entries().items())
        return blake2b("\n".join(entries).encode(), digest_size=16).hexdigest()


def describe(state: Any) -> Description:
    """Return the description of any state.

    A fact belongs to its first object: `on(a,b)` is a 1 in row `a`, column `on(_,b)`. Its last
    number is its value: `fuel(t,3)` is a 3 under `fuel(_,_)`, beside a 1 under `fuel(_,_)?`, which
    distinguishes 0 from absent. Any other state is one row, `state`, with a column for each
    position of a tuple, or for each (position, symbol).
    """
    if not isinstance(state, State):
        parts = enumerate(state if isinstance(state, tuple) else (state,))
        cells = [(i, float(p)) if isinstance(p, Real) else ((i, p), 1.0) for i, p in parts]
        return Description.from_entries({("state", column): value for column, value in cells})
    entries: dict[tuple[Any, Any], float] = {}
    for fact in state.facts:
        args, row = list(fact.args), Term("state")
        if args and isinstance(args[0], Term):
            row, args[0] = args[0], Var("_")
        ground_column = term(fact.name, *args)
        if args and isinstance(number := args[-1], int | float):
            column = term(fact.name, *args[:-1], Var("_"))
            if (row, column) not in entries:
                entries[row, column], entries[row, f"{column}?"] = number, 1.0
                continue
        entries[row, ground_column] = 1.0
    return Description.from_entries(entries)

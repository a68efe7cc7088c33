"""Tabular Q-functions, and linear ones whose weights are stored in a table."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
lazy from scipy.sparse import csr_array

from rrl.core.hyperparameters import PositiveFloat, validate_hyperparameters
from rrl.core.interfaces import EligibilityTraces, Example, QFunction
from rrl.storage.schema import checkpointed
lazy from rrl.values.batches import Batch, Pairs

type Basis = Sequence[tuple[Any, float]]  # the key and the weight of each active row

MIN_TRACE = 1e-3  # smaller eligibility traces are dropped


@checkpointed("table", "step_size initial rows _update_counts")
class Table(QFunction):
    """Stores one value for each (state, action) pair.

    If `step_size` is None, a pair's step size starts at 1 and decays with its update count, which
    averages out noise.
    """

    @validate_hyperparameters
    def __init__(self, step_size: PositiveFloat | None = None, initial: float = 0.0) -> None:
        self.step_size, self.initial = step_size, initial
        self.rows: dict[Any, dict[Any, float]] = {}
        self._update_counts: dict[tuple[Any, Any], int] = {}

    def values(self, state: Any, actions: Sequence[Any]) -> list[float]:
        row, initial = self.rows.get(state), self.initial
        if row is None:
            return [initial] * len(actions)
        return [row.get(action, initial) for action in actions]

    def update(self, examples: Sequence[Example]) -> None:
        for state, action, target in examples:
            row = self.rows.setdefault(state, {})
            value = row.get(action, self.initial)
            row[action] = value + self.advance_step_size(state, action) * (target - value)

    def advance_step_size(self, state: Any, action: Any) -> float:
        """Count one more update of this pair, and return its step size."""
        if self.step_size is not None:
            return self.step_size
        count = self._update_counts.get((state, action), 0)
        self._update_counts[state, action] = count + 1
        return (1 + count / 10) ** -0.7

    def compute_basis(self, state: Any, allocate: bool = False) -> Basis:
        """Return the rows whose weighted sum gives the values of `state`.

        A subclass that generalises returns several, and may add a row if `allocate` is true.
        """
        return ((state, 1.0),)

    def compute_gain(self, basis: Basis) -> float:
        """Return the factor on an error that moves the weighted sum as far as a single row."""
        return 1.0

    def make_traces(self) -> EligibilityTraces:
        return _ReplacingTraces(self)

    def make_batch(self, pairs: Pairs, allocate: bool = False) -> Batch:
        return _Averager(self, pairs, allocate)

    def to_data(self) -> dict[str, Any]:
        rows = [(key, list(row.items())) for key, row in self.rows.items() if row]
        return {"step_size": self.step_size, "initial": self.initial, "rows": rows}

    @classmethod
    def from_data(cls, data: dict[str, Any], *args: Any) -> Self:
        """Invert `to_data`. `args` go to the constructor."""
        table = cls(*args)
        table.step_size, table.initial = data["step_size"], float(data["initial"])
        table.rows = {key: {a: float(value) for a, value in row} for key, row in data["rows"]}
        return table


class LinearTable(Table):
    """A table with a row for each basis function: a value is a weighted sum of several rows."""

    def values(self, state: Any, actions: Sequence[Any]) -> list[float]:
        rows, initial = self.rows, self.initial
        active = [(rows[key], weight) for key, weight in self.compute_basis(state) if key in rows]
        values = []
        for action in actions:
            value = initial
            for row, weight in active:
                value += weight * (row.get(action, initial) - initial)
            values.append(value)
        return values

    def update(self, examples: Sequence[Example]) -> None:
        for state, action, target in examples:
            basis = self.compute_basis(state, allocate=True)
            error = (target - self.values(state, (action,))[0]) * self.compute_gain(basis)
            for key, weight in basis:
                row = self.rows.setdefault(key, {})
                change = self.advance_step_size(key, action) * weight * error
                row[action] = row.get(action, self.initial) + change

    def compute_gain(self, basis: Basis) -> float:
        return 1 / sum([weight * weight for _, weight in basis])


class _ReplacingTraces(EligibilityTraces):
    """Holds the traces above `MIN_TRACE`, oldest first. One common scale decays them all."""

    def __init__(self, table: Table) -> None:
        self._table, self._scale = table, 1.0
        # (key, action) -> the row, the action, step size / scale, and the scale when it was marked
        self._traces: OrderedDict[Any, tuple[dict[Any, float], Any, float, float]] = OrderedDict()

    def mark(self, state: Any, action: Any) -> None:
        table, traces, scale = self._table, self._traces, self._scale
        basis = table.compute_basis(state, allocate=True)
        gain = table.compute_gain(basis) / scale
        for key, weight in basis:
            row = table.rows.setdefault(key, {})
            row.setdefault(action, table.initial)
            rate = table.advance_step_size(key, action) * weight * gain
            traces[key, action] = row, action, rate, scale
            traces.move_to_end((key, action))

    def learn(self, error: float) -> None:
        error *= self._scale
        for row, action, rate, _ in self._traces.values():
            row[action] += rate * error

    def decay(self, factor: float) -> None:
        traces = self._traces
        self._scale = scale = self._scale * factor
        while traces and scale <= MIN_TRACE * next(iter(traces.values()))[3]:
            traces.popitem(last=False)
        if scale < 1e-100:  # renormalise before it underflows
            for pair, (row, action, rate, marked_scale) in traces.items():
                traces[pair] = row, action, rate * scale, marked_scale / scale
            self._scale = 1.0


class _Averager:
    """A batch that sets each table entry to the weighted mean of the targets that involve it.

    Fitted Q iteration always converges with an averager (Gordon, 1995).
    """

    def __init__(self, table: Table, pairs: Pairs, allocate: bool) -> None:
        self._table = table
        if allocate:
            for state, _ in pairs:
                table.compute_basis(state, allocate=True)
        self._columns: dict[tuple[Any, Any], int] = {}  # of each (key, action) in the matrix
        weights, columns, offsets = [], [], [0]
        for state, action in pairs:
            for key, weight in table.compute_basis(state):
                columns.append(self._columns.setdefault((key, action), len(self._columns)))
                weights.append(weight)
            offsets.append(len(columns))
        self._matrix = csr_array((weights, columns, offsets), (len(pairs), len(self._columns)))

    def predict(self) -> np.ndarray:
        rows, initial = self._table.rows, self._table.initial
        entries = [rows[k].get(a, initial) if k in rows else initial for k, a in self._columns]
        return self._matrix @ (np.array(entries) - initial) + initial

    def fit(self, targets: np.ndarray) -> None:
        means = (self._matrix.T @ targets) / self._matrix.sum(axis=0)
        for (key, action), mean in zip(self._columns, means.tolist(), strict=True):
            self._table.rows.setdefault(key, {})[action] = mean

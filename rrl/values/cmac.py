"""CMAC tile coding (Albus; Ponsen et al., equation 9)."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any, Self

import numpy as np
lazy from annotated_types import Interval

from rrl.core.hyperparameters import PositiveFloat, validate_hyperparameters
from rrl.core.interfaces import EligibilityTraces, Example, QFunction
from rrl.logic.errors import RrlError
from rrl.storage.schema import checkpointed
from rrl.values import cmac_kernel as kernel
from rrl.values.cmac_kernel import GROUP_MASK, Floats, Integers
from rrl.values.features import deserialize_features, make_features
lazy from rrl.values.batches import Batch, Pairs

type TilingCount = Annotated[int, Interval(ge=1, le=1024), "an integer from 1 to 1024"]

_MAX_CACHED_STATES = 32


@checkpointed(
    "cmac",
    "features tilings tiles groups step_size initial _offsets _layout columns _weights _row_count "
    "_keys _slots _cache",
)
class Cmac(QFunction):
    """`tilings` offset, unbounded grids, with `tiles` tiles across each variable's range.

    `tiles` is one number, or one for each variable. Each of `groups` lists variables that are tiled
    together: by default, all of them. A value is `initial` plus the mean weight of the state's
    tiles. A tile is allocated at its first update.
    """

    @validate_hyperparameters
    def __init__(
        self,
        world: object,
        tilings: TilingCount = 8,
        tiles: Any = 8,  # array-like; its valid shape depends on `world`, so it is checked below
        groups: Sequence[Any] | None = None,
        step_size: PositiveFloat = 0.2,
        initial: float = 0.0,
    ) -> None:
        self.features = make_features(world)
        size = self.features.size
        if np.shape(tiles) not in ((), (size,)) or not np.min(tiles) > 0:
            raise RrlError(f"tiles must be a number above 0, or {size} such numbers, not {tiles!r}")
        self.tilings, self.tiles = tilings, np.full(size, tiles, float)
        self.groups = [list(group) for group in groups or [range(size)]]
        self.step_size, self.initial = float(step_size), float(initial)
        if not all(group and min(group) >= 0 and max(group) < size for group in self.groups):
            raise RrlError(f"groups must list variables from 0 to {size - 1}, not {groups!r}")
        if len(self.groups) > GROUP_MASK:
            raise RrlError(f"groups must have at most {GROUP_MASK} items, not {len(self.groups)}")
        axis_count = max(map(len, self.groups))
        # Offsets in odd multiples keep the tilings from aligning along the diagonal.
        odd_numbers = np.arange(1, 2 * axis_count, 2)
        self._offsets = np.outer(odd_numbers, np.arange(tilings)) % tilings / tilings
        multipliers = np.random.PCG64(0).random_raw(axis_count).view(np.int64) | 1
        multipliers *= GROUP_MASK + 1
        layout = [
            (group_index, variable, axis, multipliers[axis])
            for group_index, group in enumerate(self.groups)
            for axis, variable in enumerate(group)
        ]
        self._layout = np.array(layout)
        self.columns: dict[Any, int] = {}
        self._weights, self._row_count = np.zeros((1, 0)), 1
        self._keys, self._slots = np.zeros(1, np.int64), np.zeros(1, np.int64)
        self._cache: dict[Any, Integers] = {}

    def values(self, state: Any, actions: Sequence[Any]) -> list[float]:
        rows, columns, initial = self._get_rows(state), self.columns, self.initial
        average = kernel.average_weights
        return [
            initial + average(self._weights, rows, columns[a]) if a in columns else initial
            for a in actions
        ]

    def update(self, examples: Sequence[Example]) -> None:
        for state, action, target in examples:
            rows, column = self._get_rows(state, allocate=True), self._allocate_column(action)
            kernel.apply_target(self._weights, rows, column, target - self.initial, self.step_size)

    def _get_rows(self, state: Any, allocate: bool = False) -> Integers:
        """Return the rows of the state's tiles. Unless `allocate`, a new tile has row 0."""
        rows = self._cache.get(state)
        if rows is None:
            rows = np.empty(len(self.groups) * self.tilings, np.int64)
            point = self.features(state) * self.tiles
            kernel.compute_tile_keys(point, self._layout, self._offsets, rows)
            if self._resolve_keys(rows, allocate):
                if len(self._cache) >= _MAX_CACHED_STATES:
                    self._cache.clear()
                self._cache[state] = rows
        return rows

    def _resolve_keys(self, keys: Integers, allocate: bool) -> bool:
        """Replace `keys` by their rows in place, and return whether every key has a row."""
        if allocate and (required := self._row_count + len(keys)) > len(self._keys):
            size, old_keys = 2 << required.bit_length(), self._keys[1 : self._row_count]
            self._weights = np.pad(self._weights, ((0, size - len(self._weights)), (0, 0)))
            self._keys, self._slots = np.zeros(size, np.int64), np.zeros(2 * size, np.int64)
            kernel.find_rows(old_keys, self._slots, self._keys, 1, True)
        row_count = kernel.find_rows(keys, self._slots, self._keys, self._row_count, allocate)
        self._row_count = max(self._row_count, row_count)
        return row_count > 0

    def _allocate_column(self, action: Any) -> int:
        column = self.columns.setdefault(action, len(self.columns))
        if column == self._weights.shape[1]:
            self._weights = np.pad(self._weights, ((0, 0), (0, max(column, 1))))
        return column

    def get_weights(self, group: int, action: Any) -> tuple[Integers, Floats]:
        """Return the tiles of `group` in which `action` has a non-zero weight, and those weights.

        A tile has the same number in any group of any CMAC with the same number of tilings.
        """
        if action not in self.columns:
            return np.zeros(0, np.int64), np.zeros(0)
        weights = self._weights[:, self.columns[action]]
        mask = (weights != 0) & (self._keys & GROUP_MASK == group)
        return self._keys[mask] >> GROUP_MASK.bit_length(), weights[mask]

    def set_weights(self, group: int, action: Any, tiles: Integers, weights: Floats) -> None:
        rows, column = tiles << GROUP_MASK.bit_length() | group, self._allocate_column(action)
        self._resolve_keys(rows, allocate=True)
        self._weights[rows, column] = weights

    def make_traces(self) -> EligibilityTraces:
        return _ReplacingTraces(self)

    def make_batch(self, pairs: Pairs, allocate: bool = False) -> Batch:
        return _Averager(self, pairs, allocate)

    def to_data(self) -> dict[str, Any]:
        weights = [
            (group, action, *(array.tolist() for array in self.get_weights(group, action)))
            for group in range(len(self.groups))
            for action in self.columns
        ]
        shape = {"tilings": self.tilings, "tiles": self.tiles.tolist(), "groups": self.groups}
        values = {"step_size": self.step_size, "initial": self.initial, "weights": weights}
        return {"features": asdict(self.features), **shape, **values}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        args = (data[key] for key in ("tilings", "tiles", "groups", "step_size", "initial"))
        cmac = cls(deserialize_features(data["features"]), *args)
        for group, action, tiles, weights in data["weights"]:
            cmac.set_weights(group, action, np.array(tiles, np.int64), np.array(weights, float))
        return cmac

    def to_checkpoint(self) -> tuple[Any, ...]:
        groups = tuple(map(tuple, self.groups))
        args = self.features, self.tilings, self.tiles, groups, self.step_size, self.initial
        keys, weights = self._keys[1 : self._row_count], self._weights[1 : self._row_count]
        return *args, tuple(self.columns), keys, weights[:, : len(self.columns)]

    @classmethod
    def from_checkpoint(cls, *fields: Any) -> Self:
        *args, actions, keys, weights = fields
        cmac, rows = cls(*args), np.array(keys, np.int64)
        cmac._resolve_keys(rows, allocate=True)
        for index, action in enumerate(actions):
            column = cmac._allocate_column(action)  # may reallocate `_weights`
            cmac._weights[rows, column] = weights[:, index]
        return cmac


class _ReplacingTraces(EligibilityTraces):
    def __init__(self, cmac: Cmac) -> None:
        self._cmac = cmac
        self._cells, self._traces, self._count = np.zeros((0, 3), np.int64), np.zeros(0), 0

    def mark(self, state: Any, action: Any) -> None:
        rows = self._cmac._get_rows(state, allocate=True)
        column = self._cmac._allocate_column(action)
        if (required := self._count + len(rows)) > len(self._traces):
            self._cells = np.resize(self._cells, (2 * required, 3))
            self._traces = np.resize(self._traces, 2 * required)
        self._count = kernel.replace_traces(self._cells, self._traces, self._count, rows, column)

    def learn(self, error: float) -> None:
        step = self._cmac.step_size * error
        kernel.apply_traces(self._cmac._weights, self._cells, self._traces, self._count, step)

    def decay(self, factor: float) -> None:
        self._traces[: self._count] *= factor


class _Averager:
    """A batch that sets each weight from the mean of the targets that involve it (Gordon, 1995)."""

    def __init__(self, cmac: Cmac, pairs: Pairs, allocate: bool) -> None:
        self._cmac = cmac
        rows = np.array([cmac._get_rows(state, allocate) for state, _ in pairs], np.int64)
        self._rows = rows.reshape(len(pairs), len(cmac.groups) * cmac.tilings)
        self._columns = np.array([cmac._allocate_column(a) for _, a in pairs], np.int64)[:, None]

    def predict(self) -> Floats:
        return self._cmac.initial + self._cmac._weights[self._rows, self._columns].mean(axis=1)

    def fit(self, targets: Floats) -> None:
        weights = self._cmac._weights
        cells = (self._rows * weights.shape[1] + self._columns).ravel()
        totals = np.bincount(cells, np.repeat(targets - self._cmac.initial, self._rows.shape[1]))
        weights.flat[cells] = totals[cells] / np.bincount(cells)[cells]

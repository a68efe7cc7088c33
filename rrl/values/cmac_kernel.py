"""The CMAC's compiled inner loops. `weights` has a row for each tile and a column for each action.

A tile's key has its group in the low bits, and above them a hash of its tiling and coordinates.
`slots` is an open-addressed hash table of rows; row 0 represents every unallocated tile.
"""

import numpy as np
from numpy.typing import NDArray

from rrl.core.jit import compile_kernel
from rrl.values.table import MIN_TRACE

type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]

GROUP_MASK = 0xFFF
_FIBONACCI = -0x61C8864680B583EB  # the multiplier of Fibonacci hashing: 2**64 / golden ratio


@compile_kernel()
def compute_tile_keys(point: Floats, layout: Integers, offsets: Floats, keys: Integers) -> None:
    """Fill `keys`. A row of `layout` is a group, a variable, its axis there, and a multiplier."""
    tilings = offsets.shape[1]
    for entry in range(len(layout)):
        group, variable, axis = layout[entry, 0], layout[entry, 1], layout[entry, 2]
        multiplier, value, start = layout[entry, 3], point[variable], group * tilings
        for tiling in range(tilings):
            key = keys[start + tiling] if axis else (tiling + 1) * _FIBONACCI & ~GROUP_MASK | group
            keys[start + tiling] = key + int(np.floor(value + offsets[axis, tiling])) * multiplier


@compile_kernel()
def find_rows(query: Integers, slots: Integers, keys: Integers, count: int, allocate: bool) -> int:
    """Replace each key in `query` by its row. Return the row count, or -1 if a key has no row."""
    mask, is_complete = len(slots) - 1, True
    for index in range(len(query)):
        key = query[index]
        slot = (key * _FIBONACCI >> 32) & mask
        while slots[slot] and keys[slots[slot]] != key:
            slot = (slot + 1) & mask
        if not slots[slot]:
            if allocate:
                slots[slot], keys[count] = count, key
                count += 1
            else:
                is_complete = False
        query[index] = slots[slot]
    return count if is_complete else -1


@compile_kernel(fastmath={"reassoc"})
def average_weights(weights: Floats, rows: Integers, column: int) -> float:
    total = 0.0
    for index in range(len(rows)):
        total += weights[np.uint64(rows[index]), np.uint64(column)]
    return total / len(rows)


@compile_kernel()
def apply_target(weights: Floats, rows: Integers, column: int, target: float, rate: float) -> None:
    change = rate * (target - average_weights(weights, rows, column))
    for index in range(len(rows)):
        weights[np.uint64(rows[index]), np.uint64(column)] += change


@compile_kernel()
def replace_traces(cells: Integers, traces: Floats, count: int, rows: Integers, column: int) -> int:
    """Set the traces of `rows` to 1, drop those up to `MIN_TRACE`, and return the new count.

    A row of `cells` is a weight's row and column, and the index of that row in `rows`.
    """
    new_count = 0
    for index in range(count):
        row, trace_column, tile = cells[index, 0], cells[index, 1], cells[index, 2]
        if traces[index] > MIN_TRACE and (trace_column != column or row != rows[tile]):
            cells[new_count, 0], cells[new_count, 1], cells[new_count, 2] = row, trace_column, tile
            traces[new_count] = traces[index]
            new_count += 1
    for tile in range(len(rows)):
        cells[new_count, 0], cells[new_count, 1], cells[new_count, 2] = rows[tile], column, tile
        traces[new_count] = 1.0
        new_count += 1
    return new_count


@compile_kernel()
def apply_traces(weights: Floats, cells: Integers, traces: Floats, count: int, step: float) -> None:
    for index in range(count):
        weights[cells[index, 0], cells[index, 1]] += step * traces[index]

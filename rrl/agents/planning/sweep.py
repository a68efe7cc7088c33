"""The compiled inner loop of value iteration."""

import numpy as np

from rrl.core.jit import compile_kernel


@compile_kernel()
def sweep_states(
    values: np.ndarray,
    first_row: np.ndarray,
    rewards: np.ndarray,
    first_entry: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    backward: bool,
) -> float:
    """Back up each state once, in place (Gauss-Seidel), and return the largest change."""
    max_change = 0.0
    for index in range(len(values)):
        state = len(values) - 1 - index if backward else index
        max_value = -np.inf
        for row in range(first_row[state], first_row[state + 1]):
            value = rewards[row]
            if value > -np.inf:
                for entry in range(first_entry[row], first_entry[row + 1]):
                    value += weights[entry] * values[columns[entry]]
                max_value = max(max_value, value)
        if max_value == -np.inf:
            max_value = 0.0
        max_change = max(max_change, abs(max_value - values[state]))
        values[state] = max_value
    return max_change

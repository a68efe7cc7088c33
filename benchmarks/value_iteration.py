"""Value iteration on a slippery grid: by default 1,000,000 states; enumeration is timed separately.

python benchmarks/value_iteration.py [--side 1000]
"""

import argparse
import resource
import time

import numpy as np

from rrl.agents.planning import enumerate_model, value_iteration
from rrl.core.interfaces import Step

MOVES = (0, 1), (1, 0), (0, -1), (-1, 0)


class Grid:
    """A move goes ahead (0.8) or sideways. Cells have random costs; one corner is terminal."""

    discount = 0.99

    def __init__(self, side):
        self.side = side
        self.rewards = (-np.random.default_rng(0).uniform(0.5, 1.5, side * side)).tolist()

    def actions(self, state):
        return range(4)

    def outcomes(self, state, action):
        side, probabilities = self.side, {}
        row, column = divmod(state, side)
        for turn, probability in (0, 0.8), (1, 0.1), (3, 0.1):
            down, right = MOVES[(action + turn) % 4]
            is_inside = 0 <= row + down < side and 0 <= column + right < side
            next_state = state + down * side + right if is_inside else state
            probabilities[next_state] = probabilities.get(next_state, 0) + probability
        terminal_state = side * side - 1
        return [
            (
                probability,
                Step(
                    next_state,
                    self.rewards[next_state],
                    next_state == terminal_state,
                    next_state == terminal_state,
                ),
            )
            for next_state, probability in probabilities.items()
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=1000)
    side = parser.parse_args().side
    start_time = time.process_time()
    mdp = enumerate_model(Grid(side), [0, side * side - 1])
    enumerated_time = time.process_time()
    solution = value_iteration(mdp)
    solved_time = time.process_time()
    residual = np.abs(mdp.maximize_rows(solution.row_values) - solution.values).max()
    print(f"{len(mdp.states):,} states, {mdp.transitions.nnz:,} outcomes")
    print(f"enumeration {enumerated_time - start_time:.1f} CPU s")
    print(
        f"value iteration {solved_time - enumerated_time:.1f} CPU s, {solution.iterations} sweeps"
    )
    print(f"Bellman residual {residual:.1e}")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


if __name__ == "__main__":
    main()

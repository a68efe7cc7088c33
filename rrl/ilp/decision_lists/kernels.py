"""The compiled loops that score many candidate rules at once."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from rrl.core.jit import compile_kernel


def _define_popcount(_context: Any, _word: Any) -> Any:
    def generate_code(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.uint64), generate_code


_popcount: Any = intrinsic(_define_popcount)


@compile_kernel(nogil=True)
def count_coverage(bits: Any, good: Any, bad: Any, severe: Any, ends: Any, counts: Any) -> None:
    """For each feature, count the states with a `good` row where it holds, those with one where it
    doesn't, and the `bad` rows where it holds. A `severe` row counts as two more bad rows.

    `ends` marks each state's last row. Adding the other rows' mask carries into that bit exactly
    when one of them is set, which computes "any" for all the states in a word at once.
    """
    good_if_true, good_if_false, bad_if_true = counts[0], counts[1], counts[2]
    for word in range(len(bits)):
        good_rows, bad_rows, severe_rows, last = good[word], bad[word], severe[word], ends[word]
        rest, row = ~last, bits[word]
        if good_rows:
            for feature in range(len(row)):
                true, false = good_rows & row[feature], good_rows & ~row[feature]
                good_if_true[feature] += _popcount(((true & rest) + rest | true) & last)
                good_if_false[feature] += _popcount(((false & rest) + rest | false) & last)
        if bad_rows:
            for feature in range(len(row)):
                severe_count = _popcount(severe_rows & row[feature])
                bad_if_true[feature] += _popcount(bad_rows & row[feature]) + 2 * severe_count


@compile_kernel(nogil=True)
def score_rules(
    masks: Any, keys: Any, states: Any, regrets: Any, baseline: Any, totals: Any, means: Any
) -> None:
    """Score rules that fire on the rows in `masks`, each choosing the rows with the least key.

    `totals` receives the regret that each saves over `baseline`, and an upper bound for its
    specialisations. `means` receives the last rule's mean regret in each state where it fires.
    """
    unit = np.uint64(1)
    for rule in range(len(masks)):
        state, total, chosen_count, min_key, min_regret = -1, 0.0, 0, 0.0, 0.0
        for word in range(masks.shape[1] + 1):
            remaining = masks[rule, word] if word < masks.shape[1] else unit
            while remaining:
                row = 64 * word + _popcount((remaining & (~remaining + unit)) - unit)
                remaining &= remaining - unit
                if states[row] != state:
                    if chosen_count:
                        means[state] = total / chosen_count
                        totals[rule, 0] += baseline[state] - total / chosen_count
                        totals[rule, 1] += max(0.0, baseline[state] - min_regret)
                    state, chosen_count, min_key, min_regret = states[row], 0, np.inf, np.inf
                if keys[row] <= min_key:
                    if keys[row] < min_key or not chosen_count:
                        total, chosen_count, min_key = 0.0, 0, keys[row]
                    total += regrets[row]
                    chosen_count += 1
                    min_regret = min(min_regret, regrets[row])

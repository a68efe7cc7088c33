"""Actions with their losses, encoded for the matcher and laid out for counting in bits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from rrl.ilp.facts import EncodedExamples
from rrl.ilp.matcher import Bits
from rrl.logic.signatures import Relation

UNKNOWN_REGRET = 1.0


@dataclass(eq=False)
class ActionRows:
    """One action schema in a batch of states. A state's rows are adjacent, in one 64-bit word."""

    examples: EncodedExamples
    positions: NDArray[np.int64]  # of each row's bit
    states: NDArray[np.int64]  # each row's state index within the batch
    losses: NDArray[np.float64]
    weights: NDArray[np.float64]
    columns: list[Bits] = field(default_factory=list)  # one matrix for each of the pool's packs

    @property
    def word_count(self) -> int:
        return int(self.positions[-1]) // 64 + 1

    @property
    def first_rows(self) -> NDArray[np.intp]:
        """The index of each state's first row."""
        return np.flatnonzero(np.diff(self.states, prepend=-1))


class StateBatch(Protocol):
    """States whose actions have been compared."""

    @property
    def state_count(self) -> int: ...

    @property
    def rows(self) -> Mapping[Relation, ActionRows]: ...


def compute_regrets(losses: NDArray[np.float64], unit: float) -> NDArray[np.float64]:
    """Rescale `losses` so that a loss of `unit` has regret 1, and a dead end about 8."""
    scaled = np.nan_to_num(losses / unit, nan=UNKNOWN_REGRET)
    return np.where(scaled > 1, np.minimum(1 + 1.5 * np.log(np.maximum(scaled, 1)), 10), scaled)


def estimate_loss_unit(batches: Sequence[StateBatch]) -> float:
    """Return a typical loss, at most two steps: a detour counts even if most errors are fatal."""
    losses = np.concatenate([rows.losses for batch in batches for rows in batch.rows.values()])
    return min(float(np.quantile(losses[losses > 0], 0.3)), 2.0) if (losses > 0).any() else 1.0

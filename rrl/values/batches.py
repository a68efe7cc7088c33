"""Fixed sets of (state, action) pairs, which fitted Q iteration predicts and refits repeatedly."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from rrl.core.interfaces import Example, QFunction

type Pairs = Sequence[tuple[Any, Any]]


class Batch(Protocol):
    """A Q-function restricted to fixed pairs. Arrays have one entry for each pair."""

    def predict(self) -> np.ndarray: ...

    def fit(self, targets: np.ndarray) -> None: ...


@runtime_checkable
class SupportsBatches(Protocol):
    """A Q-function with a vectorised batch."""

    def make_batch(self, pairs: Pairs, allocate: bool = False) -> Batch: ...


class SequentialBatch(NamedTuple):
    """The batch of any Q-function: it queries and updates one pair at a time."""

    q: QFunction
    pairs: Pairs

    def predict(self) -> np.ndarray:
        return np.array([self.q.values(state, (action,))[0] for state, action in self.pairs])

    def fit(self, targets: np.ndarray) -> None:
        labelled = zip(self.pairs, targets.tolist(), strict=True)
        self.q.update([Example(state, action, target) for (state, action), target in labelled])


def make_batch(q: QFunction, pairs: Pairs, allocate: bool = False) -> Batch:
    """Only a batch that may `allocate` parameters in `q` can be fitted; create that batch first."""
    if isinstance(q, SupportsBatches):
        return q.make_batch(pairs, allocate)
    return SequentialBatch(q, pairs)

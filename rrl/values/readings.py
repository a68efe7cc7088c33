"""A linear Q-function over sparse sensor readings from 0 to 1."""

from typing import Any

from rrl.storage.schema import checkpointed
from rrl.values.batches import Batch, Pairs, SequentialBatch
from rrl.values.table import Basis, LinearTable


@checkpointed("readings")
class Readings(LinearTable):
    """The sum of each reading times a weight. A saturated reading has a separate weight.

    There is no bias term, and no tile for 0 as in a CMAC: each update would then move all values.
    """

    def __init__(self, step_size: float | None = 0.1) -> None:
        super().__init__(step_size)

    def compute_basis(self, state: Any, allocate: bool = False) -> Basis:
        active = [((sensor, value >= 1), value) for sensor, value in enumerate(state) if value]
        return active or [((-1, False), 1.0)]  # one weight for the all-zero state

    def make_batch(self, pairs: Pairs, allocate: bool = False) -> Batch:
        return SequentialBatch(self, pairs)  # the basis isn't normalised, so it is no averager

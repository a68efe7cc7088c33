"""Instance and region transfer (Lazaric, Restelli and Bonarini, 2008), for fitted Q iteration.

The survey only outlines the method. Here a target sample's *compliance* with a source is a Gaussian
kernel on the distance from its effect to the closest effect among the source's nearest samples.
A source sample's selection probability grows with its source's mean compliance relative to the
best source's.
"""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np
from scipy.spatial import KDTree

from rrl.core.hyperparameters import PositiveFloat, PositiveInt, validate_hyperparameters
from rrl.core.interfaces import Transition
from rrl.logic.errors import RrlError
from rrl.transfer.samples import Array, NeighbourModel, Samples, Transitions, compute_scales
from rrl.transfer.tasks import Task, TaskLike, get_task, make_mismatch_error

MIN_COMPLIANCE = 0.25  # below this a source gives no samples, even if it is the best


class InstanceTransfer:
    """Selects the source samples that are consistent with the target's dynamics.

    `sources` are (task, transitions) pairs, with the target's variables and actions. Effects that
    differ by `tolerance` standard deviations have compliance 0.6. A greater `sharpness` selects
    fewer samples from sources other than the best.
    """

    @validate_hyperparameters
    def __init__(
        self,
        target: TaskLike,
        sources: Iterable[tuple[TaskLike, Transitions]],
        *,
        tolerance: PositiveFloat = 0.3,
        sharpness: PositiveFloat = 8.0,
    ) -> None:
        self.target, self.tolerance, self.sharpness = get_task(target), tolerance, sharpness
        self.sources = [_fit_model(get_task(task), steps, self.target) for task, steps in sources]
        if not self.sources:
            raise RrlError("sources is empty; give at least one (task, transitions) pair")
        self._effect_scales = compute_scales(np.vstack([source.effects for source in self.sources]))

    def compute_compliance(self, target_samples: Sequence[Transition]) -> Array:
        """Return values from 0 to 1, indexed by target sample and source."""
        samples = Samples(self.target, target_samples)
        compliance = np.zeros((len(target_samples), len(self.sources)))
        for column, source in enumerate(self.sources):
            for action in source.actions:
                rows = samples.rows[action]
                errors = source.predict(samples.states[rows], action) - samples.effects[rows, None]
                distances = np.square(errors / (self.tolerance * self._effect_scales)).sum(axis=2)
                compliance[rows, column] = np.exp(-distances.min(axis=1) / 2)
        return compliance

    def by_task(self, target_samples: Sequence[Transition], seed: int = 0) -> list[Transition]:
        """Whole-task transfer: a source's compliance is its mean over all the target samples."""
        means = self.compute_compliance(target_samples).mean(axis=0)
        tables = [np.tile(means, (len(source.states), 1)) for source in self.sources]
        return self._select_samples(tables, seed)

    @validate_hyperparameters
    def by_region(
        self, target_samples: Sequence[Transition], seed: int = 0, neighbours: PositiveInt = 10
    ) -> list[Transition]:
        """Region transfer: compliance at a sample is the mean over its target `neighbours`."""
        compliance = self.compute_compliance(target_samples)
        scales = compute_scales(np.vstack([source.states for source in self.sources]))
        tree = KDTree(np.array([step.state for step in target_samples]) / scales)
        ranks = range(1, min(neighbours, len(target_samples)) + 1)
        nearest = (tree.query(source.states / scales, ranks)[1] for source in self.sources)
        return self._select_samples([compliance[rows].mean(axis=1) for rows in nearest], seed)

    def _select_samples(self, tables: Sequence[Array], seed: int) -> list[Transition]:
        """`tables[i][j, k]` is the compliance of source `k` at sample `j` of source `i`."""
        rng, selected = np.random.default_rng(seed), list[Transition]()
        for column, (source, table) in enumerate(zip(self.sources, tables, strict=True)):
            compliance, best = table[:, column], np.maximum(table.max(axis=1), MIN_COMPLIANCE)
            is_drawn = rng.random(len(table)) < (compliance / best) ** self.sharpness
            selected += compress(source.transitions, is_drawn & (compliance >= MIN_COMPLIANCE))
        return selected


def _fit_model(source: Task, transitions: Transitions, target: Task) -> NeighbourModel:
    """Raises RrlError unless `source` has the variables and actions of `target`."""
    try:
        for task, other in ((source, target), (target, source)):
            task.require_names("variable", other.variables)
            task.require_names("action", other.actions)
    except RrlError as error:
        raise make_mismatch_error(source, target, error) from None
    if source.variables != target.variables:
        raise make_mismatch_error(source, target, "their variables are in different orders")
    return NeighbourModel(source, transitions)

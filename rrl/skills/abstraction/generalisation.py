"""Generalisation (Ponsen et al., section 4.6): a reversible hypothesis of similarity."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from rrl.core.interfaces import Example, QFunction
from rrl.skills.mapping import Mapping
from rrl.storage.schema import checkpointed
from rrl.values.table import Table


@checkpointed("generalisation", "ground_q hypothesis _abstract_q")
class Generalisation(QFunction):
    """States to which `hypothesis` gives one image share their values.

    The ground values are also learned, in `ground_q`, so the hypothesis can be tested, replaced
    or withdrawn at any time. A state or action with no image uses its ground value.
    """

    def __init__(self, hypothesis: Mapping | None, step_size: float | None = None) -> None:
        self.ground_q = Table(step_size)
        self.assume(hypothesis)

    def assume(self, hypothesis: Mapping | None) -> None:
        """Replace the hypothesis. Each class starts at the mean of its members' ground values."""
        self.hypothesis = hypothesis
        self._abstract_q = Table(self.ground_q.step_size)
        for (state, action), members in self._group_by_image().items():
            self._abstract_q.rows.setdefault(state, {})[action] = fmean(members.values())

    def withdraw(self) -> None:
        self.assume(None)

    def values(self, state: Any, actions: Sequence[Any]) -> list[float]:
        values = self.ground_q.values(state, actions)
        for index, action in enumerate(actions):
            if (image := self._map_pair(state, action)) is not None:
                (values[index],) = self._abstract_q.values(image[0], image[1:])
        return values

    def update(self, examples: Sequence[Example]) -> None:
        self.ground_q.update(examples)
        for state, action, target in examples:
            if (image := self._map_pair(state, action)) is not None:
                self._abstract_q.update((Example(*image, target),))

    def counterexamples(self, tolerance: float) -> list[tuple[Any, Any]]:
        """Return the extreme (state, action) pairs of each class that spans over `tolerance`."""
        pairs = []
        for members in self._group_by_image().values():
            low, high = min(members, key=members.__getitem__), max(members, key=members.__getitem__)
            if members[high] - members[low] > tolerance:
                pairs.append((low, high))
        return pairs

    def _map_pair(self, state: Any, action: Any) -> tuple[Any, Any] | None:
        if self.hypothesis is None:
            return None
        image = self.hypothesis.state(state), self.hypothesis.action(state, action)
        return None if image[0] is None or image[1] is None else image

    def _group_by_image(self) -> dict[tuple[Any, Any], dict[tuple[Any, Any], float]]:
        classes: dict[tuple[Any, Any], dict[tuple[Any, Any], float]] = defaultdict(dict)
        for state, row in self.ground_q.rows.items():
            for action, value in row.items():
                if (image := self._map_pair(state, action)) is not None:
                    classes[image][state, action] = value
        return classes

"""Zucker's five abstraction operators (Ponsen et al., section 4). Each maps a Description."""

from collections.abc import Callable, Container
from functools import lru_cache
from typing import Any

import numpy as np

from rrl.skills.abstraction.descriptions import Description, describe
from rrl.skills.mapping import Mapping

type Operator = Callable[[Description], Description]
type Selection = Container[Any] | Callable[[Any], bool]  # names, or a predicate on names


def _select_names(names: tuple[Any, ...], selection: Selection) -> np.ndarray:
    if isinstance(selection, str):
        selection = (selection,)
    test = selection if callable(selection) else selection.__contains__
    return np.array([test(name) for name in names], dtype=bool)


def _exclude_names(names: tuple[Any, ...], hidden: Selection) -> tuple[tuple[Any, ...], np.ndarray]:
    indices = np.flatnonzero(~_select_names(names, hidden))
    return tuple(names[index] for index in indices), indices


def domain_reduction(group: Callable[[Any], Any]) -> Operator:
    """Replace the rows with the same `group(row)` by their mean."""

    @lru_cache(maxsize=64)
    def group_rows(rows: tuple[Any, ...]) -> tuple[tuple[Any, ...], np.ndarray]:
        names: dict[Any, int] = {}
        indices = [names.setdefault(group(row), len(names)) for row in rows]
        return tuple(names), np.array(indices, dtype=int)

    def apply_operator(description: Description) -> Description:
        rows, indices = group_rows(description.rows)
        sums = np.zeros((len(rows), len(description.columns)))
        np.add.at(sums, indices, description.matrix)
        return Description(rows, description.columns, sums / np.bincount(indices)[:, None])

    return apply_operator


def domain_hiding(rows: Selection) -> Operator:
    """Drop the selected rows."""

    def apply_operator(description: Description) -> Description:
        names, indices = _exclude_names(description.rows, rows)
        return Description(names, description.columns, description.matrix[indices])

    return apply_operator


def co_domain_hiding(columns: Selection) -> Operator:
    """Drop the selected columns."""

    def apply_operator(description: Description) -> Description:
        names, indices = _exclude_names(description.columns, columns)
        return Description(description.rows, names, description.matrix[:, indices])

    return apply_operator


def co_domain_reduction(
    columns: Selection, reduce: Callable[[np.ndarray], np.ndarray] = lambda values: values > 0.5
) -> Operator:
    """Apply `reduce` to the selected columns. The default thresholds them at 0.5."""

    def apply_operator(description: Description) -> Description:
        matrix, mask = description.matrix.copy(), _select_names(description.columns, columns)
        matrix[:, mask] = reduce(matrix[:, mask])
        return Description(description.rows, description.columns, matrix)

    return apply_operator


def domain_aggregation(name: Any, kinds: Selection) -> Operator:
    """Replace the columns `kinds`, each a type of object, by their sum, named `name`."""

    def apply_operator(description: Description) -> Description:
        names, indices = _exclude_names(description.columns, kinds)
        merged = np.delete(description.matrix, indices, axis=1).sum(axis=1)
        matrix = np.column_stack([description.matrix[:, indices], merged])
        return Description(description.rows, (*names, name), matrix)

    return apply_operator


class Abstraction(Mapping):
    """Operators applied in order to each state's description. Actions are unchanged."""

    def __init__(
        self, *operators: Operator, describe: Callable[[Any], Description] = describe
    ) -> None:
        self.operators = operators
        self._describe = describe
        self._get_image = lru_cache(maxsize=1 << 17)(self._compute_image)

    def _compute_image(self, state: Any) -> str:
        description = self._describe(state)
        for operator in self.operators:
            description = operator(description)
        return description.compute_digest()

    def state(self, state: Any) -> str:
        return self._get_image(state)

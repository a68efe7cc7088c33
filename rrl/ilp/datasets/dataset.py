"""A dataset, with the language bias and hyperparameters that its files specify."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from glob import escape
from pathlib import Path
from typing import Any

from rrl.core.paths import PathLike
from rrl.ilp.cases import Case
from rrl.ilp.modes import ModeBias, PredicateKey
from rrl.logic.errors import RrlError
from rrl.logic.terms import Value, to_json_value
lazy from rrl.ilp import estimators

_BOOSTING_PARAMETERS = ("min_leaf", "max_depth", "max_imbalance", "significance")

type OptionalPath = PathLike | None


@dataclass
class Dataset:
    """`X` and `y` follow scikit-learn's conventions. An unlabelled test example has target None."""

    name: str  # of the target predicate
    X: list[Case]
    y: list[Any]
    background: list[str]
    modes: ModeBias
    regression: bool
    parameters: dict[str, Any]  # of a single tree
    ignored: list[str]  # the names of unsupported settings
    files: list[PathLike]  # every file that the reader opened
    rule_seconds: float = 0.0  # spent evaluating background rules

    def estimator(self, trees: int | None = None, **parameters: Any) -> Any:
        """Return an unfitted tree as the files configure it, or a boosted ensemble of `trees`."""
        defaults = self.parameters
        cls: type = estimators.TreeRegressor if self.regression else estimators.TreeClassifier
        if trees is not None:
            cls = estimators.BoostedRegressor if self.regression else estimators.BoostedClassifier
            defaults = {name: defaults[name] for name in defaults.keys() & _BOOSTING_PARAMETERS}
            defaults["n_estimators"] = trees
        return cls(**{"modes": self.modes, "background": self.background, **defaults, **parameters})


def find_file(path: PathLike) -> Path | None:
    """Return the file `path` or else a sibling whose name differs only in case, or None."""
    path = Path(path)
    matches = path.parent.glob(escape(path.name), case_sensitive=False) if path.name else ()
    return next(filter(os.path.isfile, [path, *sorted(matches)]), None)


def select_target(
    keys: Sequence[PredicateKey], target: str | None, path: PathLike, line: int
) -> PredicateKey:
    """Return the key that `target` names as NAME or NAME/ARITY; if it is None, the only key."""
    names = {key: f"{key[0]}/{key[1]}" for key in keys}
    matches = [
        key for key in names if not target or target.lower() in (key[0].lower(), names[key].lower())
    ]
    if len(matches) == 1:
        return matches[0]
    problem = "there are several targets" if matches else f"there is no target {target}"
    options = ", ".join(names.values())
    raise RrlError(
        f"{problem}; select one with --target (target= in Python): {options}", path, line
    )


def convert_to_label(value: Value) -> object:
    """Return a class as a label that scikit-learn accepts: an integer or a string."""
    label = to_json_value(value)
    return str(value) if isinstance(label, list | float) else label

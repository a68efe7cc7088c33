"""Datasets in the formats of ACE/TILDE and BoostSRL."""

from rrl.core.paths import PathLike
from rrl.ilp.datasets.ace import read_ace
from rrl.ilp.datasets.boostsrl import is_boostsrl, read_boostsrl
from rrl.ilp.datasets.dataset import Dataset
from rrl.logic.errors import RrlError


def read_dataset(
    data: PathLike,
    settings: PathLike | None = None,
    background: PathLike | None = None,
    *,
    trained_on: PathLike | None = None,
    target: str | None = None,
) -> Dataset:
    """Read `data` in BoostSRL's format if it is a directory or NAME_facts.txt, else in ACE's.

    For test data, `trained_on` is the path of the training data. If the files have several target
    predicates, `target` selects one, as NAME or NAME/ARITY.
    """
    if not is_boostsrl(data):
        return read_ace(data, settings, background, trained_on, target)
    if background is not None:
        raise RrlError("BoostSRL data takes no background; pass its modes as settings", background)
    return read_boostsrl(data, settings, trained_on, target)

"""Feature vectors of states, for the function approximators."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from rrl.logic.errors import RrlError
from rrl.logic.state import State
from rrl.logic.terms import Term
from rrl.storage.schema import checkpointed

type Features = ScaledFeatures | HashedFeatures


@checkpointed("scaled_features", "low span")
@dataclass(frozen=True)
class ScaledFeatures:
    """Scales each number of a tuple to the range 0 to 1. An unbounded variable is unchanged."""

    low: tuple[float, ...]
    span: tuple[float, ...]

    @property
    def size(self) -> int:
        return len(self.low)

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return tuple(np.array([self.low, self.span]))  # raises ValueError if the lengths differ

    def __call__(self, state: Any) -> np.ndarray:
        if not isinstance(state, tuple) or len(state) != len(self.low):
            raise RrlError(f"this approximator is for states of {self.size} numbers, not {state!r}")
        low, span = self._arrays
        return (state - low) / span


@checkpointed("hashed_features", "size")
@dataclass(frozen=True)
class HashedFeatures:
    """Feature hashing: each fact or other symbol adds 1 at two indices hashed from its text.

    A fact's numeric argument adds its value, at indices hashed from the rest of the fact.
    """

    size: int = 256

    def __call__(self, state: Any) -> np.ndarray:
        vector = np.zeros(self.size)
        if isinstance(state, State):
            items = [*_list_fact_features(fact) for fact in state.facts]
        else:
            items = [(symbol, 1.0) for symbol in _iterate_symbols(state, "")]
        for symbol, value in items:
            hashed = zlib.crc32(symbol.encode()) * 0x9E3779B1
            vector[(hashed >> 16) % self.size] += value
            vector[(hashed >> 40) % self.size] += value
        return vector


@lru_cache(maxsize=1 << 16)
def _list_fact_features(fact: Term) -> list[tuple[str, float]]:
    key = f"{fact.name}{[arg if isinstance(arg, Term) else None for arg in fact.args]}"
    numbers = [(f"{key}{i}", arg) for i, arg in enumerate(fact.args) if not isinstance(arg, Term)]
    return [(key, 1.0), *numbers]


def _iterate_symbols(value: Any, prefix: str) -> Iterator[str]:
    if isinstance(value, tuple):
        for index, item in enumerate(value):
            yield from _iterate_symbols(item, f"{prefix}{index}.")
    else:
        yield f"{prefix}{value}"


def make_features(world: object) -> Features:
    """Scale the states of an environment that has `bounds` (lows, highs), and hash any others.

    `world` may also be a feature map, which is returned.
    """
    if isinstance(world, ScaledFeatures | HashedFeatures):
        return world
    if (bounds := getattr(world, "bounds", None)) is None:
        return HashedFeatures()
    low, high = np.array(bounds, dtype=float)
    is_bounded = (low > -1e30) & (high < 1e30) & (low < high)
    low, high = np.where(is_bounded, low, 0.0), np.where(is_bounded, high, 1.0)
    return ScaledFeatures(tuple(low.tolist()), tuple((high - low).tolist()))


def deserialize_features(data: dict[str, Any]) -> Features:
    """Invert `dataclasses.asdict`."""
    if "size" not in data:
        return ScaledFeatures(tuple(map(float, data["low"])), tuple(map(float, data["span"])))
    if not 0 < data["size"] <= 1 << 20:
        raise ValueError(f"size must be from 1 to {1 << 20}, not {data['size']}")
    return HashedFeatures(int(data["size"]))

"""A domain with a distribution over initial states."""

import os
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError
from rrl.logic.state import State
from rrl.worlds.domain import MAX_SIZE, Domain
from rrl.worlds.initial_states import sample_initial_state

DEFAULT_SIZES = range(3, 8)

type ProblemsArgument = Iterable[State | PathLike] | State | PathLike
type SizesArgument = Iterable[int] | int | str | None


def parse_sizes(text: str) -> list[int]:
    """Parse comma-separated sizes and inclusive ranges. Raises ValueError."""
    sizes: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d+)\s*(?:-\s*(\d+)\s*)?", part)
        if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]) <= MAX_SIZE:
            examples = "such as 50, 3-6 or 10,50,200"
            raise ValueError(f"expected sizes from 1 to {MAX_SIZE:,}, {examples}, not {text!r}")
        sizes += range(int(match[1]), int(match[2] or match[1]) + 1)
    return sizes


def _ensure_list(value: object) -> list[Any]:
    if isinstance(value, Iterable) and not isinstance(value, str | State):
        return list(value)
    return [value]


def normalize_problems(problems: ProblemsArgument) -> list[State | PathLike]:
    """Convert a state, a path or an iterable of them to a list."""
    items = _ensure_list(problems)
    for item in items:
        if not isinstance(item, State | str | os.PathLike):
            raise RrlError(f"a problem must be a state or a path, not {item!r}; use `sizes=`")
    return items


def normalize_sizes(sizes: SizesArgument) -> list[int]:
    """Convert a number, an iterable or a text such as `3-6` to sorted, distinct sizes."""
    parts = [] if sizes is None else _ensure_list(sizes)
    try:
        return sorted({*parse_sizes(str(part)) for part in parts})
    except ValueError as error:
        raise RrlError(str(error)) from None


class Problems:
    """An Environment and a Model whose `reset` samples uniformly from `problems` and `sizes`.

    With neither, it uses the problems in the domain file or, if there are none, `DEFAULT_SIZES`.
    """

    def __init__(
        self, domain: Domain, problems: ProblemsArgument = (), sizes: SizesArgument = None
    ) -> None:
        self.domain = domain
        items = normalize_problems(problems)
        self.initial_states = [
            item if isinstance(item, State) else domain.problem(item) for item in items
        ]
        self.sizes = normalize_sizes(sizes)
        if not self.initial_states and not self.sizes:
            self.initial_states = domain.get_default_problems()
            self.sizes = [] if self.initial_states else list(DEFAULT_SIZES)
        if self.sizes:
            domain.require_generator()
        self.discount, self.get_objective = domain.discount, domain.get_objective
        self.actions, self.step = domain.actions, domain.step
        self.outcomes, self.horizon = domain.outcomes, domain.horizon

    def reset(self, *, seed: int | None = None) -> State:
        rng = np.random.default_rng(seed)
        index = int(rng.integers(len(self.initial_states) + len(self.sizes)))
        if index < len(self.initial_states):
            return sample_initial_state(self.initial_states[index], rng)
        size = self.sizes[index - len(self.initial_states)]
        return self.domain.reset(size, int(rng.integers(2**62)))

"""The base class of the simulated environments."""

from functools import cached_property
from typing import Any

from numpy.random import Generator, default_rng


class Simulator:
    """Provides a constant horizon, and the generator that `step` uses when it has no `rng`."""

    max_steps: int
    _default_seed: int | None = None

    @cached_property
    def _rng(self) -> Generator:
        return default_rng(self._default_seed)

    def _reseed_rng(self, seed: int | None) -> Generator:
        """Return the generator, after replacing it unless `seed` is None."""
        self._rng = self._rng if seed is None else default_rng(seed)
        return self._rng

    def horizon(self, state: Any) -> int:
        return self.max_steps

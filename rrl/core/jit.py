"""Compiling numeric kernels with Numba."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compile_kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Decorate like `numba.njit(**options)`, caching on disk if a directory is writable."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # neither the package's directory nor the user's cache is writable
            return njit(**options)(function)

    return decorate

"""File system paths that every layer uses."""

import os
from pathlib import Path

type PathLike = str | os.PathLike[str]


def get_resource_directory(name: str) -> Path:
    """Locate `prolog` or `domains`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name

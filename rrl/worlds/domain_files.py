"""Loading a Prolog or PDDL domain by its built-in name or path."""

import os
from difflib import get_close_matches
from pathlib import Path

from rrl.core.paths import PathLike, get_resource_directory
from rrl.logic.errors import RrlError
from rrl.storage.files import read_text
from rrl.worlds.domain import Domain
lazy from rrl.storage.pddl_syntax import is_pddl
lazy from rrl.worlds.pddl import load_pddl


def list_builtin_domains() -> dict[str, Path]:
    """Map each built-in domain's name to its file. Files that begin with `_` are only included."""
    root = get_resource_directory("domains")
    paths = sorted(path for path in root.rglob("*.pl") if not path.name.startswith("_"))
    return {path.relative_to(root).with_suffix("").as_posix(): path for path in paths}


def load_domain(domain: PathLike) -> Domain:
    builtins, name, path = list_builtin_domains(), str(domain), Path(domain)
    if name in builtins:
        return Domain(read_text(builtins[name]), name, builtins[name])
    if path.suffix or path.is_file():
        text = read_text(path)
        if path.suffix.lower() in (".pddl", ".ppddl") or is_pddl(text):
            return load_pddl(path)
        return Domain(text, path.stem, path)
    files = [name + suffix for suffix in (".pl", ".pddl") if os.path.isfile(name + suffix)]
    matches = files or get_close_matches(name, builtins, 1)
    hint = f"did you mean {matches[0]}?" if matches else f"choose from {', '.join(builtins)}"
    raise RrlError(f"{name} is neither a file nor a built-in domain; {hint}")

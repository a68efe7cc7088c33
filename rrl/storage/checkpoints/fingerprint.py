"""The names and values that identify a training run, so that no other resumes its checkpoint."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from rrl.storage import schema
from rrl.storage.files import compute_digest

_MAX_DEPTH, _MAX_LENGTH = 5, 40


@runtime_checkable
class Fingerprinted(Protocol):
    """An object that gives its own entries, in place of one for each of its fields."""

    def get_fingerprint(self) -> dict[str, str]: ...


class RunFingerprint(NamedTuple):
    """`entries` are in order of importance.

    Those under `unstable_prefixes` are named after attributes that have no key, such as an
    environment's, so they are compared only if both runs have them.
    """

    entries: dict[str, str]
    unstable_prefixes: list[str]

    def find_difference(self, saved: dict[str, str]) -> tuple[str, str, str] | None:
        """Return the first name whose values differ, with the saved value and the current one."""
        prefixes = tuple(self.unstable_prefixes)
        for name in self.entries | saved:
            before, now = saved.get(name), self.entries.get(name)
            if before != now and not (None in (before, now) and name.startswith(prefixes)):
                return name, before or "unset", now or "unset"
        return None


def compute_run_fingerprint(
    learner: Any,
    problems: Sequence[object],
    sizes: Sequence[int],
    rename_key: Callable[[type, str], str] = lambda _, key: key,
    get_entries: Callable[[Fingerprinted], dict[str, str]] = lambda item: item.get_fingerprint(),
) -> RunFingerprint:
    """List the scalars near the root of a learner that has yet to learn: its hyperparameters."""
    entries = {
        "learner": schema.get_tag(type(learner)).rpartition(":")[2].rpartition(".")[2],
        "seed": str(learner.seed),
        "list of problems": describe_problems(problems),
        "list of sizes": _shorten_text(",".join(map(str, sizes))) or "none",
    }
    queue, visited, unstable_prefixes = deque([("", learner, 0)]), set(), []
    while queue:
        path, value, depth = queue.popleft()
        own_entries = {}
        if value is None or isinstance(value, str | int | float):
            own_entries = {path: _shorten_text(str(value))}
        elif id(value) not in visited and depth <= _MAX_DEPTH:
            visited.add(id(value))
            cls: type = type(value)
            if issubclass(cls, Fingerprinted):
                own_entries = get_entries(value)
            else:
                has_keys = schema.is_checkpointed(cls) and not schema.is_saved_as_arguments(cls)
                if not has_keys and cls.__module__.startswith("rrl."):
                    unstable_prefixes.append(f"{path}.")
                for key, child in _list_children(value).items():
                    name = rename_key(cls, str(key)).removeprefix(schema.UNDECLARED_PREFIX)
                    name = f"{path}.{name.removeprefix('_')}".lstrip(".")
                    queue.append((name, child, depth + 1))
        for name, text in own_entries.items():
            while entries.setdefault(name, text) != text:
                name += "'"
    return RunFingerprint(entries, unstable_prefixes)


def describe_problems(problems: Sequence[object]) -> str:
    """Return the value of the entry `list of problems`."""
    return f"{len(problems)} ({compute_digest(*map(str, problems))})" if problems else "none"


def _list_children(value: Any) -> dict[Any, Any]:
    cls: type = type(value)
    if isinstance(value, list | tuple):
        return dict(enumerate(value[:_MAX_LENGTH]))
    if isinstance(value, dict):
        return value if len(value) <= _MAX_LENGTH and all(type(k) is str for k in value) else {}
    if schema.is_checkpointed(cls):
        return schema.get_fields(value)
    if cls.__module__.startswith("rrl."):  # an environment, whose private attributes are its state
        fields = {"class": cls.__name__} if cls.__name__[0] != "_" else {}
        return fields | {k: v for k, v in schema.get_fields(value).items() if k[1] != "_"}
    return {}


def _shorten_text(text: str) -> str:
    return text if len(text) <= _MAX_LENGTH else f"({compute_digest(text)})"

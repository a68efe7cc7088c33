"""The registry of the classes that a checkpoint may hold, and of their saved fields.

A file refers to a class by its tag and to a field by its key, so renaming either in the code
changes no file. A `cached_property` is never saved. A class with `to_checkpoint` and
`from_checkpoint` is saved as the immutable arguments that the first returns and the second takes,
which keeps the indices that compiled kernels don't check out of the file.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, reduce
from typing import Any

from rrl.core import exploration, interfaces
from rrl.core.budget import Budget
from rrl.core.episodes import Episode
from rrl.core.learner import Progress
from rrl.core.objective import Objective
from rrl.logic import queries, signatures

# Precedes the name of an attribute that has no key, such as one that a user's subclass adds.
UNDECLARED_PREFIX = "+"

_CLASSES: dict[str, type] = {}
_TAGS: dict[type, str] = {}
_ATTRIBUTES: dict[type, dict[str, str]] = {}


def _cache_by_class[T](function: Callable[[type], T]) -> Callable[[type], T]:
    """`functools.cache`, typed so that mypy accepts a class as the key."""
    return cache(function)


def checkpointed[T: type](tag: str, fields: str = "") -> Callable[[T], T]:
    """Register a class under `tag`, with the space-separated `fields` that it adds to its bases'.

    A field's key is its attribute's name without leading underscores; after a rename, write
    `key=attribute`. A named tuple is saved by position and lists no fields. Any other change to
    a released declaration, its order included, needs a new checkpoint version.
    """

    def register(cls: T) -> T:
        pairs = (field.rpartition("=") for field in fields.split())
        _ATTRIBUTES[cls] = {key or name.lstrip("_"): name for key, _, name in pairs}
        _CLASSES[tag], _TAGS[cls] = cls, tag
        return cls

    return register


def get_tag(cls: type) -> str:
    """Return the tag of a registered class, or `module:name` for a user's subclass of one."""
    return _TAGS.get(cls) or f"{cls.__module__}:{cls.__qualname__}"


def find_class(tag: str) -> type:
    """Invert `get_tag`. No module is imported, and no class outside the registry is returned."""
    module, separator, path = tag.partition(":")
    if not separator:
        return _CLASSES[tag]
    cls = reduce(lambda owner, name: vars(owner)[name], path.split("."), sys.modules[module])
    if not isinstance(cls, type) or not is_checkpointed(cls) or cls in _TAGS:
        raise ValueError(f"{tag} is not a subclass of a checkpointed class")
    return cls


@_cache_by_class
def is_checkpointed(cls: type) -> bool:
    """Whether instances are saved. A class with `reset` is an environment, which never is."""
    return not _TAGS.keys().isdisjoint(cls.__mro__) and not hasattr(cls, "reset")


def is_saved_as_arguments(cls: type) -> bool:
    return "to_checkpoint" in vars(cls)  # not inherited: a subclass may have more to save


def is_frozen(cls: type) -> bool:
    return bool(getattr(getattr(cls, "__dataclass_params__", None), "frozen", False))


@_cache_by_class
def get_declared_attributes(cls: type) -> dict[str, str]:
    """Map each key of `cls` to its attribute's name, those of base classes first."""
    declarations = (_ATTRIBUTES.get(base, {}) for base in reversed(cls.__mro__))
    return {**fields for fields in declarations}


@_cache_by_class
def get_slots(cls: type) -> list[str]:
    names = (name for base in cls.__mro__ for name in vars(base).get("__slots__", ()))
    return [name for name in names if not name.startswith("__")]


@_cache_by_class
def get_cached_properties(cls: type) -> set[str]:
    return {name for name in dir(cls) if isinstance(getattr(cls, name, None), cached_property)}


def get_fields(instance: object) -> dict[str, Any]:
    """Return the values of the declared fields by key, and then those of any other attributes."""
    cls: type = type(instance)
    attributes = dict(getattr(instance, "__dict__", {}))
    for name in get_slots(cls):
        with suppress(AttributeError):
            attributes[name] = getattr(instance, name)
    for name in get_cached_properties(cls):
        attributes.pop(name, None)
    declared = get_declared_attributes(cls).items()
    fields = {key: attributes.pop(name) for key, name in declared if name in attributes}
    return fields | {UNDECLARED_PREFIX + name: value for name, value in attributes.items()}


# The classes of the layers below this one.
checkpointed("atom")(queries.Atom)
checkpointed("aggregate")(queries.Aggregate)
checkpointed("comparison")(queries.Comparison)
checkpointed("constant")(queries.Constant)
checkpointed("count")(queries.Count)
checkpointed("negation")(queries.Negation)
checkpointed("relation", "name types static template")(signatures.Relation)
checkpointed("type_hierarchy", "subtypes constants")(signatures.TypeHierarchy)
checkpointed("signature", "types type_names fluents statics derived actions")(signatures.Signature)
checkpointed("budget", "steps episodes max_episodes deadline")(Budget)
checkpointed("episode")(Episode)
checkpointed("progress")(Progress)
checkpointed("step")(interfaces.Step)
checkpointed("truncated_step")(interfaces.TruncatedStep)
checkpointed("transition")(interfaces.Transition)
checkpointed("goal_transition")(interfaces.GoalTransition)
checkpointed("objective")(Objective)
checkpointed("example")(interfaces.Example)
checkpointed("q_function")(interfaces.QFunction)
checkpointed("policy")(interfaces.Policy)
checkpointed("uniform")(exploration.Uniform)
checkpointed("epsilon_greedy", "q epsilon decay floor")(exploration.EpsilonGreedy)
checkpointed("boltzmann", "q temperature decay floor")(exploration.Boltzmann)

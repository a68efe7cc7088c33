"""Encode a learner's object graph as a table of JSON rows and a list of byte buffers.

A row is `[kind, ...]` or `[layout index, ...]`; a layout is a class's tag and its fields' keys.
A value in a row is a JSON scalar, or `[n]` for the object of row n, which preserves sharing. An
immutable object follows its parts. A mutable one has an empty row, and is filled from `contents`.

Code is never written. Environments and functions are *external*: a newly constructed learner
already has them, so they are only numbered, in the order of traversal.
"""

from array import array
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from rrl.logic.errors import RrlError
from rrl.logic.state import State, StaticFacts
from rrl.logic.terms import Term
from rrl.storage.schema import (
    get_fields,
    get_tag,
    is_checkpointed,
    is_frozen,
    is_saved_as_arguments,
)

CONTAINERS = {cls.__name__: cls for cls in (list, set, dict, OrderedDict, Counter)}
DEFAULT_FACTORIES = {cls.__name__: cls for cls in (list, set, dict, int, float)}
_SCALARS = frozenset({type(None), bool, int, float, str})


class Encoder:
    """Row 0 is the learner. If `externals` is None, every object that isn't saved is one."""

    def __init__(
        self, learner: object, loop_state: object, externals: Sequence[object] | None = None
    ) -> None:
        self.externals, self._collects_externals = list(externals or ()), externals is None
        self._external_indices = {id(value): index for index, value in enumerate(self.externals)}
        self._layouts: dict[tuple[str, ...], int] = {}
        self._rows: list[list[Any]] = [[self._add_layout(type(learner), get_fields(learner))]]
        self._references: dict[int | str, list[int]] = {id(learner): [0]}
        self._temporaries: list[object] = []  # kept alive, so that their ids aren't reused
        self._unfilled = deque([learner])
        self.buffers: list[bytes] = []
        (loop_state,), contents = self._encode_values([loop_state]), []
        while self._unfilled:
            contents.append(self._encode_contents(self._unfilled.popleft()))
        self.table = {"layouts": list(self._layouts), "rows": self._rows, "contents": contents}
        self.table["loop_state"] = [loop_state]

    def _encode_values(self, values: Iterable[Any]) -> list[Any]:
        find, add = self._references.get, self._add_row
        return [item if type(item) in _SCALARS else find(id(item)) or add(item) for item in values]

    def _add_row(self, value: object) -> list[int]:
        key = value if isinstance(value, Term) else id(value)
        if key not in self._references:
            self._rows.append(self._encode_row(value))
            self._references[key] = [len(self._rows) - 1]
        return self._references[key]

    def _encode_row(self, value: Any) -> list[Any]:
        cls: type = type(value)
        if cls is tuple or cls is frozenset:
            return [cls.__name__, *self._encode_values(value)]
        if id(value) in self._external_indices:
            return ["external", self._external_indices[id(value)]]
        if isinstance(value, Term):
            return ["term", value]
        if cls is State:
            return ["state", *self._encode_values([value.static_facts]), value.fluents]
        if cls is StaticFacts:
            return ["static_facts", value.objects, value.statics]
        if is_checkpointed(cls):
            return self._encode_instance(value)
        if row := _encode_empty_container(value):
            self._unfilled.append(value)
            return row
        return self._encode_numeric(value) or self._add_external(value)

    def _encode_instance(self, value: Any) -> list[Any]:
        cls: type = type(value)
        if is_saved_as_arguments(cls):
            self._temporaries.append(arguments := value.to_checkpoint())
            return [self._add_layout(cls, ()), *self._encode_values(arguments)]
        if isinstance(value, tuple):
            return [self._add_layout(cls, ()), *self._encode_values(value)]
        fields = get_fields(value)
        if is_frozen(cls):
            return [self._add_layout(cls, fields), *self._encode_values(fields.values())]
        self._unfilled.append(value)
        return [self._add_layout(cls, fields)]

    def _encode_numeric(self, value: object) -> list[Any] | None:
        if isinstance(value, np.generic) and value.dtype.kind in "biuf":
            return ["number", value.dtype.str, value.item()]
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            order: Any = "F" if np.isfortran(value) else "C"
            self.buffers.append(value.tobytes(order))
            return ["ndarray", value.dtype.str, value.shape, order, len(self.buffers[-1])]
        if isinstance(value, array | bytes):
            self.buffers.append(bytes(value))
            return ["array", getattr(value, "typecode", None), len(self.buffers[-1])]
        if isinstance(value, range):
            return ["range", value.start, value.stop, value.step]
        if isinstance(value, np.random.Generator) and type(value.bit_generator) is np.random.PCG64:
            return ["generator", value.bit_generator.state]
        return None

    def _add_external(self, value: object) -> list[Any]:
        # A bound method of a saved object would keep using the instance from before the restore.
        if not self._collects_externals or is_checkpointed(type(getattr(value, "__self__", None))):
            raise RrlError(f"a checkpoint can't hold this learner's {type(value).__name__}")
        self._external_indices[id(value)] = len(self.externals)
        self.externals.append(value)
        return ["external", len(self.externals) - 1]

    def _add_layout(self, cls: type, keys: Iterable[str]) -> int:
        return self._layouts.setdefault((get_tag(cls), *keys), len(self._layouts))

    def _encode_contents(self, value: Any) -> list[Any]:
        """Return the object's row index, its fields' values and its items."""
        items: Iterable[Any] = value if isinstance(value, list | set | deque) else ()
        if isinstance(value, dict):
            items = chain.from_iterable(value.items())
        (index,) = self._references[id(value)]
        fields = get_fields(value).values() if type(self._rows[index][0]) is int else ()
        return [index, self._encode_values(fields), self._encode_values(items)]


def _encode_empty_container(value: Any) -> list[Any] | None:
    cls: type = type(value)
    if cls is deque:
        return ["deque", value.maxlen]
    if cls is defaultdict and value.default_factory in DEFAULT_FACTORIES.values():
        return ["defaultdict", value.default_factory.__name__]
    return [cls.__name__] if cls in CONTAINERS.values() else None

"""Decode the table that `encoder` wrote. The table is not trusted.

It can name no function and only registered classes, of which only `from_checkpoint` is called.
Facts must be ones that the domain declares, because Prolog will assert them.
"""

from array import array
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rrl.logic.signatures import Signature
from rrl.logic.state import State, StaticFacts
from rrl.logic.terms import Term, format_term, parse_term, parse_value
from rrl.storage import schema
from rrl.storage.checkpoints.encoder import CONTAINERS, DEFAULT_FACTORIES

# With one of these attributes, an object could pose as a state or a domain, which Prolog trusts.
_FORBIDDEN_ATTRIBUTES = {"static_facts", "session"}


class Decoder:
    """Gives the learner's `attributes` without changing it. Invalid data raises some Exception."""

    def __init__(
        self, table: dict[str, Any], raw: memoryview, learner: object, externals: Sequence[object]
    ) -> None:
        self._externals, self._raw = externals, raw
        self._layouts = [_resolve_layout(*layout) for layout in table["layouts"]]
        self._declared_predicates = _list_declared_predicates(externals)
        self._facts: dict[str, Term] = {}
        self._objects: list[Any] = [learner]
        rows = table["rows"]
        for kind, *parts in rows[1:]:
            self._objects.append(self._decode_row(kind, parts))
        self._protected_ids = {id(learner), *map(id, externals)}
        (_, learner_values, _), *contents = table["contents"]
        for index, values, items in contents:
            attributes = self._decode_attributes(rows[index][0], values) if values else {}
            self._fill_object(self._objects[index], attributes, self._decode_values(items))
        if self._layouts[rows[0][0]][0] is not type(learner):
            raise ValueError(f"row 0 is not a {type(learner).__name__}")
        self.attributes = self._decode_attributes(rows[0][0], learner_values)
        (self.loop_state,) = self._decode_values(table["loop_state"])

    def _decode_values(self, values: Iterable[Any]) -> list[Any]:
        objects = self._objects
        return [objects[value[0]] if type(value) is list else value for value in values]

    def _decode_attributes(self, layout_index: int, values: list[Any]) -> dict[str, Any]:
        return dict(zip(self._layouts[layout_index][1], self._decode_values(values), strict=True))

    def _decode_row(self, kind: Any, parts: list[Any]) -> Any:
        if type(kind) is int:
            return self._decode_instance(kind, parts)
        match kind, *parts:
            case ("tuple", *_):
                return tuple(self._decode_values(parts))
            case ("frozenset", *_):
                return frozenset(self._decode_values(parts))
            case "term", text:
                value = parse_value(text)
                return value if isinstance(value, Term) else Term(format_term(value))
            case "state", [index], fluents if type(self._objects[index]) is StaticFacts:
                return State(self._objects[index], self._parse_facts(fluents))
            case "static_facts", objects, statics:
                return StaticFacts(self._parse_facts(objects), self._parse_facts(statics))
            case "external", index:
                return self._externals[index]
            case "deque", max_length:
                return deque(maxlen=max_length)
            case "defaultdict", factory:
                return defaultdict(DEFAULT_FACTORIES[factory])
            case "number", dtype, value:
                return _parse_dtype(dtype).type(value)
            case "ndarray", dtype, shape, order, size:
                flat = np.frombuffer(self._read_bytes(size), _parse_dtype(dtype))
                return flat.reshape(shape, order=order).copy(order)
            case "array", code, size:
                return array(code, self._read_bytes(size)) if code else self._read_bytes(size)
            case "range", start, stop, step:
                return range(start, stop, step)
            case "generator", state:
                rng = np.random.default_rng(0)
                rng.bit_generator.state = state
                return rng
        return CONTAINERS[kind]()

    def _read_bytes(self, size: int) -> bytes:
        head, self._raw = self._raw[:size], self._raw[size:]
        return bytes(head)

    def _decode_instance(self, layout_index: int, parts: list[Any]) -> Any:
        cls = self._layouts[layout_index][0]
        if schema.is_saved_as_arguments(cls):
            return cls.from_checkpoint(*self._decode_values(parts))
        if issubclass(cls, tuple):
            return cls(*self._decode_values(parts))  # fields added since have defaults
        instance = (dict if issubclass(cls, dict) else object).__new__(cls)
        if schema.is_frozen(cls):
            _set_attributes(instance, self._decode_attributes(layout_index, parts))
        return instance

    def _fill_object(self, target: Any, attributes: dict[str, Any], items: list[Any]) -> None:
        cls: type = type(target)
        is_complete = id(target) in self._protected_ids or schema.is_saved_as_arguments(cls)
        if is_complete or (attributes and not schema.is_checkpointed(cls)):
            raise ValueError(f"a {cls.__name__} can't be filled")
        _set_attributes(target, attributes)
        if isinstance(target, dict):
            for key, value in zip(items[::2], items[1::2], strict=True):
                target[key] = value
        elif isinstance(target, set):
            target.update(items)
        elif isinstance(target, list | deque):
            target.extend(items)

    def _parse_facts(self, texts: list[str]) -> tuple[Term, ...]:
        facts, declared = self._facts, self._declared_predicates
        for text in set(texts) - facts.keys():
            fact = facts[text] = parse_term(text)
            if declared and (fact.name, len(fact.args)) not in declared and not _is_goal_fact(fact):
                raise ValueError(f"the domain doesn't declare the fact {fact[:80]}")
        return tuple([facts[text] for text in texts])


def _resolve_layout(tag: str, *keys: str) -> tuple[Any, list[str]]:
    """Return the class, and the attribute name of each key."""
    cls = schema.find_class(tag)
    declared, prefix = schema.get_declared_attributes(cls), schema.UNDECLARED_PREFIX
    names = [key.removeprefix(prefix) if key.startswith(prefix) else declared[key] for key in keys]
    forbidden = _FORBIDDEN_ATTRIBUTES | schema.get_cached_properties(cls)
    if any(name in forbidden or name.startswith("__") for name in names):
        raise ValueError(f"a field of {tag} has a forbidden name")
    return cls, names


def _set_attributes(target: object, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        if name in schema.get_slots(type(target)):
            object.__setattr__(target, name, value)
        else:
            vars(target)[name] = value


def _list_declared_predicates(externals: Sequence[Any]) -> set[tuple[str, int]]:
    """Return the names and arities of the facts that states of these environments may have."""
    predicates = set()
    for world in externals:
        while not hasattr(world, "signature") and hasattr(world, "world"):
            world = world.world
        if isinstance(signature := getattr(world, "signature", None), Signature):
            predicates |= {(name, 1) for name in signature.type_names}
            predicates |= {(r.name, r.arity) for r in signature.fluents + signature.statics}
    return predicates


def _is_goal_fact(fact: Term) -> bool:
    """Whether a problem may have `fact` without a declaration: see `prolog/rrl_condition.pl`."""
    if len(fact.args) != 1:
        return False
    is_number = not isinstance(fact.args[0], Term)
    return fact.name in (("goal_reward", "discount") if is_number else ("goal_condition",))


def _parse_dtype(name: str) -> np.dtype[Any]:
    dtype = np.dtype(str(name))
    if dtype.kind not in "biuf":
        raise ValueError(f"{name} is not a numeric dtype")
    return dtype

"""Enrichment of the state representation by logical, relational and arithmetic operators.

Only the domain's signature is used. An attribute is Prolog text over the state, the goal's objects
and an action's arguments, so it has the same meaning in a tree as in a saved rule.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, combinations, islice, product
from typing import NamedTuple

from rrl.logic.lexer import list_tokens
from rrl.logic.signatures import NUMBER, Relation, Signature
from rrl.skills.rules import format_goal

MAX_ATTRIBUTES = 300  # the limit on logical and on arithmetic attributes; the simplest come first
JOIN_VARIABLE = "Z"


class Attribute(NamedTuple):
    """A test, or an arithmetic expression over the variables that the goals `lookups` bind."""

    text: str
    is_test: bool
    lookups: tuple[str, ...] = ()
    name: str = ""  # of its helper predicate; a test without a name is inlined

    def filter_variables(self, variables: Iterable[str]) -> list[str]:
        """Return those of `variables` that occur in the attribute."""
        tokens = list_tokens(" ".join((self.text, *self.lookups)), "variable")
        return [variable for variable in variables if variable in tokens]


class Vector(NamedTuple):
    """The numeric arguments of one fact, or an expression over several such vectors."""

    name: str
    components: tuple[str, ...]
    lookups: tuple[str, ...]
    is_direction: bool = False  # assumed if a component is ever negative, as in a heading

    @property
    def dimension(self) -> int:
        return len(self.components)


class AttributeGenerator:
    """Generates the attributes over `relations` and `variables`, which maps names to types."""

    def __init__(
        self, signature: Signature, relations: Sequence[Relation], variables: dict[str, str]
    ) -> None:
        self.types, self.type_names = signature.types, signature.type_names
        self.relations = relations
        self.numbers = [name for name, type_name in variables.items() if type_name == NUMBER]
        self.objects = {name: variables[name] for name in variables if name not in self.numbers}

    def list_attributes(self, vectors: list[Vector], required: list[str]) -> list[Attribute]:
        """Return the attributes that contain a `required` variable, or all if none is required."""
        numeric = chain(self._generate_counts(), self._generate_arithmetic(vectors))
        groups = [self._generate_tests(), numeric]
        if required:
            groups = [filter(lambda a: a.filter_variables(required), group) for group in groups]
        return [*islice(group, MAX_ATTRIBUTES) for group in groups]

    def list_fact_vectors(self) -> list[Vector]:
        """Return a vector for each goal that reads a fact's numbers, deterministic or not."""
        vectors: dict[str, Vector] = {}  # by the stem of its variables
        for relation in (relation for relation in self.relations if NUMBER in relation.types):
            numeric = [type_name == NUMBER for type_name in relation.types]
            for args in self._generate_arguments(relation, "_"):
                slots = list(zip(args, numeric, strict=True))
                objects = (arg.replace("_", "any") for arg, is_number in slots if not is_number)
                name = _make_name("of" * (not relation.name[:1].isalpha()), relation.name, *objects)
                stem = name.title().replace("_", "")
                if stem in vectors or not stem.isascii():
                    stem = f"N{len(vectors)}"
                components = tuple(f"{stem}_{index + 1}" for index in range(sum(numeric)))
                unused = iter(components)
                goal_args = [next(unused) if is_number else arg for arg, is_number in slots]
                vectors[stem] = Vector(name, components, (format_goal(relation.name, goal_args),))
        return list(vectors.values())

    def _generate_arguments(self, relation: Relation, variable: str) -> Iterator[tuple[str, ...]]:
        def list_candidates(expected: str) -> list[str]:
            if expected == NUMBER:
                return ["_"]
            names = [n for n in self.objects if self.types.intersect(self.objects[n], expected)]
            return [*names, *self.types.get_constants(expected), variable]

        for args in islice(product(*map(list_candidates, relation.types)), 20 * MAX_ATTRIBUTES):
            variables = [arg for arg in args if arg in self.objects or arg == JOIN_VARIABLE]
            if len(variables) == len(set(variables)):
                yield args

    def _generate_literals(self, variable: str) -> Iterator[tuple[Relation, tuple[str, ...]]]:
        for relation in self.relations:
            if NUMBER not in relation.types:
                yield from product([relation], self._generate_arguments(relation, variable))

    def _generate_tests(self) -> Iterator[Attribute]:
        """Yield equalities, type tests, literals, and pairs of literals joined on an object."""
        for (left, left_type), (right, right_type) in combinations(self.objects.items(), 2):
            if self.types.intersect(left_type, right_type):
                yield Attribute(f"{right} == {left}", True)
        for name, type_name in self.objects.items():
            for constant in self.types.get_constants(type_name):
                yield Attribute(f"{name} == {constant}", True)
            for subtype in self.type_names:
                if subtype != type_name and self.types.is_subtype(subtype, type_name):
                    yield Attribute(format_goal(subtype, [name]), True)
        for relation, args in self._generate_literals("_"):
            yield Attribute(format_goal(relation.name, args), True)
        literals = [
            (format_goal(relation.name, args), relation.types[args.index(JOIN_VARIABLE)], set(args))
            for relation, args in self._generate_literals(JOIN_VARIABLE)
            if JOIN_VARIABLE in args
        ]
        literals.sort(key=lambda literal: literal[2].isdisjoint(self.objects))  # bound goals first
        for (left, left_type, left_args), (right, right_type, _) in combinations(literals, 2):
            if left_args & self.objects.keys() and self.types.intersect(left_type, right_type):
                yield Attribute(f"({left}, {right})", True)

    def _generate_counts(self) -> Iterator[Attribute]:
        """Yield the number of solutions of each literal that has one anonymous variable."""
        for index, (relation, args) in enumerate(self._generate_literals("_")):
            if args.count("_") == 1:
                goal = f"aggregate_all(count, {format_goal(relation.name, args)}, Count{index})"
                name = _make_name("count", relation.name, " ".join(args).replace("_", "any"))
                yield Attribute(f"Count{index}", False, (goal,), name)

    def _generate_arithmetic(self, fact_vectors: Sequence[Vector]) -> Iterator[Attribute]:
        """Yield components, differences, L1 distances, dot and cross products, and offset tests."""
        vectors = [*fact_vectors, *(Vector(name.lower(), (name,), ()) for name in self.numbers)]
        pairs = [(a, b) for a, b in combinations(vectors, 2) if a.dimension == b.dimension]
        pairs = [(a, b) for a, b in pairs if a.is_direction == b.is_direction]
        differences = [_subtract_vectors(b, a) for a, b in pairs]
        directions = [vector for vector in vectors if vector.is_direction]
        for vector in (*vectors, *differences):
            for number, component in enumerate(vector.components, 1):
                name = f"{vector.name}_{number}" if vector.dimension > 1 else vector.name
                yield Attribute(component, False, vector.lookups, name)
        for vector in differences:
            norm = " + ".join(f"abs({component})" for component in vector.components)
            yield Attribute(norm, False, vector.lookups, f"length_{vector.name}")
        for a, b in chain(combinations(directions, 2), product(directions, differences)):
            if a.dimension == b.dimension > 1:
                yield from _generate_products(a, b)
        for relation in self.relations:
            if set(relation.types) == {NUMBER}:
                for a, b in product(vectors, directions):
                    if a != b and a.dimension == b.dimension == relation.arity:
                        yield from _generate_offset_tests(relation, a, b)


def _make_name(*texts: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", " ".join(texts).lower()))


def _merge_lookups(a: Vector, b: Vector) -> tuple[str, ...]:
    return tuple(dict.fromkeys(a.lookups + b.lookups))


def _subtract_vectors(a: Vector, b: Vector) -> Vector:
    components = tuple(f"{x} - {y}" for x, y in zip(a.components, b.components, strict=True))
    return Vector(f"{b.name}_to_{a.name}", components, _merge_lookups(b, a))


def _generate_products(a: Vector, b: Vector) -> Iterator[Attribute]:
    left, right = a.components, [f"({text})" if " " in text else text for text in b.components]
    expressions = {"dot": " + ".join(f"{x} * {y}" for x, y in zip(left, right, strict=True))}
    if a.dimension == 2:
        expressions["cross"] = f"{left[0]} * {right[1]} - {left[1]} * {right[0]}"
    for operator, expression in expressions.items():
        name, lookups = f"{a.name}_{operator}_{b.name}", _merge_lookups(a, b)
        yield Attribute(expression, False, lookups, name)
        yield Attribute(f"abs({expression})", False, lookups, f"abs_{name}")


def _generate_offset_tests(relation: Relation, base: Vector, step: Vector) -> Iterator[Attribute]:
    """Test `relation` at `base` plus or minus `step` and, in 2D, `step` rotated by 90 degrees."""
    offsets = {"plus": [f"+ {x}" for x in step.components]}
    offsets["minus"] = [f"- {x}" for x in step.components]
    if step.dimension == 2:
        x, y = step.components
        offsets |= {"plus_turned": [f"- {y}", f"+ {x}"], "minus_turned": [f"+ {y}", f"- {x}"]}
    variables = [f"{JOIN_VARIABLE}{index + 1}" for index in range(relation.arity)]
    for operator, offset in offsets.items():
        sums = map("{} is {} {}".format, variables, base.components, offset)
        test = ", ".join([*sums, format_goal(relation.name, variables)])
        name = _make_name(relation.name, base.name, operator, step.name)
        yield Attribute(test, True, _merge_lookups(base, step), name)

"""The language bias defined by mode declarations, as in ACE and BoostSRL."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from rrl.ilp.bias import OUT_OF_SCOPE, LanguageBias, is_threshold
from rrl.ilp.facts import EncodedExamples
from rrl.ilp.nodes import NodeTest
from rrl.ilp.refinement import Extension, Scope
from rrl.ilp.thresholds import select_thresholds
from rrl.logic.errors import RrlError
from rrl.logic.queries import Argument, Atom, Comparison, Constant, Negation, Query, list_variables
from rrl.logic.signatures import Relation
from rrl.logic.terms import Value

ANY_TYPE = "*"
MAX_TESTS = 2000  # for each mode and scope
MAX_CONSTANTS = 200  # that one `#` takes from the data
_MAX_ARGUMENT_CHOICES = 50_000  # while the tests of a mode are enumerated
_MAX_LITERALS, _MAX_UNLINKED = 10, 3  # for each extension
_THRESHOLD_COUNT = 32

COMPARISONS = {"=": "==", "\\=": "\\==", "=\\=": "\\=="} | {
    name: name for name in ("==", "\\==", "<", ">", "=<", ">=", "=:=")
}

type PredicateKey = tuple[str, int]
type _Bindings = dict[object, Argument]
type _Conjunction = tuple[Query, Scope, _Bindings]
type _Arguments = tuple[tuple[Argument, ...], Scope, _Bindings]


class ModeArgument(NamedTuple):
    """An argument: `+` a bound variable, `-` a new variable, `+-` either, or `#` a constant from
    `values` (from the data if empty). Arguments with equal `name` are instantiated identically.
    """

    sign: Literal["+", "-", "+-", "#"]
    name: object = None
    values: tuple[Value, ...] = ()
    type: str | None = None  # overrides the relation's declared type


class Pattern(NamedTuple):
    name: str
    arguments: tuple[ModeArgument, ...]

    @property
    def key(self) -> PredicateKey:
        return self.name, len(self.arguments)


type Patterns = tuple[Pattern | NegatedPattern, ...]


class NegatedPattern(NamedTuple):
    patterns: Patterns


class Mode(NamedTuple):
    """Literals to add: at most `limit` times on a path; or, as lookahead, right after `trigger`.

    If `links` names variables of `trigger`, the literals must use at least one of them.
    """

    patterns: Patterns
    location: str  # file and line
    limit: int | None = None
    trigger: tuple[Pattern, ...] = ()
    links: tuple[object, ...] = ()


def flatten_patterns(patterns: Iterable[Pattern | NegatedPattern]) -> Iterator[Pattern]:
    for item in patterns:
        yield from flatten_patterns(item.patterns) if isinstance(item, NegatedPattern) else [item]


class ModeBias(LanguageBias):
    """`types` lists each relation's declarations; an undeclared relation accepts every type.

    `comparisons` maps a predicate name to its operator. `truncation_warnings` maps the location of
    each mode that exceeded a limit to a description of that limit. `root` has the literals that
    every test begins with; the arguments of its trigger name the example's arguments.
    """

    length_discount = 0.999
    allows_joins = True

    def __init__(
        self,
        head: Scope,
        modes: Sequence[Mode],
        types: Mapping[PredicateKey, Sequence[Scope]],
        comparisons: Mapping[str, str] = COMPARISONS,
        *,
        max_lookahead: int = 1,
        lookahead: int = 0,
        root: Mode | None = None,
    ) -> None:
        self.modes, self.comparisons = modes, comparisons
        self.max_lookahead, self.lookahead = max_lookahead, lookahead
        patterns = [*flatten_patterns(mode.patterns) for mode in [*modes, root] if mode]
        self.types = {p.key: types.get(p.key) or [(ANY_TYPE,) * p.key[1]] for p in patterns}
        relations = {key: Relation(key[0], scopes[0]) for key, scopes in self.types.items()}
        super().__init__(head, relations)
        self.truncation_warnings: dict[str, str] = {}
        self._listed_constants = {*map(Constant, a.values) for p in patterns for a in p.arguments}
        adaptive = [p for p in patterns if any(a.sign == "#" and not a.values for a in p.arguments)]
        self._needs_constants = bool(adaptive)
        self._needs_thresholds = any(map(self._get_operator, adaptive))
        self._values: dict[object, list[Value]] = {}  # by type, and by relation and position
        self._origins: dict[Query, Mode] = {}
        self._remaining_choices = _MAX_ARGUMENT_CHOICES
        self._root = self._instantiate_root(root) if root else Extension((), head)

    def _instantiate_root(self, root: Mode) -> Extension:
        keys: _Bindings = {arg.name: v for v, arg in enumerate(root.trigger[0].arguments)}
        for literals, scope, _ in self._instantiate(root, root.patterns, ((), self.head, keys)):
            return Extension(literals, scope)
        raise RrlError("the root query has an unbound input or a type mismatch", root.location)

    def get_root_query(self) -> Extension:
        return self._root

    def _get_operator(self, pattern: Pattern) -> str | None:
        return self.comparisons.get(pattern.name) if len(pattern.arguments) == 2 else None

    def adapt(self, examples: EncodedExamples) -> None:
        if not self._needs_constants:
            return
        ids = defaultdict[object, list[np.ndarray]](list)
        for name, column in zip(self.head, examples.heads.T, strict=True):
            ids[name].append(column)
        for key, rows in examples.collect_facts().items():
            for declared in self.types.get(key, ()):
                for position, name in enumerate(declared):
                    ids[key, position].append(rows[:, position])
                    ids[self._get_output_type(name, key, position)].append(rows[:, position])
        by_id, values = list(examples.store.values), dict[object, list[Value]]()
        for source, columns in ids.items():
            distinct, counts = np.unique(np.concatenate(columns), return_counts=True)
            pairs = zip((-counts).tolist(), (by_id[i] for i in distinct), strict=True)
            values[source] = [value for _, value in sorted(pairs, key=lambda p: (p[0], str(p[1])))]
        if values != self._values:
            self._values = values
            self._compiled_extensions.clear()

    def _get_output_type(self, declared: str, key: PredicateKey, position: int) -> str:
        # The type of an untyped variable records its origin, which determines its thresholds.
        needs_origin = declared == ANY_TYPE and self._needs_thresholds
        return f"{ANY_TYPE}{key[0]}:{position}" if needs_origin else declared

    def list_extensions(self, scope: Scope) -> list[Extension]:
        existential = range(len(self.head), len(scope))
        return self._generate_extensions(scope, [] if scope == self._root.scope else [existential])

    def list_joins(self, scope: Scope, boundary: int) -> list[Extension]:
        groups = [range(len(self.head), boundary), range(boundary, len(scope))]
        return self._generate_extensions(scope, groups)

    def _generate_extensions(self, scope: Scope, groups: list[range]) -> list[Extension]:
        """Return the extensions that use a variable of each group."""
        extensions: dict[Query, Extension] = {}
        for mode in (mode for mode in self.modes if not mode.trigger):
            self._remaining_choices = _MAX_ARGUMENT_CHOICES
            empty: _Conjunction = (), scope, {}
            candidates = (
                extended
                for literals, new_scope, _ in self._instantiate(mode, mode.patterns, empty)
                if all(any(v in group for v in list_variables(literals)) for group in groups)
                for extended in self._expand_lookahead(Extension(literals, new_scope))
            )
            for extension in islice(candidates, MAX_TESTS):
                if _is_too_expensive(extension.literals, len(self.head), len(scope)):
                    self.truncation_warnings[mode.location] = "joins too many literals"
                    continue
                extensions.setdefault(extension.literals, extension)
                self._origins.setdefault(extension.literals, mode)
            if next(candidates, None) or self._remaining_choices <= 0:
                self.truncation_warnings[mode.location] = f"exceeds {MAX_TESTS:,} tests"
        return list(extensions.values())

    def _expand_lookahead(self, first: Extension) -> Iterator[Extension]:
        """Yield `first` and its lookahead breadth first, so that truncation drops the longest."""
        queue = deque([(first, 0)])
        yield first
        while queue:
            (literals, scope), depth = queue.popleft()
            for mode in self.modes if depth < self.max_lookahead else ():
                bindings = _match_trigger(mode.trigger, literals[-len(mode.trigger) :])
                if bindings is not None:
                    prefix = literals, scope, bindings
                    links = {bindings.get(name) for name in mode.links}
                    for query, new_scope, _ in self._instantiate(mode, mode.patterns, prefix):
                        if not links or links.intersection(list_variables(query[len(literals) :])):
                            queue.append((Extension(query, new_scope), depth + 1))
                            yield queue[-1][0]

    def _instantiate(
        self, mode: Mode, patterns: Patterns, prefix: _Conjunction
    ) -> Iterator[_Conjunction]:
        """Yield `prefix` extended by each instantiation of `patterns`."""
        if not patterns:
            yield prefix
            return
        for literals, scope, bindings in self._instantiate_literal(mode, patterns[0], *prefix[1:]):
            extended = prefix[0] + literals, scope, bindings
            yield from self._instantiate(mode, patterns[1:], extended)

    def _instantiate_literal(
        self, mode: Mode, pattern: Pattern | NegatedPattern, scope: Scope, bindings: _Bindings
    ) -> Iterator[_Conjunction]:
        empty = (), scope, bindings
        if isinstance(pattern, NegatedPattern):
            for inner, inner_scope, _ in self._instantiate(mode, pattern.patterns, empty):
                local_types = (OUT_OF_SCOPE,) * (len(inner_scope) - len(scope))
                yield (Negation(inner),), scope + local_types, bindings
            return
        operator = self._get_operator(pattern)
        for types in self.types[pattern.key]:
            for args, new_scope, updated in self._choose_arguments(mode, pattern, types, empty):
                if operator is None:
                    yield (Atom(pattern.name, args),), new_scope, updated
                elif new_scope == scope and args[0] != args[1] and _are_comparable(args, scope):
                    yield (Comparison(operator, *args),), scope, updated  # type: ignore[arg-type]

    def _choose_arguments(
        self, mode: Mode, pattern: Pattern, types: Scope, prefix: _Arguments
    ) -> Iterator[_Arguments]:
        args, scope, bindings = prefix
        if (position := len(args)) == len(pattern.arguments):
            yield prefix
            return
        sign, name, values, type_override = pattern.arguments[position]
        arg_type, choices = type_override or types[position], list[Argument]()
        if name is not None and name in bindings:
            choices = [bindings[name]]
        elif sign == "#":
            choices += map(Constant, values or self._list_constants(mode, pattern, args, scope))
        else:
            # The newest variable is first, so that truncation retains its tests.
            variables = reversed(range(len(scope))) if "+" in sign else ()
            choices += [v for v in variables if _is_compatible(scope[v], arg_type)]
            choices += [len(scope)] * ("-" in sign)
        for arg in choices:
            self._remaining_choices -= 1
            if self._remaining_choices <= 0:
                return
            added = (self._get_output_type(arg_type, pattern.key, position),) * (arg == len(scope))
            updated = bindings if name is None else {**bindings, name: arg}
            extended = (*args, arg), scope + added, updated
            yield from self._choose_arguments(mode, pattern, types, extended)

    def _list_constants(
        self, mode: Mode, pattern: Pattern, args: tuple[Argument, ...], scope: Scope
    ) -> Sequence[Value]:
        operator = self._get_operator(pattern)
        compared = operator and args and isinstance(args[0], int) and scope[args[0]]
        values = self._values.get(compared or (pattern.key, len(args)), [])
        if operator in ("<", ">", "=<", ">="):
            numbers = np.array([value for value in values if not isinstance(value, str)], float)
            minimum = [value for value in values if value == numbers.min(initial=np.inf)]
            return minimum + select_thresholds(numbers, _THRESHOLD_COUNT)
        if len(values) > MAX_CONSTANTS:
            self.truncation_warnings[mode.location] = f"exceeds {MAX_CONSTANTS} constants"
        return values[:MAX_CONSTANTS]

    def is_allowed(self, path: Sequence[NodeTest], test: NodeTest) -> bool:
        mode = self._origins.get(test.new_literals)
        origins = (self._origins.get(ancestor.new_literals) for ancestor in path)
        return mode is None or mode.limit is None or sum(m is mode for m in origins) < mode.limit

    def is_tunable(self, test: NodeTest) -> bool:
        last = test.query[-1]
        if not (self._needs_thresholds and is_threshold(last) and isinstance(last.left, int)):
            return False
        # A threshold is fixed if a mode lists it, or if its mode has a usage limit.
        mode = self._origins.get(test.new_literals)
        return not (mode and mode.limit) and last.right not in self._listed_constants


def _is_too_expensive(literals: Query, width: int, scope_size: int) -> bool:
    """Literals that share no non-head variable with earlier ones multiply the answer count."""
    seen, unlinked_count = set(range(width, scope_size)), 0
    for literal in literals:
        variables = {v for v in list_variables((literal,)) if v >= width}
        unlinked_count += bool(variables) and variables.isdisjoint(seen)
        seen |= variables
    return len(literals) > _MAX_LITERALS or unlinked_count > _MAX_UNLINKED


def _is_compatible(actual: str, expected: str) -> bool:
    return actual != OUT_OF_SCOPE and (actual == expected or ANY_TYPE in (actual[:1], expected[:1]))


def _are_comparable(args: tuple[Argument, ...], scope: Scope) -> bool:
    types = [scope[arg] for arg in args if isinstance(arg, int)]
    return bool(types) and _is_compatible(types[0], types[-1])


def _match_trigger(trigger: Sequence[Pattern], literals: Query) -> _Bindings | None:
    bindings: _Bindings = {}
    if not trigger or len(trigger) != len(literals):
        return None
    for pattern, literal in zip(trigger, literals, strict=True):
        if not isinstance(literal, Atom) or (literal.relation, len(literal.args)) != pattern.key:
            return None
        for argument, arg in zip(pattern.arguments, literal.args, strict=True):
            if argument.values and arg not in [*map(Constant, argument.values)]:
                return None
            if argument.name is not None and bindings.setdefault(argument.name, arg) != arg:
                return None
    return bindings

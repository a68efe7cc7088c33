"""A PDDL domain's types, constants, predicates and functions, validated and named for Prolog."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from plado import pddl

from rrl.engine.prolog import is_reserved
from rrl.logic.errors import RrlError
from rrl.logic.terms import atom
from rrl.worlds.pddl.sexpressions import make_error
from rrl.worlds.pddl.tokens import COST, EITHER, REWARD

OBJECT = "object"
OPERATORS = frozenset(
    {"as", "discontiguous", "div", "divmod", "dynamic", "initialization", "is", "meta_predicate"}
    | {"mod", "module_transparent", "multifile", "public", "rdiv", "rem", "table", "tabling"}
    | {"tdiv", "thread_initialization", "thread_local", "tnot", "volatile", "xor"}
)
_STOCHASTIC_FUNCTORS = ("chance", "one_of")
# Names that the translation itself writes or calls.
_RESERVED = {*_STOCHASTIC_FUNCTORS, "end_of_file", "append", "existence_error", "maplist", "member"}

type ObjectTypes = Mapping[str, tuple[str, ...]]  # the declared types of each object


class TypeGraph:
    """The subtype relation. `object` is its root, and an `either` is its members' supertype."""

    def __init__(self, declarations: Iterable[pddl.Type]) -> None:
        self.parents: dict[str, list[str]] = {OBJECT: []}
        for declaration in declarations:
            name, parent = declaration.name, declaration.parent_type_name
            if parent.startswith(EITHER):
                raise make_error(parent, "`either` is not supported as the parent of a type")
            self.parents.setdefault(str(name), [])
            self.parents.setdefault(str(parent), [])
            if parent not in (OBJECT, name):
                if self.is_subtype(parent, name):
                    raise make_error(name, f"`{name}` and `{parent}` are subtypes of each other")
                self.parents[name].append(str(parent))

    def resolve_type(self, name: str) -> str:
        """Validate a type name of a typed list. An `either` is added to the graph on first use."""
        members = name.split()[1:] if name.startswith(EITHER) else [name]
        for member in members:
            if member not in self.parents:
                raise make_error(name, f"unknown type `{member}`")
        if OBJECT in members:
            return OBJECT
        if name not in self.parents:
            self.parents[str(name)] = []
            for member in members:
                self.parents[member].append(str(name))
        return str(name)

    def find_supertypes(self, name: str) -> set[str]:
        """Return `name` and all its ancestors."""
        supertypes, stack = {name, OBJECT}, [name]
        while stack:
            unvisited = set(self.parents[stack.pop()]) - supertypes
            supertypes |= unvisited
            stack += unvisited
        return supertypes

    def is_subtype(self, subtype: str, supertype: str) -> bool:
        return supertype == subtype or supertype in self.find_supertypes(subtype)

    def is_instance(self, declared_types: Iterable[str], expected: str) -> bool:
        """Whether an object or variable with `declared_types` has the type `expected`."""
        return any(self.is_subtype(name, expected) for name in declared_types)

    def has_common_subtype(self, first: str, second: str) -> bool:
        is_common = ({first, second} <= self.find_supertypes(name) for name in self.parents)
        return self.is_subtype(first, second) or any(is_common)


@dataclass
class Predicate:
    """A predicate, or a function whose value becomes its last argument."""

    name: str  # in Prolog
    types: list[str]
    kind: str = "static"  # or "fluent" or "derived"
    goal_name: str = ""  # the static predicate that lists its atoms in a problem's goal


class Vocabulary:
    """A domain's declarations. It holds no plado object or `Symbol`, so it can be pickled."""

    def __init__(self, domain: pddl.Domain) -> None:
        self.name = str(domain.name)
        self._names = set(_RESERVED)  # the predicate names in use
        self.types = TypeGraph(domain.types)
        self.constants: ObjectTypes = {}
        self.constants = self.declare_objects(domain.constants)
        self.predicates = self._declare_predicates(list(domain.predicates), "predicate")
        functions = [node for node in domain.functions if node.name not in (COST, REWARD)]
        self.functions = self._declare_predicates(functions, "function")
        self.type_names: dict[str, str] = {}  # Prolog names of the types in the translation
        self.action_names: dict[str, str] = {}  # from Prolog name to PDDL name
        self.totals: set[str] = set()  # which of `total-cost` and `reward` the effects change
        # If they change both: for each, the static fact by which a problem's metric excludes it.
        self.exclusion_names: dict[str, str] = {}

    def allocate_name(self, name: str, arity: int, suffix: str = "_") -> str:
        """Return a predicate name that is neither reserved nor already allocated."""
        while name in self._names or (name in OPERATORS and not arity) or is_reserved(name, arity):
            name += suffix
        self._names.add(name)
        return name

    def _declare_predicates(self, nodes: list[pddl.Predicate], kind: str) -> dict[str, Predicate]:
        prolog_names = replace_hyphens(node.name for node in nodes)
        predicates: dict[str, Predicate] = {}
        for node in nodes:
            types = [self.types.resolve_type(parameter.type_name) for parameter in node.parameters]
            if node.name not in predicates:
                arity = len(types) + (kind == "function")
                name = self.allocate_name(prolog_names[node.name], arity)
                predicates[str(node.name)] = Predicate(name, types)
            elif predicates[node.name].types != types:
                raise make_error(node.name, f"the {kind} `{node.name}` has two signatures")
        return predicates

    def declare_objects(self, nodes: Iterable[pddl.ArgumentDefinition]) -> ObjectTypes:
        """Return the constants extended by the objects that `nodes` declare."""
        objects, redeclared = dict(self.constants), []
        for node in nodes:
            if node.type_name.startswith(EITHER):
                raise make_error(node.type_name, "`either` is not supported as an object's type")
            type_name = self.types.resolve_type(node.type_name)
            if type_name not in (types := objects.get(node.name, ())):
                objects[str(node.name)] = (*types, type_name)
                redeclared += [node.name] if types else []
        for name in reversed(redeclared):
            types = objects[name]
            if not any(self.types.find_supertypes(item).issuperset(types) for item in types):
                names = " and ".join(f"`{item}`" for item in types)
                raise make_error(name, f"the object `{name}` has the unrelated types {names}")
        return objects

    def get_predicate(self, kind: str, name: str, arity: int) -> Predicate:
        """Look up a predicate or function with `arity`, or raise an error at the symbol `name`."""
        predicate = (self.predicates if kind == "predicate" else self.functions).get(name)
        if predicate is None:
            raise make_error(name, f"unknown {kind} `{name}`")
        if arity != (expected := len(predicate.types)):
            count = f"{expected} argument{'s' * (expected != 1)}"
            raise make_error(name, f"the {kind} `{name}` takes {count}, not {arity}")
        return predicate

    def allocate_remaining_names(self, variable_types: Iterable[str]) -> None:
        """Name the goal predicates, and each subtype of a type in a signature or of a variable."""
        self.goal_predicates = [p for p in self.predicates.values() if p.kind != "static"]
        for predicate in self.goal_predicates:
            predicate.goal_name = self.allocate_name(f"goal_{predicate.name}", len(predicate.types))
        predicates = [*self.predicates.values(), *self.functions.values()]
        used_types = set(variable_types).union(*(predicate.types for predicate in predicates))
        graph = self.types
        types = [name for name in graph.parents if graph.find_supertypes(name) & used_types]
        for pddl_name, name in replace_hyphens(types).items():
            name = name.removeprefix(EITHER).replace(" ", "_or_")
            self.type_names[pddl_name] = self.allocate_name(name, 1, "_type")


def make_type_error(arg: str, actual: str, name: str, expected: str) -> RrlError:
    return make_error(arg, f"`{arg}` has the type `{actual}`, but `{name}` expects `{expected}`")


def replace_hyphens(names: Iterable[str]) -> dict[str, str]:
    """Map each name to its spelling with underscores, or to itself if that would collide."""
    prolog_names = {name: name for name in map(str, names)}
    used_names = set(prolog_names)
    for name in prolog_names:
        if (candidate := name.replace("-", "_")) not in used_names:
            prolog_names[name] = candidate
            used_names.add(candidate)
    return prolog_names


def map_action_names(names: Iterable[str]) -> dict[str, str]:
    """An action is never called, so it can collide only with a stochastic effect's functor."""
    prolog_names = replace_hyphens(names)
    for pddl_name, name in prolog_names.items():
        if name in _STOCHASTIC_FUNCTORS:
            while name in prolog_names.values():
                name += "_"
            prolog_names[pddl_name] = name
    return prolog_names


def format_operand(text: str) -> str:
    """Parenthesise an operand of an infix operator if it is itself an operator."""
    return f"({text})" if text in OPERATORS else text


def format_call(name: str, args: Iterable[str] = ()) -> str:
    """Write a goal or term with a space after each comma. `args` are Prolog text."""
    arguments = ", ".join(args)
    return f"{atom(name)}({arguments})" if arguments else atom(name)

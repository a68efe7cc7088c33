"""The downward refinement operator defined by typed signatures."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice, product
from typing import NamedTuple

from rrl.logic.queries import ANY, Argument, Atom, Comparison, Constant, Count, Negation, Query
from rrl.logic.signatures import NUMBER, Relation, TypeHierarchy
from rrl.storage.schema import checkpointed

COUNT = "number:count"
MAX_INSTANTIATIONS = 400  # for each relation and scope
MAX_CONSTANTS = 24  # for each type

# The type of each variable. A numeric type identifies its quantity, as in `number:height:1`.
type Scope = tuple[str, ...]


def is_number(type_name: str) -> bool:
    return type_name.partition(":")[0] == NUMBER


class Extension(NamedTuple):
    """Literals to append, and the resulting scope, in which their new variables come last."""

    literals: Query
    scope: Scope


@checkpointed("refinement_operator", "relations types thresholds counts")
class RefinementOperator:
    """Generates extensions. `thresholds` lists, for each numeric type, its constants."""

    def __init__(
        self,
        relations: Iterable[Relation],
        types: TypeHierarchy | None = None,
        thresholds: Mapping[str, Sequence[float]] | None = None,
        counts: bool = True,
    ) -> None:
        self.relations = {(relation.name, relation.arity): relation for relation in relations}
        self.types = types or TypeHierarchy()
        self.thresholds = thresholds or {}
        self.counts = counts

    @cached_property
    def _extensions(self) -> dict[tuple[Scope, tuple[int, ...]], list[Extension]]:
        return {}

    def list_extensions(self, scope: Scope, focus: tuple[int, ...]) -> list[Extension]:
        """Return every one-step extension that uses a variable in `focus`.

        If `focus` is empty, return those that use no variable of `scope`.
        """
        if (scope, focus) not in self._extensions:
            extensions = [Extension((c,), scope) for c in self._generate_comparisons(scope, focus)]
            for relation in self.relations.values():
                instantiations = self._instantiate_arguments(relation, scope, focus)
                for args, new_scope in islice(instantiations, MAX_INSTANTIATIONS):
                    extensions += self._generate_literals(relation, args, scope, new_scope)
            self._extensions[scope, focus] = extensions
        return self._extensions[scope, focus]

    def _list_constants(self, type_name: str) -> list[Constant]:
        return [Constant(value) for value in self.types.get_constants(type_name)[:MAX_CONSTANTS]]

    def _generate_comparisons(self, scope: Scope, focus: tuple[int, ...]) -> Iterator[Comparison]:
        for left in focus:
            others = [v for v in range(len(scope)) if v not in focus or v < left]
            if is_number(scope[left]):
                yield from self.generate_thresholds(scope, left)
                for right in (v for v in others if is_number(scope[v])):
                    yield from (Comparison(op, left, right) for op in ("<", ">", "=:=", "=<", ">="))
            else:
                compatible = [v for v in others if self.types.intersect(scope[v], scope[left])]
                for operand in list[Argument]([*compatible, *self._list_constants(scope[left])]):
                    yield from (Comparison(op, left, operand) for op in ("==", "\\=="))

    def generate_thresholds(self, scope: Scope, variable: int) -> Iterator[Comparison]:
        for value in self.thresholds.get(scope[variable], ()):
            yield from (Comparison(op, variable, Constant(value)) for op in (">=", "<"))

    def _instantiate_arguments(
        self, relation: Relation, scope: Scope, focus: tuple[int, ...]
    ) -> Iterator[tuple[tuple[Argument, ...], Scope]]:
        choices: list[list[Argument]] = []
        for name in relation.types:
            bound = [v for v in range(len(scope)) if focus and self.types.intersect(scope[v], name)]
            choices.append([ANY] if name == NUMBER else [ANY, *bound, *self._list_constants(name)])
        for combination in product(*choices):
            used = [arg for arg in combination if isinstance(arg, int) and arg != ANY]
            if len(set(used)) < len(used) or (focus and not any(v in focus for v in used)):
                continue
            args, new_scope = list(combination), list(scope)
            for position, (arg, name) in enumerate(zip(combination, relation.types, strict=True)):
                if arg == ANY:
                    args[position] = len(new_scope)
                    new_scope += [get_numeric_type(relation, position) if name == NUMBER else name]
                elif isinstance(arg, int):
                    new_scope[arg] = self.types.intersect(new_scope[arg], name) or name
            yield tuple(args), tuple(new_scope)

    def _generate_literals(
        self, relation: Relation, args: tuple[Argument, ...], scope: Scope, new_scope: Scope
    ) -> Iterator[Extension]:
        yield Extension((Atom(relation.name, args),), new_scope)
        anonymised = (ANY if isinstance(arg, int) and arg >= len(scope) else arg for arg in args)
        inner = (Atom(relation.name, tuple(anonymised)),)
        yield Extension((Negation(inner),), scope)
        if self.counts and any(not is_number(name) for name in new_scope[len(scope) :]):
            yield Extension((Count(inner, len(scope)),), (*scope, COUNT))


def get_numeric_type(relation: Relation, position: int) -> str:
    """Return the numeric type of the argument of `relation` at `position`."""
    return f"{NUMBER}:{relation.name}:{position}"

"""(a, s, Q) examples as an ACE dataset, which `rrl fit` reads.

Each state is a model with its dynamic facts and a target fact for each example. Static facts are
written once for each problem, outside the models, with the problem as their first argument.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, count, islice, product
from pathlib import Path

from rrl.core.interfaces import Example
from rrl.core.paths import PathLike
from rrl.engine.prolog import parse_reply_terms
from rrl.logic.errors import RrlError
from rrl.logic.queries import format_spaced
from rrl.logic.signatures import NUMBER, Relation, TypeHierarchy
from rrl.logic.state import State
from rrl.logic.terms import Term, Value, Var, atom, format_term, term
from rrl.storage.files import MAX_FILE_BYTES, check_writable, write_atomically
from rrl.storage.generated import add_stamp, is_replaceable
from rrl.values.background import Background

_MAX_TYPE_DECLARATIONS = 32  # for each relation
_MAX_COUNTED_ARITY = 3


def check_example_paths(path: PathLike, inputs: Iterable[PathLike] = ()) -> tuple[Path, Path]:
    """Return the paths of the examples and the settings. Refuse `inputs` and edited files."""
    if Path(path).suffix.lower() != ".kb":
        raise RrlError("the name of an examples file must end in .kb", path)
    paths, inputs = (Path(path), Path(path).with_suffix(".s")), list(inputs)
    for target in paths:
        check_writable(target, inputs)
        if not is_replaceable(target):
            reason = "this file was edited, or rrl didn't write it"
            raise RrlError(f"{reason}; move it, or give the examples another name", target)
    return paths


def write_examples(
    path: PathLike, examples: Sequence[Example], actions: Sequence[Relation], background: Background
) -> None:
    """Write `examples` of the schemas `actions` to `path`, and their settings beside it."""
    paths = check_example_paths(path)
    if not examples:
        raise RrlError("the Q-tree holds no examples: call learn or update first", path)
    writer = _DatasetWriter(actions, background)
    texts = add_stamp(writer.format_examples(examples)), add_stamp(writer.format_settings())
    if len(texts[0].encode()) > MAX_FILE_BYTES:
        raise RrlError(f"the examples exceed the file size limit, {MAX_FILE_BYTES >> 20} MB", path)
    for target, text in zip(paths, texts, strict=True):
        write_atomically(target, text)


def _allocate_name(text: str, used_names: set[str]) -> str:
    """Return an identifier that resembles `text`, and add it to `used_names`."""
    stem = re.sub(r"\W+", "_", text.replace("*", "any")).strip("_") or "relation"
    candidates = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
    name = next(name for name in candidates if name not in used_names)
    used_names.add(name)
    return name


class _DatasetWriter:
    """The target is q(Problem, Schema, Argument..., Value), for every action schema.

    Schemas share the argument positions of each type. A position that one doesn't use is `none`.
    """

    def __init__(self, actions: Sequence[Relation], background: Background) -> None:
        self.background, self.actions = background, actions
        self.hierarchy: TypeHierarchy = background.domain.signature.types
        self.slots = {(a.name, a.arity): self._list_slots(a) for a in actions}
        self.head = list(dict.fromkeys(*slots for slots in self.slots.values()))
        declared = dict.fromkeys(*r.types for r in [*actions, *background.relations])
        self.object_types = [name for name in declared if name != NUMBER]
        self.type_names = set(declared)
        self.problem_type = _allocate_name("problem", self.type_names)
        self.schema_type = _allocate_name("schema", self.type_names)
        # By name and arity in `background`: the exported relation, and its counts by position.
        self.relations: dict[tuple[str, int], tuple[Relation, dict[int | None, Relation]]] = {}
        self.descriptions: dict[Relation, str] = {}
        self.predicate_names = {"q", "begin", "end"}
        for relation in background.relations:
            self._add_relation(relation)
        self.written_names: set[str] = set()

    @staticmethod
    def _list_slots(action: Relation) -> list[tuple[str, int]]:
        """Identify each argument by its type and the number of earlier arguments of that type."""
        return [(name, action.types[:index].count(name)) for index, name in enumerate(action.types)]

    def _add_relation(self, source: Relation) -> None:
        def declare_relation(name: str, types: Sequence[str], description: str) -> Relation:
            relation = Relation(
                _allocate_name(name, self.predicate_names), (*types,), source.static
            )
            self.descriptions[relation] = description
            return relation

        goal = format_spaced(source.goal(*(Var(f"A{n + 1}") for n in range(source.arity))))
        relation, counts = declare_relation(source.name, source.types, goal), {}
        if 0 < source.arity <= _MAX_COUNTED_ARITY and NUMBER not in source.types:
            name, description = f"count_{relation.name}", f"The number of answers of {goal}"
            counts = dict[int | None, Relation](
                {None: declare_relation(name, [NUMBER], description)}
            )
            for index, type_name in enumerate(source.types if source.arity > 1 else ()):
                text = f"{description}, for each A{index + 1}"
                counts[index] = declare_relation(
                    f"{name}_by_{index + 1}", [type_name, NUMBER], text
                )
        self.relations[source.name, source.arity] = relation, counts

    def format_examples(self, examples: Sequence[Example]) -> str:
        by_state: dict[State, list[Example]] = {}
        for example in examples:
            by_state.setdefault(example.state, []).append(example)
        static_lines, model_lines, problems = list[str](), list[str](), dict[object, Term]()
        for number, (state, state_examples) in enumerate(by_state.items(), 1):
            if state.static_facts not in problems:
                problems[state.static_facts] = key = atom(f"problem{len(problems) + 1}")
                static_lines += self._format_facts(self.background.get_static_facts(state), key)
            model_lines.append(f"\nbegin(model({number})).")
            for _, action, target in state_examples:
                slots = self.slots[action.name, len(action.args)]
                values = dict(zip(slots, action.args, strict=True))
                args = (values.get(slot, "none") for slot in self.head)
                fact = term("q", problems[state.static_facts], action.name, *args, float(target))
                model_lines.append(f"{fact}.  % {action}")
            model_lines += self._format_facts(self.background.get_dynamic_facts(state))
            model_lines.append(f"end(model({number})).")
        header = "% One model for each state. q(Problem, Schema, Argument..., Value) is an example."
        return "\n".join([header, *model_lines, "\n% The problems' static facts.", *static_lines])

    def _format_facts(self, texts: Iterable[str], *problem: Term) -> Iterator[str]:
        """Yield the facts and their counts: static ones of a `problem`, or else dynamic ones."""
        rows: dict[tuple[str, int], list[tuple[Value, ...]]] = {}
        for fact in parse_reply_terms(texts):
            rows.setdefault((fact.name, len(fact.args)), []).append(fact.args)
        for key, (relation, counts) in self.relations.items():
            if relation.static != bool(problem):
                continue
            answers = rows.get(key, [])
            facts = [(relation.name, args) for args in answers]
            for index, counter in counts.items():
                if index is None:
                    facts.append((counter.name, (len(answers),)))
                else:
                    totals = Counter(args[index] for args in answers)
                    facts += [(counter.name, item) for item in totals.items()]
            self.written_names.update(name for name, _ in facts)
            yield from (f"{term(name, *problem, *args)}." for name, args in facts)

    def format_settings(self) -> str:
        """Return the settings for the relations that `format_examples` wrote."""
        head_types = [self.problem_type, self.schema_type, *(name for name, _ in self.head)]
        inputs = ", ".join(f"+({atom(name)})" for name in head_types)  # a type may be an operator
        lines = [
            f"predict(q({inputs}, -value)).",
            "tilde_mode(regression).",
            "typed_language(yes).",
        ]
        numeric_types = [NUMBER] * (NUMBER in head_types)
        for relation, description in self.descriptions.items():
            if relation.name in self.written_names:
                # Each numeric position has its own type, and therefore its own thresholds.
                types = [
                    _allocate_name(relation.name, self.type_names) if name == NUMBER else name
                    for name in relation.types
                ]
                numeric_types += [name for name in types if name not in self.object_types]
                lines += [f"\n% {description}", *self._format_modes(relation, types)]
        lines += ["\n% Comparisons", *self._format_comparisons(numeric_types)]
        return "\n".join(lines)

    def _format_modes(self, relation: Relation, types: Sequence[str]) -> Iterator[str]:
        def format_literal(args: Iterable[str]) -> str:
            return atom(relation.name) + _format_arguments([*key_argument, *args])

        key_type, key_argument = [self.problem_type] * relation.static, ["+P"] * relation.static
        for variant in islice(self._generate_type_variants(types), _MAX_TYPE_DECLARATIONS):
            if names := [*map(atom, [*key_type, *variant])]:
                yield f"type({atom(relation.name)}{_format_arguments(names)})."
        is_numeric = [name == NUMBER for name in relation.types]
        args = [f"{'-' if numeric else '+-'}A{n}" for n, numeric in enumerate(is_numeric, 1)]
        yield f"rmode({format_literal(args)})."
        if args and not any(is_numeric):
            yield f"rmode(\\+ {format_literal(args)})."
        for index, name in enumerate(relation.types):
            if name == NUMBER:
                yield f"rmode(({format_literal(args)}, A{index + 1} >= #))."
                if relation.arity > 1:
                    for operator in ("<", ">"):
                        yield f"rmode(({format_literal(args)}, A{index + 1} {operator} +B))."
            elif constants := self.hierarchy.get_constants(name):
                with_constant = [*args[:index], f"#{format_term(constants)}", *args[index + 1 :]]
                yield f"rmode({format_literal(with_constant)})."

    def _generate_type_variants(self, types: Sequence[str]) -> Iterator[list[str]]:
        """ACE has no subtypes: yield `types`, then its variants with overlapping types."""
        overlapping = [self._list_overlapping_types(name) for name in types]
        indices = [index for index, names in enumerate(overlapping) if names]
        for size in range(len(indices) + 1):
            for changed in combinations(indices, size):
                for names in product(*(overlapping[index] for index in changed)):
                    replacements = dict(zip(changed, names, strict=True))
                    yield [replacements.get(index, name) for index, name in enumerate(types)]

    def _list_overlapping_types(self, name: str) -> list[str]:
        others = (other for other in self.object_types if other != name)
        return [other for other in others if self.hierarchy.intersect(name, other)]

    def _format_comparisons(self, numeric_types: Sequence[str]) -> Iterator[str]:
        def format_declaration(left: str, operator: str, right: str) -> str:
            return f"type({operator}({atom(left)}, {atom(right)}))."

        constants = {name: self.hierarchy.get_constants(name) for name in self.object_types}
        constants[self.schema_type] = [atom(action.name) for action in self.actions]
        yield from (format_declaration(name, "==", name) for name in constants if constants[name])
        yield f"rmode(+X == #{format_term(dict.fromkeys(*names for names in constants.values()))})."
        for name in self.object_types:
            for other in [name, *self._list_overlapping_types(name)]:
                yield format_declaration(name, "=", other)
        if self.object_types:
            yield "rmode(+X = +Y)."
        for name, operator in product(numeric_types, (">=", "<", ">")):
            yield format_declaration(name, operator, name)
        if numeric_types:
            yield "rmode(+X >= #)."


def _format_arguments(args: Sequence[str]) -> str:
    return f"({', '.join(args)})" if args else ""

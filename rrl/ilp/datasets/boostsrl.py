"""The reader of BoostSRL's facts, positive and negative examples, and background file."""

import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

from rrl.core.paths import PathLike
from rrl.ilp.cases import Case, convert_to_value
from rrl.ilp.datasets import grounding
from rrl.ilp.datasets.boostsrl_syntax import BoostSrlParser, Fact, Rule
from rrl.ilp.datasets.dataset import (
    Dataset,
    OptionalPath,
    convert_to_label,
    find_file,
    select_target,
)
from rrl.ilp.modes import ANY_TYPE, Mode, ModeArgument, ModeBias, Pattern, PredicateKey
from rrl.ilp.refinement import MAX_CONSTANTS, Scope
from rrl.logic.errors import RrlError
from rrl.logic.terms import Term, Value, atom, term

MAX_IMBALANCE = 10.0
_FACTS_SUFFIX = "_facts.txt"

type _Arguments = tuple[Value, ...]
type _Examples = list[tuple[_Arguments, Any]]  # arguments and label


class _Split:
    """The parsed files of a training set or, with `training`, of its test set."""

    def __init__(self, data: PathLike, modes: OptionalPath, training: _Split | None = None) -> None:
        self.facts_path, self.is_test = _find_facts_file(data), training is not None
        prefix = str(self.facts_path)[: -len(_FACTS_SUFFIX)]
        self.positives_path, self.negatives_path = (
            find_file(path) or Path(path) for path in (f"{prefix}_pos.txt", f"{prefix}_neg.txt")
        )
        parents = self.facts_path.absolute().parents[:3]
        defaults = (find_file(parent / "background.txt") for parent in parents)
        default = training.modes_path if training else next(filter(None, defaults), None)
        self.modes_path: OptionalPath = modes or find_file(f"{prefix}_bk.txt") or default
        parser = BoostSrlParser(training.parser.spellings if training else {})
        self.parser: BoostSrlParser = parser
        self.facts = parser.read_file(self.modes_path, True) if self.modes_path else []
        self.facts += parser.read_file(self.facts_path)
        self.positives = parser.read_file(self.positives_path)
        has_negatives = self.negatives_path.exists()
        self.negatives = parser.read_file(self.negatives_path) if has_negatives else []


class _Task:
    """The target, its encoding as examples, and the modes, all determined by the training set.

    `classes` maps the position of each class argument to its values. If `label_position` is not
    None, that argument is the label. Otherwise the label is a truth value or a number.
    """

    def __init__(self, training: _Split, target: str | None) -> None:
        if not training.positives:
            message = "the dataset is empty: it has no positive examples"
            raise RrlError(message, training.positives_path, 1)
        keys = [*dict.fromkeys(fact.key for fact in training.positives)]
        self.key = select_target(keys, target, training.positives_path, 1)
        declared = [(_get_pattern(mode), mode) for mode in training.parser.modes]
        self._known_keys = {*keys, *(pattern.key for pattern, _ in declared)}
        self.modes = [mode for pattern, mode in declared if pattern.key != self.key]
        heads = [pattern for pattern, _ in declared if pattern.key == self.key]
        if not heads and training.modes_path is None:
            message = "can't find the modes file; specify it with --settings"
            raise RrlError(message, training.facts_path)
        if not heads:
            message = "the target is missing: {}/{} has no mode".format(*self.key)
            raise RrlError(message, training.modes_path, 1)
        self.types = _get_types(heads[0])
        positives, negatives = self._select(training.positives), self._select(training.negatives)
        self.regression = positives[0].value is not None
        self.classes = self._find_classes(heads, positives, negatives)
        self.label_position = self._find_label_position(positives, negatives)
        if not (self.regression or negatives or self.classes):
            raise RrlError("the dataset has no negative examples", training.negatives_path, 1)
        self._is_closed_world = not negatives

    def _select(self, facts: list[Fact]) -> list[Fact]:
        """Return the examples of the target, skipping those of other declared predicates."""
        for fact in facts:
            if fact.key not in self._known_keys:
                raise RrlError("expected an example of {}/{}".format(*self.key), *fact.location)
        return [fact for fact in facts if fact.key == self.key]

    def _is_input(self, type_name: str) -> bool:
        arguments = (*_get_pattern(mode).arguments for mode in self.modes)
        return any(arg.type == type_name and "+" in arg.sign for arg in arguments)

    def _find_classes(
        self, heads: list[Pattern], positives: list[Fact], negatives: list[Fact]
    ) -> dict[int, _Arguments]:
        """A class argument is marked `#`, or has a few values and is not the input of any mode.

        Many values that modes can relate to other objects are not classes, even if marked `#`.
        """
        classes, examples = {}, positives + negatives
        needs_classes = not (negatives or self.regression)
        for position, name in enumerate(self.types if len(self.types) > 1 else ()):
            signs = {head.arguments[position].sign for head in heads}
            values = tuple(dict.fromkeys(fact.args[position] for fact in examples))
            evidence = ["#" in signs, len(values) <= MAX_CONSTANTS, not self._is_input(name)]
            if sum(evidence) >= 2 or (needs_classes and ("#" in signs or "+" not in signs)):
                classes[position] = values
        return classes

    def _find_label_position(self, positives: list[Fact], negatives: list[Fact]) -> int | None:
        """Return the position of the class argument if every key has exactly one class."""
        if self.regression or len(self.classes) != 1:
            return None
        (position,) = self.classes
        keys = {_remove_item(fact.args, position) for fact in positives}
        is_functional = len(keys) == len({fact.args for fact in positives})
        is_total = all(_remove_item(fact.args, position) in keys for fact in negatives)
        is_relational = bool(negatives) and self._is_input(self.types[position])
        return position if is_functional and is_total and not is_relational else None

    def list_examples(self, split: _Split) -> _Examples:
        positives, negatives = self._select(split.positives), self._select(split.negatives)
        if self.regression:
            return [(fact.args, _parse_number(fact)) for fact in positives]
        if mixed := next((fact for fact in positives + negatives if fact.value is not None), None):
            raise RrlError("regressionExample is mixed with class examples", *mixed.location)
        if (position := self.label_position) is not None:
            examples: _Examples = [
                (_remove_item(fact.args, position), convert_to_label(fact.args[position]))
                for fact in positives
            ]
            labelled = {args for args, _ in examples}
            keys = dict.fromkeys(_remove_item(fact.args, position) for fact in negatives)
            return examples + [(key, None) for key in keys if key not in labelled]
        true, false = ([fact.args for fact in facts] for facts in (positives, negatives))
        if self._is_closed_world and not false:
            false = self._list_complement(true)
        return [(args, True) for args in true] + [(args, False) for args in false]

    def _list_complement(self, positives: list[_Arguments]) -> list[_Arguments]:
        """Return the keys of `positives` with each combination of classes that they don't list."""
        rows = dict.fromkeys(
            tuple(self.classes.get(p, (arg,)) for p, arg in enumerate(args)) for args in positives
        )
        listed = set(positives)
        return [args for row in rows for args in product(*row) if args not in listed]

    def build_bias(self, modes: list[Mode]) -> ModeBias:
        """A class argument in the head is tested alone and in conjunction with each mode."""
        types, head, extended = _collect_types(modes), self.types, list(modes)
        if self.label_position is not None:
            return ModeBias(_remove_item(head, self.label_position), modes, types, lookahead=1)
        for position, values in self.classes.items():
            operands = ModeArgument("+", type=head[position]), ModeArgument("#", values=values)
            equality = Pattern("==", operands)
            extended.append(Mode((equality,), modes[0].location))
            extended += [mode._replace(patterns=(equality, *mode.patterns)) for mode in modes]
        return ModeBias(head, extended, types, lookahead=1)


def read_boostsrl(
    data: PathLike, modes: OptionalPath, trained_on: OptionalPath, target: str | None
) -> Dataset:
    """`data` is NAME_facts.txt or its directory, which also has NAME_pos.txt and NAME_neg.txt.

    `modes` defaults to NAME_bk.txt in that directory, or else to the nearest background.txt.
    """
    training = _Split(trained_on or data, modes)
    task, split = _Task(training, target), _Split(data, modes, training) if trained_on else training
    if not (examples := task.list_examples(split)):
        raise RrlError("the dataset is empty: it has no examples", split.positives_path, 1)
    # A fact of the target would reveal labels to the rules.
    facts = [fact for fact in split.facts if fact.key != task.key]
    background, seconds = [term(fact.name, *fact.args) for fact in facts], 0.0
    if rules := _select_rules(split.parser.rules, task.modes):
        background, seconds = _apply_rules(rules, background, task, split)
    parser, defined = training.parser, {fact.key for fact in training.facts}
    derived, usable, ignored = {rule.names[0] for rule in parser.rules}, [], parser.ignored
    for mode in task.modes:
        name, arity = _get_pattern(mode).key
        if (name, arity) in defined or name.lower() in derived:
            usable.append(mode)
        elif (name.lower(), arity) not in parser.optional_keys:
            ignored.append(f"mode {name}/{arity} (no facts)")
    if not usable:
        message = "no mode's predicate has facts or rules, so there are no candidate tests"
        raise RrlError(message, training.modes_path or training.facts_path, 1)
    is_binary = not task.regression and task.label_position is None
    return Dataset(
        name=task.key[0],
        X=[Case(args) for args, _ in examples],
        y=[label for _, label in examples],
        background=[*background],
        modes=task.build_bias(usable),
        regression=task.regression,
        parameters={"max_imbalance": MAX_IMBALANCE} if is_binary else {},
        ignored=[*dict.fromkeys(ignored)],
        files=split.parser.files,
        rule_seconds=seconds,
    )


def is_boostsrl(data: PathLike) -> bool:
    return Path(data).is_dir() or _is_facts_file(Path(data))


def _is_facts_file(path: Path) -> bool:
    return path.name.lower().endswith(_FACTS_SUFFIX) and not path.name.startswith("._")


def _find_facts_file(data: PathLike) -> Path:
    paths = [*filter(_is_facts_file, Path(data).glob("*"))] if Path(data).is_dir() else [Path(data)]
    if len(paths) != 1:
        raise RrlError(f"expected one NAME_facts.txt in this directory, not {len(paths)}", data)
    return paths[0]


def _get_pattern(mode: Mode) -> Pattern:
    (pattern,) = mode.patterns
    assert isinstance(pattern, Pattern)
    return pattern


def _get_types(pattern: Pattern) -> Scope:
    return tuple(argument.type or ANY_TYPE for argument in pattern.arguments)


def _collect_types(modes: Sequence[Mode]) -> grounding.Declarations:
    return {pattern.key: [_get_types(pattern)] for pattern in map(_get_pattern, reversed(modes))}


def _remove_item[T](items: tuple[T, ...], position: int) -> tuple[T, ...]:
    return items[:position] + items[position + 1 :]


def _parse_number(example: Fact) -> float:
    if example.value is None:
        message = "the target is missing: expected regressionExample(Fact, Y)"
        raise RrlError(message, *example.location)
    value = convert_to_value(example.value)
    if isinstance(value, Term) or not math.isfinite(value):
        message = f"regression needs a number as its target, not {example.value}"
        raise RrlError(message, *example.location)
    return value


def _select_rules(rules: list[Rule], modes: list[Mode]) -> list[Rule]:
    """Return the rules that the predicates of `modes` depend on."""
    names, selected = {_get_pattern(mode).name.lower() for mode in modes}, list[Rule]()
    while len(reachable := [rule for rule in rules if rule.names[0] in names]) > len(selected):
        selected = reachable
        names.update(*(rule.names for rule in selected))
    return selected


def _apply_rules(
    rules: list[Rule], facts: list[Term], task: _Task, split: _Split
) -> tuple[list[Term], float]:
    """Return the facts of the modes' predicates, derived ones included, and the rules' seconds."""
    parser = split.parser
    keys: list[PredicateKey] = [task.key, *(_get_pattern(mode).key for mode in task.modes)]
    keys += [(parser.spellings.get(name, name), arity) for name, arity in parser.optional_keys]
    clauses = [f":- dynamic(({atom(name)})/{arity})" for name, arity in keys]
    # The examples supply input values to rules, under a name that no rule can refer to.
    examples = [fact.args for fact in split.positives + split.negatives if fact.key == task.key]
    clauses += [*facts, *(term("$example", *args) for args in examples)]
    data = grounding.build_source(split.facts_path, "".join(f"{text} .\n" for text in clauses))
    sources = [
        term("boostsrl", grounding.build_source(path, "\n" * (line - 1) + text))
        for _, text, (path, line) in rules
    ]
    # A training file, even an empty one, lets rules call predicates that have no facts in `data`.
    training = [grounding.build_source(split.facts_path, "")] if split.is_test else []
    target = grounding.build_target(("$example", task.key[1]), dict(enumerate(task.types)))
    files, types = term("files", data, sources, training), _collect_types(task.modes)
    rows = grounding.request_examples(files, [target], task.modes, types, {})
    texts = [*rows["shared"][0], *(text for _, *unit in rows["unit"] for text in unit)]
    return [*map(Term, dict.fromkeys(texts))], float(rows["seconds"][0][0])

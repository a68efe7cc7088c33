"""The reader of ACE's two dataset formats: models, or keys into one knowledge base."""

import math
import sys
from itertools import chain
from pathlib import Path
from typing import Any

from rrl.core.paths import PathLike
from rrl.engine.prolog import parse_reply_term
from rrl.ilp.cases import Case
from rrl.ilp.datasets import grounding
from rrl.ilp.datasets.ace_settings import AceSettings
from rrl.ilp.datasets.dataset import Dataset, OptionalPath, convert_to_label, find_file
from rrl.ilp.modes import ANY_TYPE, COMPARISONS, ModeBias, PredicateKey, flatten_patterns
from rrl.logic.errors import RrlError
from rrl.logic.terms import Var, atom, format_term, term
from rrl.storage.files import read_text

_KEY_PLACEHOLDER = atom("own__key")  # replaces an example's key in the facts of that example

type _Location = tuple[str, int]  # file and line


def read_ace(
    data: PathLike,
    settings: OptionalPath,
    background: OptionalPath,
    trained_on: OptionalPath,
    target: str | None,
) -> Dataset:
    """Read `data`. The other files default to its name with `.s` and, if that exists, `.bg`.

    With `trained_on`, `data` is a test set: targets may be missing, and if it lists only targets,
    their facts are those of the training file.
    """
    base_path = Path(trained_on or data)
    background = background or find_file(base_path.with_suffix(".bg"))
    default_settings = base_path.with_suffix(".s")
    config = AceSettings(settings or find_file(default_settings) or default_settings, target)
    sources = [[data], [background] if background else [], [trained_on] if trained_on else []]
    rows = _request_examples(sources, config)
    clauses = int(rows["clauses"][0][0])
    if not rows["example"]:
        if config.target is None or not clauses:
            hint = ": with classes([...]), each is a begin(model(...))" if clauses else ""
            raise RrlError(f"the dataset is empty: it has no examples{hint}", data, 1)
        missing = f"the target {config.target[0]}/{config.target[1]} is not in {data}"
        raise RrlError(f"{missing} or its background", config.path, config.target_line)
    if not trained_on:
        _check_mode_predicates(config, rows["unknown"])
    return _build_dataset(config, rows, [config.path, *chain(*sources)], is_test=bool(trained_on))


def _find_key_positions(settings: AceSettings) -> dict[PredicateKey, int]:
    """Return each relation's key position, or {} if a test could access another key's facts."""
    head, positions = list(settings.inputs.values()), dict[PredicateKey, int]()
    if not head or head[0] in head[1:] or ANY_TYPE in head:
        return {}
    for key, patterns in grounding.collect_patterns(settings.all_modes).items():
        types = grounding.get_argument_types(settings.types, key)
        matching = [position for position, name in enumerate(types) if name == head[0]]
        is_input = all(pattern.arguments[p].sign == "+" for p in matching for pattern in patterns)
        if len(matching) > 1 or not is_input or (ANY_TYPE in types and key not in settings.types):
            return {}
        if matching:
            positions[key] = matching[0]
    return positions


def _request_examples(sources: list[list[PathLike]], settings: AceSettings) -> dict[str, list[Any]]:
    """Have Prolog evaluate the data, background and training `sources`; return its rows by tag."""
    targets = [term("target", label, []) for label in settings.classes]
    if settings.target:
        targets = [grounding.build_target(settings.target, settings.inputs)]
    data, background, training = (
        [grounding.build_source(path, read_text(path)) for path in paths] for paths in sources
    )
    files, keys = term("files", *data, background, training), _find_key_positions(settings)
    return grounding.request_examples(files, targets, settings.all_modes, settings.types, keys)


def _check_mode_predicates(settings: AceSettings, rows: list[Any]) -> None:
    unknown = {(parse_reply_term(name).name, int(arity)) for name, arity in rows}
    for mode in settings.all_modes:
        for name, arity in (p.key for p in flatten_patterns(mode.patterns) if p.key in unknown):
            kind = "root query" if mode is settings.root else "mode"
            message = f"this {kind} uses {name}/{arity}, which is not in the data or the background"
            raise RrlError(message, mode.location)


def _build_dataset(
    settings: AceSettings, rows: dict[str, list[Any]], files: list[PathLike], is_test: bool
) -> Dataset:
    units = {name: [*map(sys.intern, facts)] for name, *facts in rows["unit"]}
    cases, labels, model_classes = [], [], dict[str, str]()
    for unit, file, line, *target_texts in rows["example"]:
        location = parse_reply_term(file).name, int(line)
        if not target_texts and (settings.inputs or not is_test):
            expected = "/".join(map(str, settings.target or ())) or format_term(settings.classes)
            raise RrlError(f"the target is missing: this model has no {expected}", *location)
        target = parse_reply_term(target_texts[0]) if target_texts else None
        if settings.target is None and model_classes.setdefault(unit, str(target)) != str(target):
            raise RrlError(f"this model is both {model_classes[unit]} and {target}", *location)
        args = [target.args[position] for position in settings.inputs] if target else []
        if any(isinstance(arg, Var) for arg in args):
            raise RrlError("an example's keys can't be variables", *location)
        head = (_KEY_PLACEHOLDER, *args[1:]) if rows["keyed"] else tuple(args)
        cases.append(Case(head, units[unit]))
        outputs = [target.args[p] for p in settings.outputs] if target else []
        labels.append(([target] if target and not settings.target else outputs, location))
    regression = settings.regression
    has_floats = any(isinstance(value, float) for values, _ in labels for value in values)
    if regression is None:
        regression = not settings.classes and has_floats
    y = [_convert_label(settings, regression, is_test, *label) for label in labels]
    aliases = [[parse_reply_term(text).name for text in row] for row in rows["alias"]]
    comparisons = COMPARISONS | {name: COMPARISONS[operator] for name, operator in aliases}
    modes = ModeBias(
        tuple(settings.inputs.values()),
        settings.modes,
        settings.types,
        comparisons,
        max_lookahead=settings.max_lookahead,
        lookahead=settings.exhaustive_lookahead,
        root=settings.root,
    )
    parameters = {"criterion": "gain_ratio", "pruning": "errors"} | settings.parameters
    if regression:
        parameters = {k: v for k, v in parameters.items() if k not in ("criterion", "confidence")}
        parameters["pruning"] = parameters["pruning"] and "evidence"
    name = settings.target[0] if settings.target else "class"
    shared, seconds, ignored = rows["shared"][0], float(rows["seconds"][0][0]), settings.ignored
    return Dataset(name, cases, y, shared, modes, regression, parameters, ignored, files, seconds)


def _convert_label(
    settings: AceSettings, regression: bool, is_test: bool, values: list[Any], location: _Location
) -> Any:
    if not values or any(isinstance(value, Var) or value == "'?'" for value in values):
        if is_test:
            return None
        raise RrlError("the target is missing from this example", *location)
    if regression:
        for value in values:
            if isinstance(value, str) or not abs(value) < math.sqrt(sys.float_info.max) / 1e9:
                raise RrlError(f"regression needs a number as its target, not {value}", *location)
        return values[0] if len(values) == 1 else values
    if len(values) > 1:
        raise RrlError("only regression has several outputs", settings.path, settings.target_line)
    if settings.classes and values[0] not in settings.classes:
        raise RrlError(f"{values[0]} is not in classes({format_term(settings.classes)})", *location)
    return convert_to_label(values[0])

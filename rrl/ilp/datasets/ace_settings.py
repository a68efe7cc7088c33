"""ACE's settings file: the target, the modes, the types and the tree's hyperparameters."""

from typing import Any

from rrl.core.paths import PathLike
from rrl.engine.bridge import send_request
from rrl.engine.prolog import parse_reply_term, quote_source
from rrl.ilp.datasets.dataset import select_target
from rrl.ilp.modes import (
    ANY_TYPE,
    Mode,
    ModeArgument,
    NegatedPattern,
    Pattern,
    Patterns,
    flatten_patterns,
)
from rrl.ilp.refinement import Scope
from rrl.logic.errors import RrlError
from rrl.logic.terms import LIST, Term, Value, atom
from rrl.storage.files import read_text

MAX_MODE_ARGUMENTS = 100
_MAX_MODE_SUBTERMS = 4000
_SIGNS: dict[str, Any] = {"+": "+", "-": "-", "+-": "+-", "\\": "-"}
_CHOICES: dict[str, tuple[str, dict[str, Any]]] = {
    "heuristic": ("criterion", {"gain": "entropy", "gainratio": "gain_ratio", "gini": "gini"}),
    "pruning": ("pruning", {"none": None, "c45": "errors"}),
    "stopping_criterion": ("significance", {"mincases": 1.0}),
}
# These state what rrl does in any case. The format of `load` is detected from the data.
_REDUNDANT_SETTINGS = {"heuristic(eucl)", "stopping_criterion(ftest)", "root(true)"}
_SUPPORTED_SETTINGS = {
    *("predict", "euclid", "classes", "tilde_mode", "typed_language", "type", "rmode", "warmode"),
    *("root", "lookahead", "auto_lookahead", "max_lookahead", "exhaustive_lookahead", "ftest"),
    *("minimal_cases", "max_depth", "tilde_max_depth", "confidence_level", *_CHOICES),
}
# Settings that change ACE's tree and have no equivalent, with the values that disable them.
_UNSUPPORTED_SETTINGS: dict[str, tuple[Any, ...]] = {
    "accuracy": (1,),
    "complexity_penalty": (1,),
    "random_validation_set": (0,),
    "sampling_strategy": ("none",),
    **dict.fromkeys(("multiscore", "default_preprocessing", "expert_implicit_language"), ("off",)),
    "leave_out": ("false", "fail"),
    **dict.fromkeys(("constraint", "weight", "include", "consult"), ()),
}


def _decompose(value: Value) -> tuple[str, tuple[Any, ...]]:
    """Return the functor name and arguments of `value`; a number has neither."""
    return (value.name, value.args) if isinstance(value, Term) else ("", ())


def _is_variable(value: Value) -> bool:
    return _decompose(value)[0] == "$variable" and len(_decompose(value)[1]) == 1


def _has_variable(value: Value) -> bool:
    return _is_variable(value) or any(map(_has_variable, _decompose(value)[1]))


class AceSettings:
    """`inputs` maps each `+` position of `target` to its type; `outputs` has the `-` positions."""

    def __init__(self, path: PathLike, target: str | None = None) -> None:
        self.path, self.line, self.target_line = path, 1, 1
        self.target: tuple[str, int] | None = None
        self.inputs: dict[int, str] = {}
        self.outputs: list[int] = []
        self.classes: list[Term] = []
        self.regression: bool | None = None
        self.typed, self.max_lookahead, self.exhaustive_lookahead = False, 1, 0
        self.types: dict[tuple[str, int], list[Scope]] = {}
        self.modes: list[Mode] = []
        self.root: Mode | None = None
        self.parameters: dict[str, Any] = {}
        self.ignored: list[str] = []
        request = f"data(settings({atom(str(path))},{quote_source(read_text(path), path)}))"
        rows = [(int(line), parse_reply_term(text)) for line, text in send_request(request)]
        targets = {key: line for line, setting in rows if (key := _get_target_key(setting))}
        keys = [*targets] or [("class", 1)]
        selected = select_target(keys, target, path, max(targets.values(), default=1))
        # The root query and automatic lookahead depend on the other settings, so they come last.
        rows.sort(key=lambda row: _decompose(row[1])[0] in ("root", "auto_lookahead"))
        for self.line, setting in rows:
            is_redundant = setting in _REDUNDANT_SETTINGS or _decompose(setting)[0] == "load"
            try:
                if not is_redundant and _get_target_key(setting) in (None, selected):
                    self._apply_setting(*_decompose(setting))
            except RrlError as error:
                raise RrlError(str(error), path, self.line) from None
        self.inputs = self._get_input_types()
        if not self.typed:
            self.types = {}
        location = path, self.line
        if self.target is None and not self.classes:
            raise RrlError("the target is missing: add predict(...) or classes([...])", *location)
        if self.target is None and self.regression:
            raise RrlError("the target is missing: regression needs predict(...)", *location)
        if all(mode.trigger for mode in self.modes):
            raise RrlError("there is no rmode(...), so there are no candidate tests", *location)

    @property
    def all_modes(self) -> list[Mode]:
        return [*self.modes, self.root] if self.root else self.modes

    def _get_input_types(self) -> dict[int, str]:
        """Return the types in `predict`, or where it has none, in the target's `type` setting."""
        if not self.typed:
            return dict.fromkeys(self.inputs, ANY_TYPE)
        declared = self.types.get(self.target) if self.target else None
        return {
            p: declared[0][p] if declared and name == ANY_TYPE else name
            for p, name in self.inputs.items()
        }

    def _apply_setting(self, name: str, args: tuple[Any, ...]) -> None:
        match name, args:
            case "predict", [Term() as target]:
                self.target, self.target_line = (target.name, len(target.args)), self.line
                marks = [(sign, len(types) == 1) for sign, types in map(_decompose, target.args)]
                self.outputs = [p for p, mark in enumerate(marks) if mark == ("-", True)]
                inputs = [p for p, mark in enumerate(marks) if mark == ("+", True)]
                self.inputs = {p: _get_type_name(*_decompose(target.args[p])[1]) for p in inputs}
                if not self.outputs:
                    raise RrlError("the target is missing: mark the argument to predict with -")
            case "euclid", [Term() as target, output] if output in target.args:
                self.target, self.target_line = (target.name, len(target.args)), self.line
                self.outputs = sorted({*self.outputs, target.args.index(output)})
            case "classes", [Term() as classes] if classes.name == LIST:
                self.classes = list(_decompose(classes)[1])
            case "tilde_mode", [task]:
                self.regression = _parse_flag(name, task, {"classify": False, "regression": True})
            case "typed_language", [choice]:
                self.typed = _parse_flag(name, choice, {"yes": True, "no": False})
            case "type", [Term() as declared]:
                types = tuple(map(_get_type_name, declared.args))
                self.types.setdefault((declared.name, len(types)), []).append(types)
            case "rmode", [Term(name=":", args=[limit, literals])]:
                self._add_mode(literals, _parse_integer(name, limit, 0))
            case "rmode", [literals]:
                self._add_mode(literals, None)
            case "warmode", [Term() as literal]:
                types = tuple(
                    _get_type_name(*_decompose(arg)[1][:1] or [0]) for arg in literal.args
                )
                declarations = self.types.setdefault((literal.name, len(types)), [])
                declarations += [types] * (types not in declarations)
                self.typed = True
                self._add_mode(literal, None)
            case "root", [literals] if self.root is None:
                self._set_root(_parse_patterns(literals, {}))
            case "lookahead", [trigger, literals]:
                self._add_mode(literals, None, *_parse_trigger(trigger))
            case "auto_lookahead", [trigger, Term() as variables] if variables.name == LIST:
                self._add_automatic_lookahead(_parse_trigger(trigger), variables.args)
            case "exhaustive_lookahead", [depth]:
                self.exhaustive_lookahead = _parse_integer(name, depth, 0)
            case "max_lookahead", [depth]:
                self.max_lookahead = _parse_integer(name, depth, 0)
            case "ftest", [int() | float() as level] if 0 < level <= 1:
                self.parameters["significance"] = level
            case "confidence_level", [int() | float() as level] if 0 < level <= 1:
                self.parameters["confidence"] = level
            case "minimal_cases", [count]:
                self.parameters["min_leaf"] = _parse_integer(name, count, 1)
            case "max_depth" | "tilde_max_depth", [depth]:
                self.parameters["max_depth"] = _parse_integer(name, depth, 0)
            case _, [choice] if choice in _CHOICES.get(name, ("", ()))[1]:
                self.parameters[_CHOICES[name][0]] = _CHOICES[name][1][choice]
            case _, [choice] if name in _CHOICES:
                raise RrlError(f"{name} must be {' or '.join(_CHOICES[name][1])}, not {choice}")
            case _ if name in _SUPPORTED_SETTINGS:
                raise RrlError(f"can't read this {name} setting")
            case ":-", [Term() as head, _] if head.name in _SUPPORTED_SETTINGS:
                raise RrlError(f"{head.name} settings must be facts, not rules")
            case ":-", [Term() as head, *_] if head.name in (*_UNSUPPORTED_SETTINGS, LIST):
                self._apply_setting("consult" if head.name == LIST else head.name, ())
            case _ if name in _UNSUPPORTED_SETTINGS and not (
                len(args) == 1 and args[0] in _UNSUPPORTED_SETTINGS[name]
            ):
                raise RrlError(f"this {name} setting would change the tree, and is not supported")
            case _ if name not in self.ignored:
                self.ignored.append(name)

    def _set_root(self, patterns: Patterns) -> None:
        """Store the root query as a mode whose trigger names the example's arguments."""
        heads = [p for p in patterns if isinstance(p, Pattern) and p.key == self.target]
        body = tuple(p for p in patterns if p not in heads)
        variables = {  # with their types
            argument.name: types[position]
            for pattern in flatten_patterns(body)
            for types in self.types.get(pattern.key, [(ANY_TYPE,) * pattern.key[1]])
            for position, argument in enumerate(pattern.arguments)
            if argument.name is not None
        }
        if heads:
            keys = [heads[0].arguments[position].name for position in self.inputs]
            if any(heads[0].arguments[position].name in variables for position in self.outputs):
                raise RrlError("the root query may not test the argument to predict")
        else:
            by_type = {name: variable for variable, name in reversed(variables.items())}
            by_type.pop(ANY_TYPE, None)
            keys = [by_type.get(name) for name in self._get_input_types().values()]
        names = [key for key in keys if key is not None]
        if len(heads) > 1 or len(set(names)) < (
            len(keys) if heads else max(len(names), len(keys[:1]))
        ):
            raise RrlError("the root query must have the target once, with a variable for each key")
        trigger = Pattern("target", tuple(ModeArgument("+", key) for key in keys))
        self.root = Mode(body, f"{self.path}:{self.line}", trigger=(trigger,))

    def _add_automatic_lookahead(self, trigger: list[Pattern], variables: tuple[Any, ...]) -> None:
        """Let each rmode follow `trigger` if it uses one of the trigger's `variables`."""

        def rename_variables(pattern: Pattern) -> Pattern:
            arguments = (a._replace(name=a.name and (a.name,)) for a in pattern.arguments)
            return Pattern(pattern.name, tuple(arguments))

        # Variables are numbered within each setting, so the trigger's would clash with a mode's.
        renamed, links = tuple(map(rename_variables, trigger)), tuple((v,) for v in variables)
        rmodes = [mode for mode in self.modes if not mode.trigger and mode.limit != 0 and links]
        self.modes += [mode._replace(trigger=renamed, links=links) for mode in rmodes]

    def _add_mode(self, literals: Value, limit: int | None, *trigger: Pattern) -> None:
        if sum(map(str(literals).count, ",(")) > _MAX_MODE_SUBTERMS:
            raise RrlError(f"a mode may have at most {_MAX_MODE_SUBTERMS:,} subterms")
        patterns = tuple(_parse_patterns(literals, {}))
        self.modes.append(Mode(patterns, f"{self.path}:{self.line}", limit, trigger))


def _get_target_key(setting: Value) -> tuple[str, int] | None:
    match _decompose(setting):
        case "predict" | "euclid", [Term() as target, *_]:
            return target.name, len(target.args)
    return None


def _parse_trigger(literals: Value) -> list[Pattern]:
    if patterns := [p for p in _parse_patterns(literals, {}) if isinstance(p, Pattern)]:
        return patterns
    raise RrlError("a lookahead's first argument must have a positive literal")


def _parse_flag(name: str, value: Value, options: dict[Any, bool]) -> bool:
    if value not in options:
        raise RrlError(f"{name} must be {' or '.join(options)}, not {value}")
    return options[value]


def _parse_integer(name: str, value: Value, minimum: int) -> int:
    if not isinstance(value, int | float) or not minimum <= value < 1e9 or value != int(value):
        raise RrlError(f"{name} must be an integer of at least {minimum}, not {value}")
    return int(value)


def _parse_patterns(goal: Value, constants: dict[Value, Any]) -> Patterns:
    if not isinstance(goal, Term) or _is_variable(goal) or goal.name in (LIST, ";", "->"):
        raise RrlError("a mode must be a literal, or a conjunction or negation of literals")
    match _decompose(goal):
        case ",", [left, right]:
            return _parse_patterns(left, constants) + _parse_patterns(right, constants)
        case "\\+" | "not", [inner]:
            return (NegatedPattern(_parse_patterns(inner, constants)),)
        case "#", [generator, literals]:
            return _parse_patterns(literals, constants | _parse_generator(generator))
    if len(goal.args) > MAX_MODE_ARGUMENTS:
        raise RrlError(f"a mode may have at most {MAX_MODE_ARGUMENTS} arguments")
    return (Pattern(goal.name, tuple(_parse_argument(arg, constants) for arg in goal.args)),)


def _parse_generator(generator: Value) -> dict[Value, Any]:
    """Map each C of `N*M*C: Goal` to the items of a `member` list, or to () for the data's."""
    match _decompose(generator):
        case "*", [_, right]:  # `:` binds tighter than `*`
            return _parse_generator(right)
        case ":", [variable, goal]:
            name, args = _decompose(goal)
            is_listed = name == "member" and args[:-1] == (variable,)
            variables = [variable] if _is_variable(variable) else _decompose(variable)[1]
            return dict.fromkeys(variables, _decompose(args[1])[1] if is_listed else ())
    raise RrlError("expected #(N*M*Variable: Goal, Literals)")


def _parse_argument(arg: Value, constants: dict[Value, Any]) -> ModeArgument:
    name, args = _decompose(arg)
    if _is_variable(arg):
        return ModeArgument("#" if arg in constants else "-", arg, constants.get(arg, ()))
    if arg == "'#'" or (name == "#" and len(args) == 1):
        functor, items = _decompose(args[0]) if args else ("", ())
        return ModeArgument("#", None, items if functor == LIST else ())
    if name in _SIGNS and len(args) <= 1:
        return ModeArgument(_SIGNS[name], args[0] if args and _is_variable(args[0]) else None)
    if _has_variable(arg):
        raise RrlError("a mode's arguments must be variables or constants, not structures")
    return ModeArgument("#", None, (arg,))


def _get_type_name(declared: Value) -> str:
    return declared.name if isinstance(declared, Term) and not declared.args else ANY_TYPE

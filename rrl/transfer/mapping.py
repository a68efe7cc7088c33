"""Inter-task mappings (Taylor, Stone and Liu, 2007), from a target task onto a source task.

A mapping's Prolog clauses are loaded in the same sandbox as a policy's.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, Self

from rrl.core.paths import PathLike
from rrl.engine.prolog import read_terms
from rrl.logic.clauses import format_clause
from rrl.logic.errors import RrlError
from rrl.logic.terms import Term, Value, Var, atom, parse_value
from rrl.policies.program import Program
from rrl.skills.mapping import Mapping
from rrl.storage.files import read_text, write_atomically
from rrl.storage.schema import checkpointed
from rrl.transfer.tasks import Task, TaskLike, get_task, make_mismatch_error
from rrl.worlds.domain import Domain

_HEADER = "rrl_format(mapping, 1).\n"
_KINDS = {"variable_map": "variable", "action_map": "action"}


@checkpointed("task_mapping", "target source variables actions images indices action_indices")
class TaskMapping(Mapping):
    """A partial map from the target's variables and actions to the source's.

    If several target variables map to the same source variable, `state` reads the one with the
    same name, or else the first of them in `variables`.
    """

    def __init__(
        self, target: TaskLike, source: TaskLike, variables: dict[str, str], actions: dict[Any, Any]
    ) -> None:
        self.target, self.source = target, source = get_task(target), get_task(source)
        for kind, pairs in (("variable", variables), ("action", actions)):
            target.require_names(kind, pairs)
            source.require_names(kind, pairs.values())
        self.variables, self.actions = dict(variables), dict(actions)
        if missing := [name for name in source.variables if name not in variables.values()]:
            reason = f"nothing maps to its variable {', '.join(missing)}"
            raise make_mismatch_error(source, target, reason)
        if not actions:
            raise make_mismatch_error(source, target, "nothing maps to any of its actions")
        # For each target variable, the index of its source variable; None if it is unmapped.
        image_indices = {name: source.variables.index(image) for name, image in variables.items()}
        self.images = [image_indices.get(name) for name in target.variables]
        # For each source variable, the index of the target variable that supplies its value.
        self.indices = [indices[0] for indices in self.get_substitutions()]
        # The same, for each action that reads other target variables than those.
        by_action = {a: [indices[0] for indices in self.get_substitutions(a)] for a in actions}
        self.action_indices = {a: row for a, row in by_action.items() if row != self.indices}

    def get_substitutions(self, action: Any = None) -> list[list[int]]:
        """Return, for each source variable, the indices of its preferred target variables.

        Among its preimages, these are the ones that name an object of `action`, as `dist(k1,k4)`
        does for `pass(k4)`; or else the one with the same name; or else all.
        """
        objects, substitutions = _get_objects(action), []
        for name in self.source.variables:
            preimages = [variable for variable, image in self.variables.items() if image == name]
            related = [variable for variable in preimages if objects & _get_objects(variable)]
            preferred = related or ([name] if name in preimages else preimages)
            substitutions.append(list(map(self.target.variables.index, preferred)))
        return substitutions

    @classmethod
    def by_name(cls, target: TaskLike, source: TaskLike) -> Self:
        """Map the variables and actions that have the same name in both tasks."""
        target, source = get_task(target), get_task(source)
        variables = {name: name for name in target.variables if name in source.variables}
        return cls(target, source, variables, {a: a for a in target.actions if a in source.actions})

    @classmethod
    def from_rules(
        cls, target: TaskLike, source: TaskLike, text: str, file: PathLike = "mapping"
    ) -> Self:
        """Read clauses of `variable_map(Target, Source)` and `action_map(Target, Source)`."""
        target, source = get_task(target), get_task(source)
        variables, actions = _parse_mapping(target, source, text, file)
        try:
            return cls(target, source, variables, actions)
        except RrlError as error:
            raise RrlError(str(error), file) from None

    @classmethod
    def load(cls, target: TaskLike, source: TaskLike, path: PathLike) -> Self:
        return cls.from_rules(target, source, read_text(path), path)

    def save(self, path: PathLike) -> None:
        write_atomically(path, str(self))

    def __str__(self) -> str:
        return _HEADER + "".join(
            format_clause(f"{predicate}({parse_name(name)}, {parse_name(image)})") + "\n"
            for predicate, pairs in zip(_KINDS, (self.variables, self.actions), strict=True)
            for name, image in pairs.items()
        )

    def state(self, state: Sequence[float], action: Any = None) -> tuple[float, ...]:
        """Return the state's image; with an `action`, the image in which to evaluate it."""
        if len(state) != len(self.images):
            raise RrlError(f"a state of {self.target.name} has {len(self.images)} numbers: {state}")
        return tuple([state[index] for index in self.action_indices.get(action, self.indices)])

    def action(self, state: Any, action: Any) -> Any:
        return self.actions.get(action)


def _get_objects(name: Any) -> set[Value]:
    return set(value.args) if isinstance(value := parse_name(name), Term) else set()


def parse_name(name: object) -> Value:
    """Return a variable's or action's name as a ground term, or else as a quoted atom."""
    try:
        value = parse_value(str(name))
    except RrlError:
        return atom(str(name))
    return value if _is_ground(value) else atom(str(name))


def _is_ground(value: Value) -> bool:
    if isinstance(value, Var):
        return False
    return not isinstance(value, Term) or all(map(_is_ground, value.args))


def read_heads(text: str, file: PathLike, predicates: tuple[str, ...]) -> list[tuple[int, Term]]:
    """Return the line and head of each clause of `predicates`, all of which must be defined."""
    heads = []
    for line, clause in read_terms(text, file):
        head = clause.args[0] if clause.name == ":-" else clause
        if isinstance(head, Term) and head.name in predicates:
            if len(head.args) != 2:
                raise RrlError(f"write {head.name}(Target, Source), with two arguments", file, line)
            heads.append((line, head))
    for predicate in predicates:
        if not any(head.name == predicate for _, head in heads):
            raise RrlError(f"this mapping has no clause for {predicate}(Target, Source)", file)
    return heads


@cache
def _get_empty_domain() -> Domain:
    return Domain("fluent(rrl_idle). action(rrl_wait). legal(rrl_wait). effect(rrl_wait, []).")


def _parse_mapping(target: Task, source: Task, text: str, file: PathLike) -> list[dict[Any, Any]]:
    """Return the variable map and the action map: each name's first answer, in clause order.

    Clauses may call `target_variable/1`, `source_variable/1`, `target_action/1` and
    `source_action/1`.
    """
    heads, tasks = read_heads(text, file, tuple(_KINDS)), {"target": target, "source": source}
    names = {
        f"{role}_{kind}": {parse_name(name): name for name in task.get_names(kind)}
        for role, task in tasks.items()
        for kind in _KINDS.values()
    }
    facts = [format_clause(f"{key}({name})") for key in names for name in names[key]]
    program = Program(_get_empty_domain(), [(str(file), "\n".join([text, *facts, ""]))])
    state = _get_empty_domain().state([])
    ranks: dict[tuple[str, Value], int] = {}
    for line, head in heads:
        kind = _KINDS[head.name]
        for role, pattern in zip(tasks, head.args, strict=True):
            if not program.query(state, f"{role}_{kind}({pattern})", 1):
                raise RrlError(tasks[role].describe_unknown(kind, pattern), file, line)
        ranks.setdefault((kind, head.args[0]), len(ranks))

    def query_map(kind: str) -> dict[Any, Any]:
        answers = program.query(state, f"target_{kind}(Target), once({kind}_map(Target, Source))")
        answers.sort(key=lambda answer: ranks.get((kind, answer["Target"]), len(ranks)))
        targets, sources = names[f"target_{kind}"], names[f"source_{kind}"]
        for answer in answers:
            if answer["Source"] not in sources:
                reason = source.describe_unknown(kind, answer["Source"])
                raise RrlError(f"the image of {answer['Target']} is invalid: {reason}", file)
        return {targets[answer["Target"]]: sources[answer["Source"]] for answer in answers}

    return [query_map("variable"), query_map("action")]

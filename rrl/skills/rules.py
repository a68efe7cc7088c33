"""Options and mappings defined by Prolog rules. Their files are read as data."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple, Self

from rrl.core.paths import PathLike
from rrl.engine.prolog import parse_reply_term, read_clauses
from rrl.logic.errors import RrlError
from rrl.logic.lexer import replace_tokens
from rrl.logic.signatures import Relation
from rrl.logic.state import State
from rrl.logic.terms import Term, Value, atom, to_json_value
from rrl.policies.options import Option
from rrl.policies.program import Program
from rrl.skills.mapping import Mapping
from rrl.storage.files import read_text, write_atomically
from rrl.storage.generated import add_stamp, remove_stamp
from rrl.worlds.domain import Domain

MAX_CALL_DEPTH = 20
_MAX_CACHED_ANSWERS = 500_000

# Policy files that call options include these clauses. Checkpoints hash the three texts below.
OPTION_INTERPRETER = f"""\
option_takes(Call, Action) :-
    option_start(Call), ground(Call), next_action(Call, 1, Found), Action = Found.

next_action(Call, Depth, Action) :-
    Depth =< {MAX_CALL_DEPTH},
    \\+ option_end(Call),
    option_policy(Call, Choice),
    (   legal(Choice)
    ->  Action = Choice
    ;   Deeper is Depth + 1,
        next_action(Choice, Deeper, Action)
    ),
    !.
"""
_HOMOMORPHISM_OPTION_TEMPLATE = """\
option_start({call}) :- {type_goals}\\+ option_end({call}).
option_end({call}) :- \\+ ( state_map({call}, State), abstract_policy({call}, State, _) ).
option_policy({call}, Action) :-
    state_map({call}, State),
    abstract_policy({call}, State, Abstract),
    action_map({call}, Abstract, Action).
"""
_START_QUERY = "starting([Call, Action]) :- option_takes(Call, Action).\n"


class NotASkillError(RrlError):
    """A Prolog file declares no option."""


def format_goal(name: str, arguments: Sequence[str]) -> str:
    """Write `name(arguments)`. The name is quoted if need be; the arguments are Prolog text."""
    return f"{atom(name)}({', '.join(arguments)})" if arguments else atom(name)


def name_parameters(count: int) -> list[str]:
    return ["G"] if count == 1 else [f"G{index + 1}" for index in range(count)]


def format_call(signature: Relation) -> str:
    """Write a call whose arguments are the parameters' variables, such as `reach(G)`."""
    return format_goal(signature.name, name_parameters(signature.arity))


def format_type_goals(signature: Relation) -> str:
    """Write goals that bind the parameters to distinct, well-typed objects; each ends in `, `."""
    variables = name_parameters(signature.arity)
    goals = [f"{atom(name)}({arg}), " for name, arg in zip(signature.types, variables, strict=True)]
    return "".join(goals + [f"{left} \\== {right}, " for left, right in combinations(variables, 2)])


def format_homomorphism_option(signature: Relation) -> str:
    """Write the clauses that define an option in terms of a homomorphism's maps."""
    call, type_goals = format_call(signature), format_type_goals(signature)
    return _HOMOMORPHISM_OPTION_TEMPLATE.format(call=call, type_goals=type_goals)


def _is_signature(value: Value) -> bool:
    return type(value) is Term and all(type(arg) is Term for arg in value.args)


def _query_first(program: Program, state: State, query: str) -> Value | None:
    """Return the first binding of `Result`, `true` if there is no such variable, or None."""
    answers = program.query(state, query, 1)
    return answers[0].get("Result", Term("true")) if answers else None


class Skill:
    """The text of an option or homomorphism file. It needs no domain to be shown or saved."""

    def __init__(self, text: str, file: PathLike = "skill") -> None:
        self.text, self.file = text, str(file)
        self.clauses = read_clauses(text, file)
        declared = [fact.args[0] for fact in self.list_facts("option") if len(fact.args) == 1]
        if not declared or not all(map(_is_signature, declared)):
            raise NotASkillError("not a skill: it has no fact like option(reach(door))", file)
        self.signatures = [Relation.declared(Term(signature)) for signature in declared]
        self.name = self.signatures[0].name
        self.kind = "homomorphism" if self.defines_predicate("state_map") else "option"

    @classmethod
    def load(cls, path: PathLike) -> Self:
        return cls(read_text(path), path)

    def save(self, path: PathLike) -> None:
        write_atomically(path, self.text)

    def __str__(self) -> str:
        return self.text

    @property
    def is_unedited(self) -> bool:
        """Whether the text matches the checksum that extraction gave it."""
        return self.text == add_stamp(remove_stamp(self.text))

    def is_renaming_of(self, other: Skill) -> bool:
        """Whether the two texts differ only in the option's name and in white space."""
        renames: dict[str, str] = {atom(self.name): atom(other.name)}
        text = replace_tokens(self.text, lambda name: renames.get(name, name))
        return text.split() == other.text.split()

    def list_facts(self, name: str) -> list[Term]:
        return [c.head for c in self.clauses if c.head.name == name and c.body == "true"]

    def defines_predicate(self, name: str) -> bool:
        return any(clause.head.name == name for clause in self.clauses)

    @cached_property
    def trained_on(self) -> dict[str, Value]:
        items = [fact.args[0] for fact in self.list_facts("trained_on") if fact.args]
        return {item.name: item.args[0] for item in items if isinstance(item, Term) and item.args}

    @cached_property
    def source_policies(self) -> list[str]:
        """The names of the basic policies that the skill was extracted from."""
        names = to_json_value(self.trained_on.get("policies", 0))
        return list(map(str, names)) if isinstance(names, list) else []

    @cached_property
    def source(self) -> str:
        """The text, with the option's clauses added if it has only a homomorphism's maps."""
        if self.kind == "option" or self.defines_predicate("option_policy"):
            return self.text
        return "\n".join([self.text, *map(format_homomorphism_option, self.signatures)])

    def get_summary(self) -> dict[str, object]:
        """Return the skill's row of `rrl skills list`."""
        domain = self.trained_on.get("domain")
        return {
            "skill": ", ".join(map(str, self.signatures)),
            "kind": self.kind,
            "domain": "" if domain is None else to_json_value(domain),
            "from": ", ".join(self.source_policies),
        }

    def check_types(self, domain: Domain) -> None:
        type_names = domain.signature.type_names
        actions = {(action.name, action.arity) for action in domain.signature.actions}
        for signature in self.signatures:
            if unknown := [name for name in signature.types if name not in type_names]:
                raise RrlError(
                    f"the skill {signature} needs the type {unknown[0]}, which {domain.name} "
                    f"lacks; its types are {', '.join(type_names) or 'none'}",
                    self.file,
                )
            if (signature.name, signature.arity) in actions:
                raise RrlError(f"{domain.name} has an action named like {signature}", self.file)


class Applicability(NamedTuple):
    """Whether a call can be initiated in a state, and why."""

    call: Term
    applies: bool
    reason: str


class RuleOptions(Option):
    """Skills loaded into one program for a domain, so that they can call each other.

    `option_policy/2` may return a legal action or another option's call. Calls nested more than
    `MAX_CALL_DEPTH` deep have no action, so cyclic calls terminate.
    """

    def __init__(self, domain: Domain, skills: Iterable[Skill]) -> None:
        self.domain = domain
        self.skills = list(skills)
        files_by_name: dict[str, str] = {}
        for skill in self.skills:
            skill.check_types(domain)
            for name in {signature.name for signature in skill.signatures}:
                if name in files_by_name:
                    raise RrlError(f"{files_by_name[name]} also defines option {name}", skill.file)
                files_by_name[name] = skill.file
        files = [(skill.file, skill.source) for skill in self.skills]
        self.program = Program(domain, [*files, ("options", OPTION_INTERPRETER + _START_QUERY)])
        self._first_actions: dict[State, dict[Term, Term]] = {}
        self._next_actions: dict[tuple[Term, State], Value | None] = {}

    def _get_first_actions(self, state: State) -> dict[Term, Term]:
        """Map each call that can be initiated in `state` to its first action."""
        actions = self._first_actions.get(state)
        if actions is None:
            if len(self._first_actions) + len(self._next_actions) > _MAX_CACHED_ANSWERS:
                self._first_actions, self._next_actions = {}, {}
            answers = self.program.find_answers(state, "starting")
            pairs = (parse_reply_term(answer).args for answer in answers)
            actions = self._first_actions[state] = {Term(c): Term(action) for c, action in pairs}
        return actions

    def list_calls(self, state: State) -> Sequence[Term]:
        return sorted(self._get_first_actions(state))

    def select_action(self, call: Term, state: State) -> Any:
        action = self._get_first_actions(state).get(call)
        if action is None and (call, state) not in self._next_actions:
            answers = self.program.query(state, f"next_action({call}, 1, Action)")
            self._next_actions[call, state] = answers[0]["Action"] if answers else None
        return action or self._next_actions[call, state]

    def explain_calls(self, state: State) -> list[Applicability]:
        """Return the applicability of each well-typed call, the applicable calls first."""
        calls = list(self.list_calls(state))
        for signature in (*skill.signatures for skill in self.skills):
            query = f"{format_type_goals(signature)}Call = {format_call(signature)}"
            calls += [Term(answer["Call"]) for answer in self.program.query(state, query, 1000)]
        return [Applicability(c, *self._explain_call(c, state)) for c in dict.fromkeys(calls)]

    def _explain_call(self, call: Term, state: State) -> tuple[bool, str]:
        image = self.get_mapping(call).state(state)
        if action := self._get_first_actions(state).get(call):
            cause = f"this state maps to {image}" if image else "its start condition holds"
            choice = _query_first(self.program, state, f"option_policy({call}, Result)")
            via = "" if choice == action else f"call {choice}, and so "
            return True, f"{cause}; it would {via}take {action}"
        if image == "goal":
            return False, "its goal holds already"
        if image is None and any(s.name == call.name and s.kind != "option" for s in self.skills):
            return False, "its state map doesn't cover this state"
        if _query_first(self.program, state, f"option_end({call})"):
            return False, "its end condition holds"
        if _query_first(self.program, state, f"option_start({call})"):
            return False, "its policy offers no legal action"
        return False, "its start condition doesn't hold"

    def get_mapping(self, call: str) -> RuleMapping:
        return RuleMapping(self.program, parse_reply_term(call))


class RuleMapping(Mapping):
    """`state_map/2` and `action_map/3` of a program, for one call such as `reach(door1)`."""

    def __init__(self, program: Program, call: Term) -> None:
        self.program, self.call = program, call

    def state(self, state: State) -> Value | None:
        return _query_first(self.program, state, f"state_map({self.call}, Result)")

    def action(self, state: State, action: Term) -> Value | None:
        query = f"action_map({self.call}, Result, _Action), _Action == {action}"
        return _query_first(self.program, state, query)

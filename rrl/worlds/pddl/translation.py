"""Translate a PDDL domain to the source text of a Prolog domain."""

from collections.abc import Iterable, Iterator

from plado import pddl

from rrl.logic.signatures import NUMBER
from rrl.logic.terms import atom
from rrl.worlds.pddl.actions import ActionCompiler
from rrl.worlds.pddl.axioms import AxiomCompiler, compile_axioms
from rrl.worlds.pddl.sexpressions import make_error
from rrl.worlds.pddl.tokens import COST, EITHER, REWARD
from rrl.worlds.pddl.vocabulary import OBJECT, Predicate, Vocabulary, format_call, map_action_names


def translate_domain(domain: pddl.Domain, vocabulary: Vocabulary, is_legacy: bool = False) -> str:
    """Return the Prolog text, and complete `vocabulary` from the actions and axioms.

    With `is_legacy`, the clauses are those that `legacy.py` describes.
    """
    axioms = [AxiomCompiler(node, vocabulary) for node in domain.derived_predicates]
    prolog_names = map_action_names(node.name for node in domain.actions)
    actions = []
    for node in domain.actions:
        if (name := prolog_names[node.name]) in vocabulary.action_names:
            raise make_error(node.name, f"the action `{node.name}` is defined twice")
        vocabulary.action_names[name] = str(node.name)
        actions.append(ActionCompiler(node, name, vocabulary))
    for compiler in (*axioms, *actions):
        compiler.optimizes_joins = not is_legacy
    scopes = [compiler.scope for compiler in (*axioms, *actions)]
    vocabulary.allocate_remaining_names([*scope.types.values() for scope in scopes])
    if len(vocabulary.totals) > 1 and not is_legacy:
        for total, name in ((COST, "ignores_cost"), (REWARD, "ignores_reward")):
            vocabulary.exclusion_names[total] = vocabulary.allocate_name(name, 0)
    paragraphs: list[Iterable[str]] = [
        [f"% The PDDL domain {domain.name}, translated by rrl."],
        _format_types(vocabulary),
        *_format_declarations(vocabulary, actions),
        *compile_axioms(axioms),
        [action.compile_legal_clause() for action in actions],
        [action.compile_effect_clause() for action in actions],
        list(map(_format_goal_rule, vocabulary.goal_predicates)) or ["wanted(_) :- fail."],
    ]
    return "\n\n".join(filter(None, map("\n".join, paragraphs))) + "\n"


def _format_types(vocabulary: Vocabulary) -> Iterator[str]:
    names = vocabulary.type_names
    for constant, types in vocabulary.constants.items():
        for type_name in filter(names.__contains__, types):
            yield f"constant({atom(constant)}, {atom(names[type_name])})."
    for type_name in names:
        parents = vocabulary.types.parents[type_name]
        if type_name != OBJECT and all(parent.startswith(EITHER) for parent in parents):
            parents = [*parents, OBJECT]
        for parent in filter(names.__contains__, dict.fromkeys(parents)):
            yield f"subtype({atom(names[type_name])}, {atom(names[parent])})."


def _format_declarations(vocabulary: Vocabulary, actions: list[ActionCompiler]) -> list[list[str]]:
    """Return a paragraph of signatures for each kind of declaration."""
    lines: dict[str, list[str]] = {"fluent": [], "static": [], "derived": [], "action": []}

    def add_signature(kind: str, name: str, types: Iterable[str], *extra_args: str) -> None:
        args = [atom(vocabulary.type_names[type_name]) for type_name in types]
        lines[kind].append(f"{kind}({format_call(name, [*args, *extra_args])}).")

    for predicate in vocabulary.predicates.values():
        add_signature(predicate.kind, predicate.name, predicate.types)
    for function in vocabulary.functions.values():
        add_signature("static", function.name, function.types, NUMBER)
    for predicate in vocabulary.goal_predicates:
        add_signature("static", predicate.goal_name, predicate.types)
    for name in vocabulary.exclusion_names.values():
        add_signature("static", name, [])
    for action in actions:
        types = [action.scope.types[parameter] for parameter in action.scope.parameters]
        add_signature("action", action.name, types)
    return list(lines.values())


def _format_goal_rule(predicate: Predicate) -> str:
    arity = len(predicate.types)
    args = "XYZ"[:arity] if arity <= 3 else [f"X{index + 1}" for index in range(arity)]
    body = format_call(predicate.goal_name, args)
    return f"wanted({format_call(predicate.name, args)}) :- {body}."

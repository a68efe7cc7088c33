"""Parse a PDDL file's domain and problems with plado."""

from collections.abc import Callable
from operator import length_hint
from typing import NamedTuple

from plado import pddl
from plado.parser.parser import LookaheadStreamer, parse_domain, parse_problem

from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError
from rrl.storage.files import read_text
from rrl.worlds.pddl.sexpressions import SExpression, make_error, make_expression, read_expressions
from rrl.worlds.pddl.tokens import make_unsupported_error, tokenize

# These flags are accepted and ignored: an unsupported feature is rejected where it is used.
_REQUIREMENTS = """:strips :typing :equality :negative-preconditions :disjunctive-preconditions
    :existential-preconditions :universal-preconditions :quantified-preconditions :adl :mdp
    :conditional-effects :derived-predicates :action-costs :probabilistic-effects :rewards :fluents
    :numeric-fluents :object-fluents :durative-actions :duration-inequalities :continuous-effects
    :timed-initial-literals :preferences :constraints :non-deterministic :domain-axioms"""


class ParsedProblem(NamedTuple):
    tree: pddl.Problem
    init: list[SExpression]  # too many for plado's parser, and simple enough not to need it


def parse_file(path: PathLike) -> tuple[pddl.Domain | None, list[ParsedProblem]]:
    return parse_text(read_text(path), path)


def read_problem(path: PathLike) -> ParsedProblem:
    """Return the file's only problem."""
    _, problems = parse_file(path)
    if not problems:
        raise RrlError("the file holds no `(define (problem NAME) ...)`", path)
    if len(problems) > 1:
        raise make_error(problems[1].tree.name, "a second problem: use one file per problem")
    return problems[0]


def parse_text(text: str, path: PathLike) -> tuple[pddl.Domain | None, list[ParsedProblem]]:
    """Return the file's domain, if it has one, and its problems."""
    domain, problems = None, []
    for node in read_expressions(text, path):
        if node.head == "in-package":  # early PDDL files were Lisp source
            continue
        kind = node[1].head if node.head == "define" and node[1:] else ""
        if kind == "problem":
            problems.append(_parse_problem(node))
        elif kind != "domain":
            message = "expected `(define (domain NAME) ...)` or `(define (problem NAME) ...)`"
            raise make_error(node, message)
        elif domain:
            raise make_error(node, "a second domain: a file may define only one")
        else:
            domain = _run_parser(node, parse_domain)
    return domain, problems


def _parse_problem(node: SExpression) -> ParsedProblem:
    init = [*section[1:] for section in _pop_sections(node, ":init")]
    init = [fact if type(fact) is SExpression else make_expression(fact, fact) for fact in init]
    heads = [section.head for section in node]
    if ":goal" not in heads:
        if goal := next((fact for fact in init if fact.head == ":goal"), None):
            raise make_error(goal, "`(:goal` is inside `(:init`: a `)` is missing before it")
        if ":metric" in heads:  # a reward-only problem has an unsatisfiable goal
            node.append(make_expression(node, ":goal", make_expression(node, "or")))
    return ParsedProblem(_run_parser(node, parse_problem), init)


def _pop_sections(node: SExpression, head: str) -> list[SExpression]:
    """Remove the sections that start with `head` from `node`, and return them."""
    sections = [item for item in node if item.head == head]
    node[:] = [item for item in node if item.head != head]
    return sections


def _run_parser[Tree](node: SExpression, parser: Callable[[LookaheadStreamer], Tree]) -> Tree:
    for section in _pop_sections(node, ":requirements"):
        for flag in section[1:]:
            if isinstance(flag, SExpression):
                raise make_error(section, "`(:requirements` is never closed")
            if flag not in _REQUIREMENTS.split():
                raise make_unsupported_error(flag)
    # Tokenize eagerly, so that an unsupported feature is reported before plado's syntax error.
    tokens = list(tokenize(node))
    stream = iter(tokens)
    try:
        tree = parser(LookaheadStreamer(stream))
    except (ValueError, StopIteration) as error:
        message = str(error).replace("Received unexpected token", "unexpected").strip()
        last_consumed = tokens[-1 - length_hint(stream)]
        raise make_error(last_consumed.tok, message or "unexpected end of definition") from None
    if token := next(stream, None):
        raise make_error(token.tok, f"unexpected `{token.tok}`")
    return tree

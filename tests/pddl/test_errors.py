"""Invalid PDDL raises an error with the file, the line and the cause."""

import random
import re

import pytest

import rrl

DOMAIN = """(define (domain d)
  (:requirements :typing)
  (:types ball room)
  (:predicates (in ?b - ball ?r - room) (lit) (warm)) (:functions (fuel) (size ?r - room))
  (:derived (warm) (lit))
  (:action roll
    :parameters (?b - ball ?r - room)
    :precondition (lit)
    :effect (in ?b ?r)))
"""
PROBLEM = """(define (problem p)
  (:domain d)
  (:objects b - ball
            r - room)
  (:init (lit)
         (in b r) (= (size r) 2))
  (:goal (warm))
  (:metric minimize (total-cost)))
"""


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        (":typing", ":typng", 2, "`:typng` is not supported"),
        ("(:action", "(:durative-action", 6, "`:durative-action` is not supported"),
        ("(:derived (warm)", "(:constraints", 5, "`:constraints` is not supported"),
        (":precondition (lit)", ":vars (?x)", 8, "`:vars` is not supported"),
        ("n (lit)", "n (>= (fuel) 1)", 8, "`>=` is not supported: .* numeric fluents"),
        ("n (lit)", "n (= (fuel) 1)", 8, "`=` is not supported: .* numeric fluents"),
        ("n (lit)", "n (preference x (lit))", 8, "`preference` is not supported"),
        ("n (lit)", "n (in ?b (size ?r))", 8, "a term nested in an atom"),
        ("t (in ?b ?r)", "t (decrease (fuel) 1)", 9, "`fuel` is not supported: .* numeric"),
        ("t (in ?b ?r)", "t (assign (fuel) 1)", 9, "`assign` is not supported"),
        ("t (in ?b ?r)", "t (oneof (lit) (and))", 9, "`oneof` is not supported"),
        ("t (in ?b ?r)", "t (increase (total-cost) (toll))", 9, "unknown function `toll`"),
        ("t (in ?b ?r)", "t (probabilistic .7 (lit) .4 (lit))", 9, "sum to 1.1"),
        ("t (in ?b ?r)", "t (probabilistic -1 (lit))", 9, "is negative"),
        ("t (in ?b ?r)", "t (warm)", 9, "`warm` is derived"),
        ("t (in ?b ?r)", "t (or (lit))", 9, "unexpected `or`"),
        ("(in ?b ?r)", "(on ?b ?r)", 9, "unknown predicate `on`"),
        ("(in ?b ?r)", "(in ?b)", 9, "takes 2 arguments, not 1"),
        ("(in ?b ?r)", "(in ?b ?x)", 9, "unknown variable `\\?x`"),
        ("(in ?b ?r)", "(in ?b hall)", 9, "unknown object `hall`"),
        ("(in ?b ?r)", "(in ?r ?b)", 9, "`\\?r` has the type `room`"),
        ("(?b - ball ?r", "(?b - cube ?r", 7, "unknown type `cube`"),
        ("(?b - ball ?r", "(?b - ball ?b", 7, "declared twice"),
        ("ball room)", "ball - room room - ball)", 3, "subtypes of each other"),
        ("(warm) (lit))", "(warm) (not (warm)))", 5, "its own negation"),
        ("room)\n  (:pred", "room) (:constants c - ball c - room) (:pred", 3, "unrelated types"),
        ("(:action roll", "(:action roll)\n(:action roll", 7, "`roll` is defined twice"),
        ("(:types ball room)", "(:types ball room", 3, "`\\(:types` is never closed"),
        ("(in ?b ?r)))", "(in ?b ?r))))", 9, "unmatched `\\)`"),
        ("n (lit)", "n " + "(not " * 99 + "(lit)" + ")" * 99, 8, "nest more than 64"),
        ("roll", "ro'll", 6, "not a PDDL name"),
    ],
)
def test_domain_error_has_line_and_cause(load_task, old, new, line, message):
    with pytest.raises(rrl.RrlError, match=rf"d\.pddl:{line}: .*{message}"):
        load_task(DOMAIN.replace(old, new), PROBLEM)


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("(:domain d)", "(:domain e)", 2, "for the domain `e`, not `d`"),
        ("r - room", "r - hall", 4, "unknown type `hall`"),
        ("r - room", "r - (either room ball)", 4, "`either` is not supported"),
        ("(in b r)", "(on b r)", 6, "unknown predicate `on`"),
        ("(in b r)", "(in b)", 6, "takes 2 arguments, not 1"),
        ("(in b r)", "(in c r)", 6, "unknown object `c`"),
        ("(in b r)", "(in r b)", 6, "`r` has the type `room`"),
        ("(in b r)", "(warm)", 6, "`warm` is derived"),
        ("(in b r)", "dark", 6, "unknown predicate `dark`"),
        ("(in b r)", "(not (lit))", 6, "both this fact and its negation"),
        ("(in b r)", "(at 10 (lit))", 6, "timed initial literals"),
        ("(in b r)", "(probabilistic 0.5 lit 0.6 (in b r))", 6, "sum to 1.1"),
        ("(in b r)", "(probabilistic (lit))", 6, "expected `\\(probabilistic NUMBER"),
        ("(in b r)", "(probabilistic 0.5 (in r b))", 6, "`r` has the type `room`"),
        ("(in b r)", "(probabilistic 0.5 (= (size r) 3))", 6, "two values"),
        ("r - room", "b r - room", 4, "`b` has the unrelated types `ball` and `room`"),
        ("(in b r)", "(= (size r) 3)", 6, "two values"),
        ("r) 2)", "r) big)", 6, "NUMBER"),
        ("r) 2))", "r) 2)", 5, "`\\(:init` is never closed"),
        ("(warm)", "(in b s)", 7, "unknown object `s`"),
        ("(warm)", "(cold)", 7, "unknown predicate `cold`"),
        ("minimize", "maximize", 8, "`:metric` is not supported"),
        ("(total-cost)", "(* 2 (fuel))", 8, "`:metric` is not supported"),
        ("(total-cost)))", "(total-cost)))\n" + PROBLEM, 9, "a second problem"),
    ],
)
def test_problem_error_has_line_and_cause(load_task, old, new, line, message):
    with pytest.raises(rrl.RrlError, match=rf"p\.pddl:{line}: .*{message}"):
        load_task(DOMAIN, PROBLEM.replace(old, new))


@pytest.mark.parametrize(
    ("domain_text", "problem_text"), [(PROBLEM, DOMAIN), (DOMAIN, DOMAIN), ("", "")]
)
def test_wrong_kind_of_file_is_rejected(load_task, domain_text, problem_text):
    with pytest.raises(rrl.RrlError, match="the file holds no"):
        load_task(domain_text, problem_text)


def mutate_text(text, rng):
    tokens = re.findall(r"\([^()]*\)|[()]|[^\s()]+|\n", text)
    index = rng.randrange(len(tokens))
    symbols = re.findall(r"[^\s()]+", text)
    invalid_tokens = ["", "()", "(())", "(not)", "(and)", "(=)", "(-)", "(either)", "-", "?", "1/0"]
    choices = [rng.choice(tokens), rng.choice(invalid_tokens), f"({tokens[index]})"]
    choices.append(
        tokens[index].replace(rng.choice(symbols), rng.choice([*symbols, *invalid_tokens]))
    )
    tokens[index] = rng.choice(choices)
    return " ".join(tokens)


def test_mutated_file_loads_or_raises_error_with_its_path(load_task):
    rng = random.Random(0)
    for _ in range(60):
        for texts in [(mutate_text(DOMAIN, rng), PROBLEM), (DOMAIN, mutate_text(PROBLEM, rng))]:
            try:
                load_task(*texts)
            except rrl.RrlError as error:
                assert re.search(r"/[dp]\.pddl:", str(error))

"""Conditions with many variables are evaluated without enumerating cross products."""

import random
from itertools import product

import pytest

from rrl.policies.program import Program

INDICES = range(10)
PARTS = [f"o{index}" for index in range(14)]


def repeat(template, indices=INDICES):
    return " ".join(template.format(i=index, next=index + 1) for index in indices)


def make_task(sections, init="", goal="(done)"):
    """Each `oI` of the first ten parts has the type `tI`. Every part is ready and linked."""
    domain = f"""(define (domain d) (:types {repeat("t{i}")} - part)
        (:predicates (ready ?x - part) (link ?x ?y - part) (rare ?x - part) (done) (complete))
        (:action reset :parameters (?x - part) :precondition (done) :effect (not (ready ?x)))
        {sections})"""
    init += "".join(f"(ready {x})" for x in PARTS)
    init += "".join(f"(link {x} {y})" for x, y in product(PARTS, repeat=2))
    objects = f"{repeat('o{i} - t{i}')} {' '.join(PARTS[10:])} - part"
    problem = f"(define (problem p) (:domain d) (:objects {objects}) (:init {init}) (:goal {goal}))"
    return domain, problem


TYPED, UNTYPED = repeat("?p{i} - t{i}"), f"{repeat('?p{i}')} - part"
READY, CHAIN = repeat("(ready ?p{i})"), repeat("(link ?p{i} ?p{next})", range(9))
EXISTS = f"(exists ({TYPED}) (and {READY}))"


@pytest.mark.parametrize(
    ("parameters", "precondition", "action_count"),
    [
        (TYPED, READY, 1),
        (TYPED, CHAIN, 1),
        (UNTYPED, CHAIN + repeat("(= ?p{i} ?p{next})", range(9)), 14),
        (UNTYPED, CHAIN + "(not (ready ?p1))", 0),
        (UNTYPED, repeat("(ready ?p{i})", range(9)) + "(rare ?p9)", 0),
        (UNTYPED, repeat("(link ?p0 ?p{i})", range(1, 10)) + "(not (ready ?p9))", 0),
        ("", f"(exists ({UNTYPED}) (and {READY}))", 1),
        ("", f"(not {EXISTS})", 0),
    ],
)
def test_precondition(load_task, parameters, precondition, action_count):
    action = (
        f"(:action a :parameters ({parameters}) :precondition (and {precondition}) :effect done)"
    )
    domain, state = load_task(*make_task(action))
    assert len(domain.actions(state)) == action_count


@pytest.mark.parametrize(
    ("sections", "goal"),
    [
        (f"(:action a :effect (forall ({TYPED}) (when (and {READY}) (done))))", "(done)"),
        (f"(:action a :effect done) (:derived (complete) {EXISTS})", "(and (done) (complete))"),
        ("(:action a :effect done)", f"(exists ({TYPED}) (and (done) {READY}))"),
    ],
)
def test_effect_axiom_and_goal(load_task, sections, goal):
    domain, state = load_task(*make_task(sections, goal=goal))
    assert domain.step(state, "a").success


@pytest.mark.parametrize("seed", range(25))
def test_legal_actions_match_enumeration(load_task, seed):
    rng, objects, variables = random.Random(seed), "abc", "uvwxyz"
    facts = {("p", x) for x in rng.sample(objects, 2)}
    facts |= {("q", *pair) for pair in rng.sample(list(product(objects, repeat=2)), 5)}
    literals = [
        (rng.random() < 0.7, name, *rng.sample(variables, 1 if name == "p" else 2))
        for name in rng.choices("pq=", [4, 2, 1], k=5)
    ]
    atoms = [f"({name} ?{' ?'.join(args)})" for _, name, *args in literals]
    body = " ".join(
        x if sign else f"(not {x})" for x, (sign, *_) in zip(atoms, literals, strict=True)
    )
    domain, state = load_task(
        f"""(define (domain d) (:predicates (p ?x) (q ?x ?y))
        (:action a :parameters (?u ?v ?w ?x) :precondition (exists (?y ?z) (and {body}))))""",
        f"""(define (problem p) (:domain d) (:objects a b c) (:goal (or))
        (:init {" ".join(f"({' '.join(fact)})" for fact in sorted(facts))}))""",
    )
    facts |= {("=", x, x) for x in objects}
    expected = set()
    for values in product(objects, repeat=len(variables)):
        binding = dict(zip(variables, values, strict=True))
        if all(
            ((name, *map(binding.get, args)) in facts) == sign for sign, name, *args in literals
        ):
            expected.add(f"a({','.join(values[:4])})")
    assert set(domain.actions(state)) == expected


def test_rule_is_joined_with_the_precondition(load_task):
    """The action has 14**10 instances, so the rule can't enumerate the legal ones."""
    action = f"(:action a :parameters ({UNTYPED}) :precondition (and {READY}) :effect done)"
    domain, state = load_task(*make_task(action, init="(rare o7)"))
    variables = [f"P{index}" for index in INDICES]
    head = f"a({', '.join(variables)})"
    rule = f"choice({head}) :- legal({head}), rare({'), rare('.join(variables)})."
    program = Program(domain, [("rule", f"{rule}\nchosen(Action) :- choice(Action).")])
    assert program.find_answers(state, "chosen") == [f"a({','.join(['o7'] * 10)})"]

"""Rules can test the literals of negative, disjunctive and quantified goals."""

import random
from itertools import product

import pytest

import rrl
from rrl.values.relational import sample_background

DOMAIN = """(define (domain d) (:predicates (lit ?x) (open ?x) (red ?x) (pair ?x ?y))
    (:action light :parameters (?x) :precondition (not (lit ?x)) :effect (lit ?x))
    (:action dim :parameters (?x) :precondition (lit ?x) :effect (not (lit ?x)))
    (:action open :parameters (?x) :precondition (not (open ?x)) :effect (open ?x)))"""
FORMS = "goal_unmet(nearest({}))", "goal_unmet(not({}))", "goal_unmet(any({}))"


def make_problem(objects, init, goal):
    sections = f"(:objects {' '.join(objects)}) (:init {init}) (:goal {goal})"
    return f"(define (problem p) (:domain d) {sections})"


def list_objects(domain, state, form, predicate="lit"):
    return "".join(x["X"] for x in domain.query(state, form.format(f"{predicate}(X)")))


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("(and (not (lit a)) (not (lit b)) (lit c))", ["c", "a", "c"]),
        ("(or (lit b) (and (lit c) (lit d)))", ["b", "", "bcd"]),
        ("(or (lit a) (lit b))", ["", "", ""]),
        ("(imply (lit a) (lit d))", ["d", "a", "d"]),
        ("(forall (?x) (not (lit ?x)))", ["", "a", ""]),
        ("(exists (?x) (and (red ?x) (lit ?x) (open ?x)))", ["b", "", "bc"]),
        ("(exists (?x) (forall (?y) (imply (pair ?x ?y) (lit ?y))))", ["", "", ""]),
        ("(exists (?x) (and (red ?x) (forall (?y) (imply (pair ?x ?y) (lit ?y)))))", "d  bcd"),
    ],
)
def test_unmet_literals(load_task, goal, expected):
    init = "(lit a) (open b) (red b) (red c) (pair b a) (pair b d) (pair c b) (pair c c)"
    domain, state = load_task(DOMAIN, make_problem("abcd", init, goal))
    expected = expected.split(" ") if isinstance(expected, str) else expected
    assert [list_objects(domain, state, form) for form in FORMS] == expected


@pytest.mark.parametrize("seed", range(5))
def test_nearest_literals_match_enumeration(load_task, seed):
    rng = random.Random(seed)
    lit, opened = (set(rng.sample("abcde", 2)) for _ in range(2))
    pairs = rng.sample(list(product("abcde", repeat=2)), 4)
    init = [f"(lit {x})" for x in lit] + [f"(open {x})" for x in opened]
    init += [f"(pair {x} {y})" for x, y in pairs]
    goal = "(exists (?x ?y) (and (pair ?x ?y) (lit ?x) (not (open ?x)) (open ?y)))"
    domain, state = load_task(DOMAIN, make_problem("abcde", " ".join(init), goal))
    costs = {(x, y): (x not in lit) + (x in opened) + (y not in opened) for x, y in pairs}
    nearest = {x for (x, _), cost in costs.items() if cost == min(costs.values())}
    assert set(list_objects(domain, state, "goal_unmet(nearest({}))")) == nearest - lit
    assert set(list_objects(domain, state, "goal_met(nearest({}))")) == nearest & lit
    assert set(list_objects(domain, state, "goal_met(not({}))", "open")) == nearest - opened


def make_task(kind, size, rng):
    """Return a problem, and the length of its shortest plan."""
    objects = [f"o{index}" for index in rng.sample(range(size), size)]
    count = size // 3
    first, second = objects[:count], objects[count : 2 * count]
    if kind == "negative":
        init = " ".join(f"(lit {x})" for x in first + second)
        goal = " ".join(f"(not (lit {x}))" for x in first)
        return make_problem(objects, init, f"(and {goal})"), count
    if kind == "disjunctive":
        goal = " ".join(f"(or (lit {x}) (open {y}))" for x, y in zip(first, second, strict=True))
        return make_problem(objects, "", f"(and {goal})"), count
    init = " ".join(f"(pair {x} {y})" for x, y in product(objects[:2], second))
    goal = f"(exists (?x) (and (pair {rng.choice(objects[:2])} ?x) (lit ?x) (open ?x)))"
    return make_problem(objects, init, goal), 2


@pytest.mark.parametrize("kind", ["negative", "disjunctive", "existential"])
def test_default_learner_solves_larger_problems(load_task, tmp_path, kind):
    rng = random.Random(0)
    text, optimal_length = make_task(kind, 45, rng)
    domain, large = load_task(DOMAIN, text)
    paths = [tmp_path / f"{index}.pddl" for index in range(4)]
    for path, size in zip(paths, (3, 4, 6, 6), strict=True):
        path.write_text(make_task(kind, size, rng)[0])
    policy = rrl.RelationalQLearning(domain, seed=0).learn(paths).policy
    trajectory = rrl.solve(policy, domain, large, loop_guard=False)
    assert (trajectory.ending, len(trajectory.actions)) == ("goal", optimal_length)


def test_conjunctive_goal_adds_no_relation(load_task):
    domain, state = load_task(DOMAIN, make_problem("ab", "", "(and (lit a) (open b))"))
    names = [relation.name for relation in sample_background(domain, [state]).relations]
    assert not [name for name in names if "nearest" in name or "any" in name or "not" in name]


def test_prolog_goal_may_be_a_formula():
    domain = rrl.Domain(
        """fluent(lit(lamp)). action(flip(lamp)). legal(flip(X)) :- lamp(X).
        effect(flip(X), [Change]) :- ( lit(X) -> Change = del(lit(X)) ; Change = add(lit(X)) ).
        wanted(not(lit(a))). wanted((lit(b) ; lit(c)))."""
    )
    state = domain.state("lamp(a). lamp(b). lamp(c). lamp(d). lit(a).")
    assert [list_objects(domain, state, form) for form in FORMS] == ["bc", "a", "bc"]
    assert domain.step(domain.step(state, "flip(a)").state, "flip(c)").success

"""Differential test of the translation against a reference interpreter, on random domains."""

import random
from collections import defaultdict
from fractions import Fraction
from itertools import product

import pytest

import rrl
from rrl.worlds.pddl import convert

OBJECTS = {"home": "dog", "rex": "dog", "tom-cat": "cat", "table": "toy"}
TYPES = {
    "object": list(OBJECTS),
    "pet": ["home", "rex", "tom-cat"],
    "dog": ["home", "rex"],
    "(either cat toy)": ["tom-cat", "table"],
    "ghost": [],
}
FLUENTS, STATICS = {"lit": 0, "p": 1, "near": 2}, {"s": 1, "edge": 2}
STRATA = [{"low": 1, "path": 2}, {"high": 1}]
BASE_PREDICATES = FLUENTS | STATICS
ALL_PREDICATES = BASE_PREDICATES | STRATA[0] | STRATA[1]


class TaskGenerator:
    def __init__(self, seed):
        self.rng = random.Random(seed)

    def sample_atom(self, predicates, terms):
        name = self.rng.choice(list(predicates))
        return (name, *self.rng.choices(terms, k=predicates[name]))

    def sample_variables(self, count):
        names = self.rng.sample(["?x", "?y", "?z"], count)  # few names, so that some are shadowed
        return {name: self.rng.choices(list(TYPES), [5, 4, 3, 3, 1])[0] for name in names}

    def sample_formula(self, terms, depth, positive, negative):
        """`positive` and `negative` are the predicates that may occur with inner polarity."""
        kinds = ["atom", "and", "or", "not", "imply", "exists", "forall"]
        kind = self.rng.choice(kinds) if depth else "atom"

        def sample_operand(new_terms=(), negate=False):
            allowed = (negative, positive) if negate else (positive, negative)
            return self.sample_formula([*terms, *new_terms, *new_terms], depth - 1, *allowed)

        if kind == "atom":
            return self.sample_atom(positive | {"=": 2}, terms)
        if kind in ("and", "or"):
            return (
                kind,
                *(sample_operand() for _ in range(self.rng.choice([0, 1, 2, 2, 2, 2, 3]))),
            )
        if kind in ("not", "imply"):
            return (
                kind,
                sample_operand(negate=True),
                *([sample_operand()] if kind == "imply" else []),
            )
        quantified = self.sample_variables(self.rng.choice([1, 1, 2]))
        return (kind, quantified, sample_operand(quantified))

    def sample_effect(self, terms, depth):
        kinds = ["and", "when", "forall", "probabilistic"] if depth else ["add", "del", "reward"]
        kind = self.rng.choice(kinds)
        if kind in ("add", "del"):
            fact = self.sample_atom(FLUENTS, terms)
            return fact if kind == "add" else ("not", fact)
        if kind == "reward":
            return (self.rng.choice(["increase", "decrease"]), ("reward",), "2")
        if kind == "when":
            condition = self.sample_formula(terms, 2, ALL_PREDICATES, ALL_PREDICATES)
            return (kind, condition, self.sample_effect(terms, depth - 1))
        if kind == "forall":
            quantified = self.sample_variables(1)
            return (kind, quantified, self.sample_effect([*terms, *quantified], depth - 1))
        first, second = (self.sample_effect(terms, self.rng.randrange(depth)) for _ in "12")
        return (kind, first, second) if kind == "and" else (kind, "1/4", first, "0.5", second)


def format_pddl(node):
    if isinstance(node, dict):
        return f"({' '.join(f'{name} - {kind}' for name, kind in node.items())})"
    return node if isinstance(node, str) else f"({' '.join(map(format_pddl, node))})"


def iterate_bindings(variables, outer):
    for values in product(*(TYPES[kind] for kind in variables.values())):
        yield outer | dict(zip(variables, values, strict=True))


def ground_atom(atom, binding):
    return tuple(binding.get(symbol, symbol) for symbol in atom)


def evaluate_formula(formula, facts, binding):
    kind, *parts = formula
    if kind in ("exists", "forall"):
        truth_values = (
            evaluate_formula(parts[1], facts, inner)
            for inner in iterate_bindings(parts[0], binding)
        )
        return any(truth_values) if kind == "exists" else all(truth_values)
    if kind in ("and", "or", "not", "imply"):
        truth_values = [evaluate_formula(part, facts, binding) for part in parts]
        if kind in ("not", "imply"):
            truth_values[0] = not truth_values[0]
        return all(truth_values) if kind == "and" else any(truth_values)
    fact = ground_atom(formula, binding)
    return fact[1] == fact[2] if kind == "=" else fact in facts


def derive_facts(axioms, facts):
    facts = set(facts)
    for stratum in STRATA:
        while True:
            new_facts = {
                ground_atom((name, *variables), inner)
                for name, variables, body in axioms
                if name in stratum
                for inner in iterate_bindings(variables, {})
                if evaluate_formula(body, facts, inner)
            }
            if new_facts <= facts:
                break
            facts |= new_facts
    return facts


def compute_outcomes(effect, facts, binding):
    """Return the distribution over (facts added, facts deleted, reward)."""
    kind, *parts = effect
    empty = frozenset()
    distribution = defaultdict(Fraction)
    if kind in ("and", "forall", "when"):
        if kind == "forall":
            steps = [(parts[1], inner) for inner in iterate_bindings(parts[0], binding)]
        elif kind == "when":
            steps = [(parts[1], binding)] * evaluate_formula(parts[0], facts, binding)
        else:
            steps = [(part, binding) for part in parts]
        distribution[empty, empty, 0] = 1
        for part, inner in steps:
            pairs = product(distribution.items(), compute_outcomes(part, facts, inner).items())
            distribution = defaultdict(Fraction)
            for (a, p), (b, q) in pairs:
                distribution[a[0] | b[0], a[1] | b[1], a[2] + b[2]] += p * q
    elif kind == "probabilistic":
        distribution[empty, empty, 0] = 1 - sum(map(Fraction, parts[::2]))
        for probability, part in zip(parts[::2], parts[1::2], strict=True):
            for result, p in compute_outcomes(part, facts, binding).items():
                distribution[result] += Fraction(probability) * p
    elif kind in ("increase", "decrease"):
        distribution[empty, empty, 2 if kind == "increase" else -2] = 1
    elif kind == "not":
        distribution[empty, frozenset([ground_atom(parts[0], binding)]), 0] = 1
    else:
        distribution[frozenset([ground_atom(effect, binding)]), empty, 0] = 1
    return distribution


def write_random_task(seed, directory):
    generator, axioms, lower = TaskGenerator(seed), [], BASE_PREDICATES
    for stratum in STRATA:
        for name in [*stratum, *stratum]:
            head = generator.sample_variables(stratum[name])
            recursive = stratum | dict([generator.rng.choice(list(lower.items()))])
            axioms.append(
                (name, head, generator.sample_formula(["home", *head, *head], 3, recursive, lower))
            )
        lower = lower | stratum
    actions = {}
    for name, arity in [("go-on", 2), ("is", 1), ("wait", 0)]:
        head = generator.sample_variables(arity)
        terms = ["home", *head, *head]
        actions[name] = (
            head,
            generator.sample_formula(terms, 3, ALL_PREDICATES, ALL_PREDICATES),
            generator.sample_effect(terms, 2),
        )
    parts = [
        generator.sample_formula(list(OBJECTS), depth, ALL_PREDICATES, ALL_PREDICATES)
        for depth in (1, 3)
    ]
    goal = ("and", generator.sample_atom(FLUENTS, list(OBJECTS)), *parts[: seed % 3])
    facts = {generator.sample_atom(BASE_PREDICATES, list(OBJECTS)) for _ in range(18)}
    predicates = [(name, *["?a", "?b"][:arity]) for name, arity in ALL_PREDICATES.items()]
    sections = [
        "(:types dog cat - pet toy ghost) (:constants home - dog)",
        (":predicates", *predicates),
        *((":derived", (name, format_pddl(head)[1:-1]), body) for name, head, body in axioms),
        *(
            (":action", name, ":parameters", head, ":precondition", condition, ":effect", effect)
            for name, (head, condition, effect) in actions.items()
        ),
    ]
    (directory / "d.pddl").write_text(format_pddl(("define", "(domain d)", *sections)))
    sections = [
        (":objects", format_pddl(OBJECTS)[1:-1]),
        (":init", *sorted(facts)),
        (":goal", goal),
        (":goal-reward", "7"),
    ]
    (directory / "p.pddl").write_text(format_pddl(("define", "(problem p) (:domain d)", *sections)))
    return axioms, actions, goal, frozenset(facts)


def extract_facts(state):
    return frozenset(
        (f.name, *(a.name for a in f.args)) for f in state.facts if f.name in BASE_PREDICATES
    )


@pytest.mark.parametrize("seed", [*range(60), 103, 185])  # the last two have very many proofs
def test_random_walk_matches_the_reference_interpreter(seed, tmp_path):
    axioms, actions, goal, facts = write_random_task(seed, tmp_path)
    imported = rrl.load(tmp_path / "d.pddl")
    files = [tmp_path / "d.pddl", tmp_path / "p.pddl"]
    if seed % 2:
        files = convert(files[0], files[1:], tmp_path)
    domain = rrl.load(files[0])
    state, rng = domain.problem(files[1]), random.Random(seed)
    for _ in range(4):
        assert extract_facts(state) == facts
        closure = derive_facts(axioms, facts)
        for name, arity in (STRATA[0] | STRATA[1]).items():
            answers = domain.query(state, f"{name}({','.join('XY'[:arity])})")
            derived = {(name, *(answer[v].name for v in "XY"[:arity])) for answer in answers}
            assert derived == {fact for fact in closure if fact[0] == name}
        assert (domain.ending(state) == "goal") == evaluate_formula(goal, closure, {})
        if domain.ending(state) == "goal":
            return
        legal = {
            format_pddl(ground_atom((name, *head), inner)): (effect, inner)
            for name, (head, condition, effect) in actions.items()
            for inner in iterate_bindings(head, {})
            if evaluate_formula(condition, closure, inner)
        }
        assert sorted(map(imported.format_action, domain.actions(state))) == sorted(legal)
        if not legal:
            return
        action = rng.choice(domain.actions(state))
        effect, binding = legal[imported.format_action(action)]
        expected, actual = defaultdict(float), defaultdict(float)
        for (added, deleted, reward), p in compute_outcomes(effect, closure, binding).items():
            next_facts = facts - deleted | added
            expected[
                next_facts,
                reward + 7 * evaluate_formula(goal, derive_facts(axioms, next_facts), {}),
            ] += p
        outcomes = domain.outcomes(state, action)
        for p, step in outcomes:
            actual[extract_facts(step.state), step.reward] += p
        assert actual == pytest.approx(expected)
        state = rng.choice(outcomes)[1].state
        facts = extract_facts(state)

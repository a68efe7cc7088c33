"""Join reordering preserves a rule's answers."""

import random

import networkx as nx
import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path

import rrl
from rrl.engine.prolog import run_query
from rrl.policies.program import Program

ROADS = r"""fluent(at(town)). fluent(seen(town)). static(road(town, town)).
static(toll(town, number)). derived(costly(town)). action(drive(town, town)). action(pay(number)).
costly(T) :- toll(T, N), N > 1, !.
legal(drive(From, To)) :- at(From), road(From, To), \+ costly(To).
legal(drive(T, T)) :- town(T), ( seen(T) -> true ; at(T) ).
legal(pay(N)) :- seen(T), toll(T, M), N is M + 1.
effect(drive(_, To), [del(at(_)), add(at(To)), add(seen(To))]).
effect(pay(_), []).
wanted(seen(T)) :- toll(T, 0).
problem(Size, [at(1)|Facts]) :- findall(F, ( between(1, Size, T), fact(Size, T, F) ), Facts).
fact(_, T, town(T)).
fact(_, T, seen(T)) :- maybe.
fact(_, T, toll(T, N)) :- random_between(0, 2, N).
fact(Size, T, road(T, U)) :- between(1, Size, U), maybe(0.3).
"""

# Each `{}` becomes a variable or a constant, and each `{n}` a variable for a number.
LANGUAGES = {
    "blocks/arrange": (
        ["move(A,B)", "move(A,floor)"],
        "on({},{}) clear({}) above({},{}) goal_on({},{}) block({}) height({},{n}) size({},{n}) "
        "goal_unmet(on({},{})) goal_met(on({},{})) wanted(on({},{})) chain_of(on({},{})) "
        "chain_of(wanted(on({},{}))) unsettled_along(on,{}) aggregate_all(count,above(_,A),{n})",
        "floor",
    ),
    "roads": (
        ["drive(A,B)", "drive(A,A)", "pay(N)"],
        "at({}) seen({}) road({},{}) costly({}) toll({},{n}) goal_unmet(seen({})) "
        "chain_of(road({},{})) steps_along(road({},{}),{n}) step_towards(road({},{}),{},{n})",
        "2",
    ),
}


def generate_rule(rng, actions, forms, constant):
    """Return an action, the literals after its `legal`, and the numeric variables they bind."""
    action = rng.choice(actions)
    bound, tests = {c for c in action if c.isupper()}, []
    count, has_numeric_literal = rng.randint(1, 4), rng.random() < 0.5
    for number in range(count):
        is_numeric = has_numeric_literal and number == count - 1
        negated = rng.random() < 0.3 and not is_numeric
        names = [*sorted(bound - set("NM")) * 2, constant]
        names += [f"L{number}"] if negated else ["C", "D"]
        form = rng.choice([form for form in forms.split() if "{n}" in form or not is_numeric])
        test = form.format(
            *rng.choices(names, k=3), n=f"K{number}" if negated else rng.choice("NM")
        )
        tests.append(f"\\+ {test}" if negated else test)
        bound |= set() if negated else {c for c in test if c.isupper()}
        if (numbers := sorted(bound & set("NM"))) and rng.random() < 0.3:
            tests.append(f"{rng.choice(numbers)} {rng.choice(['>', '=<'])} {rng.choice('12')}")
        if len(objects := sorted(bound - set("NM"))) > 1 and rng.random() < 0.2:
            tests.append(rng.choice([" == ", " \\== "]).join(rng.sample(objects, 2)))
    return action, ", ".join(tests), sorted(bound & set("NM"))


@pytest.mark.parametrize("name", LANGUAGES)
def test_reordered_rules_agree_with_the_same_rules_run_in_order(name):
    domain = rrl.Domain(ROADS) if name == "roads" else rrl.load(name)
    rng, states = random.Random(0), [domain.reset(8, seed) for seed in range(5)]
    nonempty_count = ranked_count = 0
    for _ in range(250):
        action, tests, numbers = generate_rule(rng, *LANGUAGES[name])
        key = rng.choice(numbers) if numbers and rng.random() < 0.7 else 0
        body, order = f"legal({action}), {tests}", rng.choice(["asc", "desc"])
        planned = f"order_by([{order}({key})], ({body}))" if key else body
        # Only a body that begins with legal/1 is reordered.
        text = f"planned({action}) :- {planned}.\nplain({action}, {key}) :- 1 = 1, {body}."
        program = Program(domain, [("rules", text)])
        for state in states:
            best = {}
            for answer in program.query(state, "plain(Action, Key)"):
                rank = answer["Key"] * (1 if order == "asc" else -1)
                best[answer["Action"]] = min(rank, best.get(answer["Action"], rank))
            answers = program.find_answers(state, "planned")
            assert sorted(answers) == sorted(best), text
            assert [best[answer] for answer in answers] == sorted(best.values()), text
            nonempty_count += bool(answers)
            ranked_count += len(set(best.values())) > 1
    assert nonempty_count > 200 and ranked_count > 10


def test_failed_subquery_is_memoised_across_objects_with_equal_bindings():
    domain = rrl.Domain("""subtype(nut, thing). subtype(man, thing).
        fluent(at(thing, place)). fluent(loose(nut)). fluent(holds(man, tool)). fluent(sharp(tool)).
        action(fix(nut, man)). action(come(man)).
        legal(fix(N, M)) :- loose(N), at(N, P), at(M, P), holds(M, T), sharp(T).
        legal(come(M)) :- at(M, shed).
        effect(fix(N, _), [del(loose(N))]).
        effect(come(M), [del(at(M, _)), add(at(M, gate))]).
        goal :- \\+ loose(_).""")
    rules = "policy(fix(N, M)) :- legal(fix(N, M)).\npolicy(come(M)) :- legal(come(M))."
    policy = rrl.RulePolicy(rules, domain)
    nuts = "".join(f"nut({n}). loose({n}). at({n}, gate).\n" for n in range(300))
    man = "place(gate). place(shed). man(bob). tool(t). at(bob, shed). holds(bob, t). sharp(t)."
    state, count_query = domain.state(nuts + man), "statistics(inferences, Count)"
    before = run_query(count_query)[0]["Count"]
    assert policy.act(state) == "come(bob)"
    assert run_query(count_query)[0]["Count"] - before < 300 * 300 / 5
    assert policy.run(state).ending == "goal"  # memoised failures are cleared at each step


def test_transitive_closure_and_distances_agree_with_networkx():
    domain = rrl.Domain(ROADS)
    for seed in range(10):
        state = domain.reset(7, seed)
        graph = nx.DiGraph(fact.args for fact in state if fact.name == "road")
        chains = {(a["X"], a["Y"]) for a in domain.query(state, "chain_of(road(X, Y))")}
        assert chains == set(nx.transitive_closure(graph, reflexive=False).edges)
        answers = domain.query(state, "steps_along(road(X, Y), N)")
        lengths = {(x, y, n) for x, row in nx.shortest_path_length(graph) for y, n in row.items()}
        assert {tuple(answer.values()) for answer in answers} == lengths


def test_distances_are_equal_in_both_search_directions():
    rng = np.random.default_rng(0)
    adjacency = rng.random((25, 25)) < 0.07
    edges = [f"road(n{i}, n{j})" for i, j in np.argwhere(adjacency)]
    distances = shortest_path(adjacency, unweighted=True)
    is_endpoint = adjacency.any(0) | adjacency.any(1)
    expected = {
        (f"n{i}", f"n{j}", int(distances[i, j]))
        for i, j in np.argwhere(np.isfinite(distances))
        if is_endpoint[i]
    }
    for order in ("node(X), node(Y)", "node(Y), node(X)", "true"):
        domain = rrl.Domain(
            "static(road(node, node)). fluent(at(node)). action(wait). "
            "legal(wait). effect(wait, [])."
        )
        state = domain.state([*edges, *(f"node(n{i})" for i in range(25))])
        answers = domain.query(state, f"{order}, steps_along(road(X, Y), N)")
        assert {(row["X"], row["Y"], row["N"]) for row in answers} == expected

"""One objective for planners, learners and evaluation, against exact rational arithmetic."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rrl
from rrl.core.objective import Objective
from rrl.skills.options import FunctionOption
from rrl.skills.smdp import SmdpQLearning

GOAL, FAILURE = "goal", "failure"
STATE_COUNT, ACTIONS = 4, ("a", "b")


def make_random_task(seed):
    """Map (state, action) to a cost and a distribution, with cycles that cost nothing."""
    rng, task = np.random.default_rng(seed), {}
    targets = [*range(STATE_COUNT), GOAL, FAILURE]
    for pair in product(range(STATE_COUNT), ACTIONS):
        cost = Fraction(int(rng.integers(1, 10))) * Fraction(10) ** int(rng.integers(-3, 9))
        first, second = (targets[index] for index in rng.choice(len(targets), 2, replace=False))
        probability = Fraction(int(rng.choice([1, 2, 3, 4, 4, 4])), 4)
        task[pair] = cost * (rng.random() < 0.8), {first: probability, second: 1 - probability}
    return task


def load_task(task, declarations=""):
    lines = [declarations, "fluent(at(number)). fluent(won). fluent(lost). action(a). action(b)."]
    lines += ["legal(a). legal(b). goal :- won. failed :- lost. problem(_, [at(0)])."]
    for (state, action), (cost, outcomes) in task.items():
        for target, probability in outcomes.items():
            fact = {GOAL: "won", FAILURE: "lost"}.get(target, f"at({target})")
            changes = f"[del(at({state})), add({fact}), reward({-float(cost):.3f})]"
            lines.append(f"effect({action}, {float(probability)}, {changes}) :- at({state}).")
    return rrl.Domain("\n".join(lines))


def solve_linear(task, policy, states, get_constant):
    """Solve v = c + P v over `states` by Gauss-Jordan elimination, and return v(0)."""
    rows = [
        [(s == t) - task[s, policy[s]][1].get(t, Fraction(0)) for t in states] + [get_constant(s)]
        for s in states
    ]
    for i in range(len(states)):
        rows[i] = [value / rows[i][i] for value in rows[i]]
        for j in set(range(len(states))) - {i}:
            rows[j] = [x - rows[j][i] * y for x, y in zip(rows[j], rows[i], strict=True)]
    return rows[0][-1]


def rank_policy(task, policy):
    """Return a key that sorts better policies first: probability, then cost, then steps."""
    live = {GOAL}
    for _, state in product(range(STATE_COUNT), repeat=2):
        if any(p and target in live for target, p in task[state, policy[state]][1].items()):
            live.add(state)
    if 0 not in live:
        return 0, 0, 0
    states = sorted(live - {GOAL})
    constants = (
        lambda s: -task[s, policy[s]][1].get(GOAL, 0),
        lambda s: task[s, policy[s]][0],
        lambda s: 1,
    )
    return tuple(solve_linear(task, policy, states, constant) for constant in constants)


ALL_POLICIES = list(product(ACTIONS, repeat=STATE_COUNT))


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.sampled_from(["value-iteration", "policy-iteration"]))
def test_planners_maximise_the_goal_probability_and_then_minimise_cost(seed, name):
    task = make_random_task(seed)
    domain = load_task(task)
    states = [domain.state(f"at({index}).") for index in range(STATE_COUNT)]
    policy = rrl.make_learner(name, domain).learn(states).policy
    supports = [np.array(ACTIONS)[np.flatnonzero(policy.probabilities(s, ACTIONS))] for s in states]
    best = min(rank_policy(task, other) for other in ALL_POLICIES)
    for chosen in product(*supports):  # whichever way its ties are broken
        assert list(map(float, rank_policy(task, chosen)[:2])) == pytest.approx(best[:2], rel=1e-11)


@settings(max_examples=12)
@given(st.integers(0, 2**32))
def test_evaluation_never_ranks_a_worse_policy_higher(seed):
    task = make_random_task(seed)
    domain, results = load_task(task), []
    for policy in ALL_POLICIES:
        text = "".join(f"policy({action}) :- at({state}). " for state, action in enumerate(policy))
        result = rrl.evaluate(rrl.RulePolicy(text), domain, sizes=[1], episodes=1)
        results.append((rank_policy(task, policy)[:2], result))
    signs = {"optimality": 1, "return_ratio": 1, "cost_ratio": -1, "steps_ratio": -1}
    for (better_key, better), (worse_key, worse) in product(results, repeat=2):
        for field, sign in signs.items() if better_key < worse_key else ():
            if getattr(worse, field) is not None:
                assert sign * (getattr(worse, field) - getattr(better, field)) <= 1e-9, field
    best_key, best = min(results, key=lambda pair: pair[0])
    assert best.optimality in (None, pytest.approx(1))
    assert all(
        result.optimality < 1 for key, result in results if key[0] > best_key[0] and best.optimality
    )


def load_choice(effects, declarations=""):
    return rrl.Domain(
        f"""fluent(half). fluent(won). fluent(lost). action(direct). action(detour). action(quit).
        legal(direct) :- \\+ half. legal(quit) :- \\+ half. legal(detour).
        goal :- won. failed :- lost.
        problem(_, []). {effects} {declarations}"""
    )


def describe_costs(scale):
    return f"""effect(direct, [add(won), reward({-100 * scale:.3f})]). effect(quit, [add(lost)]).
        effect(detour, [add(Fact), reward({-scale:.3f})]) :-
            ( half -> Fact = won ; Fact = half )."""


LEARNERS = ["relational", "tg", "q", "sarsa", "dyna-q", "r-max", "fitted-q", "value-iteration"]


@pytest.mark.parametrize("scale", [1e-3, 1, 1e7])
@pytest.mark.parametrize("name", LEARNERS)
def test_every_learner_prefers_the_cheapest_plan_to_the_shortest_and_to_failure(name, scale):
    domain = load_choice(describe_costs(scale))
    policy = rrl.make_learner(name, domain).learn(sizes=[1], episodes=600).policy
    assert rrl.solve(policy, domain, domain.reset(1)).actions == ["detour", "detour"]


@pytest.mark.parametrize("name", LEARNERS)
def test_a_declared_goal_reward_is_the_objective_as_written(name):
    effects = describe_costs(10).replace("[add(lost)]", "[add(lost), reward(5)]")
    domain = load_choice(effects, "goal_reward(20).")
    policy = rrl.make_learner(name, domain).learn(sizes=[1], episodes=600).policy
    assert rrl.solve(policy, domain, domain.reset(1)).actions == ["quit"]


@pytest.mark.parametrize("name", ["relational", "value-iteration", "policy-iteration"])
def test_a_long_safe_path_beats_a_short_risky_one(name):
    domain = rrl.Domain(
        """fluent(at(number)). fluent(lost). action(walk). action(jump). problem(_, [at(0)]).
        legal(walk). legal(jump) :- at(0). goal :- at(45). failed :- lost.
        effect(walk, 1, [del(at(N)), add(at(N + 1))]) :- at(N).
        effect(jump, 0.75, [del(at(0)), add(at(45))]). effect(jump, 0.25, [add(lost)])."""
    )
    policy = rrl.make_learner(name, domain).learn(sizes=[1], episodes=40).policy
    assert rrl.solve(policy, domain, domain.reset(1)).actions[0] == "walk"


def test_a_hierarchy_prefers_a_costly_plan_to_failure():
    domain = load_choice(describe_costs(1e7), "subtask(root, [direct, detour, quit]).")
    policy = rrl.make_learner("hsmq", domain).learn(sizes=[1], episodes=600).policy
    assert rrl.solve(policy, domain, domain.reset(1)).actions == ["detour", "detour"]


def test_the_costs_inside_an_option_count():
    domain = load_choice(describe_costs(1e7))
    option = FunctionOption("walk", lambda _: True, lambda _: "detour", lambda _: False)
    for intra_option in (False, True):
        learner = SmdpQLearning(domain, options=[option], intra_option=intra_option)
        start = domain.reset(1)
        values = learner.learn([start], episodes=300).q.values(start, ["walk", "direct", "quit"])
        assert values[0] > values[1] > values[2]


def test_a_cycle_that_pays_does_not_displace_the_goal():
    domain = load_choice(describe_costs(1).replace("[add(lost)]", "[reward(3)]"))
    policy = rrl.make_learner("value-iteration", domain).learn(sizes=[1]).policy
    assert rrl.solve(policy, domain, domain.reset(1), loop_guard=False).actions == ["detour"] * 2


def test_cost_is_compared_with_the_optimum_only_when_the_goal_is_reached():
    domain = load_choice(describe_costs(1))
    direct, detour, failing = (
        rrl.evaluate(rrl.RulePolicy(f"policy({action})."), domain, sizes=[1], episodes=1)
        for action in ("direct", "detour", "quit")
    )
    assert [result.cost_ratio for result in (direct, detour, failing)] == [50, 1, None]
    assert failing.optimality < direct.optimality < detour.optimality == 1
    assert direct.steps_ratio is None


@pytest.mark.parametrize(
    ("declarations", "facts", "expected"),
    [
        ("", "", Objective(0.99, True)),
        ("discount(0.5).", "", Objective(0.5)),
        ("goal_reward(2 * 3).", "", Objective(0.99, False, 6)),
        ("goal_reward(6).", "goal_reward(0). discount(1).", Objective(1, False, 0)),
    ],
)
def test_a_declaration_in_the_domain_or_the_problem_sets_the_objective(
    declarations, facts, expected
):
    domain = load_choice(describe_costs(1), declarations)
    assert domain.get_objective(domain.state(facts)) == expected


@pytest.mark.parametrize("noise", ["", ", chance(0.5, [add(noise)])"])
def test_stopping_early_does_not_beat_a_costly_plan_under_a_declared_return(noise):
    domain = rrl.Domain(
        f"""fluent(at(number)). fluent(noise). action(walk). action(wait). legal(walk). legal(wait).
        effect(walk, [del(at(N)), add(at(N + 1)), reward(-1){noise}]) :- at(N).
        effect(wait, [reward(-1)]). goal :- at(9). goal_reward(2). problem(_, [at(0)])."""
    )
    walking, waiting, stuck = (
        rrl.evaluate(rrl.RulePolicy(text), domain, sizes=[1], episodes=1, loop_guard=False)
        for text in ("policy(walk).", "policy(wait).", "policy(walk) :- at(0).")
    )
    assert walking.optimality == pytest.approx(1)
    assert max(waiting.optimality, stuck.optimality) < 0


@pytest.mark.parametrize("noise", ["", ", chance(0.5, [add(noise)])"])
@pytest.mark.parametrize("name", [name for name in LEARNERS if name != "tg"])  # too coarse a tree
def test_a_free_action_that_does_nothing_is_not_chosen(name, noise):
    domain = rrl.Domain(
        f"""fluent(at(number)). fluent(noise). action(idle). action(walk). legal(idle). legal(walk).
        effect(walk, [del(at(N)), add(at(N + 1)), reward(-3){noise}]) :- at(N).
        effect(idle, []). goal :- at(3). problem(_, [at(0)])."""
    )
    policy = rrl.make_learner(name, domain).learn(sizes=[1], episodes=200).policy
    assert rrl.solve(policy, domain, domain.reset(1), loop_guard=False).actions == ["walk"] * 3


def load_routes(routes, declarations=""):
    """Each route is a list of step costs from `start` to the goal."""
    lines = [declarations, "fluent(at(node)). action(go(node)). goal :- at(end)."]
    lines += ["legal(go(Y)) :- at(X), edge(X, Y, _). constant(start, node). constant(end, node)."]
    lines += ["effect(go(Y), [del(at(X)), add(at(Y)), reward(-C)]) :- at(X), edge(X, Y, C)."]
    for route, costs in enumerate(routes):
        inner = [f"n{route}_{index}" for index in range(len(costs) - 1)]
        lines += [f"constant({node}, node)." for node in inner]
        edges = zip(["start", *inner], [*inner, "end"], costs, strict=True)
        lines += [f"edge({source}, {target}, {cost})." for source, target, cost in edges]
    domain = rrl.Domain("\n".join(lines))
    return domain, domain.state("at(start).")


@pytest.mark.parametrize("name", ["relational", "value-iteration"])
@pytest.mark.parametrize(
    ("routes", "declarations", "expected_cost"),
    [
        ([[10], [1, 1, 1], [3, 3]], "horizon(2).", 6),
        ([[0], [-5, 1]], "", -4),
        ([[9000], [2000, *[0.001] * 6, 2000]], "", 4000.006),
    ],
    ids=["horizon", "payment", "mixed-scales"],
)
def test_the_cheapest_feasible_route_is_selected(name, routes, declarations, expected_cost):
    domain, state = load_routes(routes, declarations)
    policy = rrl.make_learner(name, domain).learn([state], episodes=20).policy
    result = rrl.evaluate(policy, domain, state, loop_guard=False)
    assert (result.mean_cost, result.optimality) == pytest.approx((expected_cost, 1))


def test_the_optimum_follows_the_horizon_of_an_evaluation():
    domain, state = load_routes([[10], [1, 1, 1], [3, 3]])
    result = rrl.evaluate(rrl.RulePolicy("policy(go(end))."), domain, state, horizon=2)
    assert (result.optimal_cost, result.cost_ratio) == pytest.approx((6, 10 / 6))


@pytest.mark.parametrize("name", ["q", "dyna-q", "r-max"])
def test_small_costs_do_not_compress_those_that_decide_the_plan(name):
    domain, state = load_routes([[9000], [2000, *[0.001] * 6, 2000]])
    policy = rrl.make_learner(name, domain).learn([state], episodes=1000).policy
    assert rrl.evaluate(policy, domain, state).mean_cost == pytest.approx(4000.006)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_detour_that_pays_is_taken(name):
    domain = load_choice(
        """effect(direct, [add(won)]). effect(quit, [add(lost), reward(9)]).
        effect(detour, [add(won), reward(-1)]) :- half. effect(detour, [add(half), reward(5)])."""
    )
    policy = rrl.make_learner(name, domain).learn(sizes=[1], episodes=2000).policy
    assert rrl.solve(policy, domain, domain.reset(1)).actions == ["detour", "detour"]


def test_q_learning_does_not_stay_in_a_cycle_that_pays():
    domain = load_choice(describe_costs(1).replace("[add(lost)]", "[reward(3)]"))
    policy = rrl.make_learner("q", domain).learn(sizes=[1], episodes=300).policy
    assert rrl.solve(policy, domain, domain.reset(1), loop_guard=False).ending == "goal"

"""The default learner, end to end, against optima that are computed independently."""

from pathlib import Path

import numpy as np
import pytest

import rrl
from benchmarks import blocks_optimum
from rrl.agents.planning import enumerate_model, optimal_steps

COURIERS = Path(__file__).parents[2] / "benchmarks" / "couriers.pl"

KETTLE = """
fluent(heat(pot, number)). action(stoke(pot)). action(pour(pot)). fluent(tea(pot)). fluent(spoilt).
legal(stoke(P)) :- heat(P, H), H < 9, \\+ tea(P).
legal(pour(P)) :- pot(P), \\+ tea(P).
effect(stoke(P), [del(heat(P, H)), add(heat(P, H + 1))]) :- heat(P, H).
effect(pour(P), [add(Result)]) :- heat(P, H), ( H >= 5 -> Result = tea(P) ; Result = spoilt ).
wanted(tea(P)) :- pot(P).
failed :- spoilt.
problem(Size, Facts) :-
    findall(F, ( between(1, Size, N), atom_concat(p, N, P), random_between(0, 8, H),
                 member(F, [pot(P), heat(P, H)]) ), Facts).
"""

GOSSIP = """
fluent(pending(person)). fluent(wrong). action(tell(person, person)).
static(boss(person, person)). static(mentor(person, person)).
static(buddy(person, person)). static(neighbour(person, person)).
legal(tell(A, B)) :- pending(A), person(B).
right(A, E) :- boss(A, B), mentor(C, B), buddy(C, D), neighbour(D, E).
effect(tell(A, B), [del(pending(A))|Harm]) :- ( right(A, B) -> Harm = [] ; Harm = [add(wrong)] ).
goal :- \\+ pending(_), \\+ wrong.
failed :- wrong.
problem(Size, Facts) :-
    numlist(1, Size, All),
    findall(F, ( member(P, All), member(F, [person(P), pending(P)]) ), Facts, Links),
    findall(F, ( member(R, [boss, mentor, buddy, neighbour]), random_permutation(All, Others),
                 nth1(P, Others, Q), F =.. [R, P, Q] ), Links).
"""

WELLS = """
fluent(at(town)). static(road(town, town)). static(well(town)). action(go(town, town)).
legal(go(A, B)) :- at(A), road(A, B).
effect(go(A, B), [del(at(A)), add(at(B))]).
goal :- at(T), well(T).
problem(Size, [at(Start), well(Well)|Facts]) :-
    numlist(1, Size, Towns), random_permutation(Towns, [Start, Well|_]),
    findall(F, ( member(T, Towns), F = town(T)
               ; nextto(A, B, Towns), member(F, [road(A, B), road(B, A)]) ), Facts).
"""

PLANE = """
fluent(at(number, number)). static(target(number, number)). static(side(number)).
action(north). action(south). action(east). action(west).
way(north, 0, 1). way(south, 0, -1). way(east, 1, 0). way(west, -1, 0).
legal(A) :- way(A, I, J), at(X, Y), side(N), min(X + I, Y + J) >= 1, max(X + I, Y + J) =< N.
effect(A, [del(at(X, Y)), add(at(X + I, Y + J)), reward(-1)]) :- way(A, I, J), at(X, Y).
goal :- at(X, Y), target(X, Y).
horizon(400).
problem(N, [side(N), at(A, B), target(C, D)]) :- maplist(random_between(1, N), [A, B, C, D]).
"""


@pytest.mark.parametrize("task", ["stack", "unstack", "on", "arrange"])
def test_the_benchmarks_optima_agree_with_value_iteration(task):
    domain = rrl.load(f"blocks/{task}")
    for seed in range(6):
        start = domain.reset(4, seed)
        exact = optimal_steps(enumerate_model(domain, [start]))[0]
        assert getattr(blocks_optimum, f"count_{task}_steps")(start) == pytest.approx(exact)


@pytest.mark.parametrize("task", ["stack", "unstack", "on"])
def test_blocks_rules_are_few_and_optimal_on_far_larger_problems(task):
    domain = rrl.load(f"blocks/{task}")
    policy = rrl.RelationalQLearning(domain, seed=5).learn(sizes=range(3, 7)).policy
    assert len(policy.rules) <= 12
    for size, seed in [(10, 1), (10, 2), (10, 3), (50, 4), (200, 5)]:
        problem = domain.reset(size, seed)
        trajectory = policy.run(problem, loop_guard=False)
        assert (trajectory.ending, len(trajectory.actions)) == (
            "goal",
            getattr(blocks_optimum, f"count_{task}_steps")(problem),
        )


def test_finds_a_chain_of_four_relations():
    domain = rrl.load(COURIERS)
    policy = rrl.RelationalQLearning(domain).learn(sizes=range(2, 5)).policy
    assert rrl.evaluate(policy, domain, sizes=[40], episodes=3).success_rate == 1


def test_finds_the_chain_where_types_give_no_hint():
    domain = rrl.Domain(GOSSIP)
    policy = rrl.RelationalQLearning(domain).learn(sizes=range(3, 7)).policy
    assert rrl.evaluate(policy, domain, sizes=[40], episodes=3).success_rate == 1


def test_compares_the_numbers_of_two_relations():
    domain = rrl.Domain(PLANE)
    policy = rrl.RelationalQLearning(domain).learn().policy
    for start, steps in [("at(90, 3).", 40 + 57), ("at(2, 99).", 48 + 39)]:
        trajectory = policy.run(
            domain.state(f"side(100). target(50, 60). {start}"), loop_guard=False
        )
        assert (trajectory.ending, len(trajectory.actions)) == ("goal", steps)


@pytest.mark.parametrize("exploration", ["epsilon", "boltzmann"])
def test_finds_a_threshold_and_avoids_dead_ends(exploration):
    domain = rrl.Domain(KETTLE)
    policy = rrl.RelationalQLearning(domain, exploration=exploration).learn(sizes=[1, 2]).policy
    problem = domain.reset(30, seed=1)
    expected_steps = sum(1 + max(0, 5 - fact.args[1]) for fact in problem.fluents)
    trajectory = policy.run(problem, loop_guard=False)
    assert (trajectory.ending, len(trajectory.actions)) == ("goal", expected_steps)


@pytest.mark.parametrize(("name", "sizes"), [("blocks/slippery", [3, 4]), ("network", [3, 4])])
def test_stochastic_worlds_approach_value_iteration(name, sizes):
    domain = rrl.load(name)
    policy = rrl.RelationalQLearning(domain).learn(sizes=sizes, episodes=40).policy
    assert rrl.evaluate(policy, domain, sizes=[4], episodes=4).optimality >= 0.95


def test_one_seed_gives_one_file_whatever_the_domain_did_before():
    domain = rrl.load("blocks/on")
    first, second = (
        rrl.RelationalQLearning(domain, seed=3).learn(sizes=[3, 4], episodes=30) for _ in range(2)
    )
    assert str(first.policy) == str(second.policy)
    assert first.history[-1].episodes == 30


def test_the_policy_ranks_every_legal_action_and_values_it():
    domain = rrl.load("blocks/unstack")
    policy = rrl.RelationalQLearning(domain).learn(sizes=[3, 4], episodes=30).policy
    state = domain.reset(4, seed=2)
    assert sorted(policy.ranked(state)) == sorted(domain.actions(state))
    values = policy.q_values(state)
    assert set(values) == set(domain.actions(state))


def test_the_q_tree_is_far_closer_to_the_true_values_than_any_constant():
    domain = rrl.load("blocks/unstack")
    policy = rrl.RelationalQLearning(domain).learn(sizes=[3, 4, 5], episodes=60).policy
    estimates, expected = [], []
    for state in (domain.reset(size, seed) for size in (3, 4, 5) for seed in range(10)):
        for action, value in policy.q_values(state).items():
            estimates.append(value)
            expected.append(
                0.99 ** blocks_optimum.count_unstack_steps(domain.step(state, action).state)
            )
    assert np.sqrt(np.mean(np.subtract(estimates, expected) ** 2)) < 0.6 * np.std(expected)


def test_an_interrupt_keeps_the_rules_so_far():
    def interrupt(_):
        raise KeyboardInterrupt

    agent = rrl.RelationalQLearning(rrl.load("blocks/unstack"))
    with pytest.raises(KeyboardInterrupt):
        agent.learn(sizes=[3], callback=interrupt)
    assert "choice(move(Block, floor))" in str(agent.policy)


def test_raises_when_it_never_sees_a_reward():
    agent = rrl.RelationalQLearning(rrl.Domain(KETTLE.replace("H >= 5", "H >= 50")))
    with pytest.raises(rrl.RrlError, match="never saw a reward"):
        agent.learn(sizes=[1])
    with pytest.raises(rrl.RrlError, match="never saw a reward"):
        _ = agent.policy


def test_raises_when_it_has_not_learned_yet():
    with pytest.raises(rrl.RrlError, match="call learn first"):
        _ = rrl.RelationalQLearning(rrl.load("blocks/on")).policy


def test_moves_towards_the_nearest_target_though_training_had_only_one():
    domain = rrl.Domain(WELLS)
    policy = rrl.RelationalQLearning(domain).learn(sizes=[7, 8], episodes=30).policy
    road = [f"town({n}). road({n}, {n + 1}). road({n + 1}, {n})." for n in range(30)]
    for start, steps in [(10, 10), (22, 8)]:
        problem = domain.state(f"{' '.join(road)} town(30). well(0). well(30). at({start}).")
        trajectory = policy.run(problem, loop_guard=False)
        assert (trajectory.ending, len(trajectory.actions)) == ("goal", steps)


def test_trimming_the_fact_store_changes_no_rule(monkeypatch):
    def learn_policy():
        agent = rrl.RelationalQLearning(rrl.Domain(WELLS)).learn(sizes=[7, 8], episodes=60)
        return str(agent.policy), len(agent.q.encode.store.members)

    policy, stored = learn_policy()
    monkeypatch.setattr("rrl.values.relational._MAX_STORED_FACTS", 10)
    trimmed_policy, trimmed = learn_policy()
    assert trimmed_policy == policy
    assert trimmed < stored


@pytest.mark.parametrize(
    ("budget", "cause"),
    [
        ({"time_limit": 1e-4}, "the time limit expired"),
        ({"episodes": 1}, r"episodes \(1\) ran out"),
    ],
)
def test_an_exhausted_budget_is_named_as_the_cause(budget, cause):
    agent = rrl.RelationalQLearning(rrl.Domain(KETTLE.replace("H >= 5", "H >= 50")))
    with pytest.raises(rrl.RrlError, match=cause) as error:
        agent.learn(sizes=[1], **budget)
    assert "can be done" not in str(error.value)

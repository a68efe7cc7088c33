import pytest

import rrl
from rrl.policies.loop_guard import FirstActionPolicy

# A counter from 0 to the problem's size.
COUNTER = """fluent(at(number)). static(end(number)). action(up). action(wait).
legal(up). legal(wait).
effect(up, [del(at(N)), add(at(N + 1))]) :- at(N).
effect(wait, []).
goal :- at(N), end(N).
"""
GENERATOR = "problem(Size, [at(0), end(Size)])"
BOUNDED_POLICY = rrl.RulePolicy("policy(up) :- at(N), N < 3.\npolicy(wait).")


def test_a_policy_that_fails_on_larger_problems_is_poor():
    result = rrl.validate(BOUNDED_POLICY, rrl.Domain(f"{COUNTER}{GENERATOR}."), sizes="2-3")
    rates = {row["name"]: row["success_rate"] for row in result.rows}
    assert rates == {"size 2": 1, "size 3": 1, "size 6": 0}
    assert result.outcomes["cycle"] == result.rows[-1]["episodes"]
    assert result.poor and result.complete and "larger problems" in result.advice[0]


def test_without_a_generator_the_training_problems_are_used_in_full():
    domain = rrl.Domain(COUNTER)
    result = rrl.validate(rrl.RulePolicy("policy(up)."), domain, domain.state("at(0). end(511)."))
    assert (result.source, result.success_rate, result.poor) == ("training", 1, False)
    assert "on the training problems" in str(result)


def test_training_problems_are_excluded_if_there_is_a_generator():
    domain = rrl.Domain(f"{COUNTER}problem(_, [at(0), end(9)]).")
    result = rrl.validate(BOUNDED_POLICY, domain, domain.state("at(0). end(2)."))
    assert (result.success_rate, result.training["success_rate"]) == (0, 1)


def test_a_generator_may_lack_the_larger_sizes():
    domain = rrl.Domain(f"{COUNTER}{GENERATOR} :- Size < 4.")
    result = rrl.validate(BOUNDED_POLICY, domain, sizes=3)
    assert result.success_rate == 1 and "Size 6 could not be tested" in str(result)


def test_a_time_limit_is_reported():
    result = rrl.validate(BOUNDED_POLICY, rrl.Domain(f"{COUNTER}{GENERATOR}."), time_limit=0)
    assert not result.complete and result.success_rate is None and "time limit" in str(result)


@pytest.mark.parametrize(("action", "is_poor"), [("work", False), ("idle", True)])
def test_without_a_goal_a_policy_must_beat_random_play(action, is_poor):
    domain = rrl.Domain(
        "fluent(p). action(work). action(idle). legal(work). legal(idle). horizon(10).\n"
        "effect(work, [reward(1)]). effect(idle, []). problem(_, [])."
    )
    result = rrl.validate(rrl.RulePolicy(f"policy({action})."), domain, sizes=1)
    assert result.poor == is_poor and result.random_mean_return == pytest.approx(5, abs=1)


CHOICE = """fluent(won). fluent(lost). action(a). action(b). legal(a). legal(b).
goal :- won. failed :- lost.
"""
RISKS = """effect(a, 0.6, [add(won)]). effect(a, 0.4, [add(lost)]).
effect(b, 0.3, [add(won)]). effect(b, 0.7, [add(lost)])."""
COSTS = "effect(a, [add(won), reward(-2)]). effect(b, [add(won), reward(-100)])."
PAID_FAILURE = "goal_reward(1). effect(a, [add(lost), reward(5)]). effect(b, [add(won)])."


@pytest.mark.parametrize("effects", [RISKS, COSTS, PAID_FAILURE], ids=["risk", "cost", "return"])
@pytest.mark.parametrize(("action", "is_poor"), [("a", False), ("b", True)])
def test_a_small_problem_is_judged_by_its_optimum(effects, action, is_poor):
    domain = rrl.Domain(CHOICE + effects)
    result = rrl.validate(rrl.RulePolicy(f"policy({action})."), domain, domain.state(""))
    assert result.poor == is_poor == bool(result.advice) and "optimal" in str(result)


@pytest.mark.parametrize("name", ["gym:Taxi-v4", "gym:CliffWalking-v1"])
def test_beating_random_play_does_not_solve_a_gymnasium_environment(name):
    world = rrl.load(name)
    assert rrl.validate(FirstActionPolicy(), world).poor
    assert not rrl.validate(rrl.make_learner("value-iteration", world).learn().policy, world).poor

import pytest

import rrl
from rrl.core.exploration import Uniform

# From the start, `near` reaches the goal in one step and `far` takes two steps.
TWO_PATH_DOMAIN = """fluent(half). fluent(done). action(near). action(far).
legal(near) :- \\+ half.
legal(far).
effect(near, [add(done)]).
effect(far, [add(done)]) :- half.
effect(far, [add(half)]).
wanted(done). discount(0.5). problem(_, []).
"""
STOCHASTIC_DOMAIN = """fluent(done). action(fair). action(poor). legal(fair). legal(poor).
effect(fair, [chance(0.5, [add(done)])]).
effect(poor, [chance(0.25, [add(done)])]).
wanted(done). discount(0.5). problem(_, []).
"""


def test_a_suboptimal_policy_is_compared_with_optimal_and_random():
    result = rrl.evaluate(
        rrl.RulePolicy("policy(far)."), rrl.Domain(TWO_PATH_DOMAIN), sizes=[1], episodes=3
    )
    assert (result.episodes, result.success_rate, result.mean_steps) == (3, 1, 2)
    assert (result.mean_return, result.mean_discounted_return) == (1, 0.5)
    assert (result.optimal_steps, result.steps_ratio, result.return_ratio) == (1, 2, 0.5)
    assert (result.random_return, result.optimality) == (0.75, -1)


def test_argument_forms_are_normalized_and_swapped_arguments_rejected():
    policy, domain = rrl.RulePolicy("policy(far)."), rrl.Domain(TWO_PATH_DOMAIN)
    result = rrl.evaluate(policy, domain, domain.reset(1), sizes="2-3", episodes=1)
    assert [row.name for row in result.rows] == ["problem 1", "size 2", "size 3"]
    assert repr(result) == str(result)
    with pytest.raises(rrl.RrlError, match="a policy and then its world"):
        rrl.evaluate(domain, policy)


def test_ratios_are_exact_in_a_stochastic_domain():
    result = rrl.evaluate(
        rrl.RulePolicy("policy(poor)."), rrl.Domain(STOCHASTIC_DOMAIN), sizes=[1], episodes=1
    )
    assert result.steps_ratio == pytest.approx(4 / 2)
    assert result.return_ratio == pytest.approx((0.25 / (1 - 0.375)) / (0.5 / (1 - 0.25)))


def test_a_policy_with_no_action_solves_no_episode():
    policy = rrl.RulePolicy("policy(poor) :- fail.")
    result = rrl.evaluate(policy, rrl.Domain(STOCHASTIC_DOMAIN), sizes=[1], episodes=2)
    assert (result.success_rate, result.unsolved, result.steps_ratio) == (0, 2, None)


def test_the_optimum_is_skipped_on_large_problems(blocks_on, on_policy_file):
    policy = rrl.load_policy(on_policy_file)
    small, large = rrl.evaluate(policy, blocks_on, sizes=[100, 4], episodes=5).rows
    assert (small.name, small.exact_episodes, small.steps_ratio) == ("size 4", 5, 1)
    assert (large.success_rate, large.exact_episodes, large.optimality) == (1, 0, None)
    assert rrl.evaluate(policy, blocks_on, sizes=[4], max_states=10).exact_episodes == 0


def test_equal_seeds_give_equal_results_in_a_task_with_no_goal():
    domain, policy = rrl.load("network"), rrl.RulePolicy("policy(wait).")
    first, repeated, other = (
        rrl.evaluate(policy, domain, sizes=[2], episodes=3, seed=seed) for seed in (1, 1, 2)
    )
    assert first == repeated != other
    assert (first.success_rate, first.unsolved, first.mean_steps) == (None, 0, 60)
    assert 0 < first.return_ratio < 1


def test_the_loop_guard_applies_to_any_policy(blocks_on, tower):
    class CyclingPolicy(Uniform):
        def probabilities(self, state, actions):
            preferred = "move(a,b)" if "move(a,b)" in actions else actions[-1]
            return [float(action == preferred) for action in actions]

    assert rrl.evaluate(CyclingPolicy(), blocks_on, [tower]).success_rate == 1
    assert rrl.evaluate(CyclingPolicy(), blocks_on, [tower], loop_guard=False).success_rate == 0

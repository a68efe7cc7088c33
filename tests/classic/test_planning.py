import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

import rrl
from rrl.agents.planning import (
    TooManyStatesError,
    enumerate_model,
    horizon_values,
    optimal_steps,
    policy_iteration,
    policy_values,
    value_iteration,
)
from rrl.core.exploration import Uniform
from rrl.core.targets import DivergenceError


@pytest.mark.parametrize("solve", [value_iteration, policy_iteration])
def test_corridor_values_match_the_closed_form(corridor, solve):
    solution = solve(enumerate_model(corridor, [0]))
    last_value, factor = 0.8 / (1 - 0.2 * 0.9), 0.8 * 0.9 / (1 - 0.2 * 0.9)
    assert solution.values == pytest.approx(
        [last_value * factor**n for n in (3, 2, 1, 0)], abs=1e-9
    )
    assert solution.best_actions(1) == ["right"]


@settings(max_examples=30)
@given(st.integers(0, 10**6))
def test_planners_agree_with_linear_programming(make_random_mdp, seed):
    world = make_random_mdp(seed)
    mdp = enumerate_model(world, range(8))
    rows, rewards = [], []
    for state, outcomes_by_action in world.table.items():
        for outcomes in outcomes_by_action.values():
            rows.append(-np.eye(8)[state])
            rewards.append(sum(probability * reward for probability, _, reward in outcomes))
            for probability, next_state, _ in outcomes:
                if next_state is not None:
                    rows[-1][next_state] += 0.9 * probability
    bounds = [(None, None) if world.table[state] else (0, 0) for state in range(8)]
    expected = linprog(np.ones(8), rows, -np.array(rewards), bounds=bounds).x
    solution = value_iteration(mdp)
    assert solution.values == pytest.approx(expected, abs=1e-7)
    assert policy_iteration(mdp).values == pytest.approx(solution.values, abs=1e-8)
    assert policy_values(mdp, solution.policy) == pytest.approx(solution.values, abs=1e-8)
    assert value_iteration(enumerate_model(mdp, range(8))).values == pytest.approx(
        expected, abs=1e-7
    )


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CliffWalking-v1"])
def test_planners_agree_on_toy_text(name):
    world = rrl.load(f"gym:{name}")
    mdp = enumerate_model(world, world.starts)
    assert np.abs(value_iteration(mdp).values - policy_iteration(mdp).values).max() < 1e-8


def test_a_multi_step_action_is_discounted_by_its_duration(make_mdp):
    mdp = enumerate_model(make_mdp({0: {"go": [(1, 1, 0, 3)]}, 1: {"end": [(1, None, 1)]}}), [0])
    assert value_iteration(mdp).value(0) == pytest.approx(0.9**3)
    assert optimal_steps(mdp)[0] == pytest.approx(4)


def test_optimal_steps_exclude_actions_that_can_reach_a_dead_end(make_mdp):
    table = {
        0: {"jump": [(0.9, None, 1), (0.1, "pit", 0)], "walk": [(1, 1, 0)], "wait": [(1, 0, 0)]},
        1: {"walk": [(0.5, None, 1), (0.5, 1, 0)]},
        "pit": {"wait": [(1, "pit", 0)]},
    }
    mdp = enumerate_model(make_mdp(table), table)
    assert optimal_steps(mdp) == pytest.approx([3, 2, np.inf])
    assert optimal_steps(mdp.following(Uniform())) == pytest.approx([np.inf, 2, np.inf])


def test_horizon_truncates_the_return(make_mdp):
    mdp = enumerate_model(make_mdp({0: {"earn": [(1, 0, 2)], "rest": [(1, 0, 0)]}}), [0])
    assert horizon_values(mdp, 2)[0] == pytest.approx(3.8)
    assert horizon_values(mdp.following(Uniform()), 7, discounted=False)[0] == pytest.approx(7)


@pytest.mark.parametrize("solve", [value_iteration, policy_iteration])
def test_unbounded_undiscounted_return_raises(make_mdp, solve):
    with pytest.raises(DivergenceError, match="discount below 1"):
        solve(enumerate_model(make_mdp({0: {"earn": [(1, 0, 1)]}}, discount=1), [0]))


def test_exceeding_the_state_limit_raises(blocks_on):
    with pytest.raises(TooManyStatesError, match=r"more than 100 states.*smaller problem"):
        enumerate_model(blocks_on, [blocks_on.reset(8, 0)], limit=100)

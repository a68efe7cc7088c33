import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import rrl
from rrl.agents.planning import enumerate_model, value_iteration
from rrl.agents.td import QLearning
from rrl.core.episodes import run_episode
from rrl.core.exploration import Uniform
from rrl.core.interfaces import Model
from rrl.worlds.gym import DomainEnv, FactDomain, from_gymnasium

TANK = """
fluent(level(tank, number)). action(fill(tank)).
legal(fill(T)) :- tank(T).
effect(fill(T), [del(level(T, _)), add(level(T, L + 1.5))]) :- level(T, L).
horizon(2).
problem(_, [tank(T), level(T, 0)]) :- random_member(T, [left, right]).
"""
LAKE = "fluent(at(number)). action(go(direction)). legal(go(W)) :- direction(W).\n"
DIRECTIONS = ["west", "south", "east", "north"]


@pytest.mark.parametrize("name", ["blocks-on", "blocks-slippery", "logistics", "network", "team"])
def test_built_in_domains_pass_the_checker(name):
    env = gymnasium.make(f"rrl/{name}-v0", size=3).unwrapped
    check_env(env, skip_render_check=name != "blocks-on")


@pytest.mark.parametrize("name", [name for name in gymnasium.registry if name.startswith("rrl/")])
def test_every_registered_environment_stays_within_its_spaces(name):
    env = gymnasium.make(name)
    env.action_space.seed(0)
    for seed in range(2):
        observation, info = env.reset(seed=seed)
        for _ in range(20):
            assert observation in env.observation_space
            action = env.action_space.sample(mask=info["action_mask"])
            observation, _, terminated, truncated, info = env.step(action)
            assert not info["illegal"]
            if terminated or truncated:
                break


def test_facts_that_differ_only_in_numbers_are_encoded_in_order():
    domain = rrl.Domain(
        "fluent(coin(number)). action(pay). legal(pay). effect(pay, [del(coin(2))])."
    )
    env = DomainEnv(domain, problems=[domain.state("coin(10). coin(2). goal_reward(5).")])
    assert env.reset()[0].tolist() == [1, 2, 1, 10]
    assert env.step(0)[0].tolist() == [1, 10, 0, 0]


def test_the_environment_mirrors_the_domain(blocks_on):
    env, decoded = DomainEnv(blocks_on, size=3), {}
    for seed in range(20):
        observation, info = env.reset(seed=seed)
        done = False
        while not done:
            before, legal = env.state, np.flatnonzero(info["action_mask"])
            assert decoded.setdefault(observation.tobytes(), before) == before
            assert sorted(map(env.action_term, legal)) == sorted(blocks_on.actions(before))
            action = env.np_random.choice(legal)
            observation, reward, terminated, truncated, info = env.step(action)
            expected = blocks_on.step(before, env.action_term(action))
            assert (env.state, reward, terminated, info["is_success"]) == expected[:4]
            done = terminated or truncated


def test_a_masked_action_changes_nothing(blocks_on, tower):
    env = DomainEnv(blocks_on, problems=[tower], render_mode="ansi")
    before, info = env.reset()
    after, reward, *_, info = env.step(info["action_mask"].argmin())
    assert (before.tolist(), reward, info["illegal"]) == (after.tolist(), -1, True)
    assert env.render() == blocks_on.draw(env.state)


def test_numeric_observations_renamed_objects_and_truncation():
    env = DomainEnv(rrl.Domain(TANK))
    for seed in range(4):
        assert env.reset(seed=seed)[0].tolist() == [1, 1, 0]
        assert env.step(0)[0].tolist() == [1, 1, 1.5]
        assert env.step(0)[2:4] == (False, True)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("context", [None, "spawn"])
def test_subprocesses_match_one_process(context):
    def collect_observations(mode, **options):
        envs = gymnasium.make_vec("rrl/blocks-slippery-v0", 2, mode, options, size=3)
        (observations, info), history = envs.reset(seed=0), []
        for _ in range(20):
            observations, *_, info = envs.step(info["action_mask"].argmax(axis=1))
            history.append(observations.tolist())
        envs.close()
        return history

    assert collect_observations("async", context=context) == collect_observations("sync")


def test_non_discrete_actions_and_unknown_ids_are_rejected():
    source = "fluent(done). action(pour(number)). legal(pour(1)). effect(_, []). problem(_, [])."
    with pytest.raises(rrl.RrlError, match=r"pour\(number\), whose numeric argument has no"):
        DomainEnv(rrl.Domain(source))
    with pytest.raises(rrl.RrlError, match="Pendulum-v1 has a continuous action space"):
        rrl.load("gym:Pendulum-v1")
    with pytest.raises(rrl.RrlError, match="can't make Nowhere-v0"):
        rrl.load("gym:Nowhere-v0")


def test_gym_world_truncates_and_rejects_stale_states_and_illegal_actions():
    world = from_gymnasium(gymnasium.make("MountainCar-v0", max_episode_steps=7), horizon=100)
    initial_state, steps = world.reset(seed=0), []
    run_episode(world, Uniform(), initial_state, np.random.default_rng(0), steps.append)
    assert [step.truncated for step in steps] == [False] * 6 + [True]
    with pytest.raises(rrl.RrlError, match="latest state"):
        world.step(initial_state, 0)
    with pytest.raises(rrl.IllegalActionError):
        world.step(world.reset(), 3)


def test_a_reward_wrapper_disables_the_transition_table():
    env = gymnasium.make("FrozenLake-v1")
    assert isinstance(from_gymnasium(env), Model)
    assert not isinstance(from_gymnasium(gymnasium.wrappers.ClipReward(env, 0, 0.5)), Model)


def test_invalid_discount_is_rejected():
    with pytest.raises(rrl.RrlError, match="discount must be a number from 0 to 1, not 2"):
        from_gymnasium("FrozenLake-v1", discount=2)


def test_tuple_observations_are_states():
    assert len(QLearning(rrl.load("gym:Blackjack-v1")).learn(episodes=100).q.rows) > 50


def make_lake(deterministic=False):
    source = LAKE + "".join(f"constant({direction}, direction).\n" for direction in DIRECTIONS)
    env = gymnasium.make("FrozenLake-v1", is_slippery=not deterministic)
    return FactDomain(
        source,
        env,
        lambda cell: [f"at({cell})"],
        lambda action: DIRECTIONS.index(action.args[0]),
        deterministic=deterministic,
    )


def test_replayed_state_samples_the_true_transition_distribution():
    domain, rng = make_lake(), np.random.default_rng(0)
    state = domain.reset(seed=0)
    while "at(4)" not in state:
        state = domain.step(state, "go(west)", rng).state
    cells = [domain.step(state, "go(west)", rng).state.fluents[0].args[0] for _ in range(300)]
    assert np.bincount(cells)[[0, 4, 8]] == pytest.approx([100] * 3, abs=30)
    with pytest.raises(rrl.RrlError, match="that its environment reached"):
        domain.step(domain.state(["at(14)"]), "go(east)")


def test_rule_policy_runs_in_the_environment():
    domain = make_lake(deterministic=True)
    rules = "policy(go(south)) :- at(N), member(N, [0, 4]).\npolicy(go(east)).\n"
    trajectory = rrl.RulePolicy(rules, domain).run(domain.reset(seed=0))
    assert (trajectory.ending, trajectory.rewards) == ("failed", [0] * 5)  # east of 10 is a hole
    trajectory = rrl.RulePolicy(rules.replace("4]", "4, 10]"), domain).run(domain.reset(seed=0))
    assert (trajectory.ending, trajectory.rewards) == ("goal", [0] * 5 + [1])


def test_door_key_plan_found_by_replay_succeeds_in_a_single_episode():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/gym/door_key.py"))
    domain = example["make_domain"]()
    mdp = enumerate_model(domain, [domain.reset(5, 0)])
    solution, env = value_iteration(mdp), example["make_env"](5)
    initial_observations = (env.reset(seed=seed)[0] for seed in range(100))
    state = next(state for state in map(domain.observe, initial_observations) if state in mdp.index)
    terminated = False
    while not terminated:
        action = example["Actions"][solution.best_actions(state)[0].name]
        observation, reward, terminated, truncated, _ = env.step(action)
        state = domain.observe(observation)
        assert not truncated
    assert reward == 1


def test_evaluation_samples_an_environment_without_a_model():
    domain = make_lake()
    result = rrl.evaluate(
        rrl.RulePolicy("policy(go(west)).", domain), domain, sizes=[1], episodes=3
    )
    assert (result.episodes, result.success_rate, result.exact_episodes) == (3, 0, 0)


TRAIL = """fluent(at(number)). fluent(marked(number)). action(advance). legal(advance).
effect(advance, [del(at(N)), add(at(N + 1))|Marks]) :-
    at(N), ( N >= {start} -> Marks = [add(marked(N)), add(marked(-N))] ; Marks = [] ).
goal :- at({end}). horizon({end}). problem(_, [at(1)])."""


@pytest.mark.parametrize(("start", "end", "capacity"), [(1, 5, 1), (90, 99, 1), (1010, 1013, 6)])
def test_numeric_facts_may_outgrow_their_initial_count(start, end, capacity):
    env = DomainEnv(rrl.Domain(TRAIL.format(start=start, end=end)), numeric_capacity=capacity)
    env.reset(seed=0)
    *_, (observation, _, terminated, _, _) = [env.step(0) for _ in range(end - 1)]
    assert terminated and observation in env.observation_space
    numbers = [number for flag, number in observation.reshape(-1, 2) if flag]
    assert numbers == [end, *range(1 - end, 1 - start), *range(start, end)]

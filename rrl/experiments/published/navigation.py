"""HSMQ against flat Q-learning in reactive navigation (Ponsen et al., section 6.3)."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np

from rrl.agents.td import QLearning
from rrl.core.episodes import run_episode
from rrl.core.exploration import Boltzmann
from rrl.core.interfaces import Policy, Transition
from rrl.experiments import Chart, Report, Runner, above, at_most, interval
from rrl.experiments.report import Claim
from rrl.skills import abstraction, mapping
from rrl.skills.hierarchy import Hierarchy, Hsmq, Subtask
from rrl.values.table import Table
from rrl.worlds import navigation as nav

STEP_SIZE = 0.2
TRIALS, EPISODES_PER_TRIAL, RUNS = 50, 30, 5
FINAL_TRIALS = 10
TEST_SEEDS = range(2**31, 2**31 + 5)  # training draws its seeds below these
# The initial temperature, its decay per episode, and the initial Q-value: the paper gives none.
# Each method has the best values of a common grid, tuned on other seeds and test instances.
TUNED = {"flat": (0.3, 0.997, 0.0), "HSMQ": (0.3, 0.99, 0.0)}


def build_hierarchy(temperature: float, decay: float) -> Hierarchy:
    """The task hierarchy of Figure 17."""
    exploration = partial(Boltzmann, temperature=temperature, decay=decay)
    leaf = partial(Subtask, actions=nav.MOVES, pseudo_reward=100.0, exploration=exploration)
    children = ["to goal", "from enemy"]
    return Hierarchy(
        Subtask("navigate", children, features=nav.compute_in_range_flags, interrupts=True),
        leaf(
            "to goal",
            features=nav.compute_goal_features,
            start=lambda scene: True,
            end=lambda scene: scene.arrived,
            reward=lambda step: nav.STEP_REWARD + nav.GOAL_REWARD * step.next_state.arrived,
        ),
        leaf(
            "from enemy",
            features=nav.compute_enemy_features,
            end=lambda scene: not nav.compute_in_range_flags(scene)[1],
            reward=lambda step: nav.STEP_REWARD + nav.SHOT_REWARD * step.next_state.shot,
        ),
    )


def count_goals(policy: Policy, seeds: range = TEST_SEEDS) -> float:
    """Return the mean number of goals reached per test instance."""
    world, steps = nav.Navigation(), list[Transition]()
    for seed in seeds:
        rng = np.random.default_rng([seed, 1])
        run_episode(world, policy, world.reset(seed=seed), rng, steps.append)
    return sum(step.next_state.arrived for step in steps) / len(seeds)


def measure_curve(
    method: str, settings: Sequence[float], seed: int, test_seeds: range = TEST_SEEDS
) -> list[float]:
    """Return the score before learning, and after each trial."""
    temperature, decay, initial = settings
    world, flat = nav.Navigation(), mapping.FunctionMapping(nav.compute_flat_features)
    agent: QLearning | Hsmq
    if method == "flat":
        exploration = Boltzmann(Table(STEP_SIZE, initial), temperature, decay)
        agent = QLearning(abstraction.Abstracted(world, flat), seed, exploration=exploration)
        policy: Policy = abstraction.Lifted(agent.policy, flat)
    else:
        hierarchy = build_hierarchy(temperature, decay)
        agent = Hsmq(world, seed, hierarchy=hierarchy, step_size=STEP_SIZE, initial=initial)
        policy = agent.policy
    scores = [count_goals(policy, test_seeds)]
    for _ in range(TRIALS):
        agent.learn(episodes=EPISODES_PER_TRIAL)
        scores.append(count_goals(policy, test_seeds))
    return scores


def count_states() -> dict[str, int]:
    """Count the distinct values of each feature set, over all positions near the agent."""
    centre = nav.GRID_SIZE // 2
    cells = [(centre + x, centre + y) for x in range(-9, 10) for y in range(-9, 10)]
    scenes = [nav.NavigationState((centre, centre), *pair) for pair in product(cells, cells)]
    features = {name: task.features for name, task in build_hierarchy(1, 1).subtasks.items()}
    features = {"flat": nav.compute_flat_features, **features}
    return {name: len(set(map(extract, scenes))) for name, extract in features.items()}


def run(runner: Runner) -> Report:
    episodes = np.arange(TRIALS + 1) * EPISODES_PER_TRIAL
    methods = {method: partial(measure_curve, method, TUNED[method]) for method in TUNED}
    curves = runner.measure_curves(episodes, methods, RUNS)
    finals = {method: interval(curve.final(FINAL_TRIALS)) for method, curve in curves.items()}
    counts = count_states()
    published = {"flat": 5184, "navigate": 4, "to goal": 72, "from enemy": 72}
    crossing = curves["HSMQ"].find_mean_crossing(finals["flat"].mean)
    claims = [
        at_most("episodes for HSMQ to reach flat's final score", crossing, int(episodes[-1]) // 2),
        above("HSMQ's final score less flat's", finals["HSMQ"].mean - finals["flat"].mean, 0),
    ]
    for name, count in published.items():
        claims.append(Claim(f"states: {name}", counts[name], count, counts[name] == count, "="))
    states = {"flat": counts["flat"], "HSMQ": sum(counts.values()) - counts["flat"]}
    table = [{"method": m, "states": states[m], "final goals a test": finals[m]} for m in curves]
    chart = Chart("Reactive navigation", "training episodes", "goals a test episode", curves)
    return Report(claims, table, {"navigation": chart})

"""The cleaning task of Rajendran and Huber, learned with and without the general policy.

A run's score is the exact expected reward per primitive step of its greedy policy, from a random
initial pose. Each learner's hyperparameters were tuned with `benchmarks/skills_tuning.py`.
"""

from functools import partial

import numpy as np

from rrl import Skill, load, term
from rrl.agents.planning import enumerate_model, value_iteration
from rrl.experiments import Chart, Report, Runner, at_least, compiled, interval, ratio
from rrl.experiments.compiled import CompiledHyperparameters, CompiledLearner, TabularMdp
from rrl.experiments.published import reach_door
from rrl.skills import homomorphisms, rules
from rrl.worlds.grid import enumerate_agent_poses

RUNS = 30
THRESHOLD_FRACTION = 0.8  # of the optimal reward per step
EVALUATION_STEPS = np.geomspace(30_000, 3_000_000, 25).astype(int)
SCORED_STEPS = 400  # of an episode; the optimal policy needs about 135
FLAT, DOORS, TARGETS = "flat Q-learning", "general policy, doorways", "general policy, any target"
TUNED = {
    FLAT: CompiledHyperparameters(1, 30, 0.02, 0),
    DOORS: CompiledHyperparameters(1, 10, 0.06, 0),
    TARGETS: CompiledHyperparameters(0.7, 10, 0.3, -25),
}


def build_worlds(skill: Skill) -> tuple[dict[str, TabularMdp], float]:
    """Return the MDP of each method, and the optimal reward per step."""
    domain = load("grid/cleaning")
    problem = reach_door.load_builtin_map("cleaning").problem(domain)
    starts = enumerate_agent_poses(problem)
    mdp = enumerate_model(domain, starts)
    flat = TabularMdp.from_mdp(mdp, len(starts), domain.horizon(problem))
    option, worlds = rules.RuleOptions(domain, [skill]), {FLAT: flat}
    for method, kind in (DOORS, "door"), (TARGETS, "place"):
        calls = [term(skill.name, row["X"]) for row in domain.query(problem, f"{kind}(X)")]
        worlds[method] = flat.with_calls(mdp, option, calls)
    return worlds, compute_reward_rate(flat, flat.make_policy(value_iteration(mdp).optimal_rows))


def compute_reward_rate(world: TabularMdp, policy: np.ndarray) -> float:
    reward, steps = compiled.compute_expected_return(world, policy, SCORED_STEPS)
    return reward / steps


def measure_curve(
    world: TabularMdp, settings: CompiledHyperparameters, seed: int, stop_score: float = np.inf
) -> list[float]:
    learner = CompiledLearner(world, settings, seed)
    return learner.measure_curve(EVALUATION_STEPS, partial(compute_reward_rate, world), stop_score)


def run(runner: Runner) -> Report:
    policies, source_steps = reach_door.learn_basic_policies(runner)
    skill = homomorphisms.extract(policies[0].world, policies, "reach")
    worlds, optimum = build_worlds(skill)
    report = reach_door.evaluate_general_policy(runner, policies, skill)
    threshold = THRESHOLD_FRACTION * optimum
    methods = {method: partial(measure_curve, worlds[method], TUNED[method]) for method in TUNED}
    curves = runner.measure_curves(EVALUATION_STEPS, methods, RUNS)
    steps = {method: curve.time_spent(threshold) for method, curve in curves.items()}
    speedups = {method: ratio(steps[FLAT], steps[method]) for method in curves}
    report.table = [
        {
            "learner": method,
            "steps to 80% of the optimum": interval(steps[method]),
            "by the mean curve": curve.find_mean_crossing(threshold),
            "times fewer": "" if method == FLAT else speedups[method],
            "final reward a step": interval(curve.final()),
            "steps on the source tasks": 0 if method == FLAT else source_steps,
        }
        for method, curve in curves.items()
    ]
    finals = {method: curve.final().mean() for method, curve in curves.items()}
    report.claims[:0] = [
        at_least("times fewer steps, bound to doorways", speedups[DOORS].mean, 2),
        at_least("times fewer steps, bound to any target", speedups[TARGETS].mean, 5),
        at_least("final reward over flat's, doorways", finals[DOORS] / finals[FLAT], 1),
        at_least("final reward over flat's, any target", finals[TARGETS] / finals[FLAT], 1),
    ]
    levels = {"value iteration": optimum, "80% of it": threshold}
    labels = "The cleaning task", "primitive steps", "reward per primitive step"
    report.charts["cleaning"] = Chart(*labels, curves, levels, log_x=True)
    return report

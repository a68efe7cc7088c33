"""Tune the hyperparameters of each learner of an `rrl reproduce` experiment, with equal budgets.

    python benchmarks/skills_tuning.py cleaning results/cleaning/reach.pl
    python benchmarks/skills_tuning.py relational-options results/relational-options

An experiment's learners share one grid. The better configurations get more runs, on none of the
experiment's seeds, and the finalists are printed best first.
"""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from itertools import product, starmap
from typing import Any

import numpy as np

from rrl.experiments.compiled import CompiledHyperparameters
from rrl.experiments.published import cleaning, relational_options
from rrl.experiments.statistics import Curve
from rrl.skills.memory import SkillMemory
from rrl.skills.rules import Skill


def run_successive_halving(
    grid: Iterable[Any],
    rounds: Iterable[tuple[int, int]],
    run_trial: Callable[[Any, int], list[float]],
    compute_cost: Callable[[list[list[float]]], Any],
) -> dict[Any, list[list[float]]]:
    """Each of `rounds` gives the total runs per configuration, and how many are then kept."""
    runs: dict[Any, list[list[float]]] = {hyperparameters: [] for hyperparameters in grid}
    for run_count, survivor_count in rounds:
        for hyperparameters, results in runs.items():
            results += [run_trial(hyperparameters, seed) for seed in range(len(results), run_count)]
        runs = dict(sorted(runs.items(), key=lambda pair: compute_cost(pair[1]))[:survivor_count])
    return runs


def print_finalists(
    name: str, finalists: dict[Any, Any], checkpoints: Any, threshold: float
) -> None:
    print(name)
    for hyperparameters, runs in finalists.items():
        curve = Curve(checkpoints, runs)
        time_to_threshold = curve.time_spent(threshold).mean()
        print(
            f"  {time_to_threshold:>12,.1f} to learn, "
            f"ending at {curve.mean[-1]:.3f}  {hyperparameters}",
            flush=True,
        )


def tune_cleaning(skill_path: str) -> None:
    """Minimise steps to the threshold. Options must exceed flat Q-learning's final reward."""
    worlds, optimum = cleaning.build_worlds(Skill.load(skill_path))
    checkpoints, baseline_reward = cleaning.EVALUATION_STEPS, -np.inf
    threshold = cleaning.THRESHOLD_FRACTION * optimum
    values = (1, 0.7, 0.4), (10, 30, 100), (0.02, 0.06, 0.3), (0, -17, -25)

    def compute_mean_steps(runs: list[list[float]]) -> float:
        return Curve(checkpoints, runs).time_spent(threshold).mean()

    def compute_cost(runs: list[list[float]]) -> tuple[bool, float]:
        return Curve(checkpoints, runs).mean[-1] < baseline_reward, compute_mean_steps(runs)

    for method, world in worlds.items():
        run_trial = partial(cleaning.measure_curve, world)
        grid = starmap(CompiledHyperparameters, product(*values))
        candidates = run_successive_halving(
            grid, [(1, 10)], partial(run_trial, stop_score=threshold), compute_mean_steps
        )
        finalists = run_successive_halving(candidates, [(3, 4), (10, 4)], run_trial, compute_cost)
        print_finalists(method, finalists, checkpoints, threshold)
        if method == cleaning.FLAT:
            baseline_reward = max(Curve(checkpoints, runs).mean[-1] for runs in finalists.values())


def tune_options(directory: str) -> None:
    """Minimise episodes to the threshold, and break ties by the mean score."""
    checkpoints, threshold = (
        relational_options.EVALUATION_EPISODES,
        relational_options.SUCCESS_THRESHOLD,
    )
    values = {"epsilon": (0.1, 0.5), "revise": (True, False)}
    grid = [
        tuple(zip(values, combination, strict=True)) for combination in product(*values.values())
    ]

    def compute_cost(runs: list[list[float]]) -> tuple[float, float]:
        return Curve(checkpoints, runs).time_spent(threshold).mean(), -np.mean(runs)

    for method, skills in zip(
        relational_options.TUNED, ([], SkillMemory(directory).load_skills()), strict=True
    ):

        def run_trial(hyperparameters: Any, seed: int, skills: list[Skill] = skills) -> list[float]:
            rates, _ = relational_options.train_and_evaluate(skills, dict(hyperparameters), seed)
            return rates

        print_finalists(
            method,
            run_successive_halving(grid, [(2, 2), (4, 2)], run_trial, compute_cost),
            checkpoints,
            threshold,
        )


if __name__ == "__main__":
    tuners: dict[str, Callable[..., None]] = {
        "cleaning": tune_cleaning,
        "relational-options": tune_options,
    }
    tuners[sys.argv[1]](*sys.argv[2:])

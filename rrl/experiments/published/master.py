"""MASTER finds the mappings from 3D to 2D Mountain Car (Taylor, Kuhlmann and Stone, 2008)."""

from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from rrl import TaskMapping
from rrl.agents.td import Sarsa
from rrl.core.exploration import EpsilonGreedy
from rrl.core.interfaces import QFunction
from rrl.experiments import Chart, Curve, Report, Runner, above, at_least, interval, ratio
from rrl.experiments.judging import BASELINE, judge, make_baseline_row, make_grid, tune
from rrl.transfer.master import complementary, rank_mappings
from rrl.transfer.samples import collect
from rrl.transfer.soft import SoftHomomorphism
from rrl.values.cmac import Cmac
from rrl.worlds.mountain_car import MountainCar

RUNS, EPISODES, SOURCE_EPISODES = 10, 50, 60
SOURCE_SAMPLES, TARGET_SAMPLES = 2000, 500
SOURCE, TARGET = MountainCar(2), MountainCar(3)
AXES = {"x": ("west", "east"), "y": ("south", "north")}


class CmacHyperparameters(NamedTuple):
    step_size: float
    initial: float

    def make_cmac(self) -> Cmac:
        """Tile each axis separately, which learns far faster than a joint tiling."""
        return Cmac(TARGET, groups=[[0, 1], [2, 3]], step_size=self.step_size, initial=self.initial)


GRID = make_grid(CmacHyperparameters, (0.2, 0.4, 0.6), (-100, -200, -400))


class SourceResult(NamedTuple):
    q: QFunction
    mappings: list[TaskMapping]  # in order of increasing error
    steps: int
    episodes: int


def is_correct(mapping: TaskMapping) -> bool:
    """Whether `mapping` selects an axis, and maps the other axis's actions to `coast`."""
    coasting = dict.fromkeys(TARGET.action_names, "coast")
    return any(
        mapping.variables == {axis: "position", f"{axis}_speed": "speed"}
        and mapping.actions == {**coasting, backward: "left", forward: "right"}
        for axis, (backward, forward) in AXES.items()
    )


def train_sarsa(world: MountainCar, q: QFunction, seed: int, episodes: int) -> Sarsa:
    return Sarsa(world, seed, q=q, trace_decay=0.9, epsilon=0.01).learn(episodes=episodes)


@lru_cache(maxsize=4)  # tuning repeats each seed
def train_source(seed: int) -> SourceResult:
    agent = train_sarsa(SOURCE, Cmac(SOURCE, step_size=0.4), seed, SOURCE_EPISODES)
    samples = collect(SOURCE, SOURCE_SAMPLES, EpsilonGreedy(agent.q, 0.5), seed)
    ranked = rank_mappings(TARGET, collect(TARGET, TARGET_SAMPLES, seed=seed), SOURCE, samples)
    episodes = SOURCE_EPISODES + sum(step.terminated or step.truncated for step in samples)
    return SourceResult(agent.q, complementary(ranked), agent.steps + len(samples), episodes)


def run_target(transfer: bool, params: CmacHyperparameters, seed: int) -> list[float]:
    """Return the return of each training episode in the target task."""
    q: QFunction = params.make_cmac()
    if transfer:
        source = train_source(seed)
        q = SoftHomomorphism(TARGET, source.q, source.mappings, q, rate=0, relative=False)
    return [episode.total_reward for episode in train_sarsa(TARGET, q, seed, EPISODES).episodes]


def run_transfer(params: CmacHyperparameters, seed: int) -> tuple[list[float], SourceResult]:
    return run_target(True, params, seed), train_source(seed)


def run(runner: Runner) -> Report:
    episodes = np.arange(1, EPISODES + 1)
    baseline_params, params = (tune(runner, partial(run_target, t), GRID) for t in (False, True))
    baseline_runs = runner.repeat(partial(run_target, False, baseline_params), RUNS, BASELINE)
    runs, sources = zip(*runner.repeat(partial(run_transfer, params), RUNS, "MASTER"), strict=True)
    curves = {BASELINE: Curve(episodes, baseline_runs), "MASTER": Curve(episodes, runs)}
    steps = {name: -curve.runs.sum(axis=1) for name, curve in curves.items()}
    steps["MASTER"] += TARGET_SAMPLES
    total_steps = {**steps, "MASTER": steps["MASTER"] + [source.steps for source in sources]}
    costs = [source.episodes for source in sources]
    metrics = judge(*curves.values(), source_cost=costs, last=10, window=3)
    table = [make_baseline_row(curves[BASELINE], last=10, window=3), metrics.to_row("MASTER")]
    for name, row in zip(curves, table, strict=True):
        row |= {"target steps": interval(steps[name]), "all steps": interval(total_steps[name])}
    accuracy = float(np.mean([is_correct(source.mappings[0]) for source in sources]))
    speedup = ratio(steps[BASELINE], steps["MASTER"])
    claims = [
        at_least("runs that rank a correct mapping first", accuracy, 0.9),
        above(f"times fewer target steps in {EPISODES} episodes, lower bound", speedup.low, 1),
    ]
    chart = Chart("3D Mountain Car", "episode", "return", curves)
    mapping = str(sources[0].mappings[0])
    tuned = f"{BASELINE}: {baseline_params}\nMASTER: {params}\n"
    return Report(claims, table, {"master": chart}, {"mapping.pl": mapping, "tuned.txt": tuned})

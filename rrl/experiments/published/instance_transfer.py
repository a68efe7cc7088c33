"""Instance and region transfer with fitted Q iteration in River (Lazaric et al., 2008)."""

from collections.abc import Sequence
from functools import partial
from statistics import fmean
from typing import NamedTuple

import numpy as np

from rrl.agents.fitted_q import FittedQ
from rrl.core.episodes import run_episode
from rrl.core.interfaces import Transition
from rrl.experiments import Chart, Curve, Report, Runner, above, at_most, judging
from rrl.experiments.judging import BASELINE
from rrl.transfer.instances import InstanceTransfer
from rrl.transfer.samples import collect
from rrl.values.cmac import Cmac
from rrl.worlds.river import River

RUNS, TEST_EPISODES, SOURCE_SAMPLES, ITERATIONS = 20, 20, 2000, 25
SAMPLE_COUNTS = (50, 100, 200, 400, 800, 1600, 3200)
WEST_SAND, EAST_SAND = (0.2, 0.4, 0.35, 0.7), (0.6, 0.8, 0.15, 0.5)
TARGET = River((0.04, -0.04), 0.5, (WEST_SAND, EAST_SAND))
SIMILAR, PARTIAL = "one similar source", "each source fits a half"
SOURCES = {
    SIMILAR: (
        River((0.03, -0.03), 0.5, ((0.2, 0.4, 0.4, 0.7), (0.6, 0.8, 0.15, 0.45))),
        River((-0.04, 0.04), 0.2),
    ),
    PARTIAL: (River((0.04, 0.04), 0.85, (WEST_SAND,)), River((-0.04, -0.04), 0.5, (EAST_SAND,))),
}
BY_TASK, BY_REGION = "whole-task transfer", "region transfer"


class Hyperparameters(NamedTuple):
    tiles: int
    initial: float
    sharpness: float = 1.0


GRID = judging.make_grid(Hyperparameters, (4, 6, 8, 12), (0.0, -5.0, -20.0))


def evaluate_batch(samples: Sequence[Transition], params: Hyperparameters, seed: int) -> float:
    """Return the mean return of the policy fitted to `samples`, from states along the bank."""
    q = Cmac(TARGET, tiles=params.tiles, initial=params.initial)
    policy = FittedQ(TARGET, q=q, iterations=ITERATIONS).fit(samples).policy
    rng = np.random.default_rng([seed, 1])
    states = [(0.0, (index + 0.5) / TEST_EPISODES) for index in range(TEST_EPISODES)]
    return fmean(run_episode(TARGET, policy, state, rng).total_reward for state in states)


def run_method(
    method: str, sources: Sequence[River], params: Hyperparameters, seed: int
) -> list[float]:
    """Return the score for each of `SAMPLE_COUNTS` target samples."""
    target_samples = collect(TARGET, SAMPLE_COUNTS[-1], seed=seed)
    batches = [target_samples[:count] for count in SAMPLE_COUNTS]
    if method != BASELINE:
        pairs = [(s, collect(s, SOURCE_SAMPLES, seed=seed + n)) for n, s in enumerate(sources, 1)]
        transfer = InstanceTransfer(TARGET, pairs, sharpness=params.sharpness)
        select_samples = transfer.by_task if method == BY_TASK else transfer.by_region
        batches = [batch + select_samples(batch, seed) for batch in batches]
    return [evaluate_batch(batch, params, seed) for batch in batches]


def run(runner: Runner) -> Report:
    tuned: dict[str, Hyperparameters] = {}

    def measure_curve(label: str, method: str, sources: Sequence[River]) -> Curve:
        # The transfer methods reuse the baseline's tuned approximator.
        grid = [tuned[BASELINE]._replace(sharpness=s) for s in (1.0, 8.0)] if sources else GRID
        tuned[label] = judging.tune(runner, partial(run_method, method, sources), grid)
        job = partial(run_method, method, sources, tuned[label])
        return Curve(SAMPLE_COUNTS, runner.repeat(job, RUNS, label))

    baseline = measure_curve(BASELINE, BASELINE, ())
    report = Report([], [judging.make_baseline_row(baseline)])
    for case, sources in SOURCES.items():
        curves, source_cost = {BASELINE: baseline}, SOURCE_SAMPLES * len(sources)
        for method in (BY_TASK, BY_REGION):
            curves[method] = measure_curve(f"{case}: {method}", method, sources)
            metrics = judging.judge(baseline, curves[method], source_cost=source_cost)
            report.table.append(metrics.to_row(f"{case}: {method}"))
            if method == BY_REGION or case == SIMILAR:
                claim = f"{case}: {method}'s fraction of the target samples"
                report.claims.append(at_most(claim, metrics.time_ratio.mean, 0.5))
        if case == PARTIAL:
            area_ratio = judging.judge(curves[BY_TASK], curves[BY_REGION]).area_ratio
            claim = f"{case}: area ratio of region over whole-task transfer, lower bound"
            report.claims.append(above(claim, area_ratio.low, 0))
        levels = {"threshold": judging.compute_threshold(baseline)}
        chart = Chart(f"River: {case}", "target samples", "return", curves, levels, log_x=True)
        report.charts[case.replace(" ", "-")] = chart
    report.files["tuned.txt"] = "".join(f"{label}: {params}\n" for label, params in tuned.items())
    return report

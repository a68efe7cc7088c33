"""Hard and soft selection among candidate mappings from 4 v 3 to 3 v 2 Keepaway."""

from functools import partial
from itertools import permutations, product

import numpy as np

from rrl import TaskMapping
from rrl.agents.episodic import EpisodicLearner
from rrl.experiments import Chart, Curve, Report, Runner, above, at_least
from rrl.experiments.judging import BASELINE, judge, make_baseline_row, make_grid, over_time, tune
from rrl.experiments.published.keepaway import FIELD_SIDE, train_source
from rrl.experiments.published.soccer import AXIS_LABELS, CYCLES_PER_HOUR, SoccerHyperparameters
from rrl.transfer.choice import MappingChoice
from rrl.transfer.soft import SoftHomomorphism
from rrl.worlds.soccer import Keepaway

RUNS, WINDOW, SOURCE_EPISODES = 20, 100, 3000
HOURS = np.linspace(0, 2, 21)
GRID = make_grid(SoccerHyperparameters, (0.06, 0.125, 0.25), (0.01,), (40, 70, 100, 150))
METHODS = "hard", "soft"
TEMPLATE = """\
like({0}, k2) :- !.
like(Keeper, k3) :- member(Keeper, [k2, k3, k4]), !.
like(t3, t2) :- !.
like(Same, Same).

variable_map(dist(A, B), dist(C, D)) :- like(A, C), like(B, D).
variable_map(min_{1}(A), min_dist(B)) :- like(A, B).
variable_map(min_{2}(A), min_angle(B)) :- like(A, B).

action_map(Action, Action) :- source_action(Action).
action_map(pass(k4), pass(k3)).
"""
# They differ in the keeper that maps to k2, and in swapping the features. The first is correct.
CANDIDATES = [
    TEMPLATE.format(keeper, *features)
    for keeper, features in product(("k2", "k3", "k4"), permutations(("dist", "angle")))
]


# By learner and method, the scores and whether the chosen mapping is correct; the source's hours.
type RunResult = tuple[dict[tuple[str, str], np.ndarray], dict[tuple[str, str], bool], float]


def train_and_score(agent: EpisodicLearner) -> np.ndarray:
    episodes = agent.learn(steps=int(HOURS[-1] * CYCLES_PER_HOUR)).episodes
    cycles = np.array([episode.steps for episode in episodes])
    return over_time(cycles / CYCLES_PER_HOUR, cycles * 3600 / CYCLES_PER_HOUR, HOURS, WINDOW)


def run_baseline(params: SoccerHyperparameters, seed: int) -> np.ndarray:
    return train_and_score(params.make_sarsa(Keepaway(4, 3, FIELD_SIDE), seed))


def run_methods(learners: dict[str, SoccerHyperparameters], seed: int) -> RunResult:
    source, target = train_source(Keepaway, SOURCE_EPISODES, seed), Keepaway(4, 3, FIELD_SIDE)
    order = np.random.default_rng(seed).permutation(len(CANDIDATES))  # for unbiased tie-breaking
    mappings = [TaskMapping.from_rules(target, source.world, CANDIDATES[index]) for index in order]
    scores, is_correct = {}, {}
    for name, params in learners.items():
        hard = MappingChoice(params.make_sarsa(target, seed), source.q, mappings, seed)
        soft = SoftHomomorphism(target, source.q, mappings, params.make_cmac(target))
        scores[name, BASELINE] = run_baseline(params, seed)
        scores[name, "hard"] = train_and_score(hard)
        scores[name, "soft"] = train_and_score(params.make_sarsa(target, seed, soft))
        is_correct[name, "hard"] = order[hard.mappings.index(hard.mapping)] == 0
        is_correct[name, "soft"] = order[np.argmax(soft.probabilities(None))] == 0
    return scores, is_correct, source.steps / CYCLES_PER_HOUR


def run(runner: Runner) -> Report:
    learners = {"published": SoccerHyperparameters(), "tuned": tune(runner, run_baseline, GRID, 4)}
    results = runner.repeat(partial(run_methods, learners), RUNS)
    scores, is_correct, costs = zip(*results, strict=True)
    report = Report([], files={"tuned.txt": f"{learners['tuned']}\n"})
    for name in learners:
        curves = {m: Curve(HOURS, [run[name, m] for run in scores]) for m in (BASELINE, *METHODS)}
        chart = Chart(f"4 v 3 Keepaway, {name} learner", *AXIS_LABELS, curves)
        report.charts[f"mapping-choice-{name}"] = chart
        row = make_baseline_row(curves[BASELINE], f"{name}: {BASELINE}")
        report.table.append(row | {"correct mapping": ""})
        for method in METHODS:
            metrics = judge(curves[BASELINE], curves[method], source_cost=costs)
            accuracy = float(np.mean([run[name, method] for run in is_correct]))
            report.table.append(metrics.to_row(f"{name}: {method}") | {"correct mapping": accuracy})
            if method == "hard":
                claim = f"{name}: runs that settle on the correct mapping"
                report.claims.append(at_least(claim, accuracy, 0.9))
            claim = f"{name}: {method}'s area ratio, lower bound"
            report.claims.append(above(claim, metrics.area_ratio.low, 0))
    return report

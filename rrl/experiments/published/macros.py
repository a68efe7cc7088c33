"""Relational macros from 2-on-1 to 3-on-2 and 4-on-3 BreakAway (Ponsen et al., section 8.2)."""

from functools import lru_cache, partial

import numpy as np

from rrl.core.exploration import EpsilonGreedy
from rrl.experiments import Chart, Curve, Report, Runner, above
from rrl.experiments.judging import BASELINE, judge, make_grid, tune
from rrl.experiments.published.soccer import SoccerHyperparameters
from rrl.transfer import advice, macros, rules
from rrl.worlds.soccer import BreakAway

RUNS, POINT_COUNT, EPISODES_PER_POINT = 40, 24, 25
SOURCE_EPISODES, RECORDED_EPISODES, DEMONSTRATION_EPISODES = 600, 1200, 100
SOURCE_PARAMS = SoccerHyperparameters(step_size=0.25, epsilon=0.02, initial=1.0)
GRID = make_grid(SoccerHyperparameters, (0.25, 0.5, 0.75), (0.02,), (0, 0.5, 1))


@lru_cache(maxsize=64)
def learn_macro(seed: int) -> macros.Macro:
    game = BreakAway(2, 1)
    agent = SOURCE_PARAMS.make_sarsa(game, seed + 1).learn(episodes=SOURCE_EPISODES)
    recording = rules.record(game, EpsilonGreedy(agent.q, 0.5), RECORDED_EPISODES, seed + 2)
    return macros.Macro.fit(game, recording)


def run_method(attackers: int, method: str, params: SoccerHyperparameters, seed: int) -> np.ndarray:
    """Return the fraction of episodes with a goal, at each point of the learning curve."""
    game = BreakAway(attackers, attackers - 1)
    agent = params.make_sarsa(game, seed)
    if method != BASELINE:
        macro = learn_macro(seed).on(game)
        agent.behaviour = advice.Demonstration(macro, agent.behaviour, DEMONSTRATION_EPISODES)
    episodes = agent.learn(episodes=EPISODES_PER_POINT * POINT_COUNT).episodes
    return np.reshape([episode.success for episode in episodes], (POINT_COUNT, -1)).mean(axis=1)


def run(runner: Runner) -> Report:
    report, episodes = Report([]), EPISODES_PER_POINT * np.arange(1, POINT_COUNT + 1)
    for attackers in (3, 4):
        name, curves = f"{attackers}-on-{attackers - 1}", {}
        for method, source_cost in ((BASELINE, 0), ("macro", SOURCE_EPISODES + RECORDED_EPISODES)):
            params = tune(runner, partial(run_method, attackers, method), GRID, runs=4)
            job = partial(run_method, attackers, method, params)
            curves[method] = Curve(episodes, runner.repeat(job, RUNS, f"{name}, {method}"))
            compare = partial(judge, curves[BASELINE], curves[method])
            metrics = compare(source_cost=source_cost, last=4, window=4)
            early_gain = compare(first=DEMONSTRATION_EPISODES // EPISODES_PER_POINT).jump_start
            row = metrics.to_row(f"{name}, {method} ({params})")
            report.table.append(row | {"first 100": early_gain})
        claim = f"{name}: least jump-start, goals an episode"
        report.claims.append(above(claim, metrics.jump_start.low, 0))
        chart = Chart(f"{name} BreakAway", "episodes", "goals an episode", curves)
        report.charts[f"macros-{name}"] = chart
    report.files["macro.pl"] = str(learn_macro(runner.generate_seeds(RUNS)[0]))
    return report

"""Rule transfer from Knight's Joust to 3 v 2 Keepaway (Ponsen et al., section 8.3)."""

from functools import lru_cache, partial
from itertools import product

import numpy as np

from rrl import TaskMapping
from rrl.agents.td import Sarsa
from rrl.core.interfaces import Policy
from rrl.experiments import Chart, Curve, Report, Runner, above, interval
from rrl.experiments.judging import BASELINE, judge, make_grid, tune
from rrl.experiments.published import soccer
from rrl.experiments.published.soccer import SoccerHyperparameters
from rrl.skills.abstraction import Lifted
from rrl.transfer.advice import Demonstration, Following, ValueBonus, extra_action
from rrl.transfer.rules import Preferences, summarise
from rrl.values.table import Table
from rrl.worlds.joust import KnightsJoust
from rrl.worlds.soccer import Keepaway

RUNS, SOURCE_EPISODES, DEMONSTRATION_EPISODES = 30, 10_000, 100
HOURS = np.linspace(0, 3, 31)
EXTRA_ACTION = "extra action"
BONUSES = {"value bonus of 10": 10, "value bonus of 40": 40}
# The baseline and the three advice methods together each get twelve configurations.
BASELINE_GRID = make_grid(SoccerHyperparameters, (0.06, 0.125, 0.25), (0.01,), (0, 100, 200, 400))
ADVICE_GRID = make_grid(SoccerHyperparameters, (0.06, 0.125), (0.01,), (0, 100))
PUBLISHED_GRID = [SoccerHyperparameters()]
GRIDS = {"tuned": [BASELINE_GRID, ADVICE_GRID], "published settings": [PUBLISHED_GRID] * 2}

MAPPING = """\
variable_map(dist(k1, t1), dist).
variable_map(min_angle(k2), west_angle).
variable_map(min_angle(k3), east_angle).

action_map(hold, forward).
action_map(pass(k2), jump_west).
action_map(pass(k3), jump_east).
"""


@lru_cache(maxsize=64)
def learn_source_rules(seed: int) -> Preferences:
    joust = KnightsJoust()
    # Optimistic initial values make the policy, and so the rules, cover more than the best path.
    agent = Sarsa(joust, seed + 1, q=Table(0.1, initial=400), epsilon=0.1)
    return summarise(joust, agent.learn(episodes=SOURCE_EPISODES).policy, seed=seed)


def make_advice(game: Keepaway, seed: int) -> Policy:
    return Lifted(learn_source_rules(seed), TaskMapping.from_rules(game, KnightsJoust(), MAPPING))


def run_variant(variant: tuple[str, SoccerHyperparameters], seed: int) -> np.ndarray:
    game, (method, params) = Keepaway(), variant
    if method == BASELINE:
        return soccer.measure_learning_curve(params.make_sarsa(game, seed), HOURS)
    advice, q = make_advice(game, seed), params.make_cmac(game)
    if method == EXTRA_ACTION:
        agent, advice = params.make_sarsa(extra_action(game, advice), seed, q), Following()
    else:
        agent = params.make_sarsa(game, seed, ValueBonus(game, advice, q, BONUSES[method]))
    agent.behaviour = Demonstration(advice, agent.behaviour, DEMONSTRATION_EPISODES)
    return soccer.measure_learning_curve(agent, HOURS)


def evaluate_advice(seed: int) -> float:
    game = Keepaway()
    return soccer.measure_episode_seconds(game, make_advice(game, seed), seed, 20)


def run(runner: Runner) -> Report:
    report, curves = Report([]), {}
    for label, grids in GRIDS.items():
        for methods, grid in zip(([BASELINE], [*BONUSES, EXTRA_ACTION]), grids, strict=True):
            variants = list(product(methods, grid))
            variant = tune(runner, run_variant, variants, runs=6) if variants[1:] else variants[0]
            name = f"{label}: {variant[0]}"
            curves[name] = Curve(HOURS, runner.repeat(partial(run_variant, variant), RUNS, name))
            metrics = judge(curves[f"{label}: {BASELINE}"], curves[name], last=5)
            report.table.append(metrics.to_row(f"{name} ({variant[1]})"))
        report.claims.append(above(f"{label}: least gain in area", metrics.area_ratio.low, 0))
    seconds = runner.repeat(evaluate_advice, RUNS, "rules alone")
    report.table.append({"method": "the rules alone", "final": interval(seconds)})
    report.table.append({"method": "the rules alone, median", "final": np.median(seconds)})
    title, levels = "Knight's Joust to 3 v 2 Keepaway", {"the rules alone": interval(seconds).mean}
    report.charts["rule-transfer"] = Chart(title, *soccer.AXIS_LABELS, curves, levels)
    rules = learn_source_rules(runner.generate_seeds(RUNS)[0])
    report.files = {"mapping.pl": MAPPING, "rules.pl": str(rules)}
    return report

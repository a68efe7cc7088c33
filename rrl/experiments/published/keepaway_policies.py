"""The first part of the Keepaway experiment: fixed, learned and relational policies."""

from functools import partial

import numpy as np

from rrl.core.exploration import Uniform
from rrl.experiments import Report, Runner, above, at_least, interval
from rrl.experiments.judging import estimate_gain, tune
from rrl.experiments.published import soccer
from rrl.transfer.relational import learn_rules
from rrl.worlds.soccer import AlwaysHold, HandCoded, Keepaway

RUNS = 10
HOURS = np.linspace(0, 5, 51)
DANGER_DISTANCES = 2, 3, 4, 5  # metres
measure_seconds = partial(soccer.measure_episode_seconds, episodes=50)


def evaluate_hand_coded(danger: float, seed: int) -> float:
    game = Keepaway()
    return measure_seconds(game, HandCoded(game, danger), seed)


def evaluate_policies(danger: float, seed: int) -> dict[str, float]:
    """Return each policy's seconds per episode in 3 v 2 on the 20 m field."""
    game = Keepaway()
    policies = {"random": Uniform(), "always hold": AlwaysHold(), "hand-coded": HandCoded(game)}
    policies[f"hand-coded, tuned to {danger} m"] = HandCoded(game, danger)
    seconds = {name: measure_seconds(game, policy, seed) for name, policy in policies.items()}
    agent = soccer.SoccerHyperparameters().make_sarsa(game, seed)
    return seconds | {"learned": soccer.measure_learning_curve(agent, HOURS)[-1]}


def evaluate_rules(side: float, seed: int) -> tuple[str, list[list[float]]]:
    """Return rules learned in 3 v 2, and in each larger game their score and the random score."""
    rules = learn_rules(Keepaway(3, 2, side), seed)
    games = (Keepaway(keepers, keepers - 1, side) for keepers in (4, 5))
    scores = [[measure_seconds(g, p, seed) for p in (rules.on(g), Uniform())] for g in games]
    return str(rules), scores


def run(runner: Runner, side: float) -> Report:
    danger = tune(runner, evaluate_hand_coded, DANGER_DISTANCES, 2)
    results = runner.repeat(partial(evaluate_policies, danger), RUNS, "3 v 2")
    seconds = {name: interval([result[name] for result in results]) for name in results[0]}
    table = [{"method": f"3 v 2, {name}", "final": mean} for name, mean in seconds.items()]
    improvement = seconds["learned"].mean / seconds["random"].mean
    claims = [at_least("3 v 2: learned over random", improvement, 1.8)]
    rule_results = runner.repeat(partial(evaluate_rules, side), RUNS, "relational policy")
    by_game = np.transpose([scores for _, scores in rule_results], (1, 2, 0))
    for name, (rules, random) in zip(("4 v 3", "5 v 4"), by_game, strict=True):
        gain = estimate_gain(rules, random).low
        claims.append(above(f"3 v 2 rules in {name}: least lead over random, seconds", gain, 0))
        table.append({"method": f"{name}, random", "final": interval(random)})
        table.append({"method": f"{name}, 3 v 2 rules", "final": interval(rules)})
    return Report(claims, table, files={"relational-policy.pl": rule_results[0][0]})

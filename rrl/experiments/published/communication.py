"""Relational learners that learn whom to ask (Ponsen et al., end of section 7)."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from rrl import Domain, State, load
from rrl.agents.team import Team
from rrl.core.episodes import run_episode
from rrl.core.interfaces import Policy
from rrl.experiments import Chart, Curve, Report, Runner, above, interval
from rrl.storage.schema import checkpointed

RUNS = 5
AGENTS = 5
SIZES = AGENTS, 3 * AGENTS
EPISODES = 800
TEST_JOBS = 900
BASELINES = "never ask", "ask at random"


@checkpointed("ask_at_random", "_max_questions")
class AskAtRandom(Policy):
    """Asks up to `max_questions` random agents on its channel, and then attempts its job."""

    def __init__(self, max_questions: int) -> None:
        self._max_questions = max_questions

    def probabilities(self, state: State, actions: Sequence[Any]) -> list[float]:
        asks = self._max_questions > state.fluents.count("asked_once") and len(actions) > 1
        weights = [action.name == ("ask" if asks else "attempt") for action in actions]
        return [weight / sum(weights) for weight in weights]


def measure_reward_per_job(domain: Domain, policy: Policy, size: int, seed: int) -> float:
    """Return the mean reward per job on held-out teams: training seeds are below 2 ** 31."""
    rng = np.random.default_rng([seed, size])
    states = (domain.reset(size, (seed + 1 << 31) + n) for n in range(TEST_JOBS // size))
    return fmean(run_episode(domain, policy, state, rng).total_reward for state in states) / size


def _train_and_evaluate(seed: int) -> tuple[dict[tuple[str, int], float], list[float], str]:
    domain = load("team")
    team = Team(domain, seed).learn(sizes=[AGENTS], episodes=EPISODES)
    policies: dict[str, Policy] = {f"{n} questions": AskAtRandom(n) for n in range(3)}
    policies["learned"] = learned = team.policy
    scores = {
        (name, size): measure_reward_per_job(domain, policy, size, seed)
        for name, policy in policies.items()
        for size in SIZES
    }
    return scores, [(point.training_return or 0) / AGENTS for point in team.history], str(learned)


def run(runner: Runner) -> Report:
    scores, curves, rules = zip(*runner.repeat(_train_and_evaluate, RUNS), strict=True)
    report = Report([], files={"team.pl": rules[0]})
    for size in SIZES:
        rewards = {name: np.array([row[name, size] for row in scores]) for name, _ in scores[0]}
        random_rewards = max(rewards["1 questions"], rewards["2 questions"], key=np.mean)
        baselines = dict(zip(BASELINES, (rewards["0 questions"], random_rewards), strict=True))
        methods = {**baselines, "learned": rewards["learned"]}
        report.table.append({"agents": size} | {name: interval(methods[name]) for name in methods})
        for name, runs in baselines.items():
            claim = f"{size} agents: worst run's gain a job over '{name}'"
            report.claims.append(above(claim, (rewards["learned"] - runs).min(), 0))
    episodes = np.arange(1, len(curves[0]) + 1) * Team.report_every
    levels = {name: report.table[0][name].mean for name in BASELINES}
    title, curve = "Learning whom to ask", {"learners, still exploring": Curve(episodes, curves)}
    report.charts["communication"] = Chart(title, "episodes", "reward a job", curve, levels)
    return report

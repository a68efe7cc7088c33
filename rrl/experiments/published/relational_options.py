"""Relational options, learned on 3 to 5 blocks, in a task of 10 blocks and three goals.

The learner is `tg`, with and without the options. It has solved the task once its rule policy
builds the tower from 90% of held-out initial states. It acts at random until its first reward,
which is therefore a lower bound for any hyperparameters. Both methods were tuned with
`benchmarks/skills_tuning.py`.
"""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from rrl import Domain, Skill, State, load, term
from rrl.agents.registry import DEFAULT_LEARNER, make_learner
from rrl.experiments import Chart, Curve, Report, Runner, at_least, interval, ratio
from rrl.skills import relational, reuse

RUNS = 10
SOURCE_SIZES = range(3, 6)
BLOCKS, GOALS, TEST_PROBLEMS, SUCCESS_THRESHOLD = 10, 3, 20, 0.9
TEST_STEPS = 40  # optimal plans take about 9
EVALUATION_EPISODES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
PLAIN, OPTIONS = "tg", "tg with options"
TUNED: dict[str, dict[str, Any]] = {
    PLAIN: {"epsilon": 0.1, "revise": True},
    OPTIONS: {"epsilon": 0.5, "revise": True},
}

# The success rate at each evaluation; the number of the first successful episode, or the budget.
type RunResult = tuple[list[float], int]


def learn_source_options(seed: int) -> tuple[list[Skill], int]:
    """Learn an option to clear a block, and one to stack that calls it. Count the episodes."""
    skills: list[Skill] = []
    episodes = 0
    for name in ("blocks/clear", "blocks/on"):
        domain = load(name)
        learner = make_learner(DEFAULT_LEARNER, domain, seed).learn(sizes=SOURCE_SIZES)
        episodes += learner.history[-1].episodes
        options: dict[str, Any] = {"sizes": SOURCE_SIZES, "using": skills, "seed": seed}
        skills.append(relational.learn_option(domain, learner.policy, **options))
    return skills, episodes


def sample_problem(domain: Domain, rng: np.random.Generator) -> State:
    """Sample an initial state whose goal is a tower of four random blocks."""
    facts = domain.reset(BLOCKS, int(rng.integers(1 << 31))).facts
    blocks = rng.permutation([fact.args[0] for fact in facts if fact.name == "block"]).tolist()
    goals = [term("goal_on", *pair) for pair in pairwise(blocks[: GOALS + 1])]
    return domain.state([*(fact for fact in facts if fact.name != "goal_on"), *goals])


def train_and_evaluate(skills: list[Skill], settings: dict[str, Any], seed: int) -> RunResult:
    """Train until the success rate reaches the threshold, and pad the curve with that rate."""
    domain, rng = load("blocks/arrange"), np.random.default_rng(seed)
    tests = [sample_problem(domain, rng) for _ in range(TEST_PROBLEMS)]
    learner = reuse.OptionTG(domain, seed, skills=skills, discount=0.9, lookahead=0, **settings)
    rates: list[float] = []
    for episode_count in EVALUATION_EPISODES:
        count = episode_count - len(learner.episodes)
        learner.learn([sample_problem(domain, rng) for _ in range(count)], episodes=count)
        if any(episode.success for episode in learner.episodes):
            rollout = partial(learner.policy.program.rollout, rng=rng, horizon=TEST_STEPS)
            rates.append(float(np.mean([rollout(test).ending == "goal" for test in tests])))
        else:
            rates.append(0.0)  # without a reward there is no policy
        if rates[-1] >= SUCCESS_THRESHOLD:
            break
    successes = (number for number, episode in enumerate(learner.episodes, 1) if episode.success)
    padding = rates[-1:] * (len(EVALUATION_EPISODES) - len(rates))
    return rates + padding, next(successes, EVALUATION_EPISODES[-1])


def run(runner: Runner) -> Report:
    skills, source_episodes = learn_source_options(runner.seed)
    curves, first_rewards = {}, {}
    for method, options in (PLAIN, []), (OPTIONS, skills):
        runs = runner.repeat(partial(train_and_evaluate, options, TUNED[method]), RUNS, method)
        curves[method] = Curve(EVALUATION_EPISODES, [rates for rates, _ in runs])
        first_rewards[method] = interval([episode for _, episode in runs])
    episodes = {method: curve.time_spent(SUCCESS_THRESHOLD) for method, curve in curves.items()}
    speedup = ratio(episodes[PLAIN], episodes[OPTIONS])
    table = [
        {
            "learner": method,
            "runs that solve it": curve.format_success_count(SUCCESS_THRESHOLD),
            f"episodes, at most {EVALUATION_EPISODES[-1]}": interval(episodes[method]),
            "times fewer": speedup if method == OPTIONS else "",
            "to the first reward": first_rewards[method],
            "on the source tasks": source_episodes * (method == OPTIONS),
        }
        for method, curve in curves.items()
    ]
    labels = "Ten blocks, three goals", "episodes", "share of unseen problems solved"
    chart = Chart(*labels, curves, {"solved": SUCCESS_THRESHOLD}, log_x=True, bounds=(0, 1))
    claims = [at_least("times fewer episodes", speedup.mean, 5)]
    return Report(claims, table, {"episodes": chart}, {f"{s.name}.pl": s.text for s in skills})

"""A comparison of the relational regressors, and incremental trees under a change of task.

Every learner trains on 3 to 5 blocks. Its score is the fraction of held-out problems of those sizes
that its greedy policy solves in the optimal number of steps. A run ends once its score is 1.
"""

import time
from collections.abc import Sequence
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from rrl import Domain, State, load, make_learner
from rrl.agents.tg import TG
from rrl.core.episodes import run_episode
from rrl.core.exploration import EpsilonGreedy
from rrl.core.learner import Learner
from rrl.experiments import Chart, Curve, Report, Runner, above, at_least

TASKS = ("stack", "unstack", "on")
LEARNERS = ("tg", "rib", "kbr", "boosted", "relational")
SIZES = (3, 4, 5)
EVALUATION_EPISODES = (10, 25, 50, 100, 150, 200, 300, 400, 600, 800, 1200, 1600, 2400, 3200)
BUDGET = 400  # episodes; on stack and unstack, plain TG runs up to the last evaluation
RUNS = 10
_TEST_SEEDS = range(2**40, 2**40 + 20)  # for each size; above the seeds that training draws
_Y_LABEL = "problems solved optimally"

CHANGE_SIZES = (3, 4)
CHANGE_INTERVAL, CHANGE_POINTS = 50, 6  # on each task
CHANGE_TREES: dict[str, dict[str, Any]] = {
    "revising, 16 leaves": {"revise": True, "max_leaves": 16},
    "plain TG, 16 leaves": {"revise": False, "max_leaves": 16},
    "plain TG, no cap": {"revise": False, "max_leaves": None},
}


class Point(NamedTuple):
    episodes: int
    seconds: float  # CPU time spent on learning
    score: float


@cache
def _load_domain(task: str) -> Domain:
    return load(f"blocks/{task}")


def _find_optimal_length(domain: Domain, start: State) -> int:
    """Search breadth-first for a goal, which is always reachable in the blocks world."""
    frontier, visited, length = {start}, {start}, 1
    while True:
        steps = [domain.step(s, action) for s in frontier for action in domain.actions(s)]
        if any(step.success for step in steps):
            return length
        frontier = {step.state for step in steps} - visited
        visited, length = visited | frontier, length + 1


@cache
def _build_test_set(task: str, sizes: Sequence[int]) -> list[tuple[State, int]]:
    domain = _load_domain(task)
    states = [domain.reset(size, seed) for size in sizes for seed in _TEST_SEEDS]
    return [(state, _find_optimal_length(domain, state)) for state in states]


def _score_learner(agent: Learner, task: str, sizes: Sequence[int]) -> float:
    # Ties are broken at random, which penalises a tie between an optimal and a suboptimal action.
    policy = EpsilonGreedy(agent.q, 0.0) if isinstance(agent, TG) else agent.policy
    rollout = partial(run_episode, _load_domain(task), policy, rng=np.random.default_rng(0))
    tests = _build_test_set(task, sizes)
    return float(np.mean([rollout(state, horizon=length).success for state, length in tests]))


def run_learner(name: str, task: str, budget: int, seed: int) -> list[Point]:
    agent, seconds, points = make_learner(name, _load_domain(task), seed), 0.0, []
    for previous, episodes in pairwise([0, *(x for x in EVALUATION_EPISODES if x <= budget)]):
        start_time = time.process_time()
        agent.learn(sizes=SIZES, episodes=episodes - previous)
        seconds += time.process_time() - start_time
        points.append(Point(episodes, seconds, _score_learner(agent, task, SIZES)))
        if points[-1].score == 1:
            break
    return points


def run_task_change(settings: dict[str, Any], seed: int) -> list[float]:
    """Score an agent that learns stack and then unstack, with no signal of the change."""
    agent, scores = TG(_load_domain("stack"), seed, memory=600, **settings), []
    for task in ("stack", "unstack"):
        agent.world = agent.domain = _load_domain(task)
        for _ in range(CHANGE_POINTS):
            agent.learn(sizes=CHANGE_SIZES, episodes=CHANGE_INTERVAL)
            scores.append(_score_learner(agent, task, CHANGE_SIZES))
    return scores


def _resample_runs(runs: list[list[Point]], axis: str, grid: Sequence[float]) -> Curve:
    """Take each run's latest score at each point of `grid`."""

    def get_score(run: list[Point], x: float) -> float:
        return next((point.score for point in run[::-1] if getattr(point, axis) <= x), 0.0)

    return Curve(grid, [[get_score(run, x) for x in grid] for run in runs])


def summarise_runs(name: str, task: str, runs: list[list[Point]]) -> dict[str, Any]:
    ends = [run[-1] for run in runs]
    return {
        "task": task,
        "learner": name,
        "optimal runs": f"{sum(end.score == 1 for end in ends)} of {len(runs)}",
        "median episodes": float(np.median([end.episodes for end in ends])),
        "most episodes": max(end.episodes for end in ends),
        "median seconds": round(float(np.median([end.seconds for end in ends])), 2),
        "final score": round(float(np.mean([end.score for end in ends])), 3),
    }


def run(runner: Runner) -> Report:
    report = Report([])
    for task in TASKS:
        results = {}
        for name in LEARNERS:
            has_claim = name == "tg" and task != "on"
            budget = EVALUATION_EPISODES[-1] if has_claim else BUDGET
            work = partial(run_learner, name, task, budget)
            results[name] = runs = runner.repeat(work, RUNS, f"{task}, {name}")
            report.table.append(summarise_runs(name, task, runs))
            if has_claim:
                rate = sum(run[-1].score == 1 for run in runs) / len(runs)
                report.claims.append(at_least(f"{task}: runs of tg that play optimally", rate, 1))
        ends = [run[-1] for runs in results.values() for run in runs]
        episodes = [x for x in EVALUATION_EPISODES if x <= BUDGET]
        seconds = np.geomspace(0.1, max(0.2, *(end.seconds for end in ends)), 30).tolist()
        for axis, grid in ("episodes", episodes), ("seconds", seconds):
            curves = {name: _resample_runs(runs, axis, grid) for name, runs in results.items()}
            report.charts[f"{task}-{axis}"] = Chart(task, axis, _Y_LABEL, curves, log_x=True)

    x = CHANGE_INTERVAL * np.arange(1, 2 * CHANGE_POINTS + 1)
    methods = {name: partial(run_task_change, settings) for name, settings in CHANGE_TREES.items()}
    curves = runner.measure_curves(x, methods, RUNS)
    title = f"stack becomes unstack after {CHANGE_INTERVAL * CHANGE_POINTS} episodes"
    report.charts["task-change"] = Chart(title, "episodes", _Y_LABEL, curves)
    revising, plain, _ = (float(curve.final().mean()) for curve in curves.values())
    report.claims.append(at_least("after the change: the revising tree's score", revising, 0.95))
    report.claims.append(above("its lead over plain TG of the same size", revising - plain, 0.1))
    return report

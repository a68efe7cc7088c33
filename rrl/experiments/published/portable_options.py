"""Agent-space options against problem-space options in Lightworld (Konidaris and Barto, 2007)."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import numpy as np

from rrl.agents.td import Sarsa
from rrl.experiments import Chart, Curve, Report, Runner, at_least, interval, ratio
from rrl.experiments.judging import judge, make_grid, tune
from rrl.skills.options import OptionWorld
from rrl.transfer.portable import Event, EventOption, practising
from rrl.values.readings import Readings
from rrl.values.table import Table
from rrl.worlds.lightworld import Lightworld

RUNS, EPISODES = 20, 10  # episodes in each training or test world
TRAINING_WORLD_COUNTS = (0, 1, 5)
EVENTS = (
    Event("key", lambda s: s.key_missing, lambda _, after: not after.key_missing),
    Event("lock", lambda s: not (s.key_missing or s.door_open), lambda _, after: after.door_open),
    Event("door", lambda s: s.door_open, lambda before, after: after.room > before.room),
)
BASELINE = "problem-space options"


class OptionHyperparameters(NamedTuple):
    """For the problem-space options. The world is deterministic, so their step size is 1."""

    initial: float
    max_steps: int


GRID = make_grid(OptionHyperparameters, (0.0, 1e-6, 0.001, 1.0), (50, 1000))


def train_sarsa(world: OptionWorld, seed: int) -> list[int]:
    """Train a new learner with the published settings; return each episode's steps, negated."""
    agent = Sarsa(world, seed, step_size=0.1, epsilon=0.01, trace_decay=0.9)
    return [-episode.steps for episode in agent.learn(episodes=EPISODES).episodes]


def run_problem_space(params: OptionHyperparameters, seed: int) -> list[int]:
    world = Lightworld(seed)
    options = [EventOption(world, event, Table(1.0, params.initial), seed=seed) for event in EVENTS]
    return train_sarsa(practising(world, options, params.max_steps), seed)


def train_with_sensors(layout: int, q_functions: Sequence[Readings], seed: int) -> list[int]:
    world, pairs = Lightworld(layout), zip(EVENTS, q_functions, strict=True)
    options = [EventOption(world, event, q, world.senses, seed=seed) for event, q in pairs]
    return train_sarsa(practising(world, options, 50), seed)


def run_agent_space(seed: int) -> dict[int, tuple[list[int], int]]:
    """Return, by number of training worlds, the scores in the test world and the training steps."""
    q_functions, results, training_steps = [Readings() for _ in EVENTS], {}, 0
    for count in range(max(TRAINING_WORLD_COUNTS) + 1):
        if count:
            layout = seed + (count << 32)  # never a run's seed, so never a test world
            training_steps -= sum(train_with_sensors(layout, q_functions, seed))
        if count in TRAINING_WORLD_COUNTS:
            results[count] = train_with_sensors(seed, deepcopy(q_functions), seed), training_steps
    return results


def run(runner: Runner) -> Report:
    episodes, params = np.arange(1, EPISODES + 1), tune(runner, run_problem_space, GRID, 4)
    baseline = Curve(episodes, runner.repeat(partial(run_problem_space, params), RUNS, BASELINE))
    results = runner.repeat(run_agent_space, RUNS, "agent-space options")
    curves, costs = {BASELINE: baseline}, {BASELINE: 0.0}
    for count in TRAINING_WORLD_COUNTS:
        name = f"agent-space options, training worlds: {count}"
        scores, training_steps = zip(*(result[count] for result in results), strict=True)
        curves[name], costs[name] = Curve(episodes, scores), float(np.mean(training_steps))
    report, baseline_steps = Report([]), -baseline.runs.sum(axis=1)
    for name, curve in curves.items():
        steps, cost = -curve.runs.sum(axis=1), costs[name]
        row = {"method": name, "steps in 10 episodes": interval(steps), "training steps": cost}
        if name != BASELINE:
            metrics = judge(baseline, curve)
            row |= {"times fewer": ratio(baseline_steps, steps), "jump-start": metrics.jump_start}
            row |= {"final gain": metrics.final_gain, "area ratio": metrics.area_ratio}
        report.table.append(row)
    claim = "times fewer steps in 10 episodes, after 5 training worlds"
    report.claims.append(at_least(claim, baseline_steps.mean() / steps.mean(), 2))
    step_curves = {name: Curve(episodes, -curve.runs) for name, curve in curves.items()}
    report.charts["portable-options"] = Chart("A new Lightworld", "episode", "steps", step_curves)
    report.files["tuned.txt"] = f"{BASELINE}: {params}\n"
    return report

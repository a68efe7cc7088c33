"""The five abstraction operators of Ponsen, Taylor and Tuyls, applied in turn to the gold mine.

At each stage Q-learning observes the output of the operators so far. A run's score is the exact
expected return of its greedy policy, normalised so that a random policy has 0 and the optimum 1.
"""

from collections.abc import Iterable
from functools import cache, partial
from typing import Any

import numpy as np

from rrl.agents.planning import Mdp, enumerate_model, value_iteration
from rrl.experiments import Chart, Report, Runner, at_least, at_most, compiled, interval
from rrl.experiments.compiled import CompiledHyperparameters, CompiledLearner, TabularMdp
from rrl.skills import abstraction as ops
from rrl.worlds import gold_mine as mine

RUNS = 5
THRESHOLD = 0.95
EVALUATION_STEPS = np.geomspace(2_000, 4_000_000, 23).astype(int)
OPERATORS = {
    "domain reduction": ops.domain_reduction(mine.get_tile),
    "domain hiding": ops.domain_hiding(lambda tile: mine.get_map_symbol(tile) == "v"),
    "co-domain hiding": ops.co_domain_hiding({"sand"}),
    "co-domain reduction": ops.co_domain_reduction(mine.OBSTACLES),
    "domain aggregation": ops.domain_aggregation("obstacle", mine.OBSTACLES),
}
# Merged states have different values, so the step size must decay for the policy to converge.
SETTINGS = CompiledHyperparameters(step_size=1, decay_scale=100, epsilon=0.3)
_COLUMNS = ("agent", "structure", "forest", "rock", "sand")


def describe_pixels(scene: mine.GoldMineState) -> ops.Description:
    """Figure 2: a row for each pixel, and a column for the agent and each kind of terrain."""
    terrain = _describe_terrain(scene.layout)
    matrix = terrain.matrix.copy()
    matrix[terrain.rows.index(scene.agent), 0] = 1
    return ops.Description(terrain.rows, _COLUMNS, matrix)


@cache
def _describe_terrain(scenery: mine.Layout) -> ops.Description:
    kinds = mine.compute_terrain(scenery)
    matrix = np.array([[kind == column for column in _COLUMNS] for kind in kinds.values()], float)
    return ops.Description(tuple(kinds), _COLUMNS, matrix)


def apply_operators(mdp: Mdp, ground: TabularMdp) -> dict[str, TabularMdp]:
    """Return the abstract MDP of each stage."""
    worlds, abstract_states = {"pixels": ground}, np.arange(len(mdp.states))
    representatives: Iterable[ops.Description] = map(describe_pixels, mdp.states)
    for stage, operator in OPERATORS.items():
        # Merged states stay merged, so the next operator needs only a representative of each class.
        descriptions = list(map(operator, representatives))
        digests = [description.compute_digest() for description in descriptions]
        _, indices, classes = np.unique(digests, return_index=True, return_inverse=True)
        representatives = [descriptions[index] for index in indices]
        abstract_states = classes[abstract_states]
        worlds[stage] = ground.with_abstraction(abstract_states)
    return worlds


def _compute_return(world: TabularMdp, policy: np.ndarray) -> float:
    return compiled.compute_expected_return(world, policy, world.horizon, world.discount)[0]


def run(runner: Runner) -> Report:
    model = mine.GoldMine()
    mdp = enumerate_model(model, model.starts)
    ground = TabularMdp.from_mdp(mdp, len(model.starts), model.horizon(model.starts[0]))
    worlds, solution = apply_operators(mdp, ground), value_iteration(mdp)
    optimal_return = _compute_return(ground, ground.make_policy(solution.optimal_rows))
    random_return = _compute_return(ground, ground.make_policy(np.ones(ground.rewards.size)))
    return_range = optimal_return - random_return

    def measure_curve(world: TabularMdp, seed: int) -> list[float]:
        def score_policy(policy: np.ndarray) -> float:
            return (_compute_return(world, policy) - random_return) / return_range

        return CompiledLearner(world, SETTINGS, seed).measure_curve(EVALUATION_STEPS, score_policy)

    methods = {stage: partial(measure_curve, world) for stage, world in worlds.items()}
    curves = runner.measure_curves(EVALUATION_STEPS, methods, RUNS)
    states = {stage: int(world.abstract_states[-1]) for stage, world in worlds.items()}
    table: list[dict[str, Any]] = [
        {
            "after": stage,
            "states": states[stage],
            "runs that learn": curve.format_success_count(THRESHOLD),
            f"steps to {THRESHOLD}": interval(curve.time_spent(THRESHOLD)),
            "final score": interval(curve.final()),
        }
        for stage, curve in curves.items()
    ]
    minimal = ops.minimise(mdp)
    error = value_iteration(minimal.mdp).values[minimal.blocks] - solution.values
    table.append({"after": "minimisation, exact", "states": len(minimal.mdp.states)})
    *_, last = curves
    shortfall = (1 - curves[last].final().min()) * return_range / abs(optimal_return)
    claims = [
        at_least("times fewer states", states["pixels"] / states[last], 100),
        at_most("with all five: the worst run's shortfall from the optimum", shortfall, 0.05),
        at_most("largest error in the minimised MDP's values", np.abs(error).max(), 1e-8),
    ]
    y_label = "return (0 random, 1 optimal)"
    chart = Chart("Gold mine", "steps", y_label, curves, {"threshold": THRESHOLD}, log_x=True)
    return Report(claims, table, {"abstraction": chart})

"""The cost of a plan, as `rrl run` and `rrl eval` report it."""

import math
from typing import Any

from rrl.core.episodes import Trajectory
from rrl.core.interfaces import Environment
from rrl.worlds.domain import Domain


def compute_plan_cost(trajectory: Trajectory, world: Environment, state: Any) -> float | None:
    """Return None unless `world` has a goal, and separates its reward from those of actions."""
    if not (isinstance(world, Domain) and world.has_goal and world.has_prolog_dynamics):
        return None
    success = trajectory.ending == "goal" and bool(trajectory.actions)  # a step pays the reward
    cost = world.get_objective(state).compute_cost(math.fsum(trajectory.rewards), success)
    return round(cost, 12) + 0.0  # without the subtraction's rounding error, and never -0.0

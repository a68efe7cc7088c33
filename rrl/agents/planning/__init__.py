"""Dynamic programming: enumerate a model's states as sparse matrices, and solve it exactly."""

from rrl.agents.planning.mdp import Mdp, TooManyStatesError, enumerate_model
from rrl.agents.planning.solvers import (
    Solution,
    horizon_values,
    optimal_steps,
    policy_iteration,
    policy_values,
    value_iteration,
)

__all__ = [
    "Mdp",
    "Solution",
    "TooManyStatesError",
    "enumerate_model",
    "horizon_values",
    "optimal_steps",
    "policy_iteration",
    "policy_values",
    "value_iteration",
]

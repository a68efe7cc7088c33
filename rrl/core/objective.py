"""What a task asks to optimise. Learners, planners and evaluation all take it from here."""

from typing import Any, NamedTuple

DEFAULT_GOAL_REWARD = 1.0


class Objective(NamedTuple):
    """The expected return with this `discount` or, if `goal_first`, a lexicographic order.

    That order is the highest probability of the goal, then the least expected cost, then the fewest
    expected steps. Cost and steps count until the episode ends or the goal becomes unreachable
    (Trevizan, Teichteil-Königsbuch and Thiébaux, 2017). It applies to a task that has a goal and
    declares no discount, goal reward or reward metric.
    """

    discount: float
    goal_first: bool = False
    goal_reward: float = DEFAULT_GOAL_REWARD

    def compute_cost[T: Any](self, reward: T, success: Any) -> T:
        """Negate what the actions paid: the `reward` of a step or episode, less the goal's."""
        return success * self.goal_reward - reward


def get_objective(world: Any, state: Any) -> Objective:
    """Return the objective of the problem of `state`: by default, the discounted return."""
    get_own_objective = getattr(world, "get_objective", None)
    return get_own_objective(state) if get_own_objective else Objective(world.discount)

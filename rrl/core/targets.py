"""Temporal-difference targets. They count a step's duration, so they serve SMDPs too."""

from collections.abc import Sequence
from typing import Any

from rrl.core.interfaces import QFunction, Transition
from rrl.logic.errors import RrlError

MAX_VALUE = 1e15


class DivergenceError(RrlError):
    """The values grow without bound."""


def compute_td_target(step: Transition, discount: float, next_value: float) -> float:
    """r + discount ** duration * next_value; only r after termination."""
    target = step.reward
    if not step.terminated:
        target += discount**step.duration * next_value
    return check_target(target)


def check_target(target: float) -> float:
    """Return `target`, or raise DivergenceError if it is out of bounds."""
    if not -MAX_VALUE < target < MAX_VALUE:
        raise DivergenceError(
            f"the values diverge: a target has reached {target:.3g}. "
            "Lower the step size or the discount, or scale the rewards down."
        )
    return target


def compute_q_target(
    step: Transition, discount: float, q: QFunction, next_actions: Sequence[Any]
) -> float:
    """Q-learning's target (Watkins): bootstrap from the best of the next state's actions."""
    is_terminal = step.terminated or not next_actions
    return compute_td_target(
        step, discount, 0.0 if is_terminal else max(q.values(step.next_state, next_actions))
    )

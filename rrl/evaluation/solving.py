"""Running any policy on one problem."""

import math
import time
from contextlib import suppress
from typing import Any

import numpy as np

from rrl.core.episodes import Trajectory, record_trajectory
from rrl.core.interfaces import Environment, Policy, has_goal
from rrl.engine.bridge import enforce_deadline
from rrl.policies.loop_guard import LoopGuard, check_horizon, get_step_limit
from rrl.policies.rule_policy import RulePolicy
from rrl.worlds.domain import Domain, require_domain
from rrl.worlds.initial_states import sample_initial_state

OUTCOME_DESCRIPTIONS = {
    "goal": "reached the goal",
    "failed": "ended without reaching the goal",
    "horizon": "reached the horizon",
    "cycle": "entered a cycle",
    "time": "ran out of time",
    "stuck": "the policy offered no action",
}


def solve(
    policy: Policy,
    world: Environment,
    state: Any,
    *,
    seed: int = 0,
    loop_guard: bool = True,
    time_limit: float | None = None,
    horizon: int | None = None,
    max_steps: int | None = None,
) -> Trajectory:
    """Follow `policy` from `state` until the episode ends, as `rrl run` does.

    In a deterministic domain with a goal, the loop guard skips an action that returns to a visited
    state. If all do, it takes an action whose successor has the fewest visits.

    `horizon` is the step limit. If neither it nor a domain with a goal gives one, the run continues
    until the policy cycles, for at most `max_steps` steps, by default 1,000,000.
    """
    check_horizon(horizon)
    rng = np.random.default_rng(seed)
    state = sample_initial_state(state, rng)
    if isinstance(policy, RulePolicy):
        policy = policy.on(require_domain(world, "a rule policy"))
        return policy.run(
            state,
            loop_guard=loop_guard,
            time_limit=time_limit,
            rng=rng,
            horizon=horizon,
            max_steps=max_steps,
        )
    seconds = math.inf if time_limit is None else time_limit
    if not isinstance(world, Domain):
        return record_trajectory(world, policy, state, rng, horizon, seconds)
    with enforce_deadline(time.monotonic() + seconds), suppress(TimeoutError):
        limit = get_step_limit(world, state, horizon, max_steps)
        return LoopGuard(world, policy, limit, loop_guard).run_episode(state, rng, seconds)
    return Trajectory("time")


def is_completed(trajectory: Trajectory, world: Environment) -> bool:
    """Whether the episode reached the goal or, in a task without a goal, ended normally."""
    ending = trajectory.ending
    if has_goal(world) or ending == "goal":
        return ending == "goal"
    # Only a Domain distinguishes failure from ordinary termination.
    return ending == "horizon" or (ending == "failed" and not isinstance(world, Domain))

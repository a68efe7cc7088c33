"""Compiled Keepaway dynamics and state variables. The origin is the centre of the field."""

import numpy as np
from numpy.typing import NDArray

from rrl.worlds.soccer import physics, skills
from rrl.worlds.soccer.physics import BALL, POSITION, Bodies, Positions, RngState, jit, norm

TURNOVER_CYCLES = 4
CHASER_COUNT = 2
KICK_OFF = -1  # the pseudo-action that runs until a keeper first has the ball
_MARGIN = 0.15  # the fraction of the field's side that keepers avoid when they get open


@jit
def _command_takers(bodies: Bodies, first_taker: int) -> None:
    for taker in range(first_taker, len(bodies)):
        if physics.can_kick(bodies, taker):
            skills.hold_ball(bodies, taker, 1, first_taker)
        elif skills.count_nearer(bodies, first_taker, len(bodies), taker) < CHASER_COUNT:
            skills.intercept_ball(bodies, taker)
        else:
            skills.mark_receiver(bodies, taker, first_taker)


@jit
def simulate_action(
    bodies: Bodies,
    first_taker: int,
    side: float,
    action: int,
    clock: int,
    rng: RngState,
    frames: Positions,
) -> tuple[int, int, bool]:
    """Hold (action 0) or pass to row `action + 1`, and simulate until a keeper has the ball.

    `clock` counts the consecutive cycles in which a taker could kick. Returns the duration, the
    new `clock`, and whether the episode terminated. `frames` receives the positions after each
    cycle; the episode terminates if it fills up.
    """
    is_acting, corner = action != KICK_OFF, (0.5 - _MARGIN) * side * (1 + 1j)
    for cycle in range(len(frames)):
        skills.support_ball(bodies, first_taker, is_acting, (-corner, corner))
        _command_takers(bodies, first_taker)
        if is_acting and action == 0:
            skills.hold_ball(bodies, 1, first_taker, len(bodies))
            is_acting = False
        elif is_acting:
            target, speed = bodies[action + 1, POSITION], skills.PASS_ARRIVAL_SPEED
            is_acting = not skills.kick_to_point(bodies, target, speed, cycle > 0)
        physics.advance_cycle(bodies, rng, frames, cycle)
        ball = bodies[BALL, POSITION]
        clock = clock + 1 if skills.can_team_kick(bodies, first_taker, len(bodies)) else 0
        if clock >= TURNOVER_CYCLES or max(abs(ball.real), abs(ball.imag)) > side / 2:
            return cycle + 1, clock, True
        is_acting = is_acting and physics.can_kick(bodies, 1)
        if not is_acting and skills.can_team_kick(bodies, 1, first_taker):
            return cycle + 1, clock, False
    return len(frames), clock, True


@jit
def compute_features(bodies: Bodies, first_taker: int, noisy: bool) -> NDArray[np.float64]:
    """Sort the players, and return the state variables in the order of the paper's Table 1."""
    offsets = skills.observe_offsets(bodies, first_taker, len(bodies), noisy)
    other_count, teammate_count, centre = len(bodies) - 2, first_taker - 2, -bodies[1, POSITION]
    values = np.empty(1 + 2 * other_count + 2 * teammate_count)
    values[0] = norm(centre)
    for other in range(other_count):
        values[1 + other] = norm(offsets[2 + other])
        values[1 + other_count + other] = norm(offsets[2 + other] - centre)
    for teammate in range(teammate_count):
        index = 1 + 2 * other_count + teammate
        openness = skills.measure_openness(offsets, offsets[2 + teammate], first_taker)
        values[index], values[index + teammate_count] = openness
    return values

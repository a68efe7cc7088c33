"""Compiled BreakAway dynamics and state variables.

The origin is the centre of the goal, and the field lies to its west. The last row of `bodies` is
the goalkeeper.
"""

import numpy as np
from numpy.typing import NDArray

from rrl.worlds.soccer import physics, skills
from rrl.worlds.soccer.physics import BALL, POSITION, Bodies, Positions, RngState, jit, norm

FIELD_DEPTH, FIELD_HALF_WIDTH, GOAL_HALF_WIDTH = 30.0, 20.0, 7.01
TIME_LIMIT = 100  # cycles
CATCH_DISTANCE = 2.0  # metres
MOVES = (1 + 0j, -1 + 0j, 1j, -1j)  # rotations of the direction to goal: ahead, away, left, right
SHOT_TARGETS = (6j, -6j, 0j)  # left, right, centre
PLAYING, LOST, SCORED = range(3)
_DRIBBLE_SPEED, _DRIBBLE_CYCLES = 0.7, 3
_SUPPORT_AREA = -18 - 10j, -10 + 10j
_GOALIE_DISTANCE = 3.0  # metres from the goal's centre
_RUSH_RADIUS = 8.0  # the goalkeeper intercepts a ball that it can reach this near the goal


@jit
def _command_defenders(bodies: Bodies, first_defender: int) -> None:
    goalie = len(bodies) - 1
    for defender in range(first_defender, goalie):
        if skills.count_nearer(bodies, first_defender, goalie, defender) == 0:
            skills.intercept_ball(bodies, defender)
        else:
            skills.mark_receiver(bodies, defender, first_defender)
    _, interception = skills.predict_interception(bodies, goalie)
    if norm(interception) < _RUSH_RADIUS or interception.real > 0:
        skills.intercept_ball(bodies, goalie)
    else:
        target = _GOALIE_DISTANCE * physics.normalize(bodies[BALL, POSITION])
        skills.go_to_point(bodies, goalie, target, 0.5)


@jit
def _execute_action(bodies: Bodies, action: int, force: bool) -> bool:
    """Return whether the ball was released. Actions are ordered as moves, shots, passes."""
    if action < len(MOVES):
        velocity = _DRIBBLE_SPEED * physics.normalize(-bodies[1, POSITION]) * MOVES[action]
        physics.kick(bodies, 1, velocity)
        return True
    action -= len(MOVES)
    if action < len(SHOT_TARGETS):
        return skills.kick_to_point(bodies, SHOT_TARGETS[action], physics.BALL_MAX_SPEED, force)
    target = bodies[2 + action - len(SHOT_TARGETS), POSITION]
    return skills.kick_to_point(bodies, target, skills.PASS_ARRIVAL_SPEED, force)


@jit
def _get_status(bodies: Bodies, first_defender: int, previous_ball: complex) -> int:
    ball = bodies[BALL, POSITION]
    if ball.real > 0:
        displacement = ball - previous_ball
        crossing = previous_ball.imag - previous_ball.real * displacement.imag / displacement.real
        return SCORED if abs(crossing) < GOAL_HALF_WIDTH else LOST
    is_caught = norm(ball - bodies[-1, POSITION]) < CATCH_DISTANCE
    is_tackled = skills.can_team_kick(bodies, first_defender, len(bodies))
    is_out = ball.real < -FIELD_DEPTH or abs(ball.imag) > FIELD_HALF_WIDTH
    return LOST if is_caught or is_tackled or is_out else PLAYING


@jit
def simulate_action(
    bodies: Bodies, first_defender: int, action: int, clock: int, rng: RngState, frames: Positions
) -> tuple[int, int]:
    """Simulate until an attacker has the ball again. Returns the duration and the status."""
    is_acting, min_duration = True, _DRIBBLE_CYCLES if action < len(MOVES) else 1
    for cycle in range(TIME_LIMIT - clock):
        skills.support_ball(bodies, first_defender, is_acting, _SUPPORT_AREA)
        _command_defenders(bodies, first_defender)
        is_acting = is_acting and not _execute_action(bodies, action, cycle > 0)
        previous_ball = bodies[BALL, POSITION]
        physics.advance_cycle(bodies, rng, frames, cycle)
        status = _get_status(bodies, first_defender, previous_ball)
        if status != PLAYING:
            return cycle + 1, status
        is_acting = is_acting and physics.can_kick(bodies, 1)
        can_decide = not is_acting and min_duration <= cycle + 1 < TIME_LIMIT - clock
        if can_decide and skills.can_team_kick(bodies, 1, first_defender):
            return cycle + 1, PLAYING
    return TIME_LIMIT - clock, LOST


@jit
def compute_features(bodies: Bodies, first_defender: int, clock: int, noisy: bool) -> NDArray:
    """Sort the players, and return the state variables in the order of `BreakAway.variables`."""
    offsets = skills.observe_offsets(bodies, first_defender, len(bodies) - 1, noisy)
    goal, goalie, teammate_count = -bodies[1, POSITION], offsets[-1], first_defender - 2
    values = np.empty(len(bodies) + 7 + 4 * teammate_count)
    values[0] = (TIME_LIMIT - clock) / 10
    values[1], values[2] = norm(goal), physics.compute_angle(1j, -goal)
    for index, target in enumerate(SHOT_TARGETS):
        values[3 + index] = norm(goal + target)
        values[6 + index] = skills.measure_openness(offsets, goal + target, first_defender)[1]
    for other in range(2, len(bodies)):
        values[7 + other] = norm(offsets[other])
    for teammate in range(teammate_count):
        offset, index = offsets[2 + teammate], len(bodies) + 7 + teammate
        values[index] = norm(offset - goal)
        values[index + teammate_count] = physics.compute_angle(goal - offset, goalie - offset)
        openness = skills.measure_openness(offsets, offset, first_defender)
        values[index + 2 * teammate_count], values[index + 3 * teammate_count] = openness
    return values

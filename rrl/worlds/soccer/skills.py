"""The players' vision and fixed skills. A skill issues one player's command for one cycle.

`start` and `stop` delimit a team's rows of `bodies`, as in a slice. The team in possession has the
rows from 1 to `first_opponent`.
"""

import math

import numpy as np

from rrl.worlds.soccer import physics
from rrl.worlds.soccer.physics import BALL, POSITION, VELOCITY, Bodies, jit, norm, squared_norm

HOLDING_DISTANCE = 0.7
PASS_ARRIVAL_SPEED = 1.7
_RUNNING_SPEED = 1.0  # the steady-state speed under full-power dashes
_LOOKAHEAD_CYCLES = 30
_INTERCEPT_RADIUS = 0.8 * physics.KICKABLE_DISTANCE
_ON_COURSE_COSINE = math.cos(math.radians(12))
_OPEN_LANE_COSINE = math.cos(math.radians(18))
_MIN_SPEED_FRACTION = 0.85  # of a kick's target speed
_GRID_SIZE = 5

type Offsets = physics.Positions  # relative to the ball holder
type Area = tuple[complex, complex]  # opposite corners of a rectangle


@jit
def find_nearest(bodies: Bodies, start: int, stop: int, point: complex) -> int:
    nearest, min_distance = start, math.inf
    for player in range(start, stop):
        distance = squared_norm(bodies[player, POSITION] - point)
        if distance < min_distance:
            nearest, min_distance = player, distance
    return nearest


@jit
def can_team_kick(bodies: Bodies, start: int, stop: int) -> bool:
    return physics.can_kick(bodies, find_nearest(bodies, start, stop, bodies[BALL, POSITION]))


@jit
def count_nearer(bodies: Bodies, start: int, stop: int, player: int) -> int:
    """Count the team's players that are nearer to the ball than `player`."""
    ball, count = bodies[BALL, POSITION], 0
    distance = squared_norm(bodies[player, POSITION] - ball)
    for other in range(start, stop):
        count += squared_norm(bodies[other, POSITION] - ball) < distance
    return count


@jit
def _is_on_course(bodies: Bodies, player: int, offset: complex, tolerance: float) -> bool:
    """Whether the heading passes within `tolerance` metres, or 12 degrees, of `offset`."""
    local = offset * bodies[player, physics.HEADING].conjugate()
    return local.real > 0 and (
        abs(local.imag) < tolerance or local.real > _ON_COURSE_COSINE * norm(offset)
    )


@jit
def go_to_point(bodies: Bodies, player: int, point: complex, tolerance: float) -> None:
    """Run to within `tolerance` of `point`, and then face the ball."""
    offset = point - bodies[player, POSITION] - bodies[player, VELOCITY]
    if squared_norm(offset) < tolerance * tolerance:
        physics.turn(bodies, player, bodies[BALL, POSITION] - bodies[player, POSITION])
    elif _is_on_course(bodies, player, offset, tolerance):
        physics.dash(bodies, player, norm(offset) / physics.DASH_RATE)
    else:
        physics.turn(bodies, player, offset)


@jit
def predict_interception(bodies: Bodies, player: int) -> tuple[float, complex]:
    """Estimate the cycles that `player` needs to reach the moving ball, and its position then."""
    ball, velocity = bodies[BALL, POSITION], bodies[BALL, VELOCITY]
    origin, distance = bodies[player, POSITION] + bodies[player, VELOCITY], 0.0
    for cycles in range(1, _LOOKAHEAD_CYCLES):
        ball += velocity
        velocity *= physics.BALL_DECAY
        distance = norm(ball - origin) - _INTERCEPT_RADIUS
        turn_cycles = not _is_on_course(bodies, player, ball - origin, _INTERCEPT_RADIUS)
        if distance <= max(cycles - 0.5 - turn_cycles, 0) * _RUNNING_SPEED:
            return cycles + 0.01 * distance, ball
    return distance + _LOOKAHEAD_CYCLES, ball


@jit
def intercept_ball(bodies: Bodies, player: int) -> None:
    _, point = predict_interception(bodies, player)
    go_to_point(bodies, player, point, 0.5 * physics.KICKABLE_DISTANCE)


@jit
def _find_fastest(bodies: Bodies, first_opponent: int) -> int:
    """Return the player of the team in possession that can intercept the ball first."""
    fastest, min_cycles = 1, math.inf
    for player in range(1, first_opponent):
        cycles = predict_interception(bodies, player)[0]
        if cycles < min_cycles:
            fastest, min_cycles = player, cycles
    return fastest


@jit
def _position_ball(bodies: Bodies, player: int, offset: complex) -> None:
    target = bodies[player, POSITION] + bodies[player, VELOCITY] + offset
    physics.kick(bodies, player, target - bodies[BALL, POSITION])


@jit
def hold_ball(bodies: Bodies, player: int, start: int, stop: int) -> None:
    """Keep the ball on the far side from the nearest player of the other team."""
    opponent = find_nearest(bodies, start, stop, bodies[player, POSITION])
    direction = physics.normalize(bodies[player, POSITION] - bodies[opponent, POSITION])
    _position_ball(bodies, player, HOLDING_DISTANCE * direction)


@jit
def kick_to_point(bodies: Bodies, point: complex, arrival_speed: float, force: bool) -> bool:
    """Make the player in row 1 kick the ball to `point`, and return whether it was released.

    If the kick would be too weak and `force` is false, move the ball in front of the player.
    """
    offset = point - bodies[BALL, POSITION]
    speed = min(arrival_speed + norm(offset) * (1 - physics.BALL_DECAY), physics.BALL_MAX_SPEED)
    velocity = bodies[BALL, VELOCITY] * physics.normalize(offset).conjugate()  # along and across
    max_kick = physics.compute_max_kick(bodies, 1)
    max_speed = velocity.real + math.sqrt(max(max_kick**2 - velocity.imag**2, 0))
    if max_speed < _MIN_SPEED_FRACTION * speed and not force:
        _position_ball(bodies, 1, 0.5 * bodies[1, physics.HEADING])
        return False
    physics.kick(bodies, 1, physics.normalize(offset) * min(speed, max(max_speed, 0.0)))
    return True


@jit
def _measure_cover(bodies: Bodies, source: complex, point: complex, start: int, stop: int) -> float:
    """Return the cosine of the least angle between a pass and a player nearer than `point`."""
    lane, max_cosine = point - source, -1.0
    for opponent in range(start, stop):
        offset = bodies[opponent, POSITION] - source
        if squared_norm(offset) < squared_norm(lane):
            scale = math.sqrt(squared_norm(offset) * squared_norm(lane) + 1e-12)
            max_cosine = max(max_cosine, (offset * lane.conjugate()).real / scale)
    return max_cosine


@jit
def _get_open(
    bodies: Bodies, player: int, source: complex, first_opponent: int, area: Area
) -> None:
    """Go to the least congested point of a grid over `area` with an open lane from `source`."""
    best, min_congestion = bodies[player, POSITION], math.inf
    spacing = (area[1] - area[0]) * (1 / (_GRID_SIZE - 1))
    for cell in range(_GRID_SIZE * _GRID_SIZE):
        column, row = divmod(cell, _GRID_SIZE)
        point, congestion = area[0] + complex(column * spacing.real, row * spacing.imag), 0.0
        for other in range(1, len(bodies)):
            if other != player:
                congestion += 1 / norm(bodies[other, POSITION] - point)
        if congestion < min_congestion and (
            _measure_cover(bodies, source, point, first_opponent, len(bodies)) < _OPEN_LANE_COSINE
        ):
            best, min_congestion = point, congestion
    go_to_point(bodies, player, best, 1.0)


@jit
def support_ball(bodies: Bodies, first_opponent: int, is_acting: bool, area: Area) -> None:
    """Command the team in possession, except the player in row 1 while it `is_acting`.

    The fastest player intercepts a free ball, and the others get open within `area`.
    """
    receiver = 1 if is_acting else _find_fastest(bodies, first_opponent)
    source = bodies[BALL, POSITION] if is_acting else predict_interception(bodies, receiver)[1]
    for player in range(1, first_opponent):
        if player != receiver:
            _get_open(bodies, player, source, first_opponent, area)
        elif not is_acting:
            intercept_ball(bodies, player)


@jit
def mark_receiver(bodies: Bodies, player: int, first_opponent: int) -> None:
    """Block the pass to the receiver that the teammates of `player` leave most open."""
    passer = _find_fastest(bodies, first_opponent)
    source, target, min_cover = bodies[passer, POSITION], bodies[BALL, POSITION], math.inf
    for receiver in range(1, first_opponent):
        point = bodies[receiver, POSITION]
        cover = _measure_cover(bodies, source, point, first_opponent, player)
        cover = max(cover, _measure_cover(bodies, source, point, player + 1, len(bodies)))
        if receiver != passer and cover < min_cover:
            target, min_cover = point + 0.25 * (source - point), cover
    go_to_point(bodies, player, target, 0.5)


@jit
def _quantize_offset(offset: complex) -> complex:
    """The server's vision model: distance to about 10% of itself, and direction to 1 degree."""
    distance = math.exp(round(math.log(norm(offset) + 1e-10) * 10) / 10)
    direction = math.radians(round(math.degrees(math.atan2(offset.imag, offset.real))))
    return round(distance * 10) / 10 * complex(math.cos(direction), math.sin(direction))


@jit
def _sort_by_distance(bodies: Bodies, start: int, stop: int, point: complex) -> None:
    """Insertion-sort the rows from `start` to `stop`, which allocates nothing."""
    for unsorted in range(start + 1, stop):
        for row in range(unsorted, start, -1):
            if not norm(bodies[row, POSITION] - point) < norm(bodies[row - 1, POSITION] - point):
                break
            for col in range(bodies.shape[1]):
                bodies[row, col], bodies[row - 1, col] = bodies[row - 1, col], bodies[row, col]


@jit
def observe_offsets(bodies: Bodies, first_opponent: int, stop: int, noisy: bool) -> Offsets:
    """Move the ball holder to row 1, and sort each team by distance from that player.

    Rows from `stop` on are not reordered. Returns each body's observed offset from the holder.
    """
    _sort_by_distance(bodies, 1, first_opponent, bodies[BALL, POSITION])
    _sort_by_distance(bodies, 2, first_opponent, bodies[1, POSITION])
    _sort_by_distance(bodies, first_opponent, stop, bodies[1, POSITION])
    offsets = np.empty(len(bodies), np.complex128)
    for body in range(len(bodies)):
        offset = bodies[body, POSITION] - bodies[1, POSITION]
        offsets[body] = _quantize_offset(offset) if noisy else offset
    return offsets


@jit
def measure_openness(offsets: Offsets, point: complex, start: int) -> tuple[float, float]:
    """Return the minimum distance and angle between `point` and the rows from `start` on."""
    min_distance, min_angle = math.inf, math.inf
    for opponent in range(start, len(offsets)):
        min_distance = min(min_distance, norm(offsets[opponent] - point))
        min_angle = min(min_angle, physics.compute_angle(point, offsets[opponent]))
    return min_distance, min_angle

"""The RoboCup server's movement model, compiled with Numba.

Points and vectors are complex numbers, in metres and cycles. `bodies` is an array with one row for
the ball and one for each player. A player turns, dashes or kicks once per cycle.
"""

import cmath
import math

import numpy as np
from numpy.typing import NDArray

from rrl.core.jit import compile_kernel

type Bodies = NDArray[np.complex128]
type Positions = NDArray[np.complex128]
type RngState = NDArray[np.uint64]  # one element
jit = compile_kernel(error_model="numpy")

BALL = 0
POSITION, VELOCITY, HEADING, ACCELERATION = range(4)  # the columns of `bodies`

CYCLE_SECONDS = 0.1
BALL_RADIUS, BALL_DECAY, BALL_NOISE, BALL_MAX_SPEED = 0.085, 0.94, 0.05, 2.7
PLAYER_RADIUS, PLAYER_DECAY, PLAYER_NOISE, PLAYER_MAX_SPEED = 0.3, 0.4, 0.1, 1.2
MAX_POWER, DASH_RATE, KICK_RATE = 100.0, 0.006, 0.027
KICKABLE_DISTANCE = 1.085
INERTIA_MOMENT = 5.0
COLLISION_FACTOR = -0.1  # multiplies the velocities of colliding bodies


@jit
def sample_uniform(rng: RngState) -> float:
    """SplitMix64. Passing NumPy's generator to compiled code costs more than a whole step."""
    rng[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (rng[0] ^ (rng[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


@jit
def squared_norm(vector: complex) -> float:
    return vector.real * vector.real + vector.imag * vector.imag


@jit
def norm(vector: complex) -> float:
    return math.sqrt(squared_norm(vector))


@jit
def normalize(vector: complex) -> complex:
    length = norm(vector)
    return vector * (1 / length) if length > 1e-9 else 1 + 0j


@jit
def clip_norm(vector: complex, limit: float) -> complex:
    return vector * (limit / norm(vector)) if squared_norm(vector) > limit * limit else vector


@jit
def compute_angle(first: complex, second: complex) -> float:
    """Return the angle between two vectors, from 0 to 180 degrees."""
    return math.degrees(abs(cmath.phase(second * first.conjugate())))


@jit
def can_kick(bodies: Bodies, player: int) -> bool:
    offset = bodies[BALL, POSITION] - bodies[player, POSITION]
    return squared_norm(offset) <= KICKABLE_DISTANCE * KICKABLE_DISTANCE


@jit
def turn(bodies: Bodies, player: int, direction: complex) -> None:
    """Turn as far towards `direction` as inertia allows."""
    max_angle = math.pi / (1 + INERTIA_MOMENT * norm(bodies[player, VELOCITY]))
    angle = cmath.phase(direction * bodies[player, HEADING].conjugate())
    angle = min(max(angle, -max_angle), max_angle)
    bodies[player, HEADING] *= complex(math.cos(angle), math.sin(angle))


@jit
def dash(bodies: Bodies, player: int, power: float) -> None:
    bodies[player, ACCELERATION] = bodies[player, HEADING] * (min(power, MAX_POWER) * DASH_RATE)


@jit
def compute_max_kick(bodies: Bodies, player: int) -> float:
    """Return the acceleration at full power, which falls with the ball's angle and distance."""
    offset = bodies[BALL, POSITION] - bodies[player, POSITION]
    min_distance = PLAYER_RADIUS + BALL_RADIUS
    distance_fraction = max(norm(offset) - min_distance, 0.0) / (KICKABLE_DISTANCE - min_distance)
    angle_fraction = compute_angle(bodies[player, HEADING], offset) / 180
    return MAX_POWER * KICK_RATE * (1 - 0.25 * angle_fraction - 0.25 * distance_fraction)


@jit
def kick(bodies: Bodies, player: int, velocity: complex) -> None:
    """Accelerate the ball as close to `velocity` as one kick can. Kicks in a cycle are summed."""
    acceleration = velocity - bodies[BALL, VELOCITY]
    bodies[BALL, ACCELERATION] += clip_norm(acceleration, compute_max_kick(bodies, player))


@jit
def _move_body(bodies: Bodies, body: int, rng: RngState) -> None:
    max_speed = BALL_MAX_SPEED if body == BALL else PLAYER_MAX_SPEED
    noise, decay = (BALL_NOISE, BALL_DECAY) if body == BALL else (PLAYER_NOISE, PLAYER_DECAY)
    acceleration = clip_norm(bodies[body, ACCELERATION], max_speed)
    velocity = clip_norm(bodies[body, VELOCITY] + acceleration, max_speed)
    jitter = 1 + 1j
    while squared_norm(jitter) > 1:  # rejection sampling gives a direction without trigonometry
        jitter = complex(2 * sample_uniform(rng) - 1, 2 * sample_uniform(rng) - 1)
    # The squared norm of `jitter` is uniform, so the norm of the noise is uniform.
    velocity += jitter * (norm(jitter) * noise * norm(velocity))
    bodies[body, POSITION] += velocity
    bodies[body, VELOCITY], bodies[body, ACCELERATION] = velocity * decay, 0


@jit
def advance_cycle(bodies: Bodies, rng: RngState, frames: Positions, cycle: int) -> None:
    """Move every body, resolve collisions, and record the positions in `frames[cycle]`.

    Colliding bodies are separated, and their velocities reversed.
    """
    for body in range(len(bodies)):
        _move_body(bodies, body, rng)
    for body in range(len(bodies)):
        min_distance = PLAYER_RADIUS + (BALL_RADIUS if body == BALL else PLAYER_RADIUS)
        for other in range(body + 1, len(bodies)):
            offset = bodies[body, POSITION] - bodies[other, POSITION]
            if squared_norm(offset) < min_distance * min_distance:
                shift = normalize(offset) * (0.5 * (min_distance - norm(offset)))
                bodies[body, POSITION] += shift
                bodies[other, POSITION] -= shift
                bodies[body, VELOCITY] *= COLLISION_FACTOR
                bodies[other, VELOCITY] *= COLLISION_FACTOR
        frames[cycle, body] = bodies[body, POSITION]  # no later collision involves this body

"""Render an episode as an animated GIF."""

import io

import numpy as np
lazy from PIL import Image, ImageDraw

from rrl.core.episodes import run_episode
from rrl.core.interfaces import Policy, Transition
from rrl.core.paths import PathLike
from rrl.storage.files import check_writable, write_atomically
from rrl.worlds.soccer.game import Game
from rrl.worlds.soccer.physics import BALL, CYCLE_SECONDS, POSITION, Positions

_IMAGE_SIZE = 420  # pixels along the longer side
_MARGIN = 2.0  # metres
_FIELD_COLOR, _LINE_COLOR, _TEAM_COLOR, _OPPONENT_COLOR = "#2e7d46", "white", "#ffd23f", "#1b2a6b"


def animate(game: Game, policy: Policy, path: PathLike, seed: int = 0, seconds: float = 30) -> None:
    """Run one episode, truncated after about `seconds`, and write one frame per cycle."""
    check_writable(path)
    state = game.reset(seed=seed)
    images = [_draw_frame(game, state.bodies[:, POSITION], 0, "")]

    def draw_transition(transition: Transition) -> None:
        for positions in game.frames[: transition.duration]:
            images.append(_draw_frame(game, positions, len(images), transition.action))

    horizon = round(seconds / CYCLE_SECONDS)
    run_episode(game, policy, state, np.random.default_rng([seed, 1]), draw_transition, horizon)
    gif, (first, *rest) = io.BytesIO(), images
    first.save(gif, "GIF", save_all=True, append_images=rest, duration=1000 * CYCLE_SECONDS, loop=0)
    write_atomically(path, gif.getvalue())


def _draw_frame(game: Game, positions: Positions, cycle: int, action: str) -> Image.Image:
    low, high = game.field
    size = high - low + 2 * _MARGIN * (1 + 1j)
    scale = _IMAGE_SIZE / max(size.real, size.imag)

    def to_pixel(point: complex) -> tuple[float, float]:
        return (point.real - low.real + _MARGIN) * scale, (high.imag - point.imag + _MARGIN) * scale

    image = Image.new("P", (round(size.real * scale), round(size.imag * scale)), _FIELD_COLOR)
    draw = ImageDraw.Draw(image)
    (left, bottom), (right, top) = to_pixel(low), to_pixel(high)
    draw.rectangle([left, top, right, bottom], outline=_LINE_COLOR)
    if game.goal:
        draw.line([to_pixel(post) for post in game.goal], _LINE_COLOR, 5)
    for row, position in enumerate(positions[1:], 1):
        color = _TEAM_COLOR if row < game.first_opponent else _OPPONENT_COLOR
        draw.circle(to_pixel(position), 6, color)
    draw.circle(to_pixel(positions[BALL]), 3, _LINE_COLOR)
    draw.text((6, 2), f"{game.name}  {cycle * CYCLE_SECONDS:.1f} s  {action}", _LINE_COLOR)
    return image

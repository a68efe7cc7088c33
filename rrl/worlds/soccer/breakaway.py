"""BreakAway (Torrey et al.): attackers try to score against defenders and a goalkeeper."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from rrl.core.hyperparameters import validate_hyperparameters
from rrl.core.interfaces import Step
from rrl.logic.terms import term
from rrl.worlds.soccer import breakaway_kernel as kernel
from rrl.worlds.soccer.game import Game, OpponentCount, TeamSize
from rrl.worlds.soccer.physics import Bodies


class BreakAway(Game):
    """A goal has reward 1. A catch, a tackle, a ball out of play or a 10 s timeout has reward 0.

    `defenders` includes the goalkeeper. `a1` has the ball; the other attackers and defenders are
    numbered by their distance from `a1`. The rewards, field and time limit are rrl's choices.
    """

    has_goal = True
    max_steps = kernel.TIME_LIMIT
    field = -kernel.FIELD_DEPTH - 1j * kernel.FIELD_HALF_WIDTH, 1j * kernel.FIELD_HALF_WIDTH
    goal = -1j * kernel.GOAL_HALF_WIDTH, 1j * kernel.GOAL_HALF_WIDTH

    @validate_hyperparameters
    def __init__(
        self, attackers: TeamSize = 2, defenders: OpponentCount = 1, noisy_vision: bool = False
    ) -> None:
        super().__init__(attackers, defenders, noisy_vision)
        self.name = f"breakaway/{attackers}on{defenders}"
        self.attackers, self.defenders = attackers, defenders
        teammates = tuple(f"a{n}" for n in range(2, attackers + 1))
        opponents = (*(f"d{n}" for n in range(1, defenders)), "goalie")
        goal_parts = "goal_left", "goal_right", "goal_centre"
        self.objects = {"teammate": teammates, "defender": opponents, "goal_part": goal_parts}
        self.action_names = (
            *(term("move", direction) for direction in ("ahead", "away", "left", "right")),
            *(term("shoot", part) for part in goal_parts),
            *(term("pass", teammate) for teammate in teammates),
        )
        teammate_features = "goal_dist", "goalie_angle", "min_dist", "min_angle"
        self.variables = (
            *map(term, ("time_left", "goal_dist", "goal_angle")),
            *(term("dist", "a1", part) for part in goal_parts),
            *(term("min_angle", part) for part in goal_parts),
            *(term("dist", "a1", player) for player in teammates + opponents),
            *(term(feature, teammate) for feature in teammate_features for teammate in teammates),
        )

    def _sample_positions(self, rng: Generator) -> Sequence[complex]:
        attacker_ys = rng.permutation(np.linspace(-10, 10, self.attackers))
        centres = [*(-24 + 1j * attacker_ys), *[-10] * (self.defenders - 1)]
        players = centres + rng.uniform(-3, 3, 2 * len(centres)).view(complex)
        return [players[0] + 0.5, *players, -2 + 0j]

    def _simulate_action(self, bodies: Bodies, action_index: int, clock: int) -> Step:
        duration, status = kernel.simulate_action(
            bodies, self.first_opponent, action_index, clock, self._kernel_rng, self.frames
        )
        terminated, scored = status != kernel.PLAYING, status == kernel.SCORED
        state = self._make_state(bodies, clock + duration, terminated)
        return Step(state, float(scored), terminated, scored, duration)

    def _compute_features(self, bodies: Bodies, clock: int) -> np.ndarray:
        return kernel.compute_features(bodies, self.first_opponent, clock, self.noisy_vision)

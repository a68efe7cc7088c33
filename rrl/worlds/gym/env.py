"""rrl domains as Gymnasium environments."""

from collections.abc import Iterable, Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
lazy from matplotlib.backends.backend_agg import FigureCanvasAgg
lazy from matplotlib.figure import Figure

from rrl.core.paths import PathLike
from rrl.logic.errors import IllegalActionError, RrlError
from rrl.logic.state import State
from rrl.logic.terms import Term
from rrl.worlds.domain import DEFAULT_SIZE, Domain
from rrl.worlds.domain_files import load_domain
from rrl.worlds.gym.grounding import Grounding, list_facts
from rrl.worlds.initial_states import expand_initial_states
from rrl.worlds.problems import Problems

_SAMPLE_COUNT = 64  # generated problems that determine the number of slots of each type
_TRANSITION_COUNT = 1000  # sampled transitions that determine which numeric fluents grow
_FRAME_INCHES = 6.4, 4.8

type _Result = tuple[np.ndarray, dict[str, Any]]  # an observation and its info


class DomainEnv(gymnasium.Env):
    """Episodes start from `problems`, or from generated ones of `size`.

    A masked action leaves the state unchanged, with the reward `illegal_reward`. An observation
    has at least `numeric_capacity` entries for fluents that differ only in their numbers.
    """

    metadata = {"render_modes": ["ansi", "human", "rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        domain: Domain | PathLike,
        size: int | None = None,
        problems: Iterable[State | PathLike] = (),
        illegal_reward: float = -1.0,
        render_mode: str | None = None,
        numeric_capacity: int = 1,
    ) -> None:
        self.domain = domain if isinstance(domain, Domain) else load_domain(domain)
        problems = list(problems)
        if size is None and not problems and not self.domain.get_default_problems():
            size = DEFAULT_SIZE
        self._problems = Problems(self.domain, problems, () if size is None else [size])
        seeds = range(_SAMPLE_COUNT if self._problems.sizes else 0)
        samples = self._problems.initial_states + [self.domain.reset(size, seed) for seed in seeds]
        samples = expand_initial_states(samples, np.random.default_rng(0), _SAMPLE_COUNT)
        starts = [*dict.fromkeys(samples)]
        self.grounding = Grounding(
            self.domain.signature,
            starts,
            self.domain.name,
            _sample_transitions(self.domain, starts),
            max(map(self.domain.horizon, starts)),
            numeric_capacity,
        )
        self.action_space = spaces.Discrete(self.grounding.action_count)
        self.observation_space = spaces.Box(*self.grounding.compute_bounds(), dtype=np.float32)
        self.illegal_reward, self.render_mode = illegal_reward, render_mode
        self._start_episode(samples[0])

    def _start_episode(self, state: State) -> bool:
        if not self.grounding.assign_slots(state):
            return False
        self._steps_left = self.domain.horizon(state)
        self._set_state(state)
        return True

    def _set_state(self, state: State) -> None:
        self.state = state
        actions = self.domain.actions(state)
        self._legal_actions = {self.grounding.get_index(action, True): action for action in actions}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> _Result:
        """A generated problem that has too many objects or numeric facts is resampled."""
        super().reset(seed=seed)
        for _ in range(1000):
            if self._start_episode(self._problems.reset(seed=int(self.np_random.integers(2**62)))):
                return self._build_observation()
        raise RrlError(f"the problems of {self.domain.name} exceeded its slots 1,000 times")

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise IllegalActionError(f"{action!r} is not in the action space {self.action_space}")
        term = self._legal_actions.get(int(action))
        if term is None:
            reward, terminated = self.illegal_reward, not self._legal_actions
            success = terminated and self.domain.ending(self.state) == "goal"
        else:
            step = self.domain.step(self.state, term, self.np_random)
            self._set_state(step.state)
            reward, success = step.reward, step.success
            terminated = step.terminated or not self._legal_actions
        self._steps_left -= 1
        observation, info = self._build_observation()
        info |= {"is_success": success, "illegal": term is None}
        return observation, reward, terminated, self._steps_left <= 0 and not terminated, info

    def _build_observation(self) -> _Result:
        if self.render_mode == "human":
            self.render()
        mask = self.action_masks().astype(np.int8)
        return self.grounding.encode_facts(list_facts(self.state)), {"action_mask": mask}

    def action_masks(self) -> np.ndarray:
        """Return the mask of legal actions. sb3-contrib calls this method by name."""
        mask = np.zeros(self.grounding.action_count, dtype=bool)
        mask[list(self._legal_actions)] = True
        return mask

    def action_term(self, number: int) -> Term | None:
        """Return the ground action with this index in the current problem."""
        return self.grounding.decode_action(int(number))

    def render(self) -> Any:
        if self.render_mode == "human":
            print(self.domain.draw(self.state))
        elif self.render_mode is not None:
            text = self.domain.draw(self.state)
            return text if self.render_mode == "ansi" else _render_frame(text)
        return None


def _sample_transitions(domain: Domain, starts: list[State]) -> Iterator[tuple[State, State]]:
    """Search from `starts`, executing each state's actions once, in a seeded random order.

    The search is depth-first for half of the steps, so it also reaches distant states.
    """
    rng, visited = np.random.default_rng(0), set(starts)
    frontier = [(state, action) for state in starts for action in domain.actions(state)]
    for step_index in range(_TRANSITION_COUNT):
        if not frontier:
            return
        is_depth_first = step_index < _TRANSITION_COUNT // 2
        state, action = frontier.pop(-1 if is_depth_first else rng.integers(len(frontier)))
        step = domain.step(state, action, rng)
        yield state, step.state
        if not step.terminated and step.state not in visited:
            visited.add(step.state)
            actions = domain.actions(step.state)
            frontier += [(step.state, actions[index]) for index in rng.permutation(len(actions))]


def _render_frame(text: str) -> np.ndarray:
    lines, (width, height) = text.splitlines() or [""], _FRAME_INCHES
    font_size = min(20, 110 * width / max(1, *map(len, lines)), 55 * height / len(lines))
    figure = Figure(_FRAME_INCHES, dpi=100)
    figure.text(0.03, 0.97, text, family="monospace", size=font_size, va="top", parse_math=False)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]

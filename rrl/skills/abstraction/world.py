"""The abstract environment of a mapping, and the lifting of its policies to the ground one."""

from collections.abc import Sequence
from typing import Any, Self

from numpy.random import Generator

from rrl.core.interfaces import Environment, Policy, Step, has_goal
from rrl.core.objective import Objective, get_objective
from rrl.logic.errors import IllegalActionError, RrlError
from rrl.skills.mapping import Mapping
from rrl.storage.schema import checkpointed
from rrl.storage.state_documents import get_world_name


@checkpointed("mapped_state")
class MappedState:
    """A state that equals its image, so a learner can't distinguish states with one image.

    It holds the ground state to step from, and the ground action of each abstract action.
    """

    __slots__ = ("actions", "ground_state", "image")

    def __init__(self, ground_state: Any, image: Any, actions: dict[Any, Any]) -> None:
        self.ground_state, self.image, self.actions = ground_state, image, actions

    def __hash__(self) -> int:
        return hash(self.image)

    def __eq__(self, other: object) -> bool:
        return bool(self.image == (other.image if type(other) is MappedState else other))

    def __repr__(self) -> str:
        return repr(self.image)

    def to_data(self) -> Any:
        return self.image

    def to_checkpoint(self) -> tuple[Any, ...]:
        """Saved as arguments, because a restored dict hashes its keys before fields are filled."""
        return self.ground_state, self.image, *self.actions.items()

    @classmethod
    def from_checkpoint(cls, ground_state: Any, image: Any, *actions: tuple[Any, Any]) -> Self:
        return cls(ground_state, image, dict(actions))


class Abstracted:
    """An Environment whose states and actions are images. `world` may itself be one.

    It is not a Model: states with one image may have different transitions.
    """

    def __init__(self, world: Environment, mapping: Mapping) -> None:
        self.world, self.mapping = world, mapping
        self.name = f"{get_world_name(world)}, abstracted"
        self.discount = world.discount
        self.has_goal = has_goal(world)

    def map_state(self, state: Any) -> MappedState:
        image = self.mapping.state(_unwrap_state(state))
        if image is None:
            raise RrlError(f"the mapping gives no image for the state {state!r}")
        actions = _index_actions_by_image(self.mapping, state, self.world.actions(state))
        return MappedState(state, image, actions)

    def reset(self, *, seed: int | None = None) -> MappedState:
        return self.map_state(self.world.reset(seed=seed))

    def horizon(self, state: MappedState) -> int:
        return int(self.world.horizon(state.ground_state))

    def get_objective(self, state: MappedState) -> Objective:
        return get_objective(self.world, state.ground_state)

    def actions(self, state: MappedState) -> Sequence[Any]:
        return list(state.actions)

    def step(self, state: MappedState, action: Any, rng: Generator | None = None) -> Step:
        if action not in state.actions:
            raise IllegalActionError(f"{action} is not a legal action in this state")
        step = self.world.step(state.ground_state, state.actions[action], rng)
        return type(step)(self.map_state(step.state), *step[1:])


@checkpointed("lifted", "policy mapping")
class Lifted(Policy):
    """A policy over a mapping's images, acting in the ground world."""

    def __init__(self, policy: Policy, mapping: Mapping) -> None:
        self.policy, self.mapping = policy, mapping

    def begin(self, state: Any) -> None:
        self.policy.begin(self.mapping.state(_unwrap_state(state)))

    def probabilities(self, state: Any, actions: Sequence[Any]) -> list[float]:
        ground = _index_actions_by_image(self.mapping, state, actions)
        image = self.mapping.state(_unwrap_state(state))
        probabilities = self.policy.probabilities(image, list(ground))
        probability_by_action = dict(zip(ground.values(), probabilities, strict=True))
        return [probability_by_action.get(action, 0.0) for action in actions]


def _unwrap_state(state: Any) -> Any:
    return state.image if type(state) is MappedState else state


def _index_actions_by_image(mapping: Mapping, state: Any, actions: Sequence[Any]) -> dict[Any, Any]:
    """Map each image to the first of `actions` that has it."""
    ground: dict[Any, Any] = {}
    state = _unwrap_state(state)
    for action in actions:
        ground.setdefault(mapping.action(state, action), action)
    ground.pop(None, None)
    return ground

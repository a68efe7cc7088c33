"""SMDP Q-learning with intra-option updates (Sutton, Precup and Singh, 1999)."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rrl.agents.td import ValueLearner
from rrl.core.hyperparameters import validate_hyperparameters
from rrl.core.interfaces import Environment, Example, Policy, QFunction, Transition
from rrl.core.paths import PathLike
from rrl.core.targets import compute_td_target
from rrl.logic.errors import RrlError
from rrl.policies.greedy import GreedyPolicy
from rrl.policies.options import MAX_OPTION_STEPS, Option
from rrl.skills.options import OptionWorld
from rrl.storage.schema import checkpointed
from rrl.storage.state_documents import get_world_name
from rrl.values.table import Table


def generate_intra_option_examples(
    world: OptionWorld, q: QFunction, choice: Any, steps: Sequence[Transition]
) -> Iterator[list[Example]]:
    """Yield the examples of each primitive step of `choice`, from the last step to the first.

    `choice` gets its SMDP target from that step on. Every other call that takes the same action
    gets the intra-option target: it bootstraps from its value in the next state if it continues
    there, and otherwise from the maximum. The primitive action counts as a one-step option.
    """
    discount, target = world.discount, None
    for step in reversed(steps):
        state, next_state = step.state, step.next_state
        choices = () if step.terminated else world.actions(next_state)
        values = dict(zip(choices, q.values(next_state, choices), strict=True)) if choices else {}
        best = max(values.values(), default=0.0)
        target = compute_td_target(step, discount, best if target is None else target)
        examples = [Example(state, choice, target)] if choice in world.actions(state) else []
        if choice != step.action:
            examples.append(Example(state, step.action, compute_td_target(step, discount, best)))
        for call, option in world.get_calls(state).items():
            if call != choice and option.select_action(call, state) == step.action:
                terminates = not choices or option.select_action(call, next_state) is None
                if terminates or call in values:  # a call has no value outside its initiation set
                    value = best if terminates else values[call]
                    examples.append(Example(state, call, compute_td_target(step, discount, value)))
        yield examples


@checkpointed("smdp_q_learning", "intra_option")
class SmdpQLearning(ValueLearner):
    """Q-learning over a world's actions and the calls of `options`, for any Q-function.

    Without `intra_option`, only the chosen call is updated, in the state where it was initiated.
    """

    world: OptionWorld

    @validate_hyperparameters
    def __init__(
        self,
        world: Environment,
        seed: int = 0,
        *,
        options: Iterable[Option] = (),
        intra_option: bool = True,
        max_steps: int = MAX_OPTION_STEPS,
        **hyperparameters: Any,
    ) -> None:
        super().__init__(OptionWorld(world, options, max_steps), seed, **hyperparameters)
        self.intra_option = intra_option

    def observe(self, step: Transition) -> None:
        if not self.intra_option:
            self.q.update((self.make_q_example(step),))
            return
        steps = self.world.last_transitions
        for examples in generate_intra_option_examples(self.world, self.q, step.action, steps):
            self.q.update(examples)

    @property
    def policy(self) -> _InterruptingPolicy:
        return _InterruptingPolicy(self.world, self.q)

    def save(self, path: PathLike) -> None:
        """Save a table over the primitive actions, which runs without the options."""
        if type(self.q) is not Table:
            raise RrlError(f"SMDP Q-learning can save only a Table, not a {type(self.q).__name__}")
        table, policy = Table(initial=self.q.initial), _InterruptingPolicy(self.world, self.q)
        table.rows = {state: policy.compute_action_values(state) for state in self.q.rows}
        GreedyPolicy(table, get_world_name(self.world)).save(path)


@checkpointed("interrupting_policy", "world q")
class _InterruptingPolicy(Policy):
    """Chooses greedily at every step (option interruption), so it needs only primitive actions."""

    def __init__(self, world: OptionWorld, q: QFunction) -> None:
        self.world, self.q = world, q

    def compute_action_values(self, state: Any) -> dict[Any, float]:
        """Map each primitive action to the highest value of a choice that begins with it."""
        values: dict[Any, float] = {}
        choices, calls = self.world.actions(state), self.world.get_calls(state)
        for choice, value in zip(choices, self.q.values(state, choices), strict=True):
            option = calls.get(choice)
            action = choice if option is None else option.select_action(choice, state)
            values[action] = max(value, values.get(action, value))
        return values

    def probabilities(self, state: Any, actions: Sequence[Any]) -> list[float]:
        values = self.compute_action_values(state)
        best = max(values[action] for action in actions)
        greedy_mask = [values[action] == best for action in actions]
        return [is_greedy / sum(greedy_mask) for is_greedy in greedy_mask]

"""Q-learning and SARSA, with or without eligibility traces, over any Q-function.

The targets count each step's duration, so in an environment whose actions are options these are
SMDP Q-learning and SMDP SARSA.
"""

from functools import cached_property, partial
from typing import Any, Literal

from rrl.agents.episodic import EpisodicLearner
from rrl.agents.models import require_discrete_states
from rrl.core import interfaces
from rrl.core.exploration import EpsilonGreedy
from rrl.core.hyperparameters import PositiveFloat, Probability, validate_hyperparameters
from rrl.core.interfaces import Environment, Example, Policy, QFunction, Transition
from rrl.core.targets import compute_q_target, compute_td_target
from rrl.logic.errors import RrlError
from rrl.policies.greedy import GreedyPolicy
from rrl.storage.schema import checkpointed
from rrl.storage.state_documents import get_world_name
from rrl.values.table import Table
lazy from rrl.values.cmac import Cmac
lazy from rrl.values.instances import Instances
lazy from rrl.values.network import Network

type ApproximatorName = Literal["table", "cmac", "network", "instances"]


def make_approximator(name: ApproximatorName, world: object, seed: int, **kwargs: Any) -> QFunction:
    """Create the Q-function of `rrl train --set q=NAME`. `kwargs` go to its constructor."""
    match name:
        case "table":
            return Table(**kwargs)
        case "cmac":
            return Cmac(world, **kwargs)
        case "network":
            return Network(world, seed=seed, **kwargs)
        case "instances":
            return Instances(world, **kwargs)


@checkpointed("value_learner", "q behaviour discount")
class ValueLearner(EpisodicLearner):
    """Learns a Q-function, by default a table, and by default explores epsilon-greedily.

    `q` is a Q-function, or the name of one to create with `step_size`. An `exploration` policy,
    such as `Boltzmann(q)`, replaces `epsilon`, and its Q-function is the default for `q`.
    """

    @validate_hyperparameters
    def __init__(
        self,
        world: Environment,
        seed: int = 0,
        *,
        q: QFunction | ApproximatorName | None = None,
        step_size: PositiveFloat | None = None,
        epsilon: Probability = 0.1,
        exploration: Policy | None = None,
    ) -> None:
        super().__init__(world, seed)
        default_q: Any = getattr(exploration, "q", "table")
        q = default_q if q is None else q
        if isinstance(q, str):
            options = {} if step_size is None else {"step_size": step_size}
            q = make_approximator(q, world, seed, **options)
        elif not isinstance(q, QFunction):
            raise RrlError(f"q must be a Q-function or the name of one, not {q!r}")
        elif step_size is not None:
            raise RrlError(f"step_size={step_size} needs a name for q; set it on the Q-function")
        self.q: QFunction = q
        if type(q) is Table:
            require_discrete_states(world, "a table", "q=cmac, q=network or q=instances")
        self.behaviour = EpsilonGreedy(q, epsilon) if exploration is None else exploration
        self.discount: float = world.discount

    @property
    def policy(self) -> Any:
        return GreedyPolicy(self.q, get_world_name(self.world))

    def make_q_example(self, step: Transition) -> Example:
        """Return the one-step Q-learning example of a transition."""
        next_actions = () if step.terminated else self.world.actions(step.next_state)
        target = compute_q_target(step, self.discount, self.q, next_actions)
        return Example(step.state, step.action, target)


@checkpointed("traced_learner", "trace_decay")
class _TracedLearner(ValueLearner):
    @validate_hyperparameters
    def __init__(
        self, world: Environment, seed: int = 0, *, trace_decay: Probability = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(world, seed, **kwargs)
        self.trace_decay = trace_decay
        # Not a protocol check: a wrapper has the method only if the Q-function that it wraps does.
        if trace_decay and not hasattr(self.q, "make_traces"):
            raise RrlError(
                f"trace_decay={trace_decay} needs eligibility traces, and {type(self.q).__name__} "
                "has none. Use a table, a CMAC or a network, or set trace_decay to 0."
            )

    @cached_property
    def _traces(self) -> interfaces.EligibilityTraces | None:
        """Empty between episodes, so checkpoints omit them."""
        return self.q.make_traces() if self.trace_decay else None  # type: ignore[attr-defined]

    def _apply_backup(self, step: Transition, example: Example) -> None:
        if self._traces is None:
            self.q.update((example,))
            return
        error = example.target - self.q.values(step.state, (step.action,))[0]
        self._traces.mark(step.state, step.action)
        self._traces.learn(error)
        self._traces.decay((self.discount * self.trace_decay) ** step.duration)

    def end_episode(self) -> None:
        if self._traces is not None:
            self._traces.decay(0.0)


@checkpointed("q_learning")
class QLearning(_TracedLearner):
    """Q-learning (Ponsen et al., equation 8); with `trace_decay`, Watkins's Q(lambda)."""

    def observe(self, step: Transition) -> None:
        if self._traces is not None:
            actions = self.world.actions(step.state)
            values = self.q.values(step.state, actions)
            if values[actions.index(step.action)] < max(values):
                self._traces.decay(0.0)  # the return after a non-greedy action is off-policy
        self._apply_backup(step, self.make_q_example(step))


@checkpointed("sarsa", "_pending_step")
class Sarsa(_TracedLearner):
    """SARSA; with `trace_decay`, SARSA(lambda). A backup waits until the next action is known."""

    _pending_step: Transition | None = None

    def observe(self, step: Transition) -> None:
        if self._pending_step is not None:
            self._learn_step(self._pending_step, (step.action,))
        self._pending_step = step

    def end_episode(self) -> None:
        step, self._pending_step = self._pending_step, None
        if step is not None:
            actions = () if step.terminated else self.world.actions(step.next_state)
            chosen = (self.behaviour.choose(step.next_state, actions, self.rng),) if actions else ()
            self._learn_step(step, chosen)
        super().end_episode()

    def _learn_step(self, step: Transition, next_actions: tuple[Any, ...]) -> None:
        """`next_actions` holds the chosen action, or is empty if the next state has none."""
        next_value = self.q.values(step.next_state, next_actions)[0] if next_actions else 0.0
        target = compute_td_target(step, self.discount, next_value)
        self._apply_backup(step, Example(step.state, step.action, target))


# With negative rewards, initial values of 0 are optimistic, so a small epsilon suffices.
make_cmac_sarsa, make_network_sarsa, make_instance_sarsa = (
    partial(Sarsa, q=q, trace_decay=0.9, epsilon=0.01) for q in ("cmac", "network", "instances")
)

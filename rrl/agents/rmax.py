"""R-Max (Brafman and Tennenholtz, 2002): planning with the maximum value for unknown pairs."""

from collections.abc import Sequence
from typing import Any

from rrl.agents.models import CountModel, require_discrete_states
from rrl.agents.planning import enumerate_model, value_iteration
from rrl.agents.td import ValueLearner
from rrl.core.hyperparameters import PositiveInt, validate_hyperparameters
from rrl.core.interfaces import Environment, Step, Transition
from rrl.logic.errors import RrlError
from rrl.policies.greedy import GreedyPolicy
from rrl.storage.schema import checkpointed
from rrl.storage.state_documents import get_world_name
from rrl.values.table import Table

_PAIRS_PLANNED_PER_STEP = 30


@checkpointed("completed_model", "_model _known_after _unknown_outcomes discount")
class _CompletedModel:
    """A learned model in which an unknown pair terminates with the reward `unknown_value`."""

    def __init__(self, model: CountModel, known_after: int, unknown_value: float) -> None:
        self._model, self._known_after, self.discount = model, known_after, model.discount
        self._unknown_outcomes = [(1.0, Step(None, unknown_value, True))]

    def actions(self, state: Any) -> Sequence[Any]:
        return self._model.world.actions(state)

    def outcomes(self, state: Any, action: Any) -> Sequence[tuple[float, Step]]:
        is_known = self._model.count_visits(state, action) >= self._known_after
        return self._model.outcomes(state, action) if is_known else self._unknown_outcomes


@checkpointed("r_max", "model known_after _reward_range _is_stale _steps_since_plan")
class RMax(ValueLearner):
    """A pair is known after `known_after` visits. `max_reward` rises to any larger reward observed.

    It replans when a pair becomes known or its visit count doubles. The minimum interval between
    plans grows with the model, so the amortised cost of a step is constant.
    """

    q: Table

    @validate_hyperparameters
    def __init__(
        self,
        world: Environment,
        seed: int = 0,
        *,
        known_after: PositiveInt = 5,
        max_reward: float = 1.0,
    ) -> None:
        require_discrete_states(world, "R-Max", "Dyna-Q or fitted Q iteration with an approximator")
        if world.discount >= 1:
            raise RrlError(f"R-Max needs a discount below 1, not {world.discount}")
        super().__init__(world, seed, epsilon=0.0)
        self.model, self.known_after = CountModel(world), known_after
        self._reward_range = 0.0, max(max_reward, 0.0)
        self.q.initial = self._reward_range[1] / (1 - self.discount)
        self._is_stale, self._steps_since_plan = False, 0

    def observe(self, step: Transition) -> None:
        model, (min_reward, max_reward) = self.model, self._reward_range
        model.observe(step)
        self._reward_range = min(min_reward, step.reward), max(max_reward, step.reward)
        multiple, remainder = divmod(model.count_visits(step.state, step.action), self.known_after)
        if not remainder and multiple.bit_count() == 1:
            self._is_stale = True
            row = self.q.rows.setdefault(step.state, {})
            if multiple == 1:  # until the next plan, rank it below the unknown actions
                row[step.action] = self.q.initial - 1e-6 * (1 + self.q.initial)
        self._steps_since_plan += 1
        if self._is_stale and self._steps_since_plan * _PAIRS_PLANNED_PER_STEP >= len(model.pairs):
            self.q.initial = self._reward_range[1] / (1 - self.discount)
            self.q.rows = self._solve_model(self.known_after, self.q.initial, 1e-6).rows
            self._is_stale, self._steps_since_plan = False, 0

    def _solve_model(self, known_after: int, unknown_value: float, tolerance: float) -> Table:
        model = _CompletedModel(self.model, known_after, unknown_value)
        mdp = enumerate_model(model, (state for state, _ in self.model.pairs))
        return value_iteration(mdp, tolerance).q

    @property
    def policy(self) -> GreedyPolicy:
        """The optimal policy of the learned model, with the minimum value for unvisited pairs."""
        min_value = self._reward_range[0] / (1 - self.discount)
        return GreedyPolicy(self._solve_model(1, min_value, 1e-10), get_world_name(self.world))

"""The loop guard and cycle detection. `prolog/rrl_rollout.pl` applies the same rules in Prolog."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.random import Generator

from rrl.core.episodes import Trajectory, record_trajectory
from rrl.core.interfaces import Policy
from rrl.logic.errors import QueryTimeoutError, RrlError
from rrl.logic.state import State
from rrl.logic.terms import Term
lazy from rrl.core.exploration import Boltzmann, EpsilonGreedy
lazy from rrl.worlds.domain import Domain

# Where outcomes can't be enumerated, this many steps without a new state count as a cycle.
MAX_STEPS_WITHOUT_NEW_STATE = 10_000


class StepLimit(NamedTuple):
    """With a `default_horizon`, a run also ends at a cycle, and `max_steps` is only a high cap."""

    max_steps: int
    default_horizon: int | None = None

    def format_term(self) -> str:
        if self.default_horizon is None:
            return str(self.max_steps)
        return f"until_cycle({self.default_horizon},{self.max_steps})"


def get_step_limit(
    domain: Domain, state: State, horizon: int | None, max_steps: int | None = None
) -> StepLimit:
    """Return `horizon` or, if it is None, the result of `default_limit/3` in Prolog.

    `max_steps` replaces the cap of a run that has no horizon, but not below the default horizon.
    """
    if horizon is not None:
        return StepLimit(horizon)
    (row,) = domain.session.query_state(state, f"default_limit({str(domain.has_goal).lower()})")
    limit = StepLimit(*map(int, reversed(row)))
    if max_steps is None or limit.default_horizon is None:
        return limit
    return limit._replace(max_steps=max(max_steps, limit.default_horizon))


def get_declared_horizon(world: Any, state: Any) -> int | None:
    """Return the `horizon/1` of a domain, or None if `world` has only a default."""
    is_declared = isinstance(world, Domain) and "horizon" in world.session.features
    return world.horizon(state) if is_declared else None


def check_horizon(horizon: int | None) -> None:
    """Raise RrlError unless `horizon` is None or a number of steps."""
    if horizon is not None and not (str(horizon).isdecimal() and not isinstance(horizon, str)):
        raise RrlError(f"horizon must be a non-negative integer, not {horizon!r}")


def is_memoryless(policy: Policy) -> bool:
    """Whether `policy` inherits `begin` and `choose` from a class that samples `probabilities`."""
    cls = type(policy)
    return any(
        (cls.begin, cls.choose) == (base.begin, base.choose)
        for base in (Policy, EpsilonGreedy, Boltzmann)
    )


def supports_loop_guard(domain: Domain) -> bool:
    """A cycle is never useful in a deterministic domain with a goal, but may be in any other."""
    return domain.deterministic and domain.has_goal


class LoopGuard:
    """An Environment for one episode of `policy`, which offers no action once the policy cycles.

    If `enabled`, its actions are those with a least-visited successor. So an action that returns to
    a visited state is masked, unless all do. The policy still makes the choice, because it may have
    internal state, as a hierarchy does.
    """

    def __init__(self, domain: Domain, policy: Policy, limit: StepLimit, enabled: bool) -> None:
        self.domain, self.discount = domain, domain.discount
        self.reset, self.step, self.horizon = domain.reset, domain.step, domain.horizon
        self.policy, self.limit = policy, limit
        self.is_guarded = enabled and supports_loop_guard(domain)
        self.is_memoryless = is_memoryless(policy)
        self.visit_counts: Counter[int] = Counter()  # by hash, which retains no state
        self.step_count = self.intervention_count = self.last_new_step = 0
        self.ending: str | None = None  # why `actions` returned none

    def run_episode(
        self, state: State, rng: Generator, time_limit: float, record_states: bool = False
    ) -> Trajectory:
        if (ending := self.domain.ending(state)) != "running":
            return Trajectory(ending)
        max_steps = self.limit.max_steps
        trajectory = record_trajectory(
            self, self.policy, state, rng, max_steps, time_limit, record_states=record_states
        )
        trajectory.ending = self.ending or trajectory.ending
        return trajectory

    def actions(self, state: State) -> Sequence[Term]:
        """Each call counts as a visit to `state`."""
        if self.limit.default_horizon and self._detect_cycle(state, self.limit.default_horizon):
            self.ending = "cycle"
            return ()
        self.visit_counts[hash(state)] += 1
        self.step_count += 1
        return self.select_actions(state)

    def select_actions(self, state: State) -> Sequence[Term]:
        """Return the actions among which the policy chooses, and count an intervention."""
        actions = self.domain.actions(state)
        if not self.is_guarded:
            return actions
        counts = [self.count_successor_visits(state, action) for action in actions]
        horizon = self.limit.default_horizon
        # An extra query may disturb a policy with a memory, so a short episode makes none.
        if horizon and any(counts) and (self.is_memoryless or self.step_count > horizon):
            probabilities = self.policy.probabilities(state, actions)
            highest = max(probabilities)
            pairs = zip(counts, probabilities, strict=True)
            self.intervention_count += any(count and p == highest for count, p in pairs)
        return select_least_visited(actions, counts)

    def list_possible_actions(self, state: State) -> Sequence[Term]:
        """Return the actions that the policy may take without the guard."""
        if not (actions := self.domain.actions(state)):
            return ()
        probabilities = self.policy.probabilities(state, actions)
        return [action for action, p in zip(actions, probabilities, strict=True) if p > 0]

    def count_successor_visits(self, state: State, action: Term) -> int:
        return self.visit_counts[hash(self.step(state, action).state)]

    def _detect_cycle(self, state: State, horizon: int) -> bool:
        domain, steps = self.domain, self.step_count
        if self.is_guarded:
            return self.intervention_count > horizon and bool(domain.actions(state))
        if hash(state) not in self.visit_counts:
            self.last_new_step = steps
        if not self.is_memoryless or not (domain.deterministic or domain.has_prolog_dynamics):
            return steps - self.last_new_step >= max(MAX_STEPS_WITHOUT_NEW_STATE, horizon)
        is_first_revisit = self.last_new_step < steps == len(self.visit_counts)
        is_doubling = steps % horizon == 0 and (steps // horizon).bit_count() == 1
        is_due = is_doubling and (self.last_new_step < steps or not domain.deterministic)
        return (is_due or (is_first_revisit and domain.deterministic)) and self._is_trapped(state)

    def _is_trapped(self, start: State) -> bool:
        """Whether no state that the policy can reach ends the episode.

        The search tries at most as many outcomes as the episode has steps.
        """
        stack, seen, budget = [start], {start}, self.step_count
        try:
            while stack:
                state = stack.pop()
                if not (actions := self.list_possible_actions(state)):
                    return False
                for action in actions:
                    for _, step in self.domain.outcomes(state, action):
                        budget -= 1
                        if step.terminated or budget < 0:
                            return False
                        if step.state not in seen:
                            seen.add(step.state)
                            stack.append(step.state)
        except QueryTimeoutError:
            raise
        except RrlError:  # too many outcomes, or an error in a state that may never be reached
            return False
        return True


def select_least_visited(actions: Sequence[Term], visit_counts: Sequence[int]) -> list[Term]:
    min_count = min(visit_counts, default=0)
    pairs = zip(actions, visit_counts, strict=True)
    return [action for action, count in pairs if count == min_count]


class FirstActionPolicy(Policy):
    """Takes the first action that a mask allows, and draws no random number."""

    def probabilities(self, state: Any, actions: Sequence[Any]) -> list[float]:
        return [float(index == 0) for index in range(len(actions))]

    def choose(self, state: Any, actions: Sequence[Any], rng: Generator) -> Any:
        return actions[0]

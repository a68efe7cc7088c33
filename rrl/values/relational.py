"""The base of the relational Q-functions, which encode (state, action) pairs as ILP examples."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Annotated, Any

import numpy as np
lazy from annotated_types import Ge

from rrl.core.episodes import run_episode
from rrl.core.exploration import Uniform
from rrl.core.interfaces import Example, QFunction, Transition
from rrl.ilp.bias import LanguageBias
from rrl.ilp.export import format_goal, format_tree_clauses
from rrl.ilp.facts import EncodedExamples, FactCache, FactStore
from rrl.ilp.nodes import Floats, Node, Tree
from rrl.ilp.typed import TypedBias
from rrl.logic.clauses import format_clause
from rrl.logic.state import State
from rrl.logic.terms import Term, Value, Var, format_term
from rrl.storage.schema import checkpointed
from rrl.values.background import Background
from rrl.worlds.domain import Domain, require_domain

type Pair = tuple[State, Term]
type Pairs = Sequence[Pair]
type ActionSchema = tuple[str, int]  # an action's name and arity
type BufferSize = Annotated[int, Ge(2), "an integer of at least 2"]

_MAX_STORED_FACTS = 4_000_000
_MAX_CACHED_STATES = 20_000
_WALK_STEPS = 12


def sample_background(domain: Domain, initial_states: Iterable[State]) -> Background:
    """Select the domain's testable relations on short random walks from `initial_states`."""
    rng, samples = np.random.default_rng(0), []
    for state in initial_states:
        steps: list[Transition] = []
        run_episode(domain, Uniform(), state, rng, steps.append, _WALK_STEPS)
        samples += [state, *(step.next_state for step in steps)]
    return Background(domain, samples)


@checkpointed("state_encoder", "background")
class StateEncoder:
    """Queries Prolog once for each state's facts, and clears its cache when that is full."""

    def __init__(self, background: Background) -> None:
        self.background = background

    @cached_property
    def _cache(self) -> FactCache:
        return FactCache(_MAX_STORED_FACTS)

    @property
    def store(self) -> FactStore:
        return self._cache.store

    def __call__(self, pairs: Pairs) -> EncodedExamples:
        """Encode pairs whose actions have the same schema."""
        self._cache.evict_if_full()
        blocks = [self.get_blocks(state) for state, _ in pairs]
        static, dynamic = [pair[0] for pair in blocks], [pair[1] for pair in blocks]
        return self.store.build_examples(static, dynamic, [action.args for _, action in pairs])

    def get_blocks(self, state: State) -> tuple[int, int]:
        """Return the blocks of the static and the dynamic facts of `state`. Nothing is evicted."""
        get_block, background = self._cache.get_block, self.background
        dynamic = get_block(state, background.get_dynamic_facts, state)
        return get_block(state.static_facts, background.get_static_facts, state), dynamic


def group_by_schema(actions: Iterable[Term]) -> dict[ActionSchema, list[int]]:
    """Return the indices of the actions of each schema."""
    groups: dict[ActionSchema, list[int]] = {}
    for index, action in enumerate(actions):
        groups.setdefault((action.name, len(action.args)), []).append(index)
    return groups


def format_number(value: float, digits: int) -> str:
    return format_term(float(f"{value:.{digits}g}") + 0.0)


def format_estimate_clause(schema: ActionSchema, goals: Iterable[str]) -> str:
    """Write a clause of `estimate(Action, Value)` for the actions of `schema`."""
    guard = f"Action = {format_goal(schema[0], [Var('_')] * schema[1])}"
    return format_clause("estimate(Action, Value)", [guard, *goals], multiline=True) + "\n"


def format_value_tree(
    predicate: str, schema: ActionSchema, tree: Tree, bias: LanguageBias, digits: int
) -> str:
    """Write `tree` as clauses of `predicate(Action, Value)`."""

    def format_head(args: Sequence[Value], leaf: Node) -> str:
        value = format_number(leaf.value[0], digits)
        return f"{predicate}({format_goal(schema[0], args)}, {value})"

    return format_tree_clauses(tree, bias.relations, format_head)


@checkpointed("relational_q", "domain background encode actions")
class RelationalQ(QFunction):
    """A Q-function with one regressor for each action schema. All values are initially 0.

    The default `background` is sampled from the domain's default or generated problems.
    """

    def __init__(self, domain: Domain, background: Background | None = None) -> None:
        self.domain = require_domain(domain, "a relational Q-function")
        if background is None:
            states = domain.get_default_problems() or [domain.reset(n % 3 + 3, n) for n in range(9)]
            background = sample_background(domain, states)
        self.background, self.encode = background, StateEncoder(background)
        self.actions = {(action.name, action.arity): action for action in domain.signature.actions}

    @cached_property
    def _cache(self) -> dict[State, dict[Term, float]]:
        return {}

    @abstractmethod
    def predict_schema(self, schema: ActionSchema, pairs: Pairs) -> Floats: ...

    @abstractmethod
    def update_schema(self, schema: ActionSchema, pairs: Pairs, targets: Floats) -> None:
        """Move the regressor of `schema` towards `targets`."""

    @abstractmethod
    def format_schema(self, schema: ActionSchema, digits: int) -> str:
        """Write `estimate(+Action, -Value)` for `schema`. It must have exactly one solution."""

    def format_estimates(self, digits: int = 4) -> str:
        """Write `estimate/2` for every action schema."""
        return "".join(self.format_schema(schema, digits) for schema in self.actions)

    def format_clauses(self, digits: int = 4) -> str:
        """Write the Prolog that defines `q(Action, Value)` for the legal actions."""
        clause = "q(Action, Value) :- legal(Action), estimate(Action, Found), Value = Found."
        return f"{clause}\n\n{self.format_estimates(digits)}"

    def make_bias(self, schema: ActionSchema, lookahead: int = 1) -> TypedBias:
        relations, types = self.background.relations, self.domain.signature.types
        return TypedBias(self.actions[schema].types, relations, types, lookahead=lookahead, bins=8)

    def predict_pairs(self, pairs: Pairs) -> Floats:
        """Evaluate `pairs` in one batch, which is much faster than a call for each state."""
        values = np.zeros(len(pairs))
        for schema, rows in group_by_schema(action for _, action in pairs).items():
            values[rows] = self.predict_schema(schema, [pairs[row] for row in rows])
        return values

    def precompute_values(self, pairs: Pairs) -> None:
        """Evaluate `pairs` in one batch, and cache the results for `values`."""
        for (state, action), value in zip(pairs, self.predict_pairs(pairs).tolist(), strict=True):
            self._cache.setdefault(state, {})[action] = value

    def values(self, state: Any, actions: Sequence[Any]) -> list[float]:
        if len(self._cache) > _MAX_CACHED_STATES:
            self._cache.clear()
        cached = self._cache.setdefault(state, {})
        if missing := [(state, action) for action in actions if action not in cached]:
            self.precompute_values(missing)
        return [cached[action] for action in actions]

    def update(self, examples: Sequence[Example]) -> None:
        for schema, rows in group_by_schema(example.action for example in examples).items():
            targets = np.array([examples[row].target for row in rows], float)
            self.update_schema(schema, [examples[row][:2] for row in rows], targets)
        self._cache.clear()

"""An environment defined in Prolog."""

import copy
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from typing import Any, Self
from weakref import WeakKeyDictionary

from numpy.random import Generator

from rrl.core.interfaces import Step, sample_index
from rrl.core.objective import DEFAULT_GOAL_REWARD, Objective
from rrl.core.paths import PathLike
from rrl.engine import prolog
from rrl.engine.bridge import engine_lock
from rrl.engine.prolog import format_list, parse_reply_term, parse_reply_terms, quote_source
from rrl.engine.session import Session
from rrl.engine.sources import list_included_files
from rrl.logic.errors import IllegalActionError, RrlError
from rrl.logic.signatures import NUMBER, Relation
from rrl.logic.state import State, StaticFacts
from rrl.logic.terms import Term, atom, parse_term
from rrl.storage.files import compute_digest, read_text
from rrl.worlds.grid import GridMap
from rrl.worlds.initial_states import resolve_initial_choices
from rrl.worlds.simulator import Simulator

DEFAULT_SIZE = 5
MAX_SIZE = 100_000
_CACHE_CAPACITY = 4_000_000  # approximate number of facts and actions that the caches reference
_MAX_PREFETCH_ACTIONS = 5_000
_MAX_PREFETCH_STEPS = 500
_OBJECTIVE_PREFIXES = "goal_reward(", "discount("

type _Distribution = tuple[list[float], list[Step]]


def sample_prolog_seed(rng: Generator) -> int:
    """Draw a seed for the sampler in `prolog/rrl_dynamics.pl`."""
    return 1 + int(rng.random() * 2147483646)


class Domain(Simulator):
    """An Environment and a Model. It has no current state: each method takes one.

    `source` is trusted code, like a Python script. `path` is the file name in error messages and
    the base of relative includes.
    """

    has_prolog_dynamics = True  # false if `step` is implemented in Python
    # Set by `extend`: files that every Program loads, and the relations that they define.
    library: tuple[tuple[str, str], ...] = ()
    library_relations: tuple[Relation, ...] = ()

    def __init__(self, source: str, name: str = "domain", path: PathLike | None = None) -> None:
        self.source, self.name = source, name
        self._display_path = Path(path or f"{name}.pl")
        self.path = Path(os.path.abspath(self._display_path))
        self._open_session()
        self.signature, self.discount = self.session.signature, self.session.discount
        self.deterministic = "chance" not in self.session.features
        self.has_goal = "goal" in self.session.features
        self.has_generator = "problem" in self.session.features

    def _open_session(self) -> None:
        self.session = Session(self.source, self.path, self._display_path)
        self._clear_caches()

    def _clear_caches(self) -> None:
        self._action_cache: dict[State, tuple[Term, ...]] = {}
        self._step_cache: dict[tuple[State, str], Step] = {}  # for a deterministic domain
        self._outcome_cache: dict[tuple[State, str], _Distribution] = {}
        self._objectives = WeakKeyDictionary[StaticFacts, Objective]()
        self._cache_size = 0

    def __getstate__(self) -> dict[str, Any]:
        transient = ("session", "_action_cache", "_step_cache", "_outcome_cache", "_objectives")
        return {name: value for name, value in vars(self).items() if name not in transient}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        self._open_session()

    def __repr__(self) -> str:
        return f"<Domain {self.name}>"

    def extend(
        self,
        *,
        library: Iterable[tuple[str, str]] = (),
        relations: Iterable[Relation] = (),
        actions: Iterable[Relation] = (),
    ) -> Self:
        """Return a copy with more background knowledge or action schemas, and the same dynamics.

        Every Program loads the (name, text) files of `library`, which change the digest. Learners
        may test `relations`, which those files define. `actions` are added to the signature.
        """
        extended = copy.copy(self)
        extended.library += tuple(library)
        extended.library_relations += tuple(relations)
        extended.signature = replace(self.signature, actions=(*self.signature.actions, *actions))
        return extended

    def compute_digest(self) -> str:
        """Hash the source, its included files and the library. Paths don't affect the digest."""
        included = sorted(map(read_text, list_included_files(self.session)))
        return compute_digest(self.source, *included, *(text for _, text in self.library))

    def get_fingerprint(self) -> dict[str, str]:
        return {"domain": f"{self.name} ({self.compute_digest()})"}

    def get_objective(self, state: State) -> Objective:
        """Return what to optimise, as the domain or the problem of `state` declares it."""
        objective = self._objectives.get(state.static_facts)
        if objective is None:
            statics = state.static_facts.statics
            declared = {x.name: x.args[0] for x in statics if x.startswith(_OBJECTIVE_PREFIXES)}
            names = self.session.features & {"goal_reward", "discount"}
            if "goal_reward" in names - declared.keys():
                answers = self.query(state, "goal_reward(_Expr), Value is _Expr", limit=1)
                declared |= {"goal_reward": answers[0]["Value"]} if answers else {}
            goal_first = self.has_goal and self.has_prolog_dynamics and not (names or declared)
            discount = float(declared.get("discount", self.discount))
            goal_reward = float(declared.get("goal_reward", DEFAULT_GOAL_REWARD))
            objective = self._objectives[state.static_facts] = Objective(
                discount, goal_first, goal_reward
            )
        return objective

    def reset(self, size: int | None = None, seed: int | None = None) -> State:
        """Generate a problem, resampling a terminal initial state up to 100 times.

        `seed` also reseeds the generator that `step` uses when it has no `rng`.
        """
        self.require_generator()
        size = DEFAULT_SIZE if size is None else size
        if not 1 <= size <= MAX_SIZE:
            raise RrlError(f"size must be from 1 to {MAX_SIZE:,}, not {size}")
        rng = self._reseed_rng(seed)
        for _ in range(100):
            state = self.session.load_problem(f"generated({int(size)},{sample_prolog_seed(rng)})")
            if self.ending(state) == "running":
                break
        return state

    def require_generator(self) -> None:
        if not self.has_generator:
            raise RrlError(f"{self.name} has no problem generator, so it needs problem files")

    def problem(self, path: PathLike) -> State:
        """Read the initial state from a problem file or a text map (`.map`), as data."""
        text = read_text(path)
        if Path(path).suffix.lower() == ".map":
            return GridMap(text, path).problem(self)
        return self._request_problem(f"text({atom(str(path))},{quote_source(text, path)})")

    def state(self, facts: str | Iterable[str]) -> State:
        """Build a state from terms, their texts, or the text of a problem file."""
        if not isinstance(facts, str):
            facts = list(facts)
            if all(isinstance(fact, Term) for fact in facts):
                return self._request_problem(f"facts({format_list(facts)})")
            facts = "".join(f"{fact.strip().removesuffix('.')} .\n" for fact in facts)
        return self._request_problem(f"text(facts,{quote_source(facts, 'facts')})")

    def _request_problem(self, source: str) -> State:
        return resolve_initial_choices(self.session.load_problem(source), self.state)

    def get_default_problems(self) -> list[State]:
        """Return the problems defined in the domain file."""
        return []

    def format_action(self, action: Term) -> str:
        """Format an action as a line of a plan."""
        return f"{action}."

    def parse_action(self, text: str) -> Term:
        """Parse a line of a plan. It is data, so a `number` argument must be a literal."""
        action = parse_term(text.strip().removesuffix("."))
        for schema in self.signature.actions:
            if (schema.name, schema.arity) == (action.name, len(action.args)):
                for index, value in enumerate(action.args):
                    if schema.types[index] == NUMBER and isinstance(value, Term):
                        argument = f"argument {index + 1} of {action.name}/{schema.arity}"
                        raise IllegalActionError(
                            f"{argument} must be a number literal, not {value}"
                        )
        return action

    def ending(self, state: State) -> str:
        """Return `goal`, `failed` or `running`."""
        return self.session.query_state(state, "ending")[0][0]

    def horizon(self, state: State) -> int:
        return int(self.session.query_state(state, "horizon")[0][0])

    def query(self, state: State, query: str, limit: int | None = None) -> list[prolog.Bindings]:
        """Return the answers to a Prolog query, each a dict from variable names to values."""
        request = f"query({quote_source(query, 'query')},{'inf' if limit is None else limit})"
        with engine_lock:
            rows = self.session.query_state(state, request, ordered=True)
            if "assert" in query or "retract" in query:
                self.session.static_facts = None  # states are immutable: force a reload
        return prolog.parse_bindings(rows)

    def draw(self, state: State) -> str:
        """Return the output of the domain's `draw/0` or, by default, the fluents."""
        if "draw" not in self.session.features:
            return "".join(f"{fact}.\n" for fact in state.fluents)
        return parse_reply_term(self.session.query_state(state, "draw", ordered=True)[0][0]).name

    def actions(self, state: State) -> tuple[Term, ...]:
        """Return the legal actions in standard order; a terminal state has none."""
        if (actions := self._action_cache.get(state)) is None:
            actions = self._cache_actions(state, self.session.query_state(state, "actions")[1])
        return actions

    def step(self, state: State, action: str, rng: Generator | None = None) -> Step:
        """Sample the result of a legal action."""
        if self.deterministic:
            return self._step_cache.get((state, action)) or self._query_step(state, action, 0)
        rng = rng or self._rng
        seed = sample_prolog_seed(rng)  # drawn on a hit too, so that caching changes no result
        if (distribution := self._outcome_cache.get((state, action))) is None:
            step = self._query_step(state, action, seed)
            if (distribution := self._outcome_cache.get((state, action))) is None:
                return step
        return distribution[1][sample_index(distribution[0], rng)]

    def outcomes(self, state: State, action: str) -> list[tuple[float, Step]]:
        """Return each distinct result of a legal action, with its probability."""
        if self.deterministic:
            if (state, action) not in self._step_cache:
                self._prefetch_steps(state)
            return [(1.0, self.step(state, action))]
        if (distribution := self._outcome_cache.get((state, action))) is None:
            distribution = _parse_distribution(state, self._query_action(state, action, "outcomes"))
        return list(zip(*distribution, strict=True))

    def _prefetch_steps(self, state: State) -> None:
        """A planner expands every legal action, so fetch all successors in one request."""
        actions = self._action_cache.get(state, ())
        if 1 < len(actions) <= _MAX_PREFETCH_STEPS:
            rows = self.session.query_state(state, f"successors({format_list(actions)})")
            self._reserve_cache(len(actions) * (len(state.fluents) + 20))
            for action, step in zip(actions, _parse_steps(state, rows), strict=True):
                self._step_cache[state, action] = step

    def _query_step(self, state: State, action: str, seed: int) -> Step:
        # A caller that listed this state's actions will list the successor's, so prefetch them.
        action_count = len(self._action_cache.get(state, ()))
        prefetch = state is self.session.current_state and 0 < action_count < _MAX_PREFETCH_ACTIONS
        with engine_lock:
            rows = self._query_action(state, action, "step", str(seed), str(prefetch).lower())
            self._reserve_cache(len(state.fluents) + 20)
            if len(rows[0]) == 3:  # the action has few outcomes, so Prolog enumerated them
                self.session.current_state = state
                self._outcome_cache[state, action] = distribution = _parse_distribution(state, rows)
                return distribution[1][0]
            step = _parse_step(state, *rows[:3])
            self.session.current_state = step.state
            if prefetch or step.terminated:
                self._cache_actions(step.state, rows[3])
            if self.deterministic:
                self._step_cache[state, action] = step
        return step

    def _query_action(self, state: State, action: str, functor: str, *args: str) -> list[list[str]]:
        """Run a `step` or `outcomes` query. Prolog checks an action that isn't cached as legal."""
        if not isinstance(action, str):
            raise IllegalActionError(f"action must be a term or its text, not {action!r}")
        is_legal = action in self._action_cache.get(state, ())
        action = action if is_legal or type(action) is Term else self.parse_action(action)
        query = f"{functor}({','.join((action, *args))})"
        query = query if is_legal else f"if_legal({action},{query})"
        rows = self.session.query_state(state, query, mutates=functor == "step")
        if not rows:
            raise IllegalActionError(f"{action} is not a legal action in this state")
        return rows

    def _cache_actions(self, state: State, row: list[str]) -> tuple[Term, ...]:
        self._reserve_cache(len(state.fluents) + len(row) + 20)
        actions = self._action_cache[state] = parse_reply_terms(row)
        return actions

    def _reserve_cache(self, size: int) -> None:
        if self._cache_size + size > _CACHE_CAPACITY:
            self._clear_caches()
        self._cache_size += size


def require_domain(world: object, feature: str) -> Domain:
    """Return `world` if it is a Domain, and else raise an error that names `feature`."""
    if not isinstance(world, Domain):
        raise RrlError(f"{feature} needs a Prolog or PDDL domain, not a {type(world).__name__}")
    return world


def _parse_step(state: State, header: list[str], removed: list[str], added: list[str]) -> Step:
    successor = state.apply_changes(map(parse_reply_term, removed), map(parse_reply_term, added))
    return Step(successor, float(header[1]), header[0] != "running", header[0] == "goal")


def _parse_steps(state: State, rows: list[list[str]]) -> Iterator[Step]:
    return map(_parse_step, repeat(state), rows[::3], rows[1::3], rows[2::3])


def _parse_distribution(state: State, rows: list[list[str]]) -> _Distribution:
    """Parse enumerated outcomes, summing the probabilities of equal steps."""
    probabilities: dict[Step, float] = {}
    for step, header in zip(_parse_steps(state, rows), rows[::3], strict=True):
        probabilities[step] = probabilities.get(step, 0.0) + float(header[2])
    return list(probabilities.values()), list(probabilities)

"""Learned rules loaded against a domain: policies, options and mappings."""

import math
import time
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import batched
from typing import Literal, Self
from weakref import WeakKeyDictionary

from numpy.random import Generator

from rrl.core.episodes import Trajectory
from rrl.engine.bridge import enforce_deadline, engine_lock, send_request
from rrl.engine.prolog import Bindings, format_list, parse_bindings, parse_reply_terms, quote_source
from rrl.engine.session import unload_on_collection
from rrl.logic.state import State
from rrl.logic.terms import Term, atom
from rrl.policies.loop_guard import (
    FirstActionPolicy,
    LoopGuard,
    StepLimit,
    get_step_limit,
    select_least_visited,
)
from rrl.storage.files import compute_digest
from rrl.storage.schema import checkpointed
from rrl.worlds.domain import Domain, sample_prolog_seed

type RevisitMode = Literal["guard", "allow", "stop"]

# The duration of one rollout request, and so the most that a timed-out step can discard.
_TIME_SLICE_SECONDS = 0.2
# The visit counts of the latest rollout in each domain whose dynamics are in Python.
_visit_counts = WeakKeyDictionary[Domain, Counter[int]]()


@checkpointed("program")
class Program:
    """Clauses read as data, from (file name, text) pairs: see `prolog/rrl_program.pl`."""

    def __init__(self, domain: Domain, files: Iterable[tuple[str, str]]) -> None:
        self.domain, self.files = domain, list(files)
        sources = [*domain.library, *self.files]
        pairs = format_list(f"-({atom(name)},{quote_source(text, name)})" for name, text in sources)
        self.module = send_request(f"load_program({domain.session.module},{pairs})")[0][0]
        unload_on_collection(self, self.module)

    def __reduce__(self) -> tuple[object, ...]:
        return Program, (self.domain, self.files)

    def to_checkpoint(self) -> tuple[object, ...]:
        return self.domain, *(*file for file in self.files)

    @classmethod
    def from_checkpoint(cls, domain: object, *texts: object) -> Self:
        if not isinstance(domain, Domain):
            raise TypeError(f"a program needs a Domain, not a {type(domain).__name__}")
        return cls(domain, zip(map(str, texts[::2]), map(str, texts[1::2]), strict=True))

    def get_fingerprint(self) -> dict[str, str]:
        return {"rules": compute_digest(*(text for _, text in self.files))}

    def query(self, state: State, query: str, limit: int | None = None) -> list[Bindings]:
        """Return the answers to a query, which is sandboxed like a clause of the last file."""
        request = f"query({self.module},{quote_source(query, 'query')},{limit or 'inf'})"
        return parse_bindings(self.domain.session.query_state(state, request, ordered=True))

    def find_answers(self, state: State, name: str, limit: int | None = None) -> list[str]:
        """Return a unary predicate's distinct answers as canonical text; faster than `query`."""
        request = f"answers({self.module},{name}(_),{limit or 'inf'})"
        return self.domain.session.query_state(state, request, ordered=True)[0]

    def rollout(
        self,
        state: State,
        rng: Generator,
        *,
        horizon: int | None,
        max_steps: int | None = None,
        revisits: RevisitMode = "guard",
        time_limit: float = math.inf,
        record_states: bool = False,
        forced_actions: Sequence[Term] = (),
        keep_visits: bool = False,
    ) -> Trajectory:
        """Take the legal `forced_actions`, then follow `policy/1` for at most `horizon` steps.

        If `horizon` is None, `get_step_limit` gives the limit. With `keep_visits`, the visit
        counts of the domain's previous rollout carry over. The episode runs inside Prolog unless
        the domain's dynamics are in Python.
        """
        session, trajectory = self.domain.session, Trajectory("paused")
        deadline = time.monotonic() + time_limit
        with engine_lock, enforce_deadline(deadline + _TIME_SLICE_SECONDS), suppress(TimeoutError):
            limit = get_step_limit(self.domain, state, horizon, max_steps)
            if not self.domain.has_prolog_dynamics:
                rollout = _PythonRollout(self, limit, revisits, forced_actions, keep_visits)
                return rollout.run_episode(state, rng, time_limit, record_states=True)
            seconds = min(_TIME_SLICE_SECONDS, time_limit)
            options = f"{session.module},{self.module},{revisits},{limit.format_term()},{seconds:f}"
            args = f"rollout_options({options}),{'states' if record_states else 'actions'}"
            seed, history = sample_prolog_seed(rng), "keep" if keep_visits else "clear"
            request = f"start_rollout({format_list(forced_actions)},{seed},{history},{args})"
            rows = session.query_state(state, request, ordered=True, mutates=True)
            while True:
                (trajectory.ending, cursor), actions, rewards, *changes = rows
                trajectory.actions += parse_reply_terms(actions)
                trajectory.rewards += map(float, rewards)
                for removed, added in batched(map(parse_reply_terms, changes), 2, strict=True):
                    state = state.apply_changes(removed, added)
                    trajectory.states.append(state)
                if trajectory.ending != "paused":
                    return trajectory
                if time.monotonic() > deadline:
                    break
                rows = session.query_current_state(f"resume_rollout({cursor},{args})")
        trajectory.ending = "time"
        return trajectory


class _PythonRollout(LoopGuard):
    """The domain masked to the answers of `policy/1`, best first.

    An external step may be slow, so the other answers are tried only if the first is a revisit.
    """

    def __init__(
        self,
        program: Program,
        limit: StepLimit,
        mode: RevisitMode,
        forced_actions: Sequence[Term],
        keep_visits: bool,
    ) -> None:
        limit = limit._replace(max_steps=limit.max_steps + len(forced_actions))
        super().__init__(program.domain, FirstActionPolicy(), limit, mode == "guard")
        self.program, self.mode, self.forced_actions = program, mode, deque(forced_actions)
        self.is_memoryless = True
        if keep_visits:
            self.visit_counts = _visit_counts.get(self.domain, self.visit_counts)
        _visit_counts[self.domain] = self.visit_counts

    def actions(self, state: State) -> Sequence[Term]:
        if self.forced_actions:  # neither guarded nor counted as a visit
            return [Term(self.forced_actions.popleft())]
        if self.mode == "stop" and hash(state) in self.visit_counts:
            self.ending = "revisit"
            return ()
        return super().actions(state)

    def select_actions(self, state: State) -> Sequence[Term]:
        actions = self._rank_actions(state, 1)
        if not actions:
            self.ending = "stuck" if self.domain.actions(state) else "failed"
        elif self.is_guarded and self.count_successor_visits(state, actions[0]):
            self.intervention_count += 1
            actions = self._rank_actions(state)
            counts = [self.count_successor_visits(state, action) for action in actions]
            return select_least_visited(actions, counts)
        return actions

    def list_possible_actions(self, state: State) -> Sequence[Term]:
        return self._rank_actions(state, 1)

    def _rank_actions(self, state: State, limit: int | None = None) -> Sequence[Term]:
        return parse_reply_terms(self.program.find_answers(state, "policy", limit))

"""A policy represented as Prolog clauses."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from rrl.core.episodes import Trajectory
from rrl.core.interfaces import Policy
from rrl.core.paths import PathLike
from rrl.engine.prolog import Bindings, Clause, parse_reply_term, read_clauses
from rrl.logic.errors import RrlError
from rrl.logic.html import render_prolog
from rrl.logic.lexer import list_tokens
from rrl.logic.signatures import Signature
from rrl.logic.state import State
from rrl.logic.terms import Term, Value, Var, atom, format_term, term, to_json_value
from rrl.policies.loop_guard import check_horizon
from rrl.policies.program import Program
from rrl.storage.files import read_text, write_atomically
from rrl.storage.schema import checkpointed
from rrl.worlds.domain import Domain
from rrl.worlds.initial_states import sample_initial_state

FORMAT_VERSION = 1


def format_header(
    kind: str, signature: Signature, clauses: str, trained_on: dict[str, object]
) -> str:
    """Format a rule file's version, provenance and the declarations that `clauses` depend on."""
    facts = [f"rrl_format({kind}, {FORMAT_VERSION})"]
    facts += [f"trained_on({term(name, value)})" for name, value in trained_on.items()]
    facts += [f"expects(action({action}))" for action in signature.actions]
    atoms = set(list_tokens(clauses))
    for relation in signature.predicates:
        if atoms.issuperset(list_tokens(atom(relation.name))):
            facts.append(f"expects(predicate({relation}))")
    return "".join(f"{fact}.\n" for fact in facts)


class Explanation(NamedTuple):
    """The rule that selects an action, and its variable bindings."""

    number: int  # the rule's 1-based index
    rule: Clause
    bindings: Bindings


@checkpointed("rule_policy", "text domain name _program")
class RulePolicy(Policy):
    """Prolog clauses that define `policy(Action)`: the legal actions, best first.

    A learned policy is a decision list of `choice(Action)` clauses, in order of preference.
    It needs a domain to act, but not to be printed or saved.
    """

    def __init__(self, text: str, domain: Domain | None = None, name: str = "policy") -> None:
        self.text, self.domain, self.name = text, domain, name
        if not self._find_unary_clauses("policy"):
            raise RrlError("this is not a policy: it doesn't define policy/1", name)
        self._program = None if domain is None else Program(domain, [(name, text)])

    @classmethod
    def load(cls, path: PathLike, domain: Domain | None = None) -> RulePolicy:
        """Read a policy file, as data."""
        return cls(read_text(path), domain, str(path))

    def save(self, path: PathLike) -> None:
        write_atomically(path, self.text)

    def on(self, domain: Domain) -> RulePolicy:
        """Return the same rules bound to `domain`."""
        return self if domain is self.domain else RulePolicy(self.text, domain, self.name)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<RulePolicy {self.name}: {len(self.rules)} rules>"

    def _repr_html_(self) -> str:
        return render_prolog(self.summary())

    @property
    def program(self) -> Program:
        if self._program is None:
            raise RrlError("this policy is not bound to a domain: use policy.on(domain)")
        return self._program

    @cached_property
    def clauses(self) -> list[Clause]:
        return read_clauses(self.text, self.name)

    @property
    def rules(self) -> list[Clause]:
        """The clauses that choose actions, in order of preference."""
        return self._find_unary_clauses("choice") or self._find_unary_clauses("policy")

    def _find_unary_clauses(self, name: str) -> list[Clause]:
        return [c for c in self.clauses if c.head.name == name and len(c.head.args) == 1]

    def summary(self) -> str:
        """Format the provenance, the numbered rules, and every clause that they depend on."""
        metadata = self.trained_on.items()
        origin = ", ".join(f"{name} {to_json_value(value)}" for name, value in metadata)
        parts = [f"% Trained on: {' '.join(origin.split())}"] if origin else []
        reachable = self.rules
        parts += [f"% {number}\n{rule.text}" for number, rule in enumerate(reachable, 1)]
        for caller in reachable:  # a work list: it grows during the loop
            atoms = set(list_tokens(caller.body))
            callees = [clause for clause in self.clauses if atom(clause.head.name) in atoms]
            reachable += [clause for clause in callees if clause not in reachable]
        return "\n".join(parts + [clause.text for clause in reachable[len(self.rules) :]])

    @property
    def trained_on(self) -> dict[str, Value]:
        facts = [Term(c.head.args[0]) for c in self.clauses if c.head.startswith("trained_on(")]
        return {fact.name: fact.args[0] for fact in facts if fact.args}

    def ranked(self, state: State, limit: int | None = None) -> list[Term]:
        """Return the answers of `policy/1`, best first."""
        return list(map(parse_reply_term, self.program.find_answers(state, "policy", limit)))

    def act(self, state: State) -> Term | None:
        """Return the best action, or None if `policy/1` has no answer."""
        return next(iter(self.ranked(state, 1)), None)

    def probabilities(self, state: State, actions: Sequence[Any]) -> list[float]:
        best = self.act(state)
        if best not in actions:
            best = next((action for action in self.ranked(state) if action in actions), actions[0])
        return [float(action == best) for action in actions]

    def q_values(self, state: State, actions: Iterable[Term] | None = None) -> dict[Term, float]:
        """Return the estimates of `q/2` for `actions`, by default all legal actions."""
        query = "q(Action, Value)"
        if actions is not None:
            query = f"member(Action, {format_term(actions)}), once({query})"
        values: dict[Term, float] = {}
        for answer in self.program.query(state, query):
            if isinstance(answer["Value"], Term):
                raise RrlError(f"q/2 returned {answer['Value']}, which is not a number", self.name)
            values.setdefault(Term(answer["Action"]), float(answer["Value"]))
        return values

    def why(self, state: State, action: Term | None = None) -> Explanation | None:
        """Find the first rule that selects `action`, by default the best action."""
        action = action or self.act(state)
        for number, rule in enumerate(self.rules if action else (), 1):
            query = f"{format_term(rule.head.args[0])} = {action}, {rule.body}"
            for answer in self.program.query(state, query, limit=1):
                bound = {var: value for var, value in answer.items() if not isinstance(value, Var)}
                return Explanation(number, rule, bound)
        return None

    def run(
        self,
        state: State,
        *,
        loop_guard: bool = True,
        time_limit: float | None = None,
        rng: Generator | None = None,
        states: bool = False,
        horizon: int | None = None,
        max_steps: int | None = None,
    ) -> Trajectory:
        """Follow the policy until the episode ends, as `rrl.solve` does."""
        check_horizon(horizon)
        rng = rng or np.random.default_rng(0)
        return self.program.rollout(
            sample_initial_state(state, rng),
            rng,
            horizon=horizon,
            max_steps=max_steps,
            revisits="guard" if loop_guard else "allow",
            time_limit=math.inf if time_limit is None else time_limit,
            record_states=states,
        )

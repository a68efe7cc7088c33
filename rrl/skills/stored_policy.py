"""A basic policy as the skill memory stores it: a versioned JSON document."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from rrl.core.interfaces import Policy
from rrl.engine.prolog import read_terms
from rrl.logic.errors import RrlError
from rrl.logic.state import State
from rrl.skills.provenance import Provenance
from rrl.storage.documents import Format
from rrl.storage.files import compute_digest
from rrl.storage.schema import checkpointed
from rrl.worlds.domain import Domain
lazy from rrl.skills.homomorphisms import GoalPolicy, goal_policy

FORMAT = Format("rrl-basic-policy", 2)  # version 1 has no provenance and no checksum


@checkpointed("basic_policy", "name domain problem actions")
class BasicPolicy(Policy):
    """A deterministic policy for one task: the action for each reachable state's fluents."""

    def __init__(self, name: str, domain: str, problem: str, actions: dict[str, str]) -> None:
        self.name, self.domain, self.problem, self.actions = name, domain, problem, actions

    @classmethod
    def from_policy(cls, domain: Domain, problem: State, policy: Policy, name: str) -> Self:
        """Tabulate the most probable action of `policy`."""
        base = goal_policy(domain, policy, problem, name, slack=None)
        rows = ((state, base.get_action_probabilities(state)) for state in base.states)
        actions = {" ".join(s.fluents): str(max(p, key=p.__getitem__)) for s, p in rows if p}
        return cls(name, domain.name, str(problem), actions)

    def probabilities(self, state: State, actions: Sequence[Any]) -> list[float]:
        choice = self.actions.get(key := " ".join(state.fluents))
        if choice not in actions:
            raise RrlError(f"it has no legal action for the state {key}; has the domain changed?")
        return [float(action == choice) for action in actions]

    def to_goal_policy(self, domain: Domain) -> GoalPolicy:
        try:
            # Unlike text, terms may give an object unrelated types, as version 1 files can.
            facts = [fact for _, fact in read_terms(self.problem, "problem")]
            return goal_policy(domain, self, domain.state(facts), self.name)
        except RrlError as error:
            message = f"the stored policy {self.name} is incompatible with {domain.name}: {error}"
            raise RrlError(message) from None


class StoredPolicy(NamedTuple):
    """A policy's file. `is_unedited` says whether it matches its checksum."""

    path: Path
    policy: BasicPolicy
    provenance: Provenance
    is_unedited: bool = True

    @classmethod
    def parse(cls, path: Path, text: str) -> Self:
        with FORMAT.open_document(path, text) as data:
            fields = str(data["domain"]), str(data["problem"]), dict(data["choices"])
            stored = cls(path, BasicPolicy(path.stem, *fields), Provenance.from_record(data))
            return stored._replace(is_unedited=stored.to_json() == text)

    def to_json(self) -> str:
        body = FORMAT.header | {"domain": self.policy.domain} | self.provenance._asdict()
        body |= {"problem": self.policy.problem, "choices": self.policy.actions}
        return json.dumps(body | {"checksum": compute_digest(json.dumps(body))}, indent=0) + "\n"

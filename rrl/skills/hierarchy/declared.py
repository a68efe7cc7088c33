"""A hierarchy that a domain file declares in Prolog."""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from rrl.logic.errors import RrlError
from rrl.logic.state import State, StaticFacts
from rrl.logic.terms import Term, Value, Var
from rrl.skills.hierarchy.tasks import Hierarchy, Subtask
from rrl.storage.schema import checkpointed
from rrl.worlds.domain import Domain


@checkpointed("action_patterns", "terms")
@dataclass(frozen=True)
class _ActionPatterns:
    """The actions that match any of these terms, in which a variable is a wildcard."""

    terms: tuple[Term, ...]

    def __contains__(self, action: Any) -> bool:
        for pattern in self.terms:
            if pattern.name == action.name and len(pattern.args) == len(action.args):
                pairs = zip(pattern.args, action.args, strict=True)
                if all(isinstance(expected, Var) or expected == arg for expected, arg in pairs):
                    return True
        return False

    def __bool__(self) -> bool:
        return bool(self.terms)


def build_declared_hierarchy(world: object) -> Hierarchy:
    """Read `subtask/2`, `subtask_end/1`, `subtask_feature/2`, `pseudo_reward/2`, `interrupts/1`."""
    domain = getattr(world, "domain", world)
    if not isinstance(domain, Domain):
        raise RrlError("HSMQ needs a hierarchy: pass hierarchy=Hierarchy(...)")
    empty_state = State(StaticFacts((), ()), ())

    def is_defined(name: str, arity: int) -> bool:
        return bool(domain.query(empty_state, f"current_predicate({name}/{arity})"))

    if not is_defined("subtask", 2):
        raise RrlError(f"HSMQ needs a hierarchy, and {domain.name} has no subtask/2 clauses")
    optional = ("subtask_end", 1), ("subtask_feature", 2), ("pseudo_reward", 2), ("interrupts", 1)
    defined = {name for name, arity in optional if is_defined(name, arity)}

    @lru_cache(maxsize=1 << 17)
    def query_values(name: str, arguments: str, state: State) -> tuple[Value | None, ...]:
        answers = domain.query(state, f"{name}({arguments})") if name in defined else []
        return tuple(sorted({answer.get("X") for answer in answers}, key=str))

    def compute_pseudo_reward(name: Term, state: State) -> float:
        rewards = query_values("pseudo_reward", f"{name}, X", state)
        if not all(isinstance(reward, int | float) for reward in rewards):
            raise RrlError(f"pseudo_reward of {name} must be a number, not {rewards}", domain.path)
        return sum(reward for reward in rewards if isinstance(reward, int | float))

    answers = domain.query(empty_state, "subtask(Name, Children)")
    names = [answer["Name"] for answer in answers]
    schemas = {(action.name, action.arity) for action in domain.signature.actions}

    def make_subtask(name: Value, children: Value) -> Subtask:
        if type(name) is not Term or not isinstance(children, Term) or children.name != "[]":
            raise RrlError(f"subtask({name}, {children}) needs a name and a list", domain.path)
        actions = tuple(Term(child) for child in children.args if child not in names)
        for action in actions:
            if (action.name, len(action.args)) not in schemas:
                message = f"{name} calls {action}, which is neither a subtask nor an action"
                raise RrlError(message, domain.path)
        features = partial(query_values, "subtask_feature", f"{name}, X")
        clause = f"clause(subtask_feature({name}, _), _)"
        has_features = "subtask_feature" in defined and domain.query(empty_state, clause, 1)
        return Subtask(
            name,
            [Term(child) for child in children.args if child in names],
            _ActionPatterns(actions),
            features=features if has_features else lambda state: state,
            end=lambda state: bool(query_values("subtask_end", name, state)),
            pseudo_reward=partial(compute_pseudo_reward, name),
            interrupts=bool(query_values("interrupts", name, empty_state)),
        )

    return Hierarchy(*(make_subtask(answer["Name"], answer["Children"]) for answer in answers))

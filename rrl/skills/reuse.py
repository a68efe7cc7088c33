"""Learners that reuse skills, and self-contained policy files that include those skills."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, count
from typing import Any, Self

from rrl.agents.registry import DEFAULT_LEARNER, make_learner
from rrl.agents.tg import TG
from rrl.core.interfaces import Environment, Example, Transition
from rrl.core.learner import Learner
from rrl.core.paths import PathLike
from rrl.engine.prolog import read_clauses
from rrl.logic.errors import RrlError
from rrl.logic.lexer import list_tokens, replace_tokens
from rrl.logic.signatures import Relation
from rrl.logic.terms import Var, atom, term
from rrl.policies.rule_policy import RulePolicy, format_header
from rrl.skills.memory import SkillMemory
from rrl.skills.options import OptionWorld
from rrl.skills.rules import OPTION_INTERPRETER, RuleOptions, Skill
from rrl.skills.smdp import SmdpQLearning, generate_intra_option_examples
from rrl.storage.schema import checkpointed
from rrl.values.background import Background
from rrl.values.tree import TreeQ
from rrl.worlds.domain import Domain, require_domain

_HEADER_PREDICATES = ("rrl_format", "trained_on", "expects")
_INTERFACE_PREDICATES = {"option", "option_start", "option_policy", "option_end", "option_takes"}
_INTERFACE_PREDICATES |= {"state_map", "abstract_policy", "action_map"}
_OPTION_VALUE_CLAUSE = (
    "q(Action, Value) :- option_takes(Call, Action), estimate(Call, Found), Value = Found.\n"
)


def with_skills(
    name: str,
    domain: Environment,
    skills: Sequence[Skill] | PathLike,
    seed: int = 0,
    **hyperparameters: Any,
) -> Learner:
    """Make the learner of `rrl train --learner NAME --skills DIR`. `skills` may be a directory."""
    if name not in _LEARNERS:
        raise RrlError(f"the learner {name} can't use skills; these can: {', '.join(_LEARNERS)}")
    require_domain(domain, "a skill")
    if isinstance(skills, str | os.PathLike):
        skills = SkillMemory(skills).find_applicable_skills(domain)
    make_learner(name, domain, seed, **hyperparameters)  # validates the hyperparameters
    return _LEARNERS[name](domain, seed, skills=skills, **hyperparameters)


def _make_smdp_learner(
    domain: Domain, seed: int, *, skills: Sequence[Skill], **hyperparameters: Any
) -> SmdpQLearning:
    if "trace_decay" in hyperparameters or hyperparameters.get("q", "table") != "table":
        raise RrlError("with skills, the learner q supports only q=table and no trace_decay")
    return SmdpQLearning(domain, seed, options=[RuleOptions(domain, skills)], **hyperparameters)


def bundle_skills(
    domain: Domain, policy: RulePolicy, skills: Sequence[Skill], preamble: str = ""
) -> RulePolicy:
    """Join `preamble`, `policy` and, if it calls any, `skills` into one self-contained policy."""
    clauses = [clause for clause in policy.clauses if clause.head.name not in _HEADER_PREDICATES]
    text = preamble + "".join(f"{clause.text}\n" for clause in clauses)
    if "option_takes" in text:
        text += "\n" + _rename_apart(OPTION_INTERPRETER, "options", text)
        for skill in skills:
            text += f"\n% Skill: {atom(skill.name)}\n"
            text += _rename_apart(skill.source, skill.name, text)
    header = format_header("policy", domain.signature, text, dict(policy.trained_on))
    return RulePolicy(f"{header}\n{text}", domain)


def _rename_apart(source: str, file: str, existing_text: str) -> str:
    """Return the rules of `source`, renaming each private predicate that `existing_text` names."""
    omitted = (*_HEADER_PREDICATES, "abstract_transition")
    clauses = [clause for clause in read_clauses(source, file) if clause.head.name not in omitted]
    text, renames = "".join(f"{clause.text}\n" for clause in clauses), dict[str, str]()
    existing_atoms = set(list_tokens(existing_text))
    used_atoms = existing_atoms | set(list_tokens(text))
    for name in {clause.head.name for clause in clauses} - _INTERFACE_PREDICATES:
        if atom(name) in existing_atoms:
            candidates = (atom(f"{name}_{number}") for number in count(2))
            renames[atom(name)] = next(new for new in candidates if new not in used_atoms)
    return replace_tokens(text, lambda name: renames.get(name, name))


@checkpointed("option_tg", "skills _primitive_steps")
class OptionTG(TG):
    """TG with a further Q-tree for each option, trained on SMDP and intra-option examples."""

    def __init__(
        self, world: Domain, seed: int = 0, *, skills: Sequence[Skill], **hyperparameters: Any
    ) -> None:
        super().__init__(world, seed, **hyperparameters)
        self.skills = list(skills)
        self.world: OptionWorld = OptionWorld(world, [RuleOptions(world, skills)] if skills else [])
        self.world.discount = self.discount
        self._primitive_steps: list[list[Transition]] = []  # for each SMDP step of the episode

    def make_q(self, background: Background) -> TreeQ:
        domain = self.domain.extend(actions=[*skill.signatures for skill in self.skills])
        return TreeQ(domain, background, **{"revise": False, **self.settings})

    def observe(self, step: Transition) -> None:
        super().observe(step)
        self._primitive_steps.append(self.world.last_transitions)

    def end_episode(self) -> None:
        if self._rewarded:  # before the first reward, every target and every value is 0
            super().end_episode()
        self._episode, self._primitive_steps = [], []

    def make_examples(self, steps: list[Transition]) -> list[Example]:
        examples = []
        for step, transitions in zip(steps, self._primitive_steps, strict=True):
            batches = generate_intra_option_examples(self.world, self.q, step.action, transitions)
            for state, choice, target in chain.from_iterable(batches):
                (value,) = self.q.values(state, (choice,))
                examples.append(Example(state, choice, value + self.step_size * (target - value)))
        return examples

    @property
    def policy(self) -> RulePolicy:
        """At each step, it takes the first action of the highest-valued choice."""
        return bundle_skills(self.domain, super().policy, self.skills, _OPTION_VALUE_CLAUSE)


class OptionRuleLearner:
    """The default learner, whose rules may also test which action an option would take."""

    def __init__(
        self, domain: Domain, seed: int = 0, *, skills: Sequence[Skill], **hyperparameters: Any
    ) -> None:
        self.domain, self.skills = domain, list(skills)
        library = RuleOptions(domain, skills).program.files
        extended = domain.extend(library=library, relations=_make_option_relations(domain, skills))
        self.learner = make_learner(DEFAULT_LEARNER, extended, seed, **hyperparameters)
        self.history = self.learner.history

    def learn(self, problems: Iterable[Any] = (), **budgets: Any) -> Self:
        self.learner.learn(problems, **budgets)
        return self

    @property
    def policy(self) -> RulePolicy:
        return bundle_skills(self.domain, self.learner.policy, self.skills)

    def save(self, path: PathLike) -> None:
        self.policy.save(path)


def _make_option_relations(domain: Domain, skills: Sequence[Skill]) -> Iterator[Relation]:
    """For each option and action schema, yield `option_takes/2` over the arguments of both."""
    for option in (*skill.signatures for skill in skills):
        for action in domain.signature.actions:
            variables = [Var(f"A{index}") for index in range(option.arity + action.arity)]
            goals = option.goal(*variables[: option.arity]), action.goal(*variables[option.arity :])
            name, types = f"takes({option.name},{action.name})", option.types + action.types
            yield Relation(name, types, template=term("option_takes", *goals))


_LEARNERS: dict[str, Callable[..., Learner]] = {
    DEFAULT_LEARNER: OptionRuleLearner,
    "tg": OptionTG,
    "q": _make_smdp_learner,
}

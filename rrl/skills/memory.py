"""The skill and concept memory (Rajendran and Huber, section III), stored in a directory."""

from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rrl.core.interfaces import Policy
from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError
from rrl.logic.state import State
from rrl.skills.goals import make_goal_name
from rrl.skills.rules import Skill
from rrl.skills.snapshot import SKILL_PATTERN, Log, Snapshot, generate_names, is_compatible
from rrl.skills.stored_policy import BasicPolicy
from rrl.worlds.domain import Domain, require_domain
from rrl.worlds.initial_states import expand_initial_states
from rrl.worlds.problems import ProblemsArgument, SizesArgument, normalize_problems, normalize_sizes
lazy from rrl.agents.episodic import generate_initial_states
lazy from rrl.agents.registry import DEFAULT_LEARNER, make_learner
lazy from rrl.skills.basic import solve_basic
lazy from rrl.skills.homomorphisms import NoGeneralPolicyError, extract, task_types
lazy from rrl.skills.relational import learn_option, make_option_name

DEFAULT_TASK_COUNT = 6
_MAX_SAMPLES_PER_TASK = 20


class TaskType(NamedTuple):
    """The names of the basic policies of one task type, and their general policy, if any."""

    policies: list[str]
    skill: Skill | None


class SkillMemory:
    """A skill directory. Each method is one transaction, and none overwrites an edited file."""

    def __init__(self, folder: PathLike) -> None:
        self.directory = Path(folder)
        if self.directory.exists() and not self.directory.is_dir():
            raise RrlError("expected a skill directory, but this is a file", folder)

    def require_directory(self) -> None:
        if not self.directory.is_dir():
            raise RrlError("there is no such skill directory", self.directory)

    def load_skills(self, log: Log = lambda _: None) -> list[Skill]:
        """Load the skills. A Prolog file that declares no option, such as a policy, is skipped."""
        return Snapshot(self.directory, [SKILL_PATTERN]).list_skills(log)

    def load_policies(self) -> list[BasicPolicy]:
        return [stored.policy for stored in Snapshot(self.directory).policies]

    def find_skills(self, name: str | None) -> list[Skill]:
        """Return the skills with this option name or file stem, or all; raise if there is none."""
        skills = self.load_skills()
        matches = [skill for skill in skills if name in (None, skill.name, Path(skill.file).stem)]
        if not matches:
            names = ", ".join(skill.name for skill in skills) or "none"
            subject = f"skill named {name}" if name else "skill"
            raise RrlError(f"there is no {subject}; the directory has {names}", self.directory)
        return matches

    def find_applicable_skills(self, world: object, log: Log = lambda _: None) -> list[Skill]:
        """Return the skills that load in a domain, and log the others; raise if none does."""
        domain, messages = require_domain(world, "a skill"), list[str]()
        self.require_directory()
        skills = self.load_skills(messages.append)
        skills = [skill for skill in skills if is_compatible(domain, skill, messages.append)]
        if not skills:
            summary = f"no skill in this directory is compatible with {domain.name}"
            raise RrlError("\n".join([summary, *messages]), self.directory)
        for message in messages:
            log(message)
        return skills

    def _run_transaction[T](self, update: Callable[[Snapshot], T]) -> T:
        """Repeat `update` until no other writer, or editor, changes the directory during it."""
        while True:
            result = update(snapshot := Snapshot(self.directory))
            if snapshot.commit():
                return result

    def add_skill(self, skill: Skill) -> Path:
        """Store `skill`, replacing an unedited skill of the same name, and return its path."""
        return self._run_transaction(lambda snapshot: snapshot.put_skill(skill))

    def extract_relational_option(
        self,
        domain: Domain,
        policy: Policy | None,
        problems: Iterable[State | PathLike],
        *,
        sizes: Iterable[int] | None = None,
        name: str | None = None,
        seed: int = 0,
        log: Log = lambda _: None,
        **kwargs: Any,
    ) -> tuple[Skill, Path]:
        """Store the option that imitates `policy`, or else the default learner's policy.

        `kwargs` go to `learn_option`.
        """
        problems, sizes = list(problems), None if sizes is None else list(sizes)
        base_name = name or make_option_name(domain, problems, sizes, seed)

        def choose_name(snapshot: Snapshot) -> tuple[str, list[Skill]]:
            """Return the option's name, and its earlier versions that must be kept."""
            options = snapshot.find_domain_skills(domain, "option")
            kept: list[Skill] = []
            for candidate in generate_names(base_name):
                other = snapshot.find_skill(candidate)
                if other is None or (other in options and other.is_unedited):
                    break
                if other in options:
                    kept.append(other)
                elif candidate == name:
                    raise RrlError(f"another skill is named {name}; choose a --name", other.file)
            return candidate, kept

        for skill in choose_name(Snapshot(self.directory))[1]:
            log(_describe_kept_file(skill.file))
        if policy is None:
            log("Learning a policy.")
            policy = make_learner(DEFAULT_LEARNER, domain, seed).learn(problems, sizes=sizes).policy

        def add_option(snapshot: Snapshot) -> tuple[Skill, Path]:
            new_name, kept = choose_name(snapshot)
            callees = [s for s in snapshot.skills if s not in kept and is_compatible(domain, s)]
            options = {"sizes": sizes, "name": new_name, "using": callees, "seed": seed, **kwargs}
            skill = snapshot.stamp_skill(domain, learn_option(domain, policy, problems, **options))
            return skill, snapshot.put_skill(skill)

        return self._run_transaction(add_option)

    def extract(
        self,
        domain: Domain,
        problems: ProblemsArgument = (),
        *,
        sizes: SizesArgument = None,
        tasks: int = DEFAULT_TASK_COUNT,
        policy: Policy | None = None,
        seed: int = 0,
        log: Log = lambda _: None,
        **kwargs: Any,
    ) -> list[TaskType]:
        """Call `add_policies` with a basic policy for each problem and `tasks` generated ones.

        Each is optimal, or tabulates `policy`. With no task, this only regroups.
        """
        task_names = _collect_tasks(domain, problems, normalize_sizes(sizes), tasks, seed, log)
        snapshot, problem_texts = Snapshot(self.directory), set(map(str, task_names))
        if not task_names and not snapshot.policies:
            raise RrlError("give problems or sizes: no basic policy is stored", self.directory)
        for skill in snapshot.find_domain_skills(domain, "homomorphism"):
            if not skill.is_unedited:
                log(_describe_kept_file(skill.file))
        for stored in snapshot.find_domain_policies(domain):
            if not stored.is_unedited and stored.policy.problem in problem_texts:
                log(_describe_kept_file(stored.path))
        basic_policies = []
        for problem, name in task_names.items():
            task_policy = policy
            if task_policy is None:
                task_policy = solve_basic(domain, [problem])
                log(f"Learned {name} by value iteration.")
            basic_policies.append(BasicPolicy.from_policy(domain, problem, task_policy, name))
        return self.add_policies(domain, basic_policies, log=log, **kwargs)

    def add_policies(
        self,
        domain: Domain,
        policies: list[BasicPolicy],
        name: str | None = None,
        log: Log = lambda _: None,
        **kwargs: Any,
    ) -> list[TaskType]:
        """Store `policies`, group the domain's into task types, and extract each type's skill.

        A type that gains no policy keeps its skill. `name` and `kwargs` go to `extract` for the
        others. If several policies are added and no type has a skill, nothing is stored.
        """

        def regroup(snapshot: Snapshot) -> list[TaskType]:
            bases, added = snapshot.put_policies(domain, policies, log)
            if not bases:
                raise RrlError(f"no basic policy of {domain.name} is stored", self.directory)
            unassigned, groups = snapshot.find_domain_skills(domain, "homomorphism"), []
            unassigned.sort(key=lambda skill: not skill.is_unedited)
            failure = NoGeneralPolicyError("no general policy: each policy has its own task type")
            for indices in task_types(domain, bases):
                members = [bases[index] for index in indices]
                names = [member.name for member in members]
                skill = next((s for s in unassigned if set(s.source_policies) & set(names)), None)
                unassigned = [other for other in unassigned if other is not skill]
                if len(members) > 1 and (skill is None or not added or added & set(names)):
                    base_name = name or make_goal_name(domain, members[0].states[0])
                    new_name = snapshot.choose_skill_name(base_name, skill)
                    try:
                        new_skill = extract(domain, members, new_name, **kwargs)
                    except NoGeneralPolicyError as error:
                        failure = error
                    else:
                        if skill is None or not new_skill.is_renaming_of(skill):
                            snapshot.put_skill(skill := snapshot.stamp_skill(domain, new_skill))
                groups.append(TaskType(names, skill))
            if len(added) > 1 and not any(group.skill for group in groups):
                raise failure
            return groups

        return self._run_transaction(regroup)


def _describe_kept_file(path: PathLike) -> str:
    return f"Keeping {path}: it is edited or has no checksum, so a new version gets another name."


def _collect_tasks(
    domain: Domain, problems: ProblemsArgument, sizes: list[int], tasks: int, seed: int, log: Log
) -> dict[State, str]:
    """Map each distinct initial state to a name: a problem file's stem, or a numbered one."""
    names: dict[State, str] = {}
    for number, problem in enumerate(normalize_problems(problems), 1):
        state = problem if isinstance(problem, State) else domain.problem(problem)
        name = f"problem_{number}" if isinstance(problem, State) else Path(problem).stem
        for start in expand_initial_states([state], np.random.default_rng(seed), tasks):
            if names.setdefault(start, name) != name:
                log(f"Skipped {name}: it is the same problem as {names[start]}.")
    if sizes:
        problem_count = len(names)
        states = generate_initial_states(domain, (), sizes, np.random.default_rng(seed))
        for state in islice(states, tasks * _MAX_SAMPLES_PER_TASK):
            names.setdefault(state, f"task_{len(names) - problem_count + 1}")
            if len(names) == problem_count + tasks:
                break
        else:
            log(f"The generator gave only {len(names) - problem_count} distinct tasks.")
    return names

"""A skill directory's contents at one moment, and the changes that a transaction makes to them.

`NAME.pl` is a skill, with the concepts that it uses. `policies/NAME.json` is a basic policy.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import count
from pathlib import Path

from rrl.logic.errors import RrlError
from rrl.logic.terms import Term, term
from rrl.skills.provenance import Provenance
from rrl.skills.rules import NotASkillError, RuleOptions, Skill
from rrl.skills.stored_policy import BasicPolicy, StoredPolicy
from rrl.skills.transactions import Files, commit_files, read_files
from rrl.storage.generated import add_stamp, remove_stamp
from rrl.worlds.domain import Domain
lazy from rrl.skills.homomorphisms import GoalPolicy

type Log = Callable[[str], object]

SKILL_PATTERN = "[!.]*.pl"
_PATTERNS = "policies/[!.]*.json", SKILL_PATTERN
_MAX_STEM_LENGTH = 60  # characters, of at most 4 bytes each


class Snapshot:
    """The committed files that match `patterns`. Nothing is written before `commit`."""

    def __init__(self, directory: Path, patterns: Sequence[str] = _PATTERNS) -> None:
        self.directory, self._patterns = directory, patterns
        self._files = read_files(directory, patterns)
        self._changes: Files = {}

    def commit(self) -> bool:
        """Write the changes, or return False if the directory has changed since it was read."""
        return commit_files(self.directory, self._patterns, self._files, self._changes)

    def list_skills(self, log: Log = lambda _: None) -> list[Skill]:
        skills = []
        for path, text in self._files.items():
            try:
                skills += [Skill(text, path)] if path.suffix.lower() == ".pl" else []
            except NotASkillError as error:
                log(f"Skipped {error}")
        return skills

    @cached_property
    def skills(self) -> list[Skill]:
        return self.list_skills()

    @cached_property
    def policies(self) -> list[StoredPolicy]:
        paths = (path for path in self._files if path.suffix.lower() == ".json")
        return [StoredPolicy.parse(path, self._files[path]) for path in paths]

    def find_skill(self, name: str) -> Skill | None:
        """Return the skill that declares an option called `name`."""
        matches = (s for s in self.skills if any(option.name == name for option in s.signatures))
        return next(matches, None)

    def find_domain_skills(self, domain: Domain, kind: str) -> list[Skill]:
        """Return the skills of this `kind` that were extracted in `domain`."""
        current, skills = Provenance.from_domain(domain, self.directory), []
        for skill in self.skills:
            record = {k: v.name for k, v in skill.trained_on.items() if isinstance(v, Term)}
            is_other = Provenance.from_record(record).is_other_domain(current, self.directory)
            if (skill.kind, record.get("domain")) == (kind, domain.name) and not is_other:
                skills.append(skill)
        return [skill for skill in skills if is_compatible(domain, skill)]

    def find_domain_policies(self, domain: Domain) -> list[StoredPolicy]:
        """Return the policies that may be of `domain`. Only replaying one shows whether it is."""
        current = Provenance.from_domain(domain, self.directory)
        policies = (stored for stored in self.policies if stored.policy.domain == domain.name)
        return [p for p in policies if not p.provenance.is_other_domain(current, self.directory)]

    def choose_skill_name(self, base_name: str, predecessor: Skill | None) -> str:
        """Return the name of `predecessor` if it may be replaced, and else an unused name."""
        if predecessor and predecessor.is_unedited:
            return predecessor.name
        return next(name for name in generate_names(base_name) if not self.find_skill(name))

    def stamp_skill(self, domain: Domain, skill: Skill) -> Skill:
        """Add the provenance and a checksum to a newly extracted skill."""
        format_line, _, body = skill.text.partition("\n")
        items = Provenance.from_domain(domain, self.directory)._asdict().items()
        facts = "".join(f"trained_on({term(key, value)}).\n" for key, value in items)
        return Skill(add_stamp(f"{format_line}\n{facts}{body}"))

    def put_skill(self, skill: Skill) -> Path:
        """Add `skill`, or replace the unedited skill of its name. Return its path."""
        other = self.find_skill(skill.name)
        if other and not other.is_unedited and remove_stamp(other.text) != remove_stamp(skill.text):
            message = f"the skill {skill.name} is edited or has no checksum; rename or delete it"
            raise RrlError(message, other.file)
        path = Path(other.file) if other else self._choose_path(self.directory, skill.name, ".pl")
        self._changes[path] = skill.text
        self.skills = [*(s for s in self.skills if s is not other), Skill(skill.text, path)]
        return path

    def put_policies(
        self, domain: Domain, policies: Sequence[BasicPolicy], log: Log
    ) -> tuple[list[GoalPolicy], set[str]]:
        """Add `policies`. Return a policy for each task of `domain`, and the added ones' names.

        A stored policy is replaced only if it is unedited, and still valid in `domain`.
        """
        tasks: dict[str, tuple[StoredPolicy, GoalPolicy]] = {}  # by problem
        for stored in self.find_domain_policies(domain):
            try:
                if stored.is_unedited or stored.policy.problem not in tasks:
                    tasks[stored.policy.problem] = stored, stored.policy.to_goal_policy(domain)
            except RrlError as error:
                log(f"Skipped {stored.path}: {error}")
        provenance, added = Provenance.from_domain(domain, self.directory), set()
        for policy in policies:
            old = tasks[policy.problem][0] if policy.problem in tasks else None
            if old is None or old.is_unedited or old.policy.actions != policy.actions:
                path = self._choose_path(self.directory / "policies", policy.name, ".json")
                path = old.path if old and old.is_unedited else path
                renamed = BasicPolicy(path.stem, policy.domain, policy.problem, policy.actions)
                stored = StoredPolicy(path, renamed, provenance)
                self._changes[path] = stored.to_json()
                tasks[policy.problem] = stored, renamed.to_goal_policy(domain)
            added.add(tasks[policy.problem][0].policy.name)
        return [base for _, base in tasks.values()], added

    def _choose_path(self, parent: Path, name: str, suffix: str) -> Path:
        """Return a path that is unused, even on a case-insensitive file system."""
        used = {str(path).casefold() for path in self._files | self._changes}
        stems = generate_names(re.sub(r"[^\w-]", "_", name)[:_MAX_STEM_LENGTH])
        paths = (parent / f"{stem}{suffix}" for stem in stems)
        free_paths = (path for path in paths if str(path).casefold() not in used)
        # A file that the snapshot lacks is uncommitted, or else makes the commit fail.
        return next(path for path in free_paths if path.is_file() or not os.path.lexists(path))


def is_compatible(domain: Domain, skill: Skill, log: Log = lambda _: None) -> bool:
    """Whether `skill` loads in `domain`. If not, log the reason."""
    try:
        RuleOptions(domain, [skill])
    except RrlError as error:
        log(f"Skipped {error}")
        return False
    return True


def generate_names(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}_{number}" for number in count(2))

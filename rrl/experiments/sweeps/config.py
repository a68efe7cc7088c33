"""The schema of a sweep file. A validation error gives the line, key, value and valid range."""

import json
import re
import tomllib
from collections.abc import Collection
from contextlib import suppress
from difflib import get_close_matches
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, JsonValue, ValidationError

from rrl.agents.registry import DEFAULT_LEARNER, LEARNERS, get_hyperparameter_types
from rrl.core.hyperparameters import (
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    check_hyperparameter,
    describe_type,
)
from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError
from rrl.storage.files import read_text
from rrl.worlds.problems import MAX_SIZE, parse_sizes

MAX_RUNS = 100_000
TRAINING_KEYS = ("episodes", "time_limit", "skills")  # also valid among a learner's settings

type Location = tuple[str | int, ...]  # the keys and list indices that lead to a value


def _wrap_in_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _get_value(table: Any, location: Location) -> Any:
    """Return the value at `location`, or None. A scalar counts as a list of one."""
    with suppress(LookupError, TypeError):
        for key in location:
            table = _wrap_in_list(table)[key] if isinstance(key, int) else table[key]
        return table
    return None


def _expand_sizes(value: object) -> list[int]:
    return sorted(set(parse_sizes(",".join(map(str, _wrap_in_list(value))))))


def _reject_non_finite(value: object) -> Any:
    return json.loads(json.dumps(value, allow_nan=False))


# As in `rrl.core.hyperparameters`, the last item of each annotation is its valid range.
type OneOrMore[T] = Annotated[list[T], Field(min_length=1), BeforeValidator(_wrap_in_list)]
type Text = Annotated[str, Field(pattern=r"^[^\x00]*$"), "a string"]
type Texts = Annotated[OneOrMore[Text], "a string or a non-empty list of strings"]
type Sizes = Annotated[
    list[int], BeforeValidator(_expand_sizes), f"sizes from 1 to {MAX_SIZE:,}: 4, [3, 5] or '3-6'"
]
type Seeds = Annotated[
    Annotated[int, Field(ge=1, le=MAX_RUNS)] | Annotated[list[NonNegativeInt], Field(min_length=1)],
    f"a count from 1 to {MAX_RUNS:,} or a non-empty list of integers of at least 0",
]
type Domains = Annotated[OneOrMore[str | dict[str, Any]], "one or more names, files or tables"]
type SettingTables = Annotated[dict[str, dict[str, Any]], "a table for each learner"]
type SettingValues = Annotated[
    OneOrMore[JsonValue],
    AfterValidator(_reject_non_finite),
    "a finite number, a string, true, false or a non-empty list of values",
]


class TaskConfig(BaseModel, strict=True):
    """The keys that are valid both at the top level and in a table of `domains`."""

    sizes: Sizes | None = None
    problems: Texts = []
    test_sizes: Sizes | None = None
    test_problems: Texts = []
    test_episodes: PositiveInt | None = None
    files: Texts = []
    episodes: PositiveInt | None = None
    time_limit: PositiveFloat | None = None
    skills: Text = ""


class DomainConfig(TaskConfig):
    domain: Text
    name: Text | None = None


class SweepConfig(TaskConfig):
    version: Literal[1] = 1
    domains: Domains
    learners: Texts = [DEFAULT_LEARNER]
    seeds: Seeds = 1
    settings: SettingTables = {}


class LearnerConfig(BaseModel, strict=True, extra="allow"):
    """The values to try for each setting. The valid keys depend on the learner."""

    __pydantic_extra__: dict[str, SettingValues]


class SweepFile:
    """A validated sweep file.

    `domains` have inherited the top-level values. `settings` maps each learner to the values to
    try for each of its settings, in the order of the file.
    """

    def __init__(self, path: PathLike) -> None:
        self.path, self._text = path, read_text(path)
        try:
            table = tomllib.loads(self._text)
        except (ValueError, RecursionError) as error:
            line = error.lineno if isinstance(error, tomllib.TOMLDecodeError) else None
            raise RrlError(f"not valid TOML: {error}", path, line) from None
        self._table = table
        config = self._validate_table(SweepConfig, table, ())
        self.domains = [self._read_domain(index, config) for index in range(len(config.domains))]
        seeds = config.seeds
        self.seeds = list(dict.fromkeys(seeds) if isinstance(seeds, list) else range(seeds))
        for learner in config.learners:
            self._check_name(learner, LEARNERS, "learner", ("learners",))
        for learner in config.settings:
            self._check_name(learner, LEARNERS, "learner", location := ("settings", learner))
            if learner not in config.learners:
                message = f"{learner} has settings, but is not among the learners"
                raise self._make_error(message, learner, location)
        self.settings = {
            learner: self._read_settings(learner, config.settings.get(learner, {}))
            for learner in config.learners
        }

    def make_domain_error(self, message: str, token: str, index: int, key: str) -> RrlError:
        """Locate an error at `token` in the value of `key` for `domains[index]`."""
        locations: list[Location] = [("domains", index, key), (key,), ("domains", index)]
        location = next(x for x in locations if _get_value(self._table, x) is not None)
        return self._make_error(message, token, location)

    def make_skills_error(self, message: str, directory: str, index: int, learner: str) -> RrlError:
        """Locate an error at the skill `directory` that `learner` uses for `domains[index]`."""
        if "skills" in self.settings[learner]:
            return self._make_error(message, directory, ("settings", learner, "skills"))
        return self.make_domain_error(message, directory, index, "skills")

    def _make_error(self, message: str, token: str, location: Location) -> RrlError:
        """Locate an error at the first `token` whose misspelling changes the value at `location`.

        That stands in for positions, which tomllib doesn't keep.
        """
        text, value = self._text, repr(_get_value(self._table, location))
        for match in re.finditer(rf"(?<![\w-]){re.escape(token)}(?![\w-])", text):
            with suppress(ValueError):
                table = tomllib.loads(f"{text[: match.end()]}_{text[match.end() :]}")
                if repr(_get_value(table, location)) != value:
                    return RrlError(message, self.path, text.count("\n", 0, match.start()) + 1)
        return RrlError(message, self.path)

    def _check_name(
        self, name: str, valid_names: Collection[str], kind: str, location: Location
    ) -> None:
        if name not in valid_names:
            nearest = get_close_matches(name.lower()[:100], valid_names, 1, cutoff=0)[0]
            hint = f"did you mean {nearest}? The choices are {', '.join(valid_names)}"
            raise self._make_error(f"unknown {kind} {name}; {hint}", name, location)

    def _validate_table[Config: BaseModel](
        self, model: type[Config], table: dict[str, Any], location: Location, kind: str = "key"
    ) -> Config:
        fields = model.model_fields
        for key in table if fields else ():
            self._check_name(key, fields, kind, (*location, key))
        try:
            return model.model_validate(table)
        except ValidationError as error:
            key = str(error.errors()[0]["loc"][0])
        annotation = fields[key].annotation if fields else SettingValues
        expected = describe_type(annotation).removesuffix(" or null")  # TOML has no null
        if key in table:
            message = f"{key} must be {expected}, not {table[key]!r:.80}"
            raise self._make_error(message, key, (*location, key))
        # `domains` is missing, or the `domain` of one of its tables, whose first key locates it.
        token = next(iter(_get_value(self._table, location)), "domains") if location else key
        message = f"{key} is missing; it must be {expected}"
        raise self._make_error(message, token, location or (key,))

    def _read_domain(self, index: int, defaults: SweepConfig) -> DomainConfig:
        entry, location = defaults.domains[index], ("domains", index)
        table = {"domain": entry} if isinstance(entry, str) else entry
        inherited_keys = TaskConfig.model_fields.keys() - table.keys()
        # Either key overrides both defaults: this domain may have no generator, or other types.
        for pair in ({"sizes", "problems"}, {"test_sizes", "test_problems"}):
            if pair & table.keys():
                inherited_keys -= pair
        inherited = defaults.model_dump(include=inherited_keys, exclude_unset=True)
        return self._validate_table(DomainConfig, inherited | table, location, "key of a domain")

    def _read_settings(self, learner: str, table: dict[str, Any]) -> dict[str, list[Any]]:
        types, location = get_hyperparameter_types(learner), ("settings", learner)
        valid_keys = dict.fromkeys([*sorted(types), *TRAINING_KEYS])
        settings = self._validate_table(LearnerConfig, table, location).model_dump()
        for key, values in settings.items():
            self._check_name(key, valid_keys, f"setting of {learner}", (*location, key))
            if key in TRAINING_KEYS:
                configs = [self._validate_table(TaskConfig, {key: x}, location) for x in values]
                settings[key] = [getattr(config, key) for config in configs]
                continue
            try:
                for value in values:
                    check_hyperparameter(key, value, types[key])
            except RrlError as error:
                raise self._make_error(str(error), key, (*location, key)) from None
        return settings

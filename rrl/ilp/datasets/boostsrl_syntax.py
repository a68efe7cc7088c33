"""The syntax of BoostSRL's files, in any of which facts, rules, modes and directives may occur.

It is Prolog's, except that `//` starts a comment, a constant may be capitalised, the full stop
after a fact is optional, and the names of predicates and types are case-insensitive.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from rrl.core.paths import PathLike
from rrl.ilp.cases import convert_to_value
from rrl.ilp.datasets.dataset import find_file
from rrl.ilp.modes import Mode, ModeArgument, Pattern, PredicateKey
from rrl.logic.errors import RrlError
from rrl.logic.lexer import COMMENT, QUOTED_ATOM, STRING, check_encoding
from rrl.logic.terms import Value, atom, format_term, parse_term, term
from rrl.storage.files import read_text

# Each sign's equivalents in `ModeArgument`. `@` is followed by a constant instead of a type.
_SIGNS: dict[str, list[Any]] = {"+": ["+"], "$": ["+"], "-": ["+-"], "`": ["-"], "^": ["-"]}
_SIGNS |= {"#": ["#"], "@": ["#"], "&": ["+-", "#"], ":": ["+", "#"]}
_MAX_SIGN_COMBINATIONS = 256
_MAX_WILDCARD_ARITY = 20  # for `okIfUnknown: name/#`
_PROLOG_WORDS = ("is", "mod", "true", "fail", "false")

_QUOTED = f"{STRING}|{QUOTED_ATOM}"
_QUOTED_OR_COMMENT = re.compile(rf"({_QUOTED})|(?P<comment>//.*|{COMMENT})")
_ARGUMENT = re.compile(rf"""\s*(?:{_QUOTED}|[^\s(),'"\[\]]++)\s*""")
_LITERAL = rf"([^\s(),.:;]++)(?:[ \t]*\(({_ARGUMENT.pattern}(?:,{_ARGUMENT.pattern})*+)\))?+"
_END = r"(?:[ \t]*[.;]|(?=[ \t]*(?:\n|\Z))(?!\s*:-))"
_STATEMENT = re.compile(
    rf"{_LITERAL}{_END}"
    rf"|(?P<precompute>(?i:precompute)\d*[ \t]*:(?!-)(?:[ \t]*(?:{STRING})\.?)?)"
    rf"|(?P<keyword>\w+)[ \t]*:(?!-)\s*"
    rf"(?P<value>(?:{_QUOTED}|\{{[^{{}}]*\}}|\([^()]*\)|(?![.;](?:\s|\Z)).)*+)[.;]?"
    rf"|(?P<clause>(?=\S)(?:{_QUOTED}|[^.]|\.(?=\S))++)\.?"
)
_MODE = re.compile(rf"{_LITERAL}((?:[\s,]*\w+\s*=\s*[\w/]+)*)")
_MODE_ARGUMENT = re.compile(r"\s*(?:(@)(.+?)|([-+$`^#&:])(?![\d.]+\b)([^\s!$]+)(?:[!$]\d*)?)\s*")
_REGRESSION = re.compile(r"(?is)regressionExample\s*\((.*\)|\s*\w+)\s*,([^(),]*)\)")
_WORD = re.compile(rf"({_QUOTED})|\d+(?:\.\d+)?(?:[eE][-+]?\d+)?\b|(\??\w+)([ \t]*\()?")

type Location = tuple[PathLike, int]  # file and line


class Fact(NamedTuple):
    name: str
    args: tuple[Value, ...]
    location: Location
    value: str | None = None  # the second argument of `regressionExample`

    @property
    def key(self) -> PredicateKey:
        return self.name, len(self.args)


class Rule(NamedTuple):
    names: list[str]  # its words in lower case, the head's predicate first
    text: str  # with Prolog's variables and constants
    location: Location


class BoostSrlParser:
    """Returns each file's facts, and accumulates the other statements of all files."""

    def __init__(self, spellings: dict[str, str]) -> None:
        self.spellings = spellings  # the first spelling of each predicate, by its lower case
        self.files: list[PathLike] = []
        self.modes: list[Mode] = []
        self.rules: list[Rule] = []
        self.optional_keys: list[PredicateKey] = []  # from `okIfUnknown`, in lower case
        self.ignored: list[str] = []
        self._has_prolog_variables = True

    def read_file(self, path: PathLike, has_bare_modes: bool = False) -> list[Fact]:
        """Parse `path`, and once each file that it imports, directly or indirectly.

        With `has_bare_modes`, a literal that has signed arguments is a mode even without `mode:`.
        """
        facts, stack, visited = [], [self._scan_file(path)], {Path(path).resolve()}
        while stack:
            for match, location in stack[-1]:
                keyword = match["keyword"]
                if match[1] and has_bare_modes and _has_signed_argument(match[2]):
                    self._add_mode(match[0].rstrip(".; \t"), location)
                elif match[1]:
                    facts.append(self._build_fact(match, location))
                elif match["clause"]:
                    facts += self._parse_clause(match["clause"].strip(), location)
                elif keyword and keyword.lower() == "import":
                    imported = _find_import(match["value"].strip(), location)
                    if imported.resolve() not in visited:
                        visited.add(imported.resolve())
                        stack.append(self._scan_file(imported))
                        break
                elif keyword:
                    self._apply_directive(keyword, match["value"].strip(), location)
            else:
                stack.pop()
        return facts

    def _scan_file(self, path: PathLike) -> Iterator[tuple[re.Match[str], Location]]:
        def strip_comment(match: re.Match[str]) -> str:
            is_unterminated = match[0].startswith("/*") and not match[0].endswith("*/")
            return match[0] if match[1] or is_unterminated else "\n" * match[0].count("\n")

        self.files.append(path)
        source = read_text(path)
        check_encoding(source, path, _QUOTED_OR_COMMENT)
        text, line, offset = _QUOTED_OR_COMMENT.sub(strip_comment, source), 1, 0
        for match in _STATEMENT.finditer(text):
            line, offset = line + text.count("\n", offset, match.start()), match.start()
            yield match, (path, line)

    def _normalise_name(self, name: str) -> str:
        return self.spellings.setdefault(name.lower(), name)

    def _build_fact(self, literal: re.Match[str], location: Location) -> Fact:
        args = tuple(map(_parse_constant, _ARGUMENT.findall(literal[2] or "")))
        if literal[1].lower() == "regressionexample" and len(args) == 2:
            return Fact(self._normalise_name(str(args[0])), (), location, str(args[1]))
        return Fact(self._normalise_name(literal[1]), args, location)

    def _parse_clause(self, text: str, location: Location) -> list[Fact]:
        """Record a rule, or return a fact that has compound arguments."""
        if text.startswith((":-", "?-")):
            self.ignored.append(text[:2] + re.split(r"(?<=\w)\W", text[2:], maxsplit=1)[0])
            return []
        if ":-" in re.sub(_QUOTED, "", text):
            translated = self._translate_words(text, has_variables=True)
            words = (match[2].lower() for match in _WORD.finditer(text) if match[2])
            if names := [*words]:
                self.rules.append(Rule(names, f"{translated} .", location))
                return []
        regression = _REGRESSION.fullmatch(text)
        literal, value = map(str.strip, regression.groups()) if regression else (text, None)
        if flat := re.fullmatch(_LITERAL, literal):
            return [self._build_fact(flat, location)._replace(value=value)]
        try:
            fact = parse_term(self._translate_words(literal, has_variables=False))
        except RrlError:
            message = f"expected one fact, rule or directive, not {text.splitlines()[0][:80]}"
            raise RrlError(message, *location) from None
        return [Fact(fact.name, fact.args, location, value)]

    def _translate_words(self, text: str, has_variables: bool) -> str:
        """Rewrite the functors, constants and variables of `text` in Prolog's syntax."""

        def translate_word(match: re.Match[str]) -> str:
            quoted, word, bracket = match.groups()
            if quoted:
                return format_term(_parse_constant(quoted))
            if not word or word in _PROLOG_WORDS or (has_variables and word[0] == "_"):
                return match[0]
            if bracket:
                return f"{atom(self._normalise_name(word))}("
            is_variable = word[0].isupper() if self._has_prolog_variables else word[0].islower()
            if has_variables and (is_variable or word[0] == "?"):
                return f"V{word.removeprefix('?')}"
            return atom(word)

        return _WORD.sub(translate_word, text)

    def _apply_directive(self, keyword: str, value: str, location: Location) -> None:
        is_enabled = value.lower() in ("true", "yes", "1")
        match keyword.lower():
            case "mode":
                self._add_mode(value, location)
            case "okifunknown":
                for name, arity in re.findall(r"(\w+)\s*/\s*(\d+|#)", value.lower()):
                    arities = range(_MAX_WILDCARD_ARITY + 1) if arity == "#" else [int(arity)]
                    self.optional_keys += product([name], arities)
            case "useprologvariables" | "useprolognotation":
                self._has_prolog_variables = is_enabled
            case "usestdlogicvariables" | "usestdlogicnotation":
                self._has_prolog_variables = not is_enabled
            case "setparam":
                self.ignored.append(re.split(r"[\s=]", value)[0])
            case _:
                self.ignored.append(keyword)

    def _add_mode(self, text: str, location: Location) -> None:
        mode = _MODE.fullmatch(text)
        texts = _ARGUMENT.findall(mode[2] or "") if mode else []
        matches: list[Any] = [*map(_MODE_ARGUMENT.fullmatch, texts)]
        if mode is None or not all(matches):
            raise RrlError(f"each argument of {text[:80]} must be +type, -type or #type", *location)
        options = dict(re.findall(r"(\w+)\s*=\s*([\w/]+)", mode[3]))
        limit = int(options.pop("max")) if options.get("max", "").isdecimal() else None
        self.ignored += options
        choices = [
            [ModeArgument("#", values=(_parse_constant(match[2]),))]
            if match[1]
            else [ModeArgument(sign, type=match[4].lower()) for sign in _SIGNS[match[3]]]
            for match in matches
        ]
        for count, arguments in enumerate(product(*choices)):
            if count == _MAX_SIGN_COMBINATIONS:
                raise RrlError(f"this mode has more than {count} combinations of signs", *location)
            pattern = Pattern(self._normalise_name(mode[1]), arguments)
            self.modes.append(Mode((pattern,), "{}:{}".format(*location), limit))


def _has_signed_argument(arguments: str | None) -> bool:
    return any(map(_MODE_ARGUMENT.fullmatch, _ARGUMENT.findall(arguments or "")))


def _find_import(value: str, location: Location) -> Path:
    path = Path(location[0]).parent / value.strip("\"'").replace("\\", "/")
    if imported := find_file(path) or find_file(f"{path}.txt"):
        return imported
    raise RrlError(f"can't find the imported file {path}", *location)


@lru_cache(maxsize=1 << 16)
def _parse_constant(text: str) -> Value:
    text = text.strip()
    return term(text[1:-1]) if text[0] in "'\"" else convert_to_value(text)

"""Prolog terms as immutable values.

A term *is* its canonical text. That makes it print as Prolog, hash and sort at the speed of a
string, and cross to SWI-Prolog unconverted. Its name and arguments are parsed on demand.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from numbers import Integral, Real

from rrl.logic.errors import RrlError
from rrl.logic.lexer import MAX_NESTING, TERM_TOKEN

LIST = "[]"


class Term(str):
    """An atom, compound or list. Build one with `term` or `parse_term`; it equals its own text."""

    __slots__ = ()

    @property
    def name(self) -> str:
        """The functor, unquoted; `[]` for a list."""
        return _decompose(self)[0]

    @property
    def args(self) -> tuple[Value, ...]:
        """The arguments of a compound, or the items of a list."""
        return _decompose(self)[1]

    def __repr__(self) -> str:
        return str.__str__(self)


class Var(Term):
    """A variable, for writing clauses."""

    __slots__ = ()


type Value = Term | int | float

_ESCAPES = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\t": "\\t"}
_UNESCAPES = dict(zip("abfnrtves0", "\a\b\f\n\r\t\v\x1b \0", strict=True))
_SPECIAL = re.compile(r"[\\'\x00-\x1f\x7f\ufffd]")
_ESCAPED = re.compile(r"\\(?:x([0-9a-fA-F]+)\\|([0-7]+)\\|u([0-9a-fA-F]{4})|U(\w{8})|(.))|''", re.S)
_FLAT_TERM = re.compile(
    r"[a-z]\w*(?:\((?:(?:[a-z]\w*|0|-?[1-9]\d{,30})(?:,(?!\))|(?=\))))+\))?", re.A
)


def atom(name: str) -> Term:
    """Return the atom with this name, quoted where needed: any text stays text."""
    if (
        name[:1].isalpha()
        and name[0].islower()
        and all(c.isalpha() or c in "0123456789_" for c in name)
        and max(name) < "\u0530"  # past Cyrillic, Python and Prolog differ on what a letter is
    ):
        return Term(name)
    escaped = _SPECIAL.sub(lambda m: _ESCAPES.get(m[0], f"\\x{ord(m[0]):x}\\"), name)
    return Term(f"'{escaped}'")


def term(name: str, *args: object) -> Term:
    """`term("on", "a", 1)` is `on(a,1)`. Plain strings become atoms, and lists lists."""
    return Term(f"{atom(name)}({','.join(map(format_term, args))})") if args else atom(name)


def format_term(value: object) -> str:
    """Return the Prolog text of a term, string (as an atom), number or iterable (as a list)."""
    if isinstance(value, Term):
        return value
    if isinstance(value, str):
        return atom(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, Real):
        text = repr(float(value)).replace("inf", "1.0Inf").replace("nan", "1.5NaN")
        return text if "." in text else text.replace("e", ".0e")
    if isinstance(value, Iterable):
        return f"[{','.join(map(format_term, value))}]"
    raise TypeError(f"{value!r} has no Prolog form")


def to_json_value(value: Value) -> object:
    """Convert for JSON: a list as a list, an atom as its name, the rest as text."""
    if not isinstance(value, Term):
        return value
    if value[0] == "[" and value.name == LIST:
        return [to_json_value(item) for item in value.args]
    return str(value) if value.args else value.name


@lru_cache(maxsize=1 << 18)
def parse_value(text: str) -> Value:
    """Read one term in functional notation: no operators, and no full stop."""
    if _FLAT_TERM.fullmatch(text):
        return Term(text)
    return _Parser(text).parse_all()[0]


def parse_term(text: str) -> Term:
    """Like `parse_value`, for a fact or an action: a number is refused."""
    value = parse_value(text)
    if not isinstance(value, Term):
        raise RrlError(f"expected an atom or a compound term, not {text}")
    return value


@lru_cache(maxsize=1 << 18)
def _decompose(text: str) -> tuple[str, tuple[Value, ...]]:
    if _FLAT_TERM.fullmatch(text):
        name, _, rest = str(text).partition("(")
        return name, tuple(map(_parse_simple_value, rest[:-1].split(","))) if rest else ()
    return _Parser(text).parse_all()[1:]


def _parse_simple_value(text: str) -> Value:
    return Term(text) if text[0] >= "a" else int(text)


def _unescape(match: re.Match[str]) -> str:
    if match[0] == "''":
        return "'"
    if match[5]:
        return _UNESCAPES.get(match[5], match[5])
    return chr(int(match[2], 8) if match[2] else int(match[1] or match[3] or match[4], 16))


type _Parsed = tuple[Value, str, tuple[Value, ...]]


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text.strip()
        self.position = 0

    def parse_all(self) -> _Parsed:
        try:
            parsed = self.parse_value(0)
        except ValueError, ArithmeticError:  # 1r0, thousands of digits, an escape past Unicode
            raise self.make_error() from None
        if self.position < len(self.text):
            raise self.make_error()
        return parsed

    def make_error(self) -> RrlError:
        return RrlError(f"can't read the term {self.text[:200]!r} at character {self.position + 1}")

    def read_token(self) -> tuple[str, str]:
        match = TERM_TOKEN.match(self.text, self.position)
        if not match or not match.lastgroup:
            raise self.make_error()
        self.position = match.end()
        return match.lastgroup, match[match.lastgroup]

    def accept(self, delimiter: str) -> bool:
        matches = self.text.startswith(delimiter, self.position)
        self.position += matches
        return matches

    def parse_sequence(self, depth: int, *terminators: str) -> tuple[tuple[Value, ...], str]:
        items, delimiter = [], ","
        while delimiter == ",":
            items.append(self.parse_value(depth + 1)[0])
            delimiter = self.read_token()[1]
        if delimiter not in terminators:
            raise self.make_error()
        return tuple(items), delimiter

    def parse_value(self, depth: int) -> _Parsed:
        if depth > MAX_NESTING:
            raise RrlError(f"a term is nested more than {MAX_NESTING} deep")
        kind, text = self.read_token()
        if kind == "int":
            return int(text), text, ()
        if kind == "float":
            return float(re.sub(r"\d\.\d+(?=Inf|NaN)", "", text)), text, ()
        if kind == "ratio":
            numerator, denominator = text.split("r")
            return int(numerator) / int(denominator), text, ()
        if kind == "string":
            return Term(text), _ESCAPED.sub(_unescape, text[1:-1].replace("'", "\\'")), ()
        if text == "[":
            return self.parse_list(depth)
        if text == "{":
            args = self.parse_sequence(depth, "}")[0]
            return term("{}", *args), "{}", args
        if kind == "punctuation":
            raise self.make_error()
        if kind == "word" and (text[0].isupper() or text[0] == "_"):
            return Var(text), text, ()
        name = _ESCAPED.sub(_unescape, text[1:-1]) if kind == "quoted" else text
        args = self.parse_sequence(depth, ")")[0] if self.accept("(") else ()
        return term(name, *args), name, args

    def parse_list(self, depth: int) -> _Parsed:
        items, delimiter = ((), "]") if self.accept("]") else self.parse_sequence(depth, "]", "|")
        if delimiter == "]":
            return Term(format_term(items)), LIST, items
        tail = self.parse_sequence(depth, "]")[0]
        return Term(f"{format_term(items)[:-1]}|{format_term(tail)[1:]}"), "[|]", (*items, *tail)

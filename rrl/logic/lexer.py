"""The lexical syntax of Prolog. Every scan of Prolog text in Python uses these patterns."""

import re
from collections.abc import Callable
from os import PathLike

from rrl.logic.errors import RrlError

MAX_NESTING = 200


def _make_quoted_pattern(quote: str) -> str:
    return rf"{quote}(?:[^{quote}\\]|\\x[0-9a-fA-F]+\\|\\[0-7]+\\|\\(?s:.)|{quote}{quote})*+{quote}"


QUOTED_ATOM, STRING, _CODE_LIST = map(_make_quoted_pattern, "'\"`")
COMMENT = r"%[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"
_CHARACTER_CODE = r"\b0'(?:\\.|''|.)"

# A token of source text; `lastgroup` is its kind. Operators and punctuation aren't matched.
TOKEN = re.compile(
    rf"(?P<comment>{COMMENT})|(?P<number>{_CHARACTER_CODE}|\d\w*)|(?P<quoted>{QUOTED_ATOM})"
    rf"|(?P<string>{STRING}|{_CODE_LIST})|(?P<variable>[A-Z_]\w*)|(?P<name>\w+)"
)
# A token of one term in functional notation, where a word needs no quotes.
TERM_TOKEN = re.compile(
    r"\s*(?:(?P<float>-?\d+(?:\.\d+(?:[eE][-+]?\d+|Inf|NaN)?|[eE][-+]?\d+))"
    rf"|(?P<ratio>-?\d+r\d+)|(?P<int>-?\d+)|(?P<quoted>{QUOTED_ATOM})|(?P<string>{STRING})"
    r"|(?P<punctuation>[()\[\],|]|\{(?!\})|\})"
    r"""|(?P<word>\{\}|[!;]|[-+*/\\^<>=~:.?@#&$]+|[^\s()\[\]{},|'"]+))"""
)
# Brackets, and the tokens inside which they don't count. An unterminated quote takes the rest.
_BRACKET = re.compile(
    rf"([(\[{{])|([)\]}}])|{COMMENT}|{_CHARACTER_CODE}|{QUOTED_ATOM}|{STRING}|{_CODE_LIST}"
    r"""|['"`](?s:.*)"""
)


def list_tokens(text: str, *kinds: str) -> list[str]:
    """Return the tokens of these kinds of `TOKEN`, as written; by default, the atoms."""
    kinds = kinds or ("name", "quoted")
    return [token[0] for token in TOKEN.finditer(text) if token.lastgroup in kinds]


def replace_tokens(text: str, replace: Callable[[str], str], *kinds: str) -> str:
    """Apply `replace` to each token that `list_tokens(text, *kinds)` returns."""
    kinds = kinds or ("name", "quoted")
    return TOKEN.sub(
        lambda token: replace(token[0]) if token.lastgroup in kinds else token[0], text
    )


def check_encoding(text: str, file: str | PathLike[str], tokens: re.Pattern[str] = TOKEN) -> None:
    """Refuse an undecodable byte, unless it is within a match of `tokens` named `comment`."""
    if "\ufffd" in text:
        code = tokens.sub(lambda x: "\n" * x[0].count("\n") if x["comment"] else x[0], text)
        if (index := code.find("\ufffd")) >= 0:
            line = code.count("\n", 0, index) + 1
            raise RrlError("the file is not UTF-8 text; save it as UTF-8", file, line)


def check_nesting(text: str, file: str | PathLike[str]) -> None:
    """Refuse brackets nested past `MAX_NESTING`, which would overflow Prolog's recursive reader."""
    depth = 0
    for match in _BRACKET.finditer(text):
        if match.lastindex == 2 and depth:
            depth -= 1
        elif match.lastindex == 1 and (depth := depth + 1) > MAX_NESTING:
            line = text.count("\n", 0, match.start()) + 1
            raise RrlError(f"brackets are nested more than {MAX_NESTING} deep", file, line)

"""Read a PDDL file as S-expressions of lower-case symbols, each with its source position."""

import re

from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError
from rrl.logic.lexer import check_encoding

MAX_NESTING = 64

_COMMENT = re.compile(r"(?P<comment>;[^\n]*)")
# `?x?y` is two variables, and `?x -block` is a typed variable.
_LEXEME = re.compile(r"[()]|-(?=[a-z])|\??[^\s()?]+|\?")
_FLAT_LIST = re.compile(r"\s*(\()([^()]*)\)")


class Source:
    """A file's text, in lower case and without comments."""

    def __init__(self, text: str, path: PathLike | None) -> None:
        self.path = path
        check_encoding(text, path or "action", _COMMENT)
        self.text = _COMMENT.sub("", text).lower()

    def make_error(self, message: str, offset: int) -> RrlError:
        line = self.text.count("\n", 0, offset) + 1
        return RrlError(message, self.path, line if self.path else None)

    def attach_position[N: Node](self, node: N, offset: int) -> N:
        node.source, node.offset = self, offset
        return node


class Symbol(str):
    """A string with a source position, which survives plado's parser."""

    head = ""  # as for a list that doesn't start with a symbol
    source: Source
    offset: int


class SExpression(list):
    """A parenthesised list with a source position."""

    __slots__ = ("offset", "source")
    source: Source
    offset: int

    @property
    def head(self) -> str:
        return self[0] if self and isinstance(self[0], str) else ""


type Node = Symbol | SExpression


def make_error(node: str | SExpression, message: str) -> RrlError:
    """Return an error at the line of `node`, which must have a source position."""
    assert isinstance(node, Symbol | SExpression)
    return node.source.make_error(message, node.offset)


def make_symbol(origin: Node, text: str) -> Symbol:
    """Return a symbol at the source position of `origin`."""
    return origin.source.attach_position(Symbol(text), origin.offset)


def make_expression(origin: Node, *items: str | SExpression) -> SExpression:
    """Return a list at the source position of `origin`, as are its plain strings."""
    nodes = [make_symbol(origin, item) if type(item) is str else item for item in items]
    return origin.source.attach_position(SExpression(nodes), origin.offset)


def read_expressions(text: str, path: PathLike | None = None) -> SExpression:
    """Return the top-level nodes. For speed, the flat facts of `:init` hold plain strings."""
    source = Source(text, path)
    stack = [source.attach_position(SExpression(), 0)]
    position = 0
    while lexeme := _LEXEME.search(source.text, position):
        start, position = lexeme.span()
        if lexeme[0] == "(":
            if len(stack) > MAX_NESTING:
                raise source.make_error(f"parentheses nest more than {MAX_NESTING} deep", start)
            stack.append(source.attach_position(SExpression(), start))
            stack[-2].append(stack[-1])
        elif lexeme[0] != ")":
            stack[-1].append(source.attach_position(Symbol(lexeme[0]), start))
        elif len(stack) > 1:
            stack.pop()
        else:
            raise source.make_error("unmatched `)`", start)
        if stack[-1].head == ":init":
            while fact := _FLAT_LIST.match(source.text, position):
                symbols = SExpression(fact[2].split())
                stack[-1].append(source.attach_position(symbols, fact.start(1)))
                position = fact.end()
    if len(stack) > 1:
        # A section that contains another section is the likely site of the missing `)`.
        sections = stack[-1] if stack[-1].head == "define" else ()
        unclosed = next(filter(_contains_section, sections), stack[-1])
        raise make_error(unclosed, f"`({unclosed.head}` is never closed")
    return stack[0]


def _contains_section(node: Node) -> bool:
    children = [child for child in node if isinstance(child, SExpression)]
    return any(child.head.startswith(":") or _contains_section(child) for child in children)

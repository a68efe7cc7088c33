"""Convert S-expressions to tokens for plado's parser, and reject unsupported features by name.

Plado's tokenizer is slow, loses line numbers, and treats names such as `assign` or `problem` as
keywords in every position.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from plado.parser.tokenizer import Category, Token

from rrl.logic.errors import RrlError
from rrl.worlds.pddl import sexpressions
from rrl.worlds.pddl.sexpressions import SExpression, Symbol, make_error, make_expression

EITHER = "either "  # plado receives `(either a b)` as the single type name `either a b`
COST, REWARD = "total-cost", "reward"
NUMERAL = re.compile(r"-?(\d+/0*[1-9]\d*|(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?)", re.A)

_NAME = re.compile(r"\w[\w.-]*")
_KEYWORD_NAMES = """:types :constants :predicates :functions :derived :action :parameters
    :precondition :effect :domain :objects :goal :goal-reward :metric"""
_KEYWORDS = {name: Category[name[1:].upper().replace("-", "_")] for name in _KEYWORD_NAMES.split()}
_CONNECTIVE_NAMES = "and", "or", "not", "imply", "exists", "forall", "when", "probabilistic"
_CONNECTIVES = {name: Category[name.upper()] for name in _CONNECTIVE_NAMES} | {"=": Category.EQUAL}
_ARITHMETIC = {"+": Category.PLUS, "-": Category.MINUS, "*": Category.TIMES, "/": Category.DIVIDE}
_UPDATES = {"increase": Category.INCREASE, "decrease": Category.DECREASE}
_DIRECTIONS = {"minimize": Category.MINIMIZE, "maximize": Category.MAXIMIZE}
_HEADERS = {"domain": Category.DOMAIN_DEF, "problem": Category.PROBLEM_DEF}
_NUMERIC_CONTEXTS = {"probabilistic", ":goal-reward", ":metric", *_ARITHMETIC, *_UPDATES}
_ATOM_CONTEXTS = {*_CONNECTIVE_NAMES, ":goal", ":derived", ":predicates"}
_UNSUPPORTED = {
    ":durative-action": "durative actions",
    "oneof": "nondeterministic effects",
    ":constraints": "trajectory constraints",
    **dict.fromkeys(("<", "<=", ">", ">=", "="), "numeric fluents"),
    **dict.fromkeys(("assign", "scale-up", "scale-down"), "numeric fluents"),
    **dict.fromkeys(("preference", "is-violated"), "preferences"),
    **dict.fromkeys((":task", ":method", ":htn"), "hierarchical tasks"),
    **dict.fromkeys((":process", ":event"), "processes and events"),
}


class SymbolToken(Token):
    """Plado puts a token's `repr` in its error messages, and its `tok` in the syntax tree."""

    def __init__(self, category: Category, symbol: Symbol) -> None:
        super().__init__(category, 0, 0, symbol)

    def __repr__(self) -> str:
        return f"`{self.tok}`"


def make_unsupported_error(symbol: Symbol, feature: str = "") -> RrlError:
    feature = feature or _UNSUPPORTED.get(symbol, "")
    reason = f"rrl doesn't import {feature}" if feature else "it is not in rrl's subset of PDDL"
    return make_error(symbol, f"`{symbol[:80]}` is not supported: {reason}")


def tokenize(node: SExpression, parent_head: str = "") -> Iterator[SymbolToken]:
    node = _normalize_syntax(node)
    operator = _classify_operator(node, parent_head)
    is_numeric = operator is not None and node.head in _NUMERIC_CONTEXTS
    yield SymbolToken(Category.LBRACK, sexpressions.make_symbol(node, "("))
    for index, item in enumerate(node):
        if item.head == "either" and node[index - 1] == "-":
            yield SymbolToken(Category.NAME, _make_union_type(item))
        elif isinstance(item, SExpression):
            yield from tokenize(item, node.head)
        elif index == 0 and operator:
            yield SymbolToken(operator, item)
        elif node.head == ":metric" and item in _DIRECTIONS:
            yield SymbolToken(_DIRECTIONS[item], item)
        elif is_numeric and NUMERAL.fullmatch(item):
            yield SymbolToken(Category.CONSTANT, item)
        elif (is_numeric or _is_atom_position(node, index)) and _NAME.fullmatch(item):
            yield from tokenize(make_expression(item, item))
        else:
            yield SymbolToken(_classify_symbol(item), item)
    yield SymbolToken(Category.RBRACK, sexpressions.make_symbol(node[-1] if node else node, ")"))


def _is_atom_position(node: SExpression, index: int) -> bool:
    """Whether a name there is an atom without parentheses, which PPDDL allows for arity 0."""
    if node.head == ":action":
        return node[index - 1] in (":precondition", ":effect")
    return node.head in _ATOM_CONTEXTS and index > 0


def _normalize_syntax(node: SExpression) -> SExpression:
    """Rewrite what plado rejects: unary minus, n-ary `+` and `*`, an empty or missing effect."""
    if node.head == "-" and len(node) == 2:
        return make_expression(node, "-", "0", node[1])
    if node.head in ("+", "*") and len(node) > 3:
        middle = len(node) // 2 + 1
        halves = [make_expression(node, node[0], *half) for half in (node[1:middle], node[middle:])]
        operands = (half if len(half) > 2 else half[1] for half in halves)
        return make_expression(node, node[0], *operands)
    if node.head != ":action":
        return node
    no_op = make_expression(node, "and")
    items = [no_op if pair == (":effect", []) else pair[1] for pair in pairwise(node)]
    default_effect = () if ":effect" in node else (":effect", no_op)
    return make_expression(node, node[0], *items, *default_effect)


def _classify_operator(node: SExpression, parent_head: str) -> Category | None:
    """Return the category of the head of `node`, or None if it is a name or a variable."""
    head = node.head
    is_nested = any(isinstance(item, SExpression) and item.head != "either" for item in node)
    if head == "define" and not parent_head:
        return Category.DEFINE
    if parent_head == "define" and head in _HEADERS:
        return _HEADERS[head]
    if head.startswith(":"):
        if parent_head != "define" and head in _KEYWORDS:
            message = f"`({head}` is inside `({parent_head}`: a `)` is missing before it"
            raise make_error(node, message)
        return _classify_symbol(node[0])
    if head in _UPDATES and (is_nested or node[1:2] in ([COST], [REWARD])):
        return _UPDATES[head]
    if head in _ARITHMETIC or (head in _CONNECTIVES and not (head == "=" and is_nested)):
        return _ARITHMETIC.get(head) or _CONNECTIVES[head]
    if head and is_nested and not head.startswith("?"):
        raise make_unsupported_error(node[0], _UNSUPPORTED.get(head, "a term nested in an atom"))
    return None


def _classify_symbol(symbol: Symbol) -> Category:
    if symbol in _KEYWORDS:
        return _KEYWORDS[symbol]
    if symbol == "-":
        return Category.MINUS
    if _NAME.fullmatch(symbol.removeprefix("?")):
        return Category.VARIABLE if symbol.startswith("?") else Category.NAME
    if symbol.startswith(":") or symbol in _UNSUPPORTED:
        raise make_unsupported_error(symbol)
    raise make_error(symbol, f"{symbol[:80]!r} is not a PDDL name")


def _make_union_type(node: SExpression) -> Symbol:
    """Return the canonical type name of `(either ...)`."""
    is_name = (type(item) is Symbol and _classify_symbol(item) == Category.NAME for item in node)
    if len(node) < 2 or not all(is_name):
        raise make_error(node, "the arguments of `either` must be type names")
    members = sorted(set(node[1:]))
    name = members[0] if len(members) == 1 else EITHER + " ".join(members)
    return sexpressions.make_symbol(node, name)

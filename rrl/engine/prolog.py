"""Conversion between Prolog text and Python values."""

import sys
from collections.abc import Callable, Iterable
from typing import NamedTuple

from rrl.core.paths import PathLike
from rrl.engine.bridge import send_request
from rrl.logic.lexer import check_encoding, check_nesting
from rrl.logic.terms import Term, Value, Var, atom, parse_value, term

type Bindings = dict[str, Value]


# Replies nearly always contain terms; the cast avoids a type check on every fact.
parse_reply_term: Callable[[str], Term] = parse_value  # type: ignore[assignment]


def parse_reply_terms(row: Iterable[str]) -> tuple[Term, ...]:
    return tuple(map(parse_reply_term, row))


def format_list(items: Iterable[str]) -> str:
    return f"[{','.join(items)}]"


def quote_source(text: str, file: PathLike) -> str:
    """Quote a file's text as an atom. Deep nesting is rejected, as Prolog's reader recurses."""
    check_encoding(text, file)
    check_nesting(text, file)
    return atom(text)


def parse_bindings(rows: list[list[str]]) -> list[Bindings]:
    """Parse a query's answers, and write its captured output to standard output."""
    (output,), header, *answers = rows
    if output != "''":
        sys.stdout.write(parse_reply_term(output).name)
    names = [parse_reply_term(name).name for name in header]
    return [dict(zip(names, map(parse_value, row), strict=True)) for row in answers]


class Clause(NamedTuple):
    """One clause of a file. `head` and `body`, `true` for a fact, are in functional notation."""

    line: int
    text: str  # verbatim source
    head: Term
    body: Term


def read_clauses(text: str, file: PathLike) -> list[Clause]:
    """Parse `text` without executing it. Variables keep their names."""
    rows = send_request(f"read({atom(str(file))},{quote_source(text, file)})")
    return [
        Clause(int(line), text[int(start) : int(end)].rstrip(), parse_reply_term(head), Term(body))
        for line, start, end, head, body in rows
    ]


def read_terms(text: str, file: PathLike) -> list[tuple[int, Term]]:
    """Return each clause of `text` as a term, with its line number."""
    return [
        (line, head if body == "true" else term(":-", head, parse_value(body)))
        for line, _, head, body in read_clauses(text, file)
    ]


def is_reserved(name: str, arity: int) -> bool:
    """Whether the predicate is built into Prolog, or reserved by the domain format."""
    head = term(name, *[Var("_")] * arity)
    builtin = f"current_predicate(system:({atom(name)})/{arity})"
    return bool(run_query(f"{builtin} ; rrl_declarations:reserved({head})"))


def run_query(query: str) -> list[Bindings]:
    """Return every answer to a trusted query, run in the module `user`."""
    return parse_bindings(send_request(f"run({quote_source(query, 'query')})"))

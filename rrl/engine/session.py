"""A domain's Prolog module, and the synchronisation of its current state."""

import os
import weakref
from collections import deque
from collections.abc import Iterable
from pathlib import Path

from rrl.engine.bridge import engine_lock, send_request
from rrl.engine.prolog import format_list, parse_reply_term, parse_reply_terms, quote_source
from rrl.logic.errors import RrlError
from rrl.logic.signatures import Relation, Signature, TypeHierarchy
from rrl.logic.state import State, StaticFacts
from rrl.logic.terms import Term, atom

# The garbage collector may run during a request, so a finalizer only enqueues its module.
_unload_queue: deque[str] = deque()


def unload_on_collection(owner: object, module: str) -> None:
    """Unload `module` at the first call of this function after `owner` is garbage collected."""
    with engine_lock:
        while _unload_queue:
            send_request(f"unload({_unload_queue.popleft()})")
    weakref.finalize(owner, _unload_queue.append, module)


class Session:
    """`current_state` and `static_facts` mirror Prolog's database; None means unknown.

    A caller that sets `current_state` after a request holds `engine_lock` across both.
    """

    def __init__(self, source: str, path: Path, display_path: Path) -> None:
        """`path` is absolute. Messages name the file as `display_path`."""
        self._directory = os.path.join(path.parent, "")
        self._display_directory = os.path.join(os.path.dirname(display_path), "")
        (self.module, discount), features, *signature_rows = self._send_request(
            f"load({atom(str(path))},{quote_source(source, display_path)})"
        )
        declarations, predicates, static = map(parse_reply_terms, signature_rows)
        self.discount = float(discount)
        self.features = frozenset(features) | ({"fixed_goal"} if "wanted" in static else set())
        self.signature = _build_signature(declarations, predicates, static)
        self.current_state: State | None = None
        self.static_facts: StaticFacts | None = None
        self._interned = weakref.WeakValueDictionary[int, StaticFacts]()
        unload_on_collection(self, self.module)

    def _send_request(self, request: str) -> list[list[str]]:
        try:
            return send_request(request)
        except RrlError as error:
            raise type(error)(self._rewrite_paths(str(error))) from None

    def _rewrite_paths(self, messages: str) -> str:
        return f"\n{messages}".replace(f"\n{self._directory}", f"\n{self._display_directory}")[1:]

    def list_warnings(self) -> list[str]:
        """Return a message for each unreferenced predicate of the domain's main file."""
        (messages,) = send_request(f"warnings({self.module})")
        return [self._rewrite_paths(parse_reply_term(message).name) for message in messages]

    def load_problem(self, source: str) -> State:
        """`source` is a term `text(File, Text)`, `facts(List)` or `generated(Size, Seed)`."""
        with engine_lock:
            self.current_state = self.static_facts = None
            send = self._send_request if source.startswith("generated") else send_request
            rows = send(f"problem({self.module},{source})")
            objects, statics, fluents = (tuple(sorted(map(parse_reply_term, row))) for row in rows)
            # Static facts are interned, so that comparing states is usually an identity test.
            static_facts = StaticFacts(objects, statics)
            interned = self._interned.setdefault(hash(static_facts), static_facts)
            self.static_facts = interned if interned == static_facts else static_facts
            self.current_state = State(self.static_facts, fluents)
            return self.current_state

    def query_state(
        self, state: State, query: str, ordered: bool = False, mutates: bool = False
    ) -> list[list[str]]:
        """Make `state` current, sending only its difference where possible, and run `query`.

        With `ordered`, the order of answers is independent of earlier requests. After a query
        that `mutates` the state, the caller may set `current_state`.
        """
        if not isinstance(state, State):
            raise RrlError(f"expected a state, not {state!r}; use `domain.problem(file)`")
        with engine_lock:
            current, static_facts = self.current_state, state.static_facts
            if static_facts is not self.static_facts and static_facts != self.static_facts:
                parts = (static_facts.objects, static_facts.statics, state.fluents)
                update = f"replace({','.join(map(format_list, parts))})"
            elif current is None or ordered:
                update = f"replace({format_list(state.fluents)})"
            elif current is state:
                update = "unchanged"
            else:
                old, new = set(current.fluents), set(state.fluents)
                update = f"delta({format_list(old - new)},{format_list(new - old)})"
            self.current_state = self.static_facts = None  # unknown if the request fails
            rows = self._send_request(f"in_state({self.module},{update},{query})")
            self.current_state, self.static_facts = None if mutates else state, static_facts
            return rows

    def query_current_state(self, query: str) -> list[list[str]]:
        """Run `query` in the state that the previous, mutating query produced."""
        static_facts, self.static_facts = self.static_facts, None
        rows = self._send_request(f"in_state({self.module},unchanged,{query})")
        self.static_facts = static_facts
        return rows


def _build_signature(
    declarations: Iterable[Term], predicates: tuple[Term, ...], static: tuple[Term, ...]
) -> Signature:
    constants: dict[Term, tuple[str, ...]] = {}
    subtypes = []
    for declaration in declarations:
        member, parent_type = map(Term, declaration.args)
        if declaration.name == "constant":
            constants[member] = (*constants.get(member, ()), parent_type.name)
        else:
            subtypes.append((member.name, parent_type.name))

    def list_relations(kind: str) -> tuple[Relation, ...]:
        heads = [Term(pair.args[1]) for pair in predicates if pair.args[0] == kind]
        return tuple(Relation.declared(head, kind == "static" or head in static) for head in heads)

    return Signature(
        TypeHierarchy(tuple(subtypes), constants),
        tuple(relation.name for relation in list_relations("type")),
        *map(list_relations, ("fluent", "static", "derived", "action")),
    )

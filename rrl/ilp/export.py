"""Formatting of trees as indented text and as Prolog clauses."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from rrl.ilp.nodes import Node, NodeTest, Tree
from rrl.ilp.simplify import simplify_query
from rrl.logic import queries
from rrl.logic.clauses import format_clause
from rrl.logic.html import render_prolog
from rrl.logic.queries import ClauseWriter, Query, Relations, format_spaced
from rrl.logic.terms import Value, atom

# Writes a clause's head from the example's arguments and the leaf.
type HeadWriter = Callable[[Sequence[Value], Node], str]
type NodeFormatter = Callable[[Node], str]


class NodeContext(NamedTuple):
    """A node in TILDE's notation, where variables are shared along yes-branches."""

    node: Node
    branches: tuple[bool, ...]  # the test outcomes from the root to this node
    path_query: Query  # the literals of the ancestor tests that succeeded
    literals: Query  # the literals that this node's test adds


class LabelledNode(NamedTuple):
    branches: tuple[bool, ...]  # the test outcomes from the root to this node
    label: str
    is_leaf: bool


class LabelledTree(NamedTuple):
    """A tree as it is displayed. `nodes` are in preorder, the yes-branch first."""

    title: str
    nodes: list[LabelledNode]

    def __str__(self) -> str:
        """Return the tree in TILDE's indented layout."""
        rows = [self.title]
        for branches, label, _ in self.nodes:
            indent = "".join("|       " if yes else " " * 8 for yes in branches[:-1])
            branch = "".join("+--yes: " if yes else "+--no:  " for yes in branches[-1:])
            rows.append(indent + branch + label)
        return "\n".join(rows) + "\n"


@dataclass(frozen=True)
class LabelledForest:
    """Trees that are displayed together, such as those of a Q-function."""

    trees: list[LabelledTree]

    @property
    def leaf_count(self) -> int:
        return sum(node.is_leaf for tree in self.trees for node in tree.nodes)

    def __str__(self) -> str:
        return "\n".join(map(str, self.trees))

    def _repr_html_(self) -> str:
        return render_prolog(str(self))


def traverse_tree(tree: Tree) -> Iterator[NodeContext]:
    """Yield the nodes in preorder, the yes-branch first."""
    width, fresh_variables = len(tree.head), count(len(tree.head))
    stack: list[tuple[Node, tuple[bool, ...], Query, list[Query]]] = [(tree.root, (), (), [])]
    while stack:
        node, branches, path_query, components = stack.pop()
        if node.test is None:
            yield NodeContext(node, branches, path_query, ())
            continue
        literals, extended = _split_new_literals(node.test, components, width, fresh_variables)
        yield NodeContext(node, branches, path_query, literals)
        stack.append((node.children[1], (*branches, False), path_query, components))
        stack.append((node.children[0], (*branches, True), path_query + literals, extended))


def _split_new_literals(
    test: NodeTest, components: list[Query], width: int, fresh_variables: Iterator[int]
) -> tuple[Query, list[Query]]:
    """Return the literals that `test` adds to the path's `components`, and the new components."""
    renaming, suffix, remaining = {v: v for v in range(width)}, test.query, list(components)
    while matched := next((c for c in remaining if _has_prefix(suffix, c, renaming, width)), None):
        prefix, suffix = suffix[: len(matched)], suffix[len(matched) :]
        renaming.update(zip(*map(queries.list_variables, (prefix, matched)), strict=True))
        remaining.remove(matched)
    for variable in queries.list_variables(test.query):
        if variable not in renaming:
            renaming[variable] = next(fresh_variables)
    renamed = queries.substitute_variables(test.query, renaming.__getitem__)
    return renamed[-len(suffix) :], sorted([*remaining, renamed], key=len, reverse=True)


def _has_prefix(query: Query, component: Query, renaming: dict[int, int], width: int) -> bool:
    """Whether `query` has a variant of `component` as a proper prefix."""
    prefix = query[: len(component)]
    pairs = dict(zip(*map(queries.list_variables, (prefix, component)), strict=False))
    return (
        len(component) < len(query)
        and len(set(pairs.values())) == len(pairs)
        and all(a == b if min(a, b) < width else a not in renaming for a, b in pairs.items())
        and queries.substitute_variables(prefix, lambda v: pairs.get(v, v)) == component
    )


def format_goal(name: str, args: Sequence[Value]) -> str:
    return f"{atom(name)}({', '.join(map(format_spaced, args))})" if args else atom(name)


def format_tree_clauses(
    tree: Tree, relations: Relations, head: HeadWriter, comment: NodeFormatter | None = None
) -> str:
    """Return a clause for each leaf.

    With an example's arguments bound, the first clause that succeeds is that of its leaf.
    """
    clauses = []
    leaves = (context for context in traverse_tree(tree) if context.node.test is None)
    for node, _, path_query, _ in leaves:
        args, body = simplify_query(len(tree.head), path_query)
        writer = ClauseWriter(relations, tree.head, body, args)
        head_text = head([writer.get_term(arg) for arg in args], node)
        goals = [*map(writer.format_literal, body), *["!"] * bool(path_query)]
        ending = f"  % {comment(node)}\n" if comment else "\n"
        clauses.append(format_clause(head_text, goals) + ending)
    return "".join(clauses)


def label_tree(
    tree: Tree, relations: Relations, title: Callable[[Sequence[Value]], str], leaf: NodeFormatter
) -> LabelledTree:
    """Label each node. `title` receives the variable names of the example's arguments."""
    contexts = list(traverse_tree(tree))
    all_literals = tuple(*context.literals for context in contexts)
    args = list(range(len(tree.head)))
    writer = ClauseWriter(relations, tree.head, all_literals, args * 2)
    nodes = []
    for node, branches, _, literals in contexts:
        label = f"{', '.join(map(writer.format_literal, literals))} ?" if node.test else leaf(node)
        nodes.append(LabelledNode(branches, label, node.test is None))
    return LabelledTree(title([writer.get_term(arg) for arg in args]), nodes)


def format_tree(
    tree: Tree, relations: Relations, title: Callable[[Sequence[Value]], str], leaf: NodeFormatter
) -> str:
    """Return the tree in TILDE's indented layout."""
    return str(label_tree(tree, relations, title, leaf))

"""Rules and macros as versioned JSON. Loading a file runs no code."""

from typing import Any

import numpy as np

from rrl.core.paths import PathLike
from rrl.ilp.conditions import Condition
from rrl.ilp.nodes import Node, NodeTest, Tree
from rrl.logic.queries import Atom, Comparison, Constant, Literal, Negation
from rrl.storage.state_documents import read_document, write_document
from rrl.transfer.facts import RelationalView
from rrl.transfer.macros import Macro
from rrl.transfer.rules import Preferences
from rrl.transfer.tasks import Task

FORMAT_NAME = "rrl-rules"


def save_rules(rules: Preferences | Macro, path: PathLike) -> None:
    """Write the trees, with the variables, actions and objects of their training task."""
    chain, rules = (rules.chain, rules.rules) if isinstance(rules, Macro) else (None, rules)
    view = next(iter(rules.conditions.values())).view
    assert isinstance(view, RelationalView)
    actions = {schema: action for action, (schema, _) in view.actions.items()}
    trees = [(actions[schema], _encode_node(c.tree.root)) for schema, c in rules.conditions.items()]
    task = {"variables": view.task.variables, "action_names": view.task.actions}
    body = {"task": {**task, "objects": [*view.objects.items()]}, "chain": chain, "trees": trees}
    write_document(path, view.task_name, body, FORMAT_NAME)


def load_rules(path: PathLike) -> Preferences | Macro:
    """Return rules for their training task; `on` applies them to another task."""
    return read_document(path, None, _decode_rules, FORMAT_NAME)


def _decode_rules(document: dict[str, Any]) -> Preferences | Macro:
    names = document["task"]
    task = Task(str(document["world"]), tuple(names["variables"]), tuple(names["action_names"]))
    view, conditions = RelationalView(task, dict(names["objects"])), {}
    for action, root in document["trees"]:
        schema = view.actions[action][0]
        conditions[schema] = Condition(Tree(_decode_node(*root), schema.types), view)
    rules = Preferences(conditions, view)
    return Macro(document["chain"], rules) if document["chain"] else rules


def _encode_node(node: Node) -> list[Any]:
    if node.test is None:
        return [node.value[0]]
    test = list(map(_encode_literal, node.test.query)), *node.test[1:]
    return [node.value[0], test, *map(_encode_node, node.children)]


def _decode_node(score: float, test: Any = None, yes: Any = None, no: Any = None) -> Node:
    node = Node(np.array([float(score)]))
    if test is not None:
        literals, scope, new_count = test
        node.test = NodeTest(tuple(_decode_literal(*item) for item in literals), scope, new_count)
        node.children = _decode_node(*yes), _decode_node(*no)
    return node


def _encode_literal(literal: Literal) -> list[Any]:
    """A variable is a bare integer, and a `Constant` becomes a list of one number."""
    if isinstance(literal, Negation):
        return ["not", *map(_encode_literal, literal.query)]
    if isinstance(literal, Atom):
        return ["holds", literal.relation, *literal.args]
    return ["compare", *literal]


def _decode_literal(kind: str, *parts: Any) -> Literal:
    if kind == "not":
        return Negation(tuple(_decode_literal(*part) for part in parts))
    # Adding 0 raises TypeError for a constant that is not a number.
    args = [Constant(arg[0] + 0) if isinstance(arg, tuple) else int(arg) for arg in parts[1:]]
    return Atom(parts[0], tuple(args)) if kind == "holds" else Comparison(parts[0], *args)

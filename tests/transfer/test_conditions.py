import numpy as np
import pytest

from rrl.ilp.conditions import Condition
from rrl.ilp.facts import FactStore
from rrl.ilp.nodes import Node, NodeTest, Tree
from rrl.logic.queries import ANY, Atom, Comparison, Constant, Negation
from rrl.transfer.facts import RelationalView
from rrl.worlds.soccer import Keepaway

WIDE_ANGLE = Atom("min_angle", (1, 2)), Comparison(">=", 2, Constant(3))
QUERIES = {
    "argument": (Atom("min_angle", (0, 1)), Comparison("<", 1, Constant(2))),
    "existential": WIDE_ANGLE,
    "join": (*WIDE_ANGLE, Atom("min_dist", (1, 3)), Comparison(">=", 3, Constant(3))),
    "inequality": (*WIDE_ANGLE, Comparison("\\==", 0, 1)),
    "two values": (*WIDE_ANGLE, Atom("min_angle", (0, 3)), Comparison(">", 3, 2)),
    "no comparison": (Atom("min_angle", (1, ANY)), Comparison("==", 0, 1)),
    "unsatisfiable": (*WIDE_ANGLE, Negation((Atom("min_dist", (1, ANY)),))),
}


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_grounded_scorer_agrees_with_matching_each_state(query):
    view, store = RelationalView(Keepaway(5, 4)), FactStore()
    root = Node(np.zeros(1), test=NodeTest(query, ("teammate",), len(query)))
    root.children = Node(np.ones(1)), Node(np.zeros(1))
    tree, args = Tree(root, ("teammate",)), view.actions["pass(k3)"][1]
    states = np.random.default_rng(0).integers(5, size=(200, len(view.task.variables))).tolist()
    blocks = [store.add_block(view.facts(state)) for state in states]
    expected = tree.predict(store.build_examples([0] * len(states), blocks, [args] * len(states)))
    score_state = Condition(tree, view).compile_scorer(view, args)
    assert list(map(score_state, states)) == expected[:, 0].tolist()

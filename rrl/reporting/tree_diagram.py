"""The diagram of first-order trees: top-down if that is narrow enough, and otherwise indented."""

import textwrap
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from rrl.core.paths import PathLike
from rrl.ilp.export import LabelledForest, LabelledNode, LabelledTree, label_tree
from rrl.logic.errors import RrlError
from rrl.reporting.figures import LEAF_COLOUR, TEST_COLOUR, TextCanvas, save_figure
lazy from rrl.policies.q_tree import read_q_tree
lazy from rrl.policies.rule_policy import RulePolicy

MAX_TESTS = 150  # in one diagram
_MAX_TOP_DOWN_WIDTH = 200  # characters
_LABEL_WIDTH, _INDENTED_LABEL_WIDTH, _INDENT = 34, 100, 7
_TITLE_HEIGHT = 2.5  # lines

type _Branches = tuple[bool, ...]


class _Layout(NamedTuple):
    """A tree's size in characters and lines, and a function that draws it below a given y."""

    width: float
    height: float
    draw: Callable[[TextCanvas, float], None]


def draw_tree(model: object, path: PathLike) -> None:
    """Draw a fitted tree estimator, a learner's Q-tree (`agent.q`) or a rule policy's Q-tree.

    Only the `MAX_TESTS` tests nearest the roots are drawn; each omitted subtree is one box.
    """
    forest = _label_model(model)
    trees = _collapse_subtrees(forest.trees)
    titles = [tree.title for tree in trees]
    layouts = [_lay_out_top_down(tree) for tree in trees]
    if any(layout.width > _MAX_TOP_DOWN_WIDTH for layout in layouts):
        layouts = [_lay_out_indented(tree) for tree in trees]
    if trees != forest.trees:
        test_count = forest.leaf_count - len(trees)
        titles.insert(0, f"The top {MAX_TESTS} of {test_count:,} tests; print the tree to see all.")
        layouts.insert(0, _Layout(0, 0, lambda *_: None))
    width = max(*(layout.width for layout in layouts), *(len(title) + 2 for title in titles))
    height = sum(layout.height for layout in layouts) + _TITLE_HEIGHT * sum(map(bool, titles))
    page, top = TextCanvas(width, height, points=9), 0.0
    for title, layout in zip(titles, layouts, strict=True):
        if title:
            page.write(1, top + _TITLE_HEIGHT / 2, title, weight="bold")
            top += _TITLE_HEIGHT
        layout.draw(page, top)
        top += layout.height
    save_figure(page.figure, path)


def _label_model(model: object) -> LabelledForest:
    # Attribute patterns avoid importing scikit-learn for a Q-tree, and the reverse.
    match model:
        case LabelledForest():
            return model
        case object(label_trees=label_trees):
            return label_trees()
        case object(tree_=tree, bias_=bias, format_leaf=format_leaf):
            return LabelledForest([label_tree(tree, bias.relations, lambda _: "", format_leaf)])
        case RulePolicy():
            return read_q_tree(model)
    expected = "a fitted TreeClassifier or TreeRegressor, a Q-tree or a rule policy"
    raise RrlError(f"draw_tree needs {expected}, and this {type(model).__name__} is none of those")


def _collapse_subtrees(trees: list[LabelledTree]) -> list[LabelledTree]:
    """Retain `MAX_TESTS` tests, breadth first, and replace each other subtree by its size."""
    tests = [(i, n.branches) for i, tree in enumerate(trees) for n in tree.nodes if not n.is_leaf]
    retained = set(sorted(tests, key=lambda test: len(test[1]))[:MAX_TESTS])
    collapsed_trees = []
    for index, tree in enumerate(trees):
        nodes, hidden_leaves = list[LabelledNode](), Counter[int]()
        for node in tree.nodes:
            if not node.branches or (index, node.branches[:-1]) in retained:
                nodes.append(node)
            else:  # in preorder, the last visible node is the root of this subtree
                hidden_leaves[len(nodes) - 1] += node.is_leaf
        for row, leaf_count in hidden_leaves.items():
            nodes[row] = LabelledNode(nodes[row].branches, f"... {leaf_count:,} leaves", True)
        collapsed_trees.append(LabelledTree(tree.title, nodes))
    return collapsed_trees


def _write_node(
    page: TextCanvas, x: float, y: float, text: str, node: LabelledNode, alignment: str
) -> None:
    colour = LEAF_COLOUR if node.is_leaf else TEST_COLOUR
    page.write(x, y, text, ha=alignment, bbox={"boxstyle": "round", "fc": colour})


def _write_outcome(page: TextCanvas, x: float, y: float, branches: _Branches) -> None:
    box = {"fc": "white", "ec": "none", "pad": 1}
    page.write(x, y, "yes" if branches[-1] else "no", "grey", ha="center", bbox=box)


def _lay_out_top_down(tree: LabelledTree) -> _Layout:
    """The root is at the top, and each yes-branch on the left."""
    wrap_label = partial(textwrap.fill, width=_LABEL_WIDTH, break_long_words=False)
    texts = {
        branches: label.replace("] ", "]\n") if is_leaf else wrap_label(label)
        for branches, label, is_leaf in tree.nodes
    }
    row_height = max(text.count("\n") for text in texts.values()) + 4
    widths: dict[_Branches, float] = {}
    for branches, text in reversed(texts.items()):
        children_width = sum(widths.get((*branches, outcome), 0) for outcome in (True, False))
        widths[branches] = max(max(map(len, text.split("\n"))) + 4, children_width)

    def draw_nodes(page: TextCanvas, top: float) -> None:
        xs: dict[_Branches, float] = {(): widths[()] / 2}
        for node in tree.nodes:
            branches, y = node.branches, top + (len(node.branches) + 0.5) * row_height
            if branches:
                parent_x, offset = xs[branches[:-1]], widths[*branches[:-1], not branches[-1]] / 2
                xs[branches] = x = parent_x - offset if branches[-1] else parent_x + offset
                page.axes.plot([parent_x, x], [y - row_height, y], color="0.5", linewidth=1)
                _write_outcome(page, (parent_x + x) / 2, y - row_height / 2, branches)
            _write_node(page, xs[branches], y, texts[branches], node, "center")

    return _Layout(widths[()], (max(map(len, texts)) + 1) * row_height, draw_nodes)


def _lay_out_indented(tree: LabelledTree) -> _Layout:
    """Each node has a row, as in the printed tree."""
    wrap_label = partial(textwrap.wrap, width=_INDENTED_LABEL_WIDTH, break_long_words=False)
    lines = {node.branches: wrap_label(node.label) or [""] for node in tree.nodes}
    xs = {branches: 2 + len(branches) * _INDENT for branches in lines}
    ys, height = dict[_Branches, float](), 0.0
    for branches, rows in lines.items():
        ys[branches], height = height + (len(rows) + 1) / 2, height + len(rows) + 1

    def draw_nodes(page: TextCanvas, top: float) -> None:
        for node in tree.nodes:
            branches, x, y = node.branches, xs[node.branches], top + ys[node.branches]
            if branches:
                parent_x, parent_y = xs[branches[:-1]] + 0.5, top + ys[branches[:-1]]
                page.axes.plot([parent_x, parent_x, x], [parent_y, y, y], color="0.5", linewidth=1)
                _write_outcome(page, (parent_x + x) / 2, y, branches)
            _write_node(page, x, y, "\n".join(lines[branches]), node, "left")

    width = max(xs[branches] + len(row) + 3 for branches, rows in lines.items() for row in rows)
    return _Layout(width * 1.02, height + 1, draw_nodes)

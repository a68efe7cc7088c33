"""The diagram of a policy."""

import textwrap
from collections.abc import Sequence
from contextlib import suppress

lazy from matplotlib.patches import FancyBboxPatch

from rrl.core.paths import PathLike
from rrl.engine.prolog import Clause
from rrl.logic.errors import RrlError
from rrl.logic.lexer import list_tokens
from rrl.policies.rule_policy import RulePolicy
from rrl.reporting.figures import LEAF_COLOUR, TEST_COLOUR, TextCanvas, save_figure
lazy from rrl.ilp.export import LabelledForest
lazy from rrl.policies.q_tree import read_q_tree
lazy from rrl.reporting.tree_diagram import draw_tree

_MAX_RULES = 60


def draw_policy(policy: RulePolicy, path: PathLike) -> None:
    """Draw the rules as a decision list, or the Q-tree of a policy that is greedy on one."""
    if (forest := _find_deciding_tree(policy)) is None:
        _draw_rules(policy.rules, path)
    else:
        draw_tree(forest, path)


def _find_deciding_tree(policy: RulePolicy) -> LabelledForest | None:
    """Return the Q-tree, if the policy has one and its only rule orders the actions by `q/2`."""
    rules = policy.rules
    if len(rules) == 1 and {"order_by", "q"} <= set(list_tokens(rules[0].body)):
        with suppress(RrlError):  # another regressor defines q/2
            return read_q_tree(policy)
    return None


def _draw_rules(rules: Sequence[Clause], path: PathLike) -> None:
    """Each condition leads to its action or to the next condition."""
    if len(rules) > _MAX_RULES:
        raise RrlError(f"the policy has {len(rules)} rules; a diagram is limited to {_MAX_RULES}")
    conditions = [_wrap_body(rule.text) for rule in rules]
    actions = [str(rule.head.args[0]).replace(",", ", ") for rule in rules]
    condition_width = max(len(line) for lines in conditions for line in lines) + 2
    action_width = max(map(len, actions)) + 2
    height = sum(len(lines) + 3 for lines in conditions)
    page = TextCanvas(condition_width + action_width + 15, height, points=10)
    axes, write = page.axes, page.write

    def draw_box(x: float, y: float, width: int, lines: list[str], colour: str) -> None:
        axes.add_patch(FancyBboxPatch((x, y), width, len(lines) + 1, "round,pad=0", fc=colour))
        for number, line in enumerate(lines, 1):
            write(x + 1, y + number, line)

    def draw_arrow(start: tuple[float, float], end: tuple[float, float]) -> None:
        axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "shrinkA": 0, "shrinkB": 0})

    top = 1
    for number, (lines, action) in enumerate(zip(conditions, actions, strict=True), 1):
        middle, bottom = top + (len(lines) + 1) / 2, top + len(lines) + 1
        write(1, middle, f"{number:>2}", "grey")
        draw_box(4, top, condition_width, lines, TEST_COLOUR)
        draw_arrow((condition_width + 4, middle), (condition_width + 13, middle))
        write(condition_width + 6.5, middle - 0.6, "yes", "grey")
        draw_box(condition_width + 13, middle - 1, action_width, [action], LEAF_COLOUR)
        if number < len(rules):
            draw_arrow((8, bottom), (8, bottom + 2))
            write(9, bottom + 1, "no", "grey")
        top = bottom + 2
    save_figure(page.figure, path)


def _wrap_body(clause: str) -> list[str]:
    body = clause.partition(":-")[2].removesuffix(".").strip("\n") or "true"
    lines = textwrap.dedent(body).splitlines()
    return [part for line in lines for part in textwrap.wrap(line, 80, subsequent_indent="    ")]

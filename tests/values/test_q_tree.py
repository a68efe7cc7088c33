"""Printing, drawing and exporting the Q-tree, and following its growth."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import rrl
from rrl.cli.shell import Shell
from rrl.core.interfaces import Example
from rrl.reporting.tree_diagram import MAX_TESTS
from rrl.values.tree import TreeQ

SAMPLES = Path(__file__).parents[1] / "samples"
TRAIN_TG = ["train", "blocks/unstack", "--learner=tg", "--sizes=4", "--episodes=40", "--out=p.pl"]
GREEDY_RULES = """policy(A) :- order_by([desc(V)], q(A, V)).
q(A, V) :- legal(A), estimate(A, Found), V = Found.
"""


@pytest.fixture(scope="module")
def tg_agent(blocks_on):
    return rrl.make_learner("tg", blocks_on, lookahead=1).learn(sizes=[3, 4], episodes=40)


def predict_from_labels(tree, domain, state, action):
    """Route an action through the printed tests, by querying each path's conjunction."""
    nodes = {node.branches: node for node in tree.nodes}
    branches, goals = (), [f"{tree.title} = {action}"]
    while not nodes[branches].is_leaf:
        extended = [*goals, nodes[branches].label.removesuffix(" ?")]
        succeeds = bool(domain.query(state, ", ".join(extended), 1))
        branches, goals = (*branches, succeeds), extended if succeeds else goals
    return float(nodes[branches].label)


def test_the_saved_tree_predicts_as_the_learned_tree(tg_agent, blocks_on):
    (tree,) = rrl.read_q_tree(rrl.RulePolicy(tg_agent.policy.text)).trees
    (original,) = tg_agent.q.label_trees().trees
    leaves = [[node.label for node in t.nodes if node.is_leaf] for t in (tree, original)]
    assert leaves[0] == leaves[1] and len(leaves[0]) > 10
    for state, action, _ in tg_agent.q.get_examples():
        (expected,) = tg_agent.q.values(state, [action])
        actual = predict_from_labels(tree, blocks_on, state, action)
        assert actual == pytest.approx(expected, abs=1e-4)


def test_equalities_thresholds_and_local_variables_are_reconstructed():
    clauses = r"""expects(action(move(block, place))).
    estimate(move(_, floor), 1) :- on(Top, _), size(Top, Size), Size >= 3, !.
    estimate(move(Block, _), 2) :- on(Block, _), size(Block, Size), Size >= 2, !.
    estimate(move(_, _), 3) :- on(Top, _), size(Top, Size), Size >= 2, !.
    estimate(move(Block, _), 4) :- \+ on(Block, floor), !.
    estimate(move(Block, _), 5) :- \+ on(Block, _), !.
    estimate(move(Same, Same), 8) :- !.
    estimate(move(_, _), 6).
    estimate(wait, 7).
    """
    assert str(rrl.read_q_tree(rrl.RulePolicy(GREEDY_RULES + clauses))).splitlines() == [
        "move(Block, Place)",
        "on(Top, _), size(Top, Size), Size >= 2 ?",
        "+--yes: Place == floor, Size >= 3 ?",
        "|       +--yes: 1",
        "|       +--no:  Block == Top ?",
        "|               +--yes: 2",
        "|               +--no:  3",
        r"+--no:  \+ on(Block, floor) ?",
        "        +--yes: 4",
        r"        +--no:  \+ on(Block, _) ?",
        "                +--yes: 5",
        "                +--no:  Block == Place ?",
        "                        +--yes: 8",
        "                        +--no:  6",
        "",
        "wait",
        "7",
    ]


def test_show_prints_the_tree_of_a_version_1_policy(command):
    result = json.loads(command("show", SAMPLES / "policy_v1_learned.pl", "--tree", "--json").out)
    assert result["leaves"] == 8
    assert "\n+--yes: unsettled_along(on, Block) ?" in result["tree"]
    assert "+--no:  goal_on(Block, Place) ?" in result["tree"]


@pytest.mark.parametrize(
    ("clauses", "message"),
    [
        ("", "p.pl: the policy has no Q-tree"),
        ("estimate(_, V) :- V = 1.", "p.pl:3: the policy has no Q-tree"),
        ("estimate(go(X), 1) :- near(X).\nestimate(go(_), 0).", "p.pl:3: .* one cut"),
        ("estimate(go(X), 1) :- near(X), !.", "p.pl:3: .* unconditional"),
    ],
)
def test_show_rejects_clauses_that_are_not_a_tree(command, scratch, clauses, message):
    result = command("show", scratch("p.pl", GREEDY_RULES + clauses), "--tree")
    assert result.status == 2 and re.search(message, result.err)


def read_svg_labels(path):
    return re.findall(r"<!-- (.*?) -->", Path(path).read_text())


def test_diagrams_have_every_leaf(tg_agent, command):
    tg_agent.save("p.pl")
    rrl.draw_tree(tg_agent.q, "q.svg")
    assert command("show", "p.pl", "--out", "policy.svg").status == 0
    assert command("show", "p.pl", "--tree", "--out", "tree.svg").status == 0
    for path in ("q.svg", "policy.svg", "tree.svg"):
        assert read_svg_labels(path).count("yes") == tg_agent.q.leaf_count - 1
    with pytest.raises(rrl.RrlError, match="fitted TreeClassifier"):
        rrl.draw_tree(rrl.TreeRegressor(), "unfitted.svg")


def test_a_large_diagram_states_what_it_omits(scratch):
    clauses = [f"estimate(go(X), {n}) :- p{n // 20}(X), r{n}(X), !." for n in range(400)]
    for n in reversed(range(20)):
        clauses.insert(20 * n + 20, f"estimate(go(X), 0) :- p{n}(X), !.")
    policy = rrl.RulePolicy(GREEDY_RULES + "\n".join(clauses) + "\nestimate(go(_), 0).")
    rrl.draw_tree(policy, "large.svg")
    labels = read_svg_labels("large.svg")
    assert labels[0].startswith(f"The top {MAX_TESTS} of 420 tests")
    hidden_counts = [int(label.split()[1]) for label in labels if label.startswith("...")]
    assert sum(hidden_counts) + sum(map(str.isdecimal, labels)) == 421


@pytest.mark.parametrize(("name", "episodes"), [("tg", 60), ("relational", 15)])
def test_a_callback_observes_the_leaf_count(name, episodes):
    agent, counts = rrl.make_learner(name, rrl.load("blocks/unstack")), []

    def record_leaf_count(point):
        counts.append(str(agent.q).count("+--no:") + 1)
        assert re.search(r"leaves (\d+)", point.note)[1] == str(counts[-1])

    agent.learn(sizes=[3, 4], episodes=episodes, callback=record_leaf_count)
    assert counts[-1] > 1


def test_the_console_reports_growth_and_shows_the_tree(scratch, capsys):
    shell = Shell(rrl.load("blocks/unstack"))
    shell.execute_line(":train 3 tg")
    assert re.search(r"Q-tree: \d+ lea\w+ after \d+ episode", capsys.readouterr().err)
    shell.execute_line(":tree")
    assert capsys.readouterr().out.startswith("move(Block")
    shell.execute_line(":tree tree.svg")
    assert Path("tree.svg").exists()


@pytest.mark.parametrize("learner", ["tg", "relational"])
def test_fit_learns_from_exported_examples(command, learner):
    result = command(*TRAIN_TG, "--learner", learner, "--examples", "q.kb")
    assert result.status == 0 and "chain_of_on(" in Path("q.kb").read_text()
    fit = json.loads(command("fit", "q.kb", "--json").out)
    assert f"Wrote {fit['examples']:,} examples" in result.err
    assert fit["train_score"] < 0.25 * np.std(rrl.read_dataset("q.kb").y)


def test_exported_schemas_share_one_target(scratch):
    domain, examples = rrl.load("logistics"), []
    for seed in range(60):
        state = domain.reset(size=3, seed=seed)
        for action in domain.actions(state):
            is_occupied = bool(domain.query(state, f"box_at(_, {action.args[-1]})", 1))
            target = {"load": 2.0, "unload": 3.0}.get(action.name, float(is_occupied))
            examples.append(Example(state, action, target))
    q = TreeQ(domain, recent=1.0)
    with pytest.raises(rrl.RrlError, match="no examples"):
        q.save_examples("q.kb")
    q.update(examples)
    assert sorted(map(str, q.get_examples())) == sorted(map(str, examples))
    q.save_examples("q.kb")
    data = rrl.read_dataset("q.kb")
    assert sorted(data.y) == sorted(example.target for example in examples)
    assert data.estimator().fit(data.X, data.y).score(data.X, data.y) == pytest.approx(1)


@pytest.mark.parametrize("edited_path", ["q.kb", "q.s"])
def test_only_unedited_exports_are_replaced(tg_agent, command, edited_path):
    for _ in range(2):
        tg_agent.q.save_examples("q.kb")
    text = "% edited\n" + Path(edited_path).read_text()
    Path(edited_path).write_text(text)
    result = command(*TRAIN_TG, "--examples", "q.kb")
    assert result.status == 2 and f"{edited_path}: this file was edited" in result.err
    assert Path(edited_path).read_text() == text and not Path("p.pl").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--examples q.s", "must end in .kb"),
        ("--examples q.kb --out q.s", "would destroy"),
        ("--examples q.kb --learner rib", "needs a learner with a Q-tree"),
    ],
)
def test_the_examples_option_is_checked_before_training(command, arguments, message):
    result = command(*TRAIN_TG, *arguments.split())
    assert result.status == 2 and message in result.err and not [*Path().iterdir()]


def test_a_type_may_be_named_like_an_operator(command, scratch):
    for name in ("domain.pddl", "small-1.pddl"):
        text = (Path(__file__).parents[2] / "examples" / "library" / name).read_text()
        scratch(name, re.sub(r"\bbook\b", "xor", text))
    agent = rrl.make_learner("tg", rrl.load("domain.pddl")).learn(["small-1.pddl"], episodes=5)
    agent.q.save_examples("q.kb")
    assert "(xor)" in Path("q.s").read_text() and command("fit", "q.kb").status == 0

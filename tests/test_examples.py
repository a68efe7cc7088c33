import re
import runpy
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples" / "blocks"


def test_explore(scratch, capsys):
    runpy.run_path(EXAMPLES / "explore.py")
    out = capsys.readouterr().out
    assert "Above c: [b, a]" in out and out.count("100.0%") == 3


def test_grow_tree(command, capsys):
    runpy.run_path(EXAMPLES / "grow_tree.py")
    leaf_counts = [int(count) for count in re.findall(r"leaves (\d+):", capsys.readouterr().out)]
    assert len(leaf_counts) >= 3 and leaf_counts == sorted(leaf_counts)
    assert Path("unstack-tree.png").read_bytes().startswith(b"\x89PNG")
    assert command("fit", "unstack.kb").status == 0


def test_scale_up_and_the_demo_s_problem(command, capsys):
    runpy.run_path(EXAMPLES / "scale_up.py")
    assert capsys.readouterr().out.count("100.0%") == 3
    problems = [EXAMPLES / "tower.pl", EXAMPLES / "hundred.pl"]
    assert command("run", "blocks/on", "on.pl", *problems).status == 0

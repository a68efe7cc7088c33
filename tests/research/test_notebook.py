import shutil
from pathlib import Path

import nbformat
from nbclient import NotebookClient

import rrl

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_tour_notebook_runs_and_renders_each_output_as_html(tmp_path):
    for directory in ("notebook", "sweep"):
        shutil.copytree(EXAMPLES / directory, tmp_path / directory)
    notebook = nbformat.read(tmp_path / "notebook" / "tour.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300).execute(cwd=tmp_path / "notebook")
    outputs = [cell.outputs[-1].data["text/html"] for cell in notebook.cells if "outputs" in cell]
    (tmp_path / "outputs.html").write_text("<hr>".join(outputs))  # for visual inspection
    expected = ["fluents", "choice(move(", "+--yes", "100.0%", "+--yes", "data:image/svg+xml"]
    assert [part in html for part, html in zip(expected, outputs, strict=True)] == [True] * 6


def test_markup_in_atoms_and_comments_is_escaped(blocks_on):
    state = blocks_on.state("block('<img>'). on('<img>', floor).")
    policy = rrl.RulePolicy("policy(A) :- % <img>\n legal(A), A \\== '<img>'.")
    for html in (state._repr_html_(), policy._repr_html_()):
        assert "&lt;img&gt;" in html and "<img" not in html

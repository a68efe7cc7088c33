"""Compare rrl's trees with TILDE's, on ACE's example data sets and their settings files.

python benchmarks/ace.py DATA/ace

The data and TILDE's output are published in the GitHub repository joschout/tilde.
"""

import argparse
import re
import tempfile
from pathlib import Path

from rrl.evaluation.fitting import cross_validate, score_model
from rrl.ilp.datasets import read_dataset

# The background files are not published with the data.
MACHINES_BACKGROUND = """replaceable(gear). replaceable(wheel). replaceable(chain).
not_replaceable(engine). not_replaceable(control_unit).
"""
MUTAGENESIS_BACKGROUND = """dmuta(M, pos) :- logmutag(M, X), X > 0.
dmuta(M, neg) :- logmutag(M, X), X =< 0.
sbond(M, A, B, T) :- bond(M, A, B, T) ; bond(M, B, A, T).
equals(X, X).
"""
BACKGROUND_BY_DATASET = {
    "bongard/examples/bongard": "",
    "bongard/keys/bongard": "",
    "mach/examples/mach": MACHINES_BACKGROUND,
    "mach/keys/mach": MACHINES_BACKGROUND,
    "muta/muta": MUTAGENESIS_BACKGROUND,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data_directory = parser.parse_args().data
    print(
        "| Data | TILDE: correct, tests | rrl: correct, tests | rrl: ten-fold |\n|---|---|---|---|"
    )
    for name, rules in BACKGROUND_BY_DATASET.items():
        with tempfile.TemporaryDirectory() as temporary_directory:
            Path(temporary_directory, "rules.bg").write_text(rules)
            data = read_dataset(
                data_directory / f"{name}.kb", background=Path(temporary_directory, "rules.bg")
            )
        output = (data_directory / f"{name}.out.tilde").read_text()
        node_count, correct = re.findall(r"pruned_complexity : (\d+).*?=(\d+/\d+)", output, re.S)[0]
        model, example_count = data.estimator().fit(data.X, data.y), len(data.y)
        rrl_correct = round(score_model(model, data)["score"] * example_count)
        rrl_cell = f"{rrl_correct}/{example_count}, {model.tree_.test_count}"
        accuracy = cross_validate(model, data, 10)
        print(f"| {name} | {correct}, {node_count} | {rrl_cell} | {accuracy:.3f} |")

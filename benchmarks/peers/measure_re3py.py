"""Measure re3py, in its virtual environment: measure_re3py.py EXAMPLES counts|exists"""

import json
import sys
import tempfile
import time
from pathlib import Path

import blocks_q
from re3py.data.data_and_statistics import Dataset
from re3py.learners.core.heuristic import HeuristicVariance
from re3py.learners.tree import DecisionTree

SETTINGS = """[Relations]
q(State, Block, Block, Block, Block, numeric)
on(State, Block, Block)
above(State, Block, Block)
clear(State, Block)
same(Block, Block)
isfloor(Block)
[Aggregates]
count
[AtomTests]
on(old, old, old)
on(old, old, new)
on(old, new, old)
above(old, old, old)
above(old, old, new)
above(old, new, old)
clear(old, old)
same(old, old)
isfloor(old)
"""


def create_dataset(examples, directory):
    facts = ["isfloor(floor)"]
    facts += [f"same({name}, {name})" for name in (*blocks_q.BLOCKS, blocks_q.FLOOR)]
    targets = []
    for number, (args, example_facts, q) in enumerate(examples):
        targets.append(f"q(s{number}, {', '.join(args)}, {q})")
        facts += [
            f"{name}(s{number}, {', '.join(arguments)})" for name, *arguments in example_facts
        ]
    texts = {"q.s": SETTINGS, "facts.txt": "\n".join(facts), "targets.txt": "\n".join(targets)}
    for name, text in texts.items():
        Path(directory, name).write_text(text)
    return Dataset(*(str(Path(directory, name)) for name in texts))


def main(count, test_kind):
    train, test = blocks_q.generate_split(int(count))
    with tempfile.TemporaryDirectory() as directory:
        data = create_dataset(
            train + test, directory
        )  # a tree predicts from the facts it was fitted with
    test_targets = data.target_data[len(train) :]
    data = Dataset(
        settings=data.settings,
        descriptive_relations=data.descriptive_relations,
        target_data=data.target_data[: len(train)],
    )
    tree = DecisionTree(
        heuristic=HeuristicVariance(),
        allowed_atom_tests=data.settings.get_atom_tests_structured(),
        allowed_aggregators=data.settings.get_aggregates(),
        max_depth=12,
        java_port=None,
        only_existential=test_kind != "counts",
    )
    start_time = time.perf_counter()
    tree.fit(data)
    fit_end_time = time.perf_counter()
    predicted = tree.predict_all(test_targets)
    rate = len(test) / (time.perf_counter() - fit_end_time)
    return {
        "seconds": fit_end_time - start_time,
        "rmse": blocks_q.compute_rmse(predicted, test),
        "predicted": rate,
    }


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))

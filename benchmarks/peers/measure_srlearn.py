"""Measure srlearn, in its virtual environment: measure_srlearn.py JOB ARGUMENT..."""

import json
import sys
import time
from pathlib import Path

import blocks_q
from sklearn.metrics import roc_auc_score
from srlearn import Background, Database
from srlearn.rdn import BoostedRDNClassifier, BoostedRDNRegressor

MODES = [
    "q(+s,+b,+b,+b,+b).",
    *(f"{name}(+s,{args})." for name in ("on", "above") for args in ("+b,-b", "-b,+b")),
    "clear(+s,+b).",
    "same(+b,+b).",
    "isfloor(+b).",
]


def create_database(examples, scale):
    data = Database()
    data.facts = ["isfloor(floor)."]
    data.facts += [f"same({name},{name})." for name in (*blocks_q.BLOCKS, blocks_q.FLOOR)]
    data.pos, data.neg = [], []
    for number, (args, facts, q) in enumerate(examples):
        data.pos.append(f"regressionExample(q(s{number},{','.join(args)}),{q * scale}).")
        data.facts += [f"{name}(s{number},{','.join(arguments)})." for name, *arguments in facts]
    return data


def measure_blocks(count, solver):
    # BoostSRL stops splitting on small variances, and SRLBoost fails on predictions above 1.
    scale = 100 if solver == "BoostSRL" else 1
    train, test = blocks_q.generate_split(int(count))
    model = BoostedRDNRegressor(Background(modes=MODES), "q", 1, 1, 10, solver=solver)
    data = create_database(train, scale)
    start_time = time.perf_counter()
    model.fit(data)
    seconds = time.perf_counter() - start_time
    predicted = model.predict(create_database(test, scale))
    # Its results come with their true values, in a different order.
    rmse = float(((predicted - model.true_) ** 2).mean() ** 0.5 / scale)
    return {"seconds": seconds, "rmse": rmse}


def measure_uwcse(fold, trees, solver):
    def read_split(split):
        data = Database()
        for kind in ("facts", "pos", "neg"):
            setattr(data, kind, Path(fold, split, f"{split}_{kind}.txt").read_text().splitlines())
        return data

    modes = Path(fold).with_name("background.txt").read_text().splitlines()
    model = BoostedRDNClassifier(Background(modes=modes), "advisedby", int(trees), solver=solver)
    data = read_split("train")
    start_time = time.perf_counter()
    model.fit(data)
    seconds = time.perf_counter() - start_time
    # Its predict_proba can't read its own results under NumPy 1.23 or later.
    model._run_inference(read_split("test"))
    lines = (model.file_system.files.TEST_DIR / "results_advisedby.db").read_text().splitlines()
    labels = [not line.startswith("!") for line in lines]
    label_probabilities = [float(line.split()[-1]) for line in lines]
    probabilities = [
        p if positive else 1 - p for p, positive in zip(label_probabilities, labels, strict=True)
    ]
    return {"seconds": seconds, "auc": roc_auc_score(labels, probabilities)}


if __name__ == "__main__":
    print(
        json.dumps({"blocks": measure_blocks, "uwcse": measure_uwcse}[sys.argv[1]](*sys.argv[2:]))
    )

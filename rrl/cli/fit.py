"""Learn a first-order tree from ACE/TILDE or BoostSRL files, and print it.

For ACE, DATA is a .kb file of models or of keyed facts. For BoostSRL it is NAME_facts.txt or its
directory, which also has NAME_pos.txt and NAME_neg.txt; the settings are its modes.

example:
  rrl fit bongard.kb --settings bongard.s --folds 10 --picture tree.png
  rrl fit fold1/train --settings background.txt --test fold1/test --boost 50
"""

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any

from rrl.cli import options
from rrl.cli.output import print_message, print_result
from rrl.logic.errors import RrlError
from rrl.storage.files import check_writable, write_atomically
lazy from rrl.evaluation import fitting
lazy from rrl.ilp.datasets import read_dataset
lazy from rrl.reporting.figures import get_image_format
lazy from rrl.reporting.tree_diagram import draw_tree


def add_arguments(parser: ArgumentParser) -> None:
    add, parse_count = parser.add_argument, options.parse_positive_int
    add("data", metavar="DATA", help="the training examples")
    add("--settings", metavar="FILE", help="the target and the modes (default: DATA's .s file)")
    add("--background", metavar="FILE", help="facts and rules (default: DATA's .bg file, if any)")
    add("--target", metavar="NAME", help="the predicate to learn, if there are several")
    add("--test", metavar="DATA", help="examples to predict")
    add("--folds", type=parse_count, metavar="N", help="cross-validate as well")
    add("--boost", type=parse_count, metavar="N", help="learn a boosted ensemble of N trees")
    add("--prolog", action="store_true", help="print clauses instead of the tree")
    add("--out", metavar="FILE", help="write the clauses to a file")
    add("--picture", metavar="FILE", help="draw the tree, as .png, .svg or .pdf")
    options.add_seed(parser)
    options.add_json(parser)


def main(args: Namespace) -> None:
    if args.picture:
        get_image_format(args.picture)
        if args.boost:
            raise RrlError("--picture draws a single tree and can't be combined with --boost")
    read_data = partial(
        read_dataset, settings=args.settings, background=args.background, target=args.target
    )
    train, test = read_data(args.data), args.test and read_data(args.test, trained_on=args.data)
    for path in filter(None, (args.out, args.picture)):
        check_writable(path, train.files + (test.files if test else []))
    if train.ignored:
        print_message(f"Ignored settings: {', '.join(train.ignored)}.")
    model = train.estimator(args.boost, **({} if train.regression else {"random_state": args.seed}))
    seconds = fitting.measure_fit_time(model, train)
    for location, message in model.bias_.truncation_warnings.items():
        print_message(f"{location}: this mode was truncated: it {message}.")
    trees = model.ensemble_.trees if args.boost else [model.tree_]
    result: dict[str, Any] = {
        "task": "regression" if train.regression else "classification",
        "examples": len(train.y),
        "nodes": sum(tree.test_count for tree in trees),
        "leaves": sum(tree.leaf_count for tree in trees),
        "fit_seconds": seconds,
        "train_score": fitting.score_model(model, train)["score"],
        "predictions": [],
    }
    if test:
        test.regression = train.regression
        for key, value in fitting.score_model(model, test).items():
            result[f"test_{key}" if key in ("score", "auc") else key] = value
    if args.folds:
        score = fitting.cross_validate(model, train, args.folds, args.seed)
        result["cross_validated_score"] = score
    result |= {"tree": model.to_text(train.name), "prolog": model.to_prolog(train.name)}
    if args.out:
        write_atomically(args.out, result["prolog"])
    if args.picture:
        draw_tree(model, args.picture)
    print_result(args, _format_result(args, result), {**result, "ignored": train.ignored})


def _format_result(args: Namespace, result: dict[str, Any]) -> str:
    metric = "RMSE" if result["task"] == "regression" else "accuracy"
    lines = ["{nodes:,} tests from {examples:,} examples, in {fit_seconds:.2f} s".format(**result)]
    names = {
        "train_score": f"training {metric}",
        "cross_validated_score": f"{args.folds}-fold {metric}",
        "test_score": f"test {metric}",
        "test_auc": "test AUC-ROC",
    }
    lines += [f"{name}: {result[k]:.4g}" for k, name in names.items() if result.get(k) is not None]
    if args.test and result["test_score"] is None:
        lines += [f"predicted: {prediction}" for prediction in result["predictions"]]
    model_text, prefix = (result["prolog"], "% ") if args.prolog else (result["tree"], "")
    return model_text + "\n" + "".join(f"{prefix}{line}\n" for line in lines)

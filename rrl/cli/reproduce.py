"""Rerun a published experiment, and compare its measurements with their targets.

With no name, list the experiments. The exit status is 0 even if a claim is not met.

example:
  rrl reproduce cleaning --out results
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rrl.cli.options import add_count, add_json, add_seed
from rrl.cli.output import format_table, print_message, print_result, report_log_messages
from rrl.storage.files import check_writable
lazy from rrl.experiments.registry import EXPERIMENTS, reproduce


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("name", nargs="?", metavar="NAME", help="the experiment")
    add_seed(parser)
    add("--out", metavar="DIR", help="for the plots, raw curves and report (default: results/NAME)")
    add_count(parser, "--jobs", "processes (default: one per core)")
    add_count(parser, "--runs", "instead of the published number of runs")
    add_json(parser)


def main(args: Namespace) -> None:
    if args.name is None:
        rows = [{"name": name, "shows": summary} for name, summary in EXPERIMENTS.items()]
        print_result(args, format_table(rows), {"experiments": rows})
        return
    output_directory = Path(args.out or f"results/{args.name}")
    check_writable(output_directory / "report.json")
    with report_log_messages():
        report = reproduce(args.name, args.seed, jobs=args.jobs or -1, runs=args.runs)
    claims = []
    for claim in report.claims:
        target, verdict = f"{claim.relation} {claim.target:g}", "yes" if claim.met else "NO"
        row = {"claim": claim.name, "measured": claim.measured, "target": target, "met": verdict}
        claims.append(row)
    text = "\n\n".join(format_table(rows) for rows in (report.table, claims) if rows)
    print_result(args, text, {"name": args.name, "seed": args.seed, **report.to_json()})
    paths = report.save(output_directory)
    print_message(f"Wrote {', '.join(path.name for path in paths)} in {output_directory}")

"""Train and test each combination of domains, learners, settings and seeds, and write a report.

Repeating the command executes only the missing and failed runs. The exit status
is 1 if a run failed. A sweep file:

  domains = ["blocks/stack", { domain = "mine.pl", problems = ["small/*.pl"] }]
  learners = ["relational", "tg"]
  seeds = 5
  test_sizes = [10]

  [settings.tg]
  episodes = 300
  epsilon = [0.1, 0.3]

example:
  rrl sweep examples/sweep/stacking.toml --out results/stacking
"""

from argparse import ArgumentParser, Namespace

from rrl.cli import output
from rrl.cli.options import add_count, add_json
from rrl.logic.errors import RrlError
lazy from rrl.experiments.sweeps.sweeping import sweep


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE.toml", help="the sweep; docs/research.md lists its keys")
    add("--out", metavar="DIR", help="for the runs and reports (default: results/FILE)")
    add_count(parser, "--jobs", "local processes (default: one per core)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, as tcp://HOST:8786")
    add("--tensorboard", metavar="DIR", help="log each finished run's curve for TensorBoard")
    add_json(parser)


def main(args: Namespace) -> int:
    if args.jobs and args.scheduler:
        raise RrlError("--jobs counts local processes, so it can't be combined with --scheduler")
    options = {"scheduler": args.scheduler, "tensorboard": args.tensorboard}
    with output.report_log_messages():
        results = sweep(args.file, args.out, jobs=args.jobs or -1, **options)
    directory, total, failed = results.output_directory, len(results.records), len(results.failed)
    counts = {"finished": total - failed, "failed": failed, "skipped": results.skipped}
    data = {"out": directory, **counts, "runs": results.tables()["runs"]}
    output.print_result(args, output.format_table(results.comparison()), data)
    failures = f" {failed} of {total} runs failed." if failed else ""
    output.print_message(f"Wrote report.html and the CSV tables in {directory}.{failures}")
    return output.EXIT_UNSOLVED if failed else 0

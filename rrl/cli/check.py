"""Load and type-check a domain and its problems, run random rollouts, and report errors.

example:
  rrl check blocks/on
  rrl check my_world.pl first.pl second.pl
"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from rrl.cli import options
from rrl.cli.output import EXIT_BAD_INPUT, print_message, print_result
from rrl.evaluation.checking import check


def add_arguments(parser: ArgumentParser) -> None:
    options.add_domain(parser)
    options.add_problems(parser)
    options.add_sizes(parser, "3-5")
    options.add_seed(parser)
    options.add_json(parser)


def main(args: Namespace) -> int:
    report = check(args.domain, args.problems, sizes=args.sizes, seed=args.seed)
    for line in report.messages:
        print_message(line)
    print_result(args, report.summary, {"ok": report.ok, **asdict(report)})
    return 0 if report.ok else EXIT_BAD_INPUT

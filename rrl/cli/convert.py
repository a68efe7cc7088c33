"""Write a PDDL or PPDDL domain and its problems as Prolog, each file as DIR/<its stem>.pl.

Every command reads PDDL directly. Convert it only to inspect or edit the translation. A file that
you have edited is never overwritten.

example:
  rrl convert domain.pddl p01.pddl p02.pddl --out prolog
"""

from argparse import ArgumentParser, Namespace

from rrl.cli import options
from rrl.cli.output import print_result
lazy from rrl.worlds.pddl import convert


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("domain", metavar="DOMAIN", help="the domain file")
    options.add_problems(parser)
    parser.add_argument("--out", required=True, metavar="DIR", help="the output directory")
    options.add_json(parser)


def main(args: Namespace) -> None:
    paths = [str(path) for path in convert(args.domain, args.problems, args.out)]
    print_result(args, "\n".join(paths), {"domain": paths[0], "problems": paths[1:]})

"""Explore a domain. A line is a Prolog query on the current state; commands start with `:`.

`:help` lists the commands. Piped input works too; an error in it makes the exit status 2.

example:
  rrl console blocks/on --policy on.pl
  echo 'above(X, Y)' | rrl console blocks/on tower.pl
"""

import sys
from argparse import ArgumentParser, Namespace

from rrl.cli import options
from rrl.cli.output import EXIT_BAD_INPUT, print_message
from rrl.cli.shell import Shell
from rrl.logic.errors import RrlError
from rrl.worlds.domain import require_domain
from rrl.worlds.loading import load
lazy from rrl.cli.prompt import run_interactive


def add_arguments(parser: ArgumentParser) -> None:
    options.add_domain(parser)
    parser.add_argument("start", nargs="?", metavar="PROBLEM", help="default: a generated problem")
    parser.add_argument("--problem", metavar="FILE", help="the same as PROBLEM")
    parser.add_argument("--policy", metavar="FILE", help="a rule policy to run and query")
    parser.add_argument("--skills", metavar="DIR", help="the directory that :skills lists")
    options.add_seed(parser)


def main(args: Namespace) -> int:
    if args.start and args.problem:
        raise RrlError("give PROBLEM or --problem, not both; a policy goes after --policy")
    domain = require_domain(load(args.domain), "rrl console")
    shell = Shell(domain, args.start or args.problem, args.skills, args.seed)
    if args.policy is not None:
        shell.do_load(args.policy)
    if sys.stdin.isatty():
        run_interactive(shell)
        return 0
    exit_status = 0
    for line_number, line in enumerate(sys.stdin.buffer, 1):
        try:
            shell.execute_line(line.decode("utf-8-sig", errors="replace"))
        except RrlError as error:
            print_message(f"<stdin>:{line_number}: {error}")
            exit_status = EXIT_BAD_INPUT
        sys.stdout.flush()
        if shell.is_finished:
            break
    return exit_status

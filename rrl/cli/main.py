"""The `rrl` command. Each subcommand is the module of its name, imported only when it runs.

Such a module has a docstring, which is its help and ends in an example, `add_arguments(parser)`,
and `main(args)`, which returns the exit status or None for 0.
"""

import gc
import sys
import time
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from difflib import get_close_matches
from functools import partial
from importlib import import_module

from rrl import __version__
from rrl.cli.output import EXIT_BAD_INPUT, EXIT_INTERRUPTED, print_message
from rrl.cli.streams import guard_streams
from rrl.logic.errors import RrlError

COMMANDS = {
    "train": "learn a policy from reward",
    "run": "run a policy on problem files, and print the plans",
    "eval": "measure a policy, against the exact optimum where that is computable",
    "show": "print or draw a policy's rules",
    "check": "load and test a domain, and report its errors",
    "console": "query states, take actions, and explain a policy's choices",
    "convert": "write a PDDL domain and its problems as Prolog",
    "fit": "learn a first-order tree from ACE/TILDE or BoostSRL files",
    "skills": "extract, list and show reusable skills",
    "sweep": "run a grid of domains, learners, hyperparameters and seeds",
    "reproduce": "rerun a published experiment",
}

_DESCRIPTION = "Learn readable rules from reward, in worlds written in Prolog or PDDL."
_EPILOG = """
example:
  rrl train blocks/on --out on.pl
  rrl eval blocks/on on.pl --sizes 100

`rrl COMMAND --help` describes a command. Exit status: 0 success, 1 a problem was unsolved,
2 bad input or a write error, 130 interrupted."""


def _run_command(arguments: Sequence[str]) -> int:
    start_time = time.monotonic()
    create_parser = partial(
        ArgumentParser, formatter_class=RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser = create_parser("rrl", description=_DESCRIPTION)
    command_list = "".join(f"  {name:<10} {summary}\n" for name, summary in COMMANDS.items())
    parser.epilog = f"commands:\n{command_list}{_EPILOG}"
    parser.add_argument("--version", action="version", version=f"rrl {__version__}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="listed below")
    if not arguments or arguments[0] == "help":
        arguments = [*arguments[1:2], "--help"]
    if arguments[0] not in COMMANDS and (matches := get_close_matches(arguments[0], COMMANDS, 1)):
        parser.error(f"there is no command {arguments[0]}; did you mean {matches[0]}?")
    name = parser.parse_args(arguments[:1]).command

    command = import_module(f"rrl.cli.{name}")
    parser = create_parser(f"rrl {name}", description=command.__doc__)
    parser.set_defaults(start_time=start_time)
    command.add_arguments(parser)
    # Problem files may follow options, which argparse allows only without nested commands.
    parse = parser.parse_args if parser._subparsers else parser.parse_intermixed_args
    return command.main(parse(arguments[1:])) or 0


def _run_reporting_errors(arguments: Sequence[str]) -> int:
    try:
        return _run_command(arguments)
    except SystemExit as exit_request:  # raised by argparse after help or a usage message
        return int(exit_request.code or 0)
    except RrlError as error:
        print_message(str(error))
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        print_message("Interrupted.")
        return EXIT_INTERRUPTED


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    with guard_streams() as write_errors:
        exit_status = _run_reporting_errors(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
        sys.stderr.flush()
        if write_errors:
            print_message(write_errors[0])
    if arguments is None:
        gc.freeze()  # skip the slow garbage collection at interpreter exit
    return EXIT_BAD_INPUT if write_errors else exit_status

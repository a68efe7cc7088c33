"""Arguments that several commands share, and the parsers of their values."""

import math
import os
from argparse import ArgumentParser, ArgumentTypeError
from contextlib import suppress

from rrl.worlds.problems import parse_sizes


def add_domain(parser: ArgumentParser) -> None:
    help_text = "a built-in name such as blocks/on, or a .pl or .pddl file"
    parser.add_argument("domain", metavar="DOMAIN", help=help_text)


def add_problems(parser: ArgumentParser) -> None:
    help_text = "problem files"
    parser.add_argument("problems", type=_check_path, metavar="PROBLEM", nargs="*", help=help_text)


def add_sizes(parser: ArgumentParser, default: str = "") -> None:
    suffix = f" (default, with no problem file: {default})" if default else ""
    help_text = f"of problems to generate, such as 50, 3-6 or 10,50,200{suffix}"
    parser.add_argument("--sizes", type=_parse_sizes, help=help_text)


def add_count(parser: ArgumentParser, flag: str, help_text: str) -> None:
    """Add an option that takes a positive integer, and defaults to None."""
    parser.add_argument(flag, type=parse_positive_int, metavar="N", help=help_text)


def add_seed(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=parse_int, default=0, metavar="N", help="default: 0")


def add_time_limit(parser: ArgumentParser, scope: str) -> None:
    help_text = f"seconds for {scope}"
    parser.add_argument("--time-limit", type=parse_seconds, metavar="S", help=help_text)


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def _check_path(text: str) -> str:
    if text.rstrip(",").isdecimal() and not os.path.exists(text):
        raise ArgumentTypeError(f"{text} is not a file; write sizes without spaces: --sizes 3,5")
    return text


def parse_int(text: str, minimum: int = 0) -> int:
    if not text.isdecimal() or int(text) < minimum:
        raise ArgumentTypeError(f"expected an integer of at least {minimum}, not {text!r}")
    return int(text)


def parse_positive_int(text: str) -> int:
    return parse_int(text, minimum=1)


def parse_seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise ArgumentTypeError(f"expected a number of seconds above 0, not {text!r}")


def parse_fraction(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise ArgumentTypeError(f"expected a fraction from 0 to 1, not {text!r}")


def _parse_sizes(text: str) -> list[int]:
    try:
        return parse_sizes(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None

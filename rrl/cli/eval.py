"""Measure a policy's success rate, steps, cost and return, on problem files or generated problems.

Unsolved episodes are counted by outcome: failed, cycle, stuck, horizon or timeout. Small problems
are also solved exactly: `steps/optimal` and `cost/optimal` are 1 at best, and `optimality` is 0 for
the random policy and 1 for the optimal one. The exit status is 1 if an episode was unsolved.

example:
  rrl eval blocks/on on.pl --sizes 5,50,200 --episodes 20
"""

import sys
from argparse import ArgumentParser, Namespace

from rrl.cli import options, policies
from rrl.cli.output import EXIT_UNSOLVED, format_count, print_message, print_result
from rrl.evaluation.evaluating import DEFAULT_EPISODES, evaluate
from rrl.worlds.loading import load
lazy from rrl.cli.terminal import render_table


def add_arguments(parser: ArgumentParser) -> None:
    options.add_domain(parser)
    policies.add_policy(parser)
    options.add_problems(parser)
    options.add_sizes(parser, "5,10")
    help_text = f"for each size or file (default: {DEFAULT_EPISODES}; 1 for a deterministic file)"
    options.add_count(parser, "--episodes", help_text)
    help_text = "solve exactly every problem of up to N states (default: a few seconds' work)"
    parser.add_argument("--max-states", type=options.parse_int, metavar="N", help=help_text)
    help_text = "write each unsolved problem as a problem file in this directory"
    parser.add_argument("--save-failures", metavar="DIR", help=help_text)
    policies.add_rollout_options(parser)


def main(args: Namespace) -> int:
    world = load(args.domain)
    result = evaluate(
        policies.open_policy(args.policy, world),
        world,
        args.problems,
        sizes=args.sizes,
        episodes=args.episodes,
        seed=args.seed,
        loop_guard=args.loop_guard,
        time_limit=args.time_limit,
        max_states=args.max_states,
        horizon=args.horizon,
        save_failures=args.save_failures,
        callback=lambda row: print_message(f"{row.name}: done"),
    )
    table = render_table(result.format_cells()) if sys.stdout.isatty() else str(result)
    print_result(args, table, result.as_dict())
    if result.failure_files:
        file_count = format_count(len(result.failure_files), "unsolved problem")
        print_message(f"Saved {file_count} in {args.save_failures}.")
    return EXIT_UNSOLVED if result.unsolved else 0

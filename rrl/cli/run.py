"""Run a policy on each problem, and print the actions, one a line.

One failure doesn't stop the rest. The exit status is 1 if a problem was unsolved. With --out,
an earlier plan for one of these problems is removed unless this run replaces it.

example:
  rrl run blocks/on on.pl tower.pl other.pl --out plans
"""

import time
from argparse import ArgumentParser, Namespace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from rrl.cli import options, policies
from rrl.cli.output import EXIT_BAD_INPUT, EXIT_UNSOLVED, format_count, print_message, print_result
from rrl.cli.plans import PlanDirectory
from rrl.core.interfaces import Policy
from rrl.evaluation.costs import compute_plan_cost
from rrl.evaluation.solving import OUTCOME_DESCRIPTIONS, is_completed, solve
from rrl.logic.errors import RrlError
from rrl.logic.state import State
from rrl.worlds.domain import Domain
from rrl.worlds.loading import load


def add_arguments(parser: ArgumentParser) -> None:
    options.add_domain(parser)
    policies.add_policy(parser)
    options.add_problems(parser)
    out_help = "write DIR/<problem stem>.plan for each solved problem, instead of printing"
    parser.add_argument("--out", metavar="DIR", help=out_help)
    policies.add_rollout_options(parser)


def main(args: Namespace) -> int:
    with PlanDirectory(args.out, [args.domain, args.policy, *args.problems]) as plans:
        problems: dict[str, State | str] = {path: path for path in args.problems}
        plans.reserve_paths(problems)
        domain_stem = Path(args.domain).stem
        try:
            domain = load(args.domain)
        except RrlError, KeyboardInterrupt:
            if not problems:  # the number of problems in the domain's file is unknown
                names = (f"{domain_stem}-{number}" for number in count(1))
                plans.reserve_paths(takewhile(plans.has_plan, names))
            raise
        if not isinstance(domain, Domain):
            raise RrlError(f"{args.domain} has no problem files to run; use `rrl eval`")
        if not problems:
            states = enumerate(domain.get_default_problems(), 1)
            problems = {f"{domain_stem}-{number}": state for number, state in states}
            plans.reserve_paths(problems)
        policy = policies.open_policy(args.policy, domain)
        if not problems:
            raise RrlError("no PROBLEM file was given; `rrl eval` can generate problems")
        return _solve_problems(policy, domain, problems, plans, args)


def _solve_problems(
    policy: Policy,
    domain: Domain,
    problems: dict[str, State | str],
    plans: PlanDirectory,
    args: Namespace,
) -> int:
    results = []
    for name, problem in problems.items():
        if len(problems) > 1 and not args.out and not args.json:
            print(f"{';' if hasattr(domain, 'read_plan') else '%'} {name}")
        try:
            result = _solve_problem(policy, domain, name, problem, plans, args)
        except RrlError as error:
            print_message(str(error) if str(error).startswith(name) else f"{name}: {error}")
            result = {"solved": False, "ending": "error", "error": str(error)}
        results.append({"problem": name, **result})
    solved_count = sum(result["solved"] for result in results)
    if len(results) > 1:
        print_message(f"Solved {solved_count} of {len(results)}.")
    print_result(args, "", {"solved": solved_count, "problems": results})
    if any("error" in result for result in results):
        return EXIT_BAD_INPUT
    return 0 if solved_count == len(results) else EXIT_UNSOLVED


def _solve_problem(
    policy: Policy,
    domain: Domain,
    name: str,
    problem: State | str,
    plans: PlanDirectory,
    args: Namespace,
) -> dict[str, Any]:
    start_time = time.monotonic()
    state = problem if isinstance(problem, State) else domain.problem(problem)
    timeout = args.time_limit and max(1e-3, args.time_limit - (time.monotonic() - start_time))
    limits = {"time_limit": timeout, "horizon": args.horizon}
    trajectory = solve(policy, domain, state, seed=args.seed, loop_guard=args.loop_guard, **limits)
    solved, steps = is_completed(trajectory, domain), len(trajectory.actions)
    lines = [domain.format_action(action) for action in trajectory.actions]
    plan = "".join(f"{line}\n" for line in lines)
    if args.out and solved:
        plans.write_plan(name, plan)
    elif not args.out and not args.json:
        print(plan, end="", flush=True)
    cost = compute_plan_cost(trajectory, domain, state)
    prefix = "" if solved else "not solved: "
    suffix = f", at a cost of {cost:,.12g}" if cost else ""
    outcome = OUTCOME_DESCRIPTIONS[trajectory.ending]
    print_message(f"{name}: {prefix}{outcome} after {format_count(steps, 'step')}{suffix}")
    return {
        "solved": solved,
        "ending": trajectory.ending,
        "steps": steps,
        "return": sum(trajectory.rewards),
        "cost": cost,
        "seconds": time.monotonic() - start_time,
        "actions": lines,
    }

"""Train on each domain of the IPC 2023 learning track, solve its problems, and print the table.

DATA holds DOMAIN/domain.pddl, DOMAIN/training/*.pddl, DOMAIN/testing/*.pddl and
best-known-costs.json; docs/pddl.md says where they are published. Each result is stored when
complete, so the command resumes after an interruption. To repeat a domain, delete its results.

stages:
  train     `rrl train` on a domain's training problems
  run       `rrl run` on each problem, in a separate process
  validate  unified-planning checks the plans, smallest first, until one takes --check-limit; of the
            rest it checks --sample, evenly spaced, within --sample-limit each
  replay    the published reference plans are executed in the imported domains

example:
  python benchmarks/ipc.py ipc2023 --domains ferry spanner --jobs 2
  python benchmarks/ipc.py ipc2023 --stages validate --validator peers/bin/python
"""

import json
import shutil
import sys
from argparse import Namespace

from harness import RRL, BenchmarkRunner, create_parser, hash_file, run_main
from ipc_checks import replay_reference_plans, validate_plans
from ipc_suite import GUARDED, UNGUARDED, Attempt, find_suites, list_attempts
from ipc_table import format_results

from rrl.cli import options
from rrl.cli.output import print_message
from rrl.storage.files import write_atomically

STAGES = ("train", "run", "validate", "replay")
MODES = {"on": [GUARDED], "off": [UNGUARDED], "both": [GUARDED, UNGUARDED]}


def parse_arguments() -> Namespace:
    parser = create_parser(__doc__, "results/ipc")
    add, parse_seconds = parser.add_argument, options.parse_seconds
    stages_help = "default: train run; with none, only the table is printed"
    add(
        "--stages", nargs="*", choices=STAGES, default=STAGES[:2], metavar="STAGE", help=stages_help
    )
    add("--domains", nargs="+", metavar="NAME", help="default: all")
    add("--problems", default="*", metavar="GLOB", help="score only these, such as 'easy-*'")
    add("--guard", choices=MODES, default="both", help="the loop guard (default: both)")
    set_aside_help = "hold out every Nth training problem, and test on those"
    add("--set-aside", type=options.parse_positive_int, metavar="N", help=set_aside_help)
    add("--validator", default=sys.executable, metavar="PYTHON", help="with unified-planning")
    add("--check-limit", type=parse_seconds, default=20, metavar="S", help="default: 20")
    add("--sample", type=options.parse_int, default=1, metavar="N", help="per domain (default: 1)")
    add("--sample-limit", type=parse_seconds, default=300, metavar="S", help="default: 300")
    args = parser.parse_args()
    if args.set_aside == 1:
        parser.error("--set-aside 1 would leave nothing to train on")
    if not shutil.which(args.validator):
        parser.error(f"--validator: can't run {args.validator}")
    return args


def run_attempt(attempt: Attempt) -> None:
    """Solved means that the whole process wrote a plan and ended within the time limit."""
    runner, suite = attempt.runner, attempt.suite
    if attempt.result or not runner.load_training_record(suite.name):
        return
    policy, limit = runner.get_policy_path(suite.name), runner.args.time_limit
    attempt.plan.unlink(missing_ok=True)
    command_line = [
        *RRL,
        "run",
        suite.domain,
        policy,
        attempt.problem,
        "--out",
        attempt.plan.parent,
    ]
    command_line += [
        "--json",
        "--time-limit",
        limit,
        *["--no-loop-guard"] * (attempt.mode == UNGUARDED),
    ]
    record, stdout = runner.run_command(command_line, limit)
    outcome = {"ending": "crashed", "steps": 0}
    if record["seconds"] >= limit:
        outcome["ending"] = "time"
    elif stdout:
        outcome |= json.loads(stdout)["problems"][0]
    ending, steps = outcome["ending"], outcome["steps"]
    record |= {"solved": ending == "goal", "ending": ending, "steps": steps}
    runner.save_record(attempt.name, record | {"policy": hash_file(policy)})
    print_message(f"{attempt.name}: {ending} after {steps} steps and {record['seconds']:.1f} s")


def main() -> int:
    args = parse_arguments()
    suites = find_suites(args)
    is_replay_valid = "replay" not in args.stages or replay_reference_plans(suites)
    if set(args.stages) == {"replay"}:
        return int(not is_replay_valid)
    runner = BenchmarkRunner(args, "set_aside")
    if "train" in args.stages:
        runner.run_parallel(
            lambda suite: runner.train(suite.name, suite.domain, suite.training), suites
        )
    for mode in MODES[args.guard] if "run" in args.stages else ():
        runner.run_parallel(
            run_attempt,
            [attempt for suite in suites for attempt in list_attempts(runner, suite, mode)],
        )
    if "validate" in args.stages:
        runner.run_parallel(lambda suite: validate_plans(runner, suite), suites)
    text = format_results(runner, suites)
    write_atomically(args.results / "table.md", text)
    print(text, end="")
    return int(
        not is_replay_valid or not all(runner.load_training_record(suite.name) for suite in suites)
    )


if __name__ == "__main__":
    run_main(main)

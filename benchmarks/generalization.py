"""Run `rrl train` with its defaults for several seeds, and test each policy on larger problems.

Every figure is the worst over the seeds. The loop guard is off.

example:
  python benchmarks/generalization.py --seeds 10 --jobs 2
"""

import json
import sys
from functools import cache
from pathlib import Path
from statistics import fmean

from blocks_optimum import OPTIMAL_STEP_COUNTERS
from harness import (
    RRL,
    BenchmarkRunner,
    Record,
    create_parser,
    format_markdown_table,
    hash_file,
    run_main,
)

import rrl
from rrl.cli import options
from rrl.core.exploration import Uniform

PROBLEMS_PER_SIZE = 20
TEST_SEED = 10**9  # training draws 62-bit seeds, so these problems are held out

# For each domain: training sizes, sizes where the optimum is known, and test sizes.
TASKS = {
    "blocks/stack": ("3-7", [10, 50, 200], [10, 50, 200]),
    "blocks/unstack": ("3-7", [10, 50, 200], [10, 50, 200]),
    "blocks/on": ("3-7", [10, 50, 200], [10, 50, 200]),
    "blocks/arrange": ("3-10", [7], [20, 200]),
    "blocks/slippery": ("3-7", [4, 5], [70]),
    "logistics": ("3-7", [2, 3], [70]),
    "network": ("3-7", [4, 5], [70]),
    str(Path(__file__).with_name("couriers.pl")): ("3-7", [3], [70]),
}
load_domain = cache(rrl.load)


def solve_problems(policy: rrl.RulePolicy, name: str, size: int, count: int) -> list:
    problems = [load_domain(name).reset(size, TEST_SEED + number) for number in range(count)]
    return [
        (problem, rrl.solve(policy, load_domain(name), problem, loop_guard=False, time_limit=60))
        for problem in problems
    ]


@cache
def estimate_random_return(name: str, size: int) -> float:
    return rrl.evaluate(
        Uniform(), load_domain(name), sizes=[size], episodes=5, max_states=0
    ).mean_return


def score_policy(name: str, path: Path) -> Record:
    (_, exact_sizes, test_sizes), domain = TASKS[name], load_domain(name)
    policy, scores = rrl.RulePolicy.load(path, domain), {}
    count_optimal_steps = OPTIMAL_STEP_COUNTERS.get(name)
    rollouts = {
        size: solve_problems(policy, name, size, PROBLEMS_PER_SIZE if domain.has_goal else 5)
        for size in test_sizes
    }
    trajectories = [trajectory for pairs in rollouts.values() for _, trajectory in pairs]
    if domain.has_goal:
        scores["solved"] = fmean(trajectory.ending == "goal" for trajectory in trajectories)
    else:
        mean_return = fmean(sum(trajectory.rewards) for trajectory in trajectories)
        scores["over random"] = mean_return / estimate_random_return(name, test_sizes[0])
    if count_optimal_steps:
        pairs = [
            pair
            for size in exact_sizes
            for pair in rollouts.get(size) or solve_problems(policy, name, size, 200)
        ]
        steps = sum(len(trajectory.actions) for _, trajectory in pairs)
        scores["steps / optimal"] = steps / sum(
            count_optimal_steps(problem) for problem, _ in pairs
        )
    else:
        evaluation = rrl.evaluate(
            policy, domain, sizes=exact_sizes, episodes=5, seed=TEST_SEED, max_states=9999
        )
        scores["optimality"] = evaluation.optimality
    return scores


def main() -> int:
    parser = create_parser(__doc__, "results/generalization", data=False)
    parser.add_argument("--seeds", type=options.parse_positive_int, default=10, metavar="N")
    parser.add_argument("--domains", nargs="+", default=list(TASKS), choices=TASKS, metavar="NAME")
    args = parser.parse_args()
    runner = BenchmarkRunner(args)
    runs = {
        (name, seed): f"{Path(name).stem}/{seed}"
        for name in args.domains
        for seed in range(args.seed, args.seed + args.seeds)
    }

    def train_policy(run: tuple[str, int]) -> None:
        (name, seed), run_name = run, runs[run]
        if not runner.load_training_record(run_name):
            command_line = [
                *RRL,
                "train",
                name,
                "--sizes",
                TASKS[name][0],
                "--seed",
                seed,
                "--json",
            ]
            usage, stdout = runner.run_command(
                [*command_line, "--out", runner.get_policy_path(run_name)], args.train_limit
            )
            if usage["status"]:
                raise rrl.RrlError(f"training failed on {name} with seed {seed}:\n{usage['log']}")
            policy_fields = {
                "rules": len(json.loads(stdout)["rules"]),
                "policy": hash_file(runner.get_policy_path(run_name)),
            }
            runner.save_record(f"{run_name}/training", usage | policy_fields)

    runner.run_parallel(train_policy, runs)
    results: dict[str, list[Record]] = {}
    for (name, _), run_name in runs.items():
        record = runner.load_training_record(run_name) or {}
        if "scores" not in record:
            record = runner.save_record(
                f"{run_name}/training",
                record | {"scores": score_policy(name, runner.get_policy_path(run_name))},
            )
        results.setdefault(name, []).append(record | record["scores"])
    columns = {"seconds": (max, ".1f"), "megabytes": (max, "d"), "rules": (max, "d")}
    columns |= {"solved": (min, ".0%"), "steps / optimal": (max, ".3f")}
    columns |= {"optimality": (min, ".3f"), "over random": (min, ".2f")}
    rows = [
        [Path(name).stem]
        + [
            format(select_worst(record[key] for record in records), format_spec)
            if key in records[0]
            else ""
            for key, (select_worst, format_spec) in columns.items()
        ]
        for name, records in results.items()
    ]
    sys.stdout.write(format_markdown_table(["domain", *columns], rows))
    startup_seconds = [runner.run_command([*RRL, "--help"], 10)[0]["seconds"] for _ in range(10)]
    print(f"\n`rrl --help`: {max(startup_seconds):.2f} s")
    return 0


if __name__ == "__main__":
    run_main(main)

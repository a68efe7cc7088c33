"""Train on the smallest problems of two PPDDL domains, and test the policy on the largest.

In three small domains, the learned policy's goal probability is compared with value iteration's.
DATA holds triangle-tireworld/, blocksworld/ and small/; docs/pddl.md says where they are published.
Each result is stored when complete, so the same command resumes after an interruption.

example:
  python benchmarks/ppddl.py ppddl --jobs 2
"""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from harness import RRL, BenchmarkRunner, create_parser, format_markdown_table, hash_file, run_main

import rrl
from rrl.agents.planning import enumerate_model, policy_values, value_iteration
from rrl.cli import options
from rrl.cli.output import print_message
from rrl.storage.files import read_text, write_atomically

# For each domain, the problems to train on and those to test on.
LARGE_DOMAINS = {
    "triangle-tireworld": ("p0[1-3].pddl", "p10.pddl"),
    "blocksworld": ("*-n5.pddl", "*-n18.pddl"),
}
_START_SECONDS = 30


class Task(NamedTuple):
    name: str
    domain: Path
    training: list[Path]  # empty if the domain's file contains its only problem
    test_problems: list[Path]


def find_tasks(data: Path, output_directory: Path) -> list[Task]:
    tasks = [
        Task(
            name,
            data / name / "domain.pddl",
            *(
                [
                    request_goal_probability(path, output_directory)
                    for path in sorted((data / name).glob(pattern))
                ]
                for pattern in globs
            ),
        )
        for name, globs in LARGE_DOMAINS.items()
        if (data / name).is_dir()
    ]
    return tasks + [Task(path.stem, path, [], []) for path in sorted(data.glob("small/*.pddl"))]


def evaluate_problem(runner: BenchmarkRunner, task: Task, problem: Path) -> None:
    args, policy, name = (
        runner.args,
        runner.get_policy_path(task.name),
        f"{task.name}/{problem.stem}",
    )
    if runner.load_record(name, policy=hash_file(policy)) or not runner.load_training_record(
        task.name
    ):
        return
    command_line = [*RRL, "eval", task.domain, policy, problem, "--json", "--max-states", 0]
    command_line += ["--episodes", args.runs, "--time-limit", args.time_limit, "--seed", args.seed]
    record, stdout = runner.run_command(command_line, args.runs * args.time_limit + _START_SECONDS)
    if not stdout:
        print_message(f"{name}: `rrl eval` failed with status {record['status']}\n{record['log']}")
        return
    result = json.loads(stdout)
    record |= {"reached": args.runs - result["unsolved"], "steps": result["mean_steps"]}
    runner.save_record(name, record | {"policy": hash_file(policy)})
    print_message(f"{name}: {record['reached']} of {args.runs} runs reach the goal")


def format_large_row(runner: BenchmarkRunner, task: Task, problem: Path) -> list[object]:
    name, training = f"{task.name}/{problem.stem}", runner.load_training_record(task.name)
    result = runner.load_record(name, policy=hash_file(runner.get_policy_path(task.name)))
    if not result or not training:
        return [name, *"----"]
    reached = f"{result['reached']}/{runner.args.runs}"
    return [
        name,
        reached,
        f"{result['steps']:.1f}",
        training["rules"],
        f"{training['seconds']:.0f}",
    ]


def format_small_row(runner: BenchmarkRunner, task: Task) -> list[object]:
    """The goal's probability from the initial state, with no horizon, computed exactly."""
    if not runner.load_training_record(task.name):
        return [task.name, *"---"]
    domain = rrl.load(task.domain)
    mdp = enumerate_model(domain, domain.get_default_problems())
    mdp = replace(mdp.with_discount(1.0), rewards=mdp.successes)
    learned = policy_values(mdp, rrl.load_policy(runner.get_policy_path(task.name), domain))[0]
    optimal = value_iteration(mdp).values[0]
    matches = math.isclose(learned, optimal, rel_tol=1e-6)
    return [task.name, f"{learned:.6f}", f"{optimal:.6f}", "yes" if matches else "no"]


def request_goal_probability(problem: Path, output_directory: Path) -> Path:
    """Copy `problem` with the metric that is scored. Its own may pay less than the goal costs."""
    path = output_directory / problem.parent.name / problem.name
    write_atomically(
        path, read_text(problem).replace("maximize (reward)", "maximize (goal-achieved)")
    )
    return path


def main() -> int:
    parser = create_parser(__doc__, "results/ppddl")
    parser.add_argument("--domains", nargs="+", metavar="NAME", help="default: all")
    parser.add_argument(
        "--runs", type=options.parse_positive_int, default=30, metavar="N", help="default: 30"
    )
    args = parser.parse_args()
    tasks_by_name = {task.name: task for task in find_tasks(args.data, args.results / "problems")}
    if not tasks_by_name or set(args.domains or ()) - tasks_by_name.keys():
        raise rrl.RrlError(
            f"--domains must be among: {', '.join(tasks_by_name) or 'none'}", args.data
        )
    tasks = [tasks_by_name[name] for name in args.domains or tasks_by_name]
    runner = BenchmarkRunner(args, "runs")
    runner.run_parallel(lambda task: runner.train(task.name, task.domain, task.training), tasks)
    evaluations = [(task, problem) for task in tasks for problem in task.test_problems]
    runner.run_parallel(lambda pair: evaluate_problem(runner, *pair), evaluations)
    large_rows = [format_large_row(runner, *pair) for pair in evaluations]
    small_rows = [format_small_row(runner, task) for task in tasks if not task.training]
    text = format_markdown_table(
        ["problem", "reach the goal", "mean steps", "rules", "training s"], large_rows
    )
    text += "\n" + format_markdown_table(
        ["problem", "learned policy", "value iteration", "equal"], small_rows
    )
    write_atomically(args.results / "table.md", text)
    print(text, end="")
    return int(not all(runner.load_training_record(task.name) for task in tasks))


if __name__ == "__main__":
    run_main(main)

"""Time and memory of each command, on a small input and on one of ten times the usual size.

python -m benchmarks.commands               prints a Markdown table; Linux only
python -m benchmarks.commands run skills    only these commands, and the training that they need

Numba compiles its kernels once after an install: use the figures of a second run.
"""

import compileall
import shlex
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from benchmarks.harness import RRL, BenchmarkRunner, create_parser, format_markdown_table, run_main
from rrl.cli.output import print_message

ROOT = Path(__file__).parents[1]
LIBRARY = ROOT / "examples" / "library" / "domain.pddl"
_LIMIT_SECONDS = 120

# The command, what {n} counts, and its two values. Later lines use the files of earlier ones.
CASES = [
    ("train blocks/on --sizes 3-{n} --out on{n}.pl", "blocks at most", 6, 60),
    ("train library.pddl {training_problems} --out library{n}.pl", "problems", 4, 40),
    ("run blocks/on on6.pl blocks{n}.pl", "blocks", 5, 1000),
    ("run library.pddl library4.pl books{n}.pddl", "books", 5, 400),
    ("eval blocks/on on6.pl --sizes {n}", "blocks", 5, 1000),
    ("show rules{n}.pl", "rules", 4, 60),
    ("show rules{n}.pl --out rules.png", "rules", 4, 60),
    ("check blocks/on blocks{n}.pl", "blocks", 5, 1000),
    ("check library.pddl books{n}.pddl", "books", 5, 400),
    ("console blocks/on --problem blocks{n}.pl --policy on6.pl", "blocks", 5, 1000),
    ("convert library.pddl books{n}.pddl --out converted", "books", 5, 400),
    ("fit scenes{n}.kb --settings scenes.s", "examples", 100, 10_000),
    ("skills extract blocks/clear --sizes 4-5 --tasks {n} --skills skills{n}", "tasks", 4, 60),
    ("skills list skills{n}", "tasks", 4, 60),
    ("skills show skills{n}", "tasks", 4, 60),
    ("sweep sweep{n}.toml --jobs 1", "runs", 2, 100),
]
_CONSOLE_INPUT = ":actions\n:why\n:step\nabove(X, Y)\n:run\n"
_SETTINGS = """classes([yes, no]).
rmode(5: circle(+-X)).
rmode(5: square(+-X)).
rmode(5: inside(+X, +-Y)).
"""


def generate_blocks_problem(count: int) -> str:
    """One tower, whose lowest block is to go on its highest."""
    facts = (
        f"block(b{index}). on(b{index}, {f'b{index - 1}' if index else 'floor'}).\n"
        for index in range(count)
    )
    return f"{''.join(facts)}goal_on(b0, b{count - 1}).\n"


def generate_library_problem(count: int, seed: int = 0) -> str:
    rng, places = Random(seed), [f"shelf{index}" for index in range(3 + count // 4)]
    moves = {f"book{index}": rng.sample(places, 2) for index in range(count)}
    initial, goal = (
        " ".join(f"(lies-at {book} {locations[i]})" for book, locations in moves.items())
        for i in (0, 1)
    )
    return f"""(define (problem books) (:domain library)
        (:objects {" ".join(moves)} - book {" ".join(places)} - place)
        (:init (librarian-at shelf0) (hands-free) {initial}) (:goal (and {goal})))"""


def generate_scenes(count: int) -> Iterator[str]:
    """Yield ACE models that are positive if a circle is inside a square."""
    rng = Random(0)
    for number in range(count):
        shapes = rng.choices(["circle", "square"], k=6)
        pairs = [rng.sample(range(6), 2) for _ in range(3)]
        is_positive = any(
            (shapes[inner], shapes[outer]) == ("circle", "square") for inner, outer in pairs
        )
        facts = [f"{shape}(o{index})." for index, shape in enumerate(shapes)]
        facts += [f"inside(o{inner}, o{outer})." for inner, outer in pairs] + [
            "yes." if is_positive else "no."
        ]
        yield f"begin(model({number})). {' '.join(facts)} end(model({number})).\n"


def generate_policy(count: int) -> str:
    rule = "policy(move(X, Y)) :- legal(move(X, Y)), height(X, {}), \\+ goal_on(Y, X).\n"
    return "".join(map(rule.format, range(count)))


def generate_input_files() -> dict[str, str]:
    sweep = 'domains = ["blocks/stack"]\nlearners = ["q"]\nsizes = 3\nepisodes = 100\nseeds = {}'
    return {
        "library.pddl": LIBRARY.read_text(),
        "scenes.s": _SETTINGS,
        "stdin.txt": _CONSOLE_INPUT,
        **{f"blocks{index}.pl": generate_blocks_problem(index) for index in (5, 1000)},
        **{f"books{index}.pddl": generate_library_problem(index) for index in (5, 400)},
        **{
            f"training{index}.pddl": generate_library_problem(1 + index % 4, seed=index)
            for index in range(40)
        },
        **{f"rules{index}.pl": generate_policy(index) for index in (4, 60)},
        **{f"scenes{index}.kb": "".join(generate_scenes(index)) for index in (100, 10_000)},
        **{f"sweep{index}.toml": sweep.format(index) for index in (2, 100)},
    }


def measure_command(runner: BenchmarkRunner, line: str, size: int) -> list[object]:
    line = line.format(
        n=size, training_problems=" ".join(f"training{index}.pddl" for index in range(size))
    )
    command = f"exec {shlex.join(RRL)} {line} < stdin.txt"
    record, _ = runner.run_command(["sh", "-c", command], _LIMIT_SECONDS)
    if record["status"]:
        print_message(f"rrl {line}: exit status {record['status']}\n{record['log']}")
        return ["failed"] * 3
    return [f"{record['seconds']:.2f}", f"{record['cpu_seconds']:.2f}", record["megabytes"]]


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", metavar="COMMAND")
    only, rows = parser.parse_args().only, []
    compileall.compile_dir(ROOT / "rrl", quiet=1)  # as an install does
    with TemporaryDirectory() as directory, chdir(directory):
        runner = BenchmarkRunner(create_parser(None, "results", data=False).parse_args([]))
        for name, text in generate_input_files().items():
            Path(name).write_text(text)
        for line, unit, small, large in CASES:
            if not only or line.split()[0] in only:
                label = line.format(n="N", training_problems="PROBLEM...")
                cells = [
                    *measure_command(runner, line, small),
                    *measure_command(runner, line, large),
                ]
                rows.append([f"`{label}`", f"{small} and {large:,} {unit}", *cells])
            elif line.startswith("train") and {"run", "eval", "console"} & set(only):
                measure_command(runner, line, small)
    header = ["`rrl ...`", "N", "small: s", "CPU s", "MB", "large: s", "CPU s", "MB"]
    print(format_markdown_table(header, rows), end="")
    return int(any("failed" in row for row in rows))


if __name__ == "__main__":
    run_main(main)

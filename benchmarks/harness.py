"""Shared benchmark code: subprocesses under resource limits, stored results, and reports.

Linux only, for the limits on cores and memory.
"""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryFile
from threading import Timer
from typing import Any

from rrl.cli import options
from rrl.cli.output import EXIT_BAD_INPUT, EXIT_INTERRUPTED, print_message
from rrl.logic.errors import RrlError
from rrl.storage.files import read_text, write_atomically

type Record = dict[str, Any]

RRL = (sys.executable, "-m", "rrl")
_SINGLE_THREAD_ENVIRONMENT = {
    f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")
}
_TRAINING_GRACE_SECONDS = 30  # `rrl train` enforces --time-limit; this kills a hung process


def create_parser(description: str | None, results: str, data: bool = True) -> ArgumentParser:
    """Create a parser with `BenchmarkRunner`'s options; `results` is the default of --results."""
    parser = ArgumentParser(description=description, formatter_class=RawDescriptionHelpFormatter)
    add, parse_seconds = parser.add_argument, options.parse_seconds
    if data:
        add("data", type=Path, metavar="DATA", help="the directory of benchmark files")
    add("--results", type=Path, default=Path(results), metavar="DIR", help="default: %(default)s")
    add(
        "--train-limit",
        type=parse_seconds,
        default=300,
        metavar="S",
        help="per domain (default: 300)",
    )
    add(
        "--time-limit",
        type=parse_seconds,
        default=60,
        metavar="S",
        help="per problem (default: 60)",
    )
    add(
        "--memory",
        type=options.parse_positive_int,
        default=4,
        metavar="GB",
        help="per process (default: 4)",
    )
    add(
        "--jobs",
        type=options.parse_positive_int,
        default=1,
        metavar="N",
        help="cores to use (default: 1)",
    )
    add("--learner", default="relational", metavar="NAME", help="as for `rrl train`")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="as for `rrl train`")
    options.add_seed(parser)
    return parser


class BenchmarkRunner:
    """Runs each command on a dedicated core, and stores one JSON file for each result."""

    def __init__(self, args: Namespace, *extra_settings: str) -> None:
        self.args = args
        cores = sorted(os.sched_getaffinity(0))
        if args.jobs > len(cores):
            raise RrlError(f"--jobs {args.jobs} exceeds the {len(cores)} available cores")
        self._cores: SimpleQueue[int] = SimpleQueue()
        for core in cores[: args.jobs]:
            self._cores.put(core)
        names = ["train_limit", "time_limit", "memory", "learner", "set", "seed", *extra_settings]
        settings = {"version": 1} | {name: getattr(args, name) for name in names}
        stored_settings = self.load_record("settings") or self.save_record("settings", settings)
        if changed := [name for name in settings if stored_settings.get(name) != settings[name]]:
            values = ", ".join(f"{name}={stored_settings.get(name)}" for name in changed)
            message = (
                f"these results were made with {values}; use those values, or change --results"
            )
            raise RrlError(message, args.results)

    def load_record(self, name: str, **expected: object) -> Record | None:
        """Return a stored record; None if it is missing or its fields differ from `expected`."""
        path = self.args.results / f"{name}.json"
        record = json.loads(read_text(path)) if path.exists() else None
        return record if record and expected.items() <= record.items() else None

    def save_record(self, name: str, record: Record) -> Record:
        write_atomically(self.args.results / f"{name}.json", json.dumps(record, indent=1) + "\n")
        return record

    def run_parallel[Item](self, function: Callable[[Item], object], items: Iterable[Item]) -> None:
        pool = ThreadPoolExecutor(self.args.jobs)
        try:
            list(pool.map(function, items))
        finally:
            pool.shutdown(cancel_futures=True)

    def run_command(self, command_line: Sequence[object], seconds: float) -> tuple[Record, str]:
        """Return a process's resource usage, exit status and stdout. Kill it after `seconds`."""
        core = self._cores.get()
        with TemporaryFile("w+") as stdout_file, TemporaryFile("w+") as stderr_file:
            start_time = time.monotonic()
            try:
                process = subprocess.Popen(
                    list(map(str, command_line)),
                    stdout=stdout_file,
                    stderr=stderr_file,
                    env=os.environ | _SINGLE_THREAD_ENVIRONMENT,
                )
                os.sched_setaffinity(process.pid, {core})
                resource.prlimit(process.pid, resource.RLIMIT_AS, (self.args.memory << 30,) * 2)
                timer = Timer(seconds, os.kill, (process.pid, signal.SIGKILL))
                timer.start()
                _, status, usage = os.wait4(process.pid, 0)
                timer.cancel()
            finally:
                self._cores.put(core)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode in (EXIT_INTERRUPTED, -signal.SIGINT, -signal.SIGTERM):
                raise KeyboardInterrupt  # store no result, so that the command is repeated
            stdout_file.seek(0), stderr_file.seek(0)
            return {
                "status": process.returncode,
                "seconds": time.monotonic() - start_time,
                "cpu_seconds": usage.ru_utime + usage.ru_stime,
                "megabytes": usage.ru_maxrss >> 10,
                "log": stderr_file.read()[-2000:],
            }, stdout_file.read()

    def get_policy_path(self, name: str) -> Path:
        return self.args.results / name / "policy.pl"

    def load_training_record(self, name: str) -> Record | None:
        return self.load_record(f"{name}/training", policy=hash_file(self.get_policy_path(name)))

    def train(self, name: str, domain: Path, problems: Sequence[Path]) -> None:
        if self.load_training_record(name):
            return
        args, policy = self.args, self.get_policy_path(name)
        command_line = [*RRL, "train", domain, *problems, "--out", policy, "--json"]
        command_line += ["--seed", args.seed]
        command_line += ["--time-limit", args.train_limit, "--learner", args.learner]
        command_line += [f"--set={setting}" for setting in args.set]
        record, stdout = self.run_command(command_line, args.train_limit + _TRAINING_GRACE_SECONDS)
        if record["status"]:
            print_message(
                f"{name}: training failed with status {record['status']}\n{record['log']}"
            )
            return
        result = json.loads(stdout)
        record |= {key: result[key] for key in ("episodes", "steps", "history")}
        record |= {"rules": len(result["rules"] or ()), "policy": hash_file(policy)}
        self.save_record(f"{name}/training", record)
        print_message(f"{name}: {record['rules']} rules in {record['seconds']:.0f} s")


def hash_file(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest()[:16] if path.exists() else ""


def format_markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def report_checks(results: Record) -> int:
    """Print `results` as JSON, and return exit status 1 if any value is False."""
    print(json.dumps(results, indent=2))
    return int(any(value is False for value in results.values()))


def run_main(main: Callable[[], int]) -> None:
    try:
        sys.exit(main())
    except RrlError as error:
        print_message(str(error))
        sys.exit(EXIT_BAD_INPUT)
    except KeyboardInterrupt:
        print_message("Interrupted. The same command resumes the benchmark.")
        sys.exit(EXIT_INTERRUPTED)

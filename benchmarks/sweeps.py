"""Check that a sweep's results don't depend on its backend or on kills, and measure its speed-up.

python -m benchmarks.sweeps same    1 process, 2, and Dask; a killed worker; a killed sweep
python -m benchmarks.sweeps speed   1 process against 2; needs two idle cores
"""

import csv
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import report_checks

SAMPLES = Path(__file__).parents[1] / "tests" / "samples"
_DETERMINISM_SWEEP = """
domains = ["blocks/stack", "corridor.pl"]
learners = ["q", "tg"]
seeds = 4
sizes = "3-4"
test_episodes = 3
episodes = 200
settings.tg.episodes = 25
settings.q.epsilon = [0.1, 0.3]
"""
_SPEED_SWEEP = 'domains = ["blocks/on"]\nseeds = {seeds}\ntest_sizes = 20\n'
_DASK_SERVER_SCRIPT = """
import asyncio, sys
from distributed import Scheduler, Worker

async def serve(address=None):
    local = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    server = Worker(address, nthreads=1, **local) if address else Scheduler(port=0, **local)
    async with server:
        print(server.address, flush=True)
        await server.finished()

asyncio.run(serve(*sys.argv[1:]))
"""


@contextmanager
def start_dask_cluster(workers: int) -> Iterator[tuple[str, list[subprocess.Popen[str]]]]:
    """Yield a scheduler's address and its workers: loopback processes in an empty directory."""
    processes: list[subprocess.Popen[str]] = []
    with TemporaryDirectory() as directory:

        def start_server(*arguments: str) -> subprocess.Popen[str]:
            command, pipes = (
                [sys.executable, "-c", _DASK_SERVER_SCRIPT, *arguments],
                {"stdout": subprocess.PIPE},
            )
            processes.append(
                subprocess.Popen(
                    command, cwd=directory, stderr=subprocess.DEVNULL, text=True, **pipes
                )
            )
            return processes[-1]

        try:
            address = start_server().stdout.readline().strip()
            worker_processes = [start_server(address) for _ in range(workers)]
            assert all(worker.stdout.readline() for worker in worker_processes), (
                "a worker did not start"
            )
            yield address, worker_processes
        finally:
            for process in processes:
                process.kill()
                process.communicate()


def have_same_results(first: Path, second: Path) -> bool:
    """Compare the bytes of every table and policy that doesn't depend on the clock."""

    def read_files(directory: Path) -> dict[str, bytes]:
        files = [directory / f"{name}.csv" for name in ("runs", "curves", "tests")]
        return {
            path.name: path.read_bytes() for path in [*files, *directory.glob("policies/[!.]*")]
        }

    return read_files(first) == read_files(second)


def _stat_finished_runs(output_directory: Path) -> dict[str, int]:
    return {path.stem: path.stat().st_mtime_ns for path in output_directory.glob("runs/*.json")}


def _run_sweep(
    output_directory: Path,
    *arguments: str,
    interrupt_after: int = 0,
    interrupt: Callable[[subprocess.Popen], object] | None = None,
) -> float:
    """Return the elapsed seconds. Call `interrupt` when `interrupt_after` runs are finished."""
    command = [
        sys.executable,
        "-m",
        "rrl",
        "sweep",
        "sweep.toml",
        "--out",
        output_directory.name,
        *arguments,
    ]
    start_time, devnull = time.monotonic(), subprocess.DEVNULL
    process = subprocess.Popen(command, cwd=output_directory.parent, stdout=devnull, stderr=devnull)
    if interrupt is not None:
        while (
            len(_stat_finished_runs(output_directory)) < interrupt_after and process.poll() is None
        ):
            time.sleep(0.02)
        assert process.poll() is None, "the sweep ended before the interruption"
        interrupt(process)
    assert process.wait() in (0, -9), f"the sweep into {output_directory.name} failed"
    return time.monotonic() - start_time


def _has_each_run_once(output_directory: Path, reference: Path) -> bool:
    with open(output_directory / "runs.csv") as file:
        run_names = sorted(row["run"] for row in csv.DictReader(file))
    return (
        run_names
        == sorted(_stat_finished_runs(output_directory))
        == sorted(_stat_finished_runs(reference))
    )


def check_determinism(directory: Path) -> dict[str, object]:
    (directory / "sweep.toml").write_text(_DETERMINISM_SWEEP)
    (directory / "corridor.pl").write_text((SAMPLES / "corridor.pl").read_text())
    _run_sweep(directory / "serial", "--jobs", "1")
    _run_sweep(directory / "parallel", "--jobs", "2")
    with start_dask_cluster(2) as (address, workers):
        _run_sweep(directory / "dask", "--scheduler", address)
        _run_sweep(
            directory / "killed worker",
            "--scheduler",
            address,
            interrupt_after=5,
            interrupt=lambda _: workers[0].kill(),
        )
    killed = directory / "killed sweep"
    _run_sweep(killed, "--jobs", "2", interrupt_after=7, interrupt=subprocess.Popen.kill)
    finished_before = _stat_finished_runs(killed)
    _run_sweep(killed, "--jobs", "1")
    return {
        "runs": len(_stat_finished_runs(directory / "serial")),
        "finished before the kill": len(finished_before),
        "finished runs were not repeated": finished_before.items()
        <= _stat_finished_runs(killed).items(),
        **{
            f"{name}: identical, each run once": have_same_results(
                directory / name, directory / "serial"
            )
            and _has_each_run_once(directory / name, directory / "serial")
            for name in ("parallel", "dask", "killed worker", "killed sweep")
        },
    }


def measure_speedup(directory: Path, seeds: int) -> dict[str, object]:
    (directory / "sweep.toml").write_text(_SPEED_SWEEP.format(seeds=seeds))
    serial_seconds, parallel_seconds = (
        _run_sweep(directory / jobs, "--jobs", jobs) for jobs in "12"
    )
    identical = have_same_results(directory / "1", directory / "2")
    return {
        "1 process": serial_seconds,
        "2 processes": parallel_seconds,
        "speed-up": serial_seconds / parallel_seconds,
        "identical": identical,
    }


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["same", "speed"])
    parser.add_argument("--seeds", type=int, default=12, help="runs to time (default: 12)")
    args = parser.parse_args()
    with TemporaryDirectory() as directory:
        results = (
            check_determinism(Path(directory))
            if args.check == "same"
            else measure_speedup(Path(directory), args.seeds)
        )
    return report_checks(results)


if __name__ == "__main__":
    sys.exit(main())

"""Check that `rrl train` resumes to the same result after a kill, and after a full disk.

python -m benchmarks.crash_recovery [--kills 50] [--small-disk DIR]

A run is killed and resumed up to eight times, and then the next seed and learner begin.
DIR is an empty directory on a file system of a few megabytes, which this fills. Without one, a
limit on the size of files simulates the full disk.
"""

import gc
import io
import random
import resource
import sys
from argparse import ArgumentParser
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import rrl.agents.relational.learner
import rrl.agents.tg
import rrl.cli.train  # noqa: F401
from benchmarks.forking import STATUS_TIMEOUT, run_forked, set_cpu_timeout
from benchmarks.harness import report_checks
from rrl.cli.main import main as run_cli
from rrl.ilp.facts import FactStore
from rrl.ilp.matcher import QueryPack
from rrl.storage.checkpoints import container

# The arguments, and the maximum CPU seconds before a kill
JOBS = [
    ("blocks/stack --sizes 3-4", 1.0),
    ("blocks/slippery --learner q --sizes 3 --episodes 400 --set trace_decay=0.5", 0.25),
    ("blocks/stack --learner tg --sizes 3-4 --episodes 150", 0.4),
]
_KILLS_PER_RUN = 8


def run_training(
    arguments: str, policy_path: Path, cpu_seconds: float = 0, limits: dict[int, int] | None = None
) -> int:
    def run_quietly() -> int:
        set_cpu_timeout(cpu_seconds)
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            return run_cli(["train", *arguments.split(), "--out", str(policy_path)])

    return run_forked(run_quietly, limits)


def read_episode_count(policy_path: Path) -> int:
    """Raises if the checkpoint is corrupt."""
    path = Path(f"{policy_path}.checkpoint")
    return container.read_container(path)[1]["episodes"] if path.exists() else 0


def check_kills(directory: Path, kill_count: int, rng: random.Random) -> Counter[str]:
    counts: Counter[str] = Counter()
    for seed in count():
        job, cpu_seconds = JOBS[seed % len(JOBS)]
        arguments, reference, policy_path = (
            f"{job} --seed {seed}",
            directory / f"reference{seed}",
            directory / f"killed{seed}",
        )
        assert run_training(arguments, reference) == 0
        status, episode_count, kill_limit = (
            STATUS_TIMEOUT,
            0,
            min(kill_count, counts["kills"] + _KILLS_PER_RUN),
        )
        while status == STATUS_TIMEOUT:
            timeout = rng.uniform(0.01, cpu_seconds) if counts["kills"] < kill_limit else 0
            status = run_training(
                f"{arguments} --resume --checkpoint-every 0.1", policy_path, timeout
            )
            assert not policy_path.exists() or policy_path.read_bytes() == reference.read_bytes(), (
                arguments
            )
            if status == STATUS_TIMEOUT:
                previous, episode_count = episode_count, read_episode_count(policy_path)
                counts.update(
                    {"kills": 1, "kills after a new checkpoint": episode_count > previous}
                )
        assert status == 0, arguments
        counts["runs, each equal to the uninterrupted one"] += 1
        if counts["kills"] >= kill_count:
            return counts
    raise AssertionError


def check_full_disk(directory: Path, disk: Path | None) -> dict[str, object]:
    arguments, policy_path = (
        f"{JOBS[1][0]} --resume --checkpoint-every 0.1",
        (disk or directory) / "full",
    )
    assert run_training(JOBS[1][0], directory / "reference") == 0
    assert run_training(
        f"{arguments} --episodes 20 --checkpoint-every 1e-9", policy_path
    ) == 0 and read_episode_count(policy_path)
    previous = {path: path.read_bytes() for path in policy_path.parent.glob("full*")}
    if disk is None:
        status = run_training(arguments, policy_path, limits={resource.RLIMIT_FSIZE: 4096})
    else:
        with suppress(OSError), open(disk / "filler", "wb", buffering=0) as filler:
            for _ in range(16_384):
                filler.write(bytes(4096))
        status = run_training(arguments, policy_path)
        (disk / "filler").unlink()
    is_unchanged = all(path.read_bytes() == content for path, content in previous.items())
    is_resumed = (
        run_training(arguments, policy_path) == 0
        and policy_path.read_bytes() == (directory / "reference").read_bytes()
    )
    return {
        "full disk: exit status 2": status == 2,
        "full disk: policy and checkpoint unchanged": is_unchanged,
        "full disk: resumed later to the same result": is_resumed,
    }


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--small-disk", type=Path, metavar="DIR")
    args = parser.parse_args()
    # Load the Numba kernels once, before forking.
    QueryPack(0, [()]).match(FactStore().build_examples([0], [0], [()]))
    gc.freeze()
    with TemporaryDirectory() as directory:
        results = dict(
            check_kills(Path(directory), args.kills, random.Random(args.seed)) if args.kills else {}
        )
        results |= check_full_disk(Path(directory), args.small_disk)
    return report_checks(results)


if __name__ == "__main__":
    sys.exit(main())

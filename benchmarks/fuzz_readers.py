"""Fuzz each of rrl's file readers with mutated files, under time and memory limits.

python -m benchmarks.fuzz_readers [--files 10000] [--seed 0] [--only READER] [--keep DIR]

A file must be read, or refused with an RrlError. One that raises anything else, crashes the
process or times out is a failure, and is saved in DIR.
"""

import io
import json
import mmap
import random
import re
import resource
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import rrl
from benchmarks.forking import STATUS_EXCEPTION, STATUS_TIMEOUT, run_forked, set_cpu_timeout
from rrl.experiments.sweeps.planning import plan_runs
from rrl.storage.checkpoints import container

ROOT = Path(__file__).parents[1]
SAMPLES, LIBRARY = ROOT / "tests" / "samples", ROOT / "examples" / "library"
_CPU_SECONDS, _MEMORY_BYTES = 30, 3 << 30  # for one file
_TOKEN = re.compile(rb"\w+|\s+|.", re.S)
_EDGE_CASE_TOKENS = [
    *b"( ) [ ] { } , . ' \" % /* :- \\ | _ X - ? ; = * # 0' [] () {} 1r0 '\\x110000\\'".split(),
    *b"0 -1 0.5 1e999 1.0Inf 1.5NaN nan null true 99999999999999999999".split(),
    *(b"\0", b"\xff", b"\r", b"\n", "\u00e9".encode(), "\ufeff".encode(), "\u00b2".encode()),
    *(b"9" * 5000, b"(" * 5000, b"[" * 5000, b"a" * 20_000, b"- " * 3000),
]
_ACE_DATA = "".join(
    f"begin(model(m{n})).\n{'fix' if n % 2 else 'ok'}.\nworn({part}).\n"
    f"age({n}.5).\nend(model(m{n})).\n"
    for n, part in enumerate(["gear", "chain", "wheel", "chain"])
)
_ACE_SETTINGS = """classes([fix, ok]).
minimal_cases(1).
rmode(5: worn(+-X)).
rmode(5: worn(#[gear, chain])).
rmode((age(-A), A > #[1, 2])).
typed_language(yes).
type(worn(part)).
type(age(number)).
type(number > number).
"""
_SWEEP = """version = 1
domains = [{ domain = "corridor.pl", name = "walk", sizes = "3-4", test_sizes = [5, 6] }]
learners = ["q", "tg"]
seeds = [0, 1]
time_limit = 2.5

[settings.q]
epsilon = [0.1, 0.3]
episodes = 10
"""


class Reader(NamedTuple):
    suffix: str
    sample: bytes
    read: Callable[[Path], object]


def mutate_sample(sample: bytes, rng: random.Random) -> bytes:
    """Apply one to four mutations, to tokens, lines or bytes."""
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        parts = sample.splitlines(True) if rng.random() < 0.2 else _TOKEN.findall(sample)
        if not parts:
            break
        index, other_part = rng.randrange(len(parts)), rng.choice(parts)
        word_indices = [number for number, part in enumerate(parts) if part[:1].isalnum()] or [
            index
        ]
        match rng.randrange(10):
            case 0:
                del parts[index : index + rng.choice([1, 1, 3, 10])]
            case 1:
                parts.insert(index, other_part)
            case 2:
                parts[index] = other_part
            case 3:
                parts.insert(index, rng.choice(_EDGE_CASE_TOKENS))
            case 4:
                del parts[index:]
            case 5:
                parts[index] = bytes([parts[index][0] ^ 1 << rng.randrange(8)]) + parts[index][1:]
            case 6 | 7:
                parts[rng.choice(word_indices)] = rng.choice(_EDGE_CASE_TOKENS)
            case _:  # usually keeps the syntax valid, and so reaches the later checks
                parts[rng.choice(word_indices)] = parts[rng.choice(word_indices)]
        sample = b"".join(parts)
    return sample


def _take_actions(domain: rrl.Domain, state: rrl.State) -> None:
    for action in domain.actions(state)[:2]:
        domain.step(state, action)


def _create_domain_readers(_: Path) -> Iterator[Reader]:
    def read(path: Path) -> None:
        domain = rrl.load(path)
        _take_actions(domain, domain.reset(3, 0))

    yield Reader(".pl", (SAMPLES / "corridor.pl").read_bytes(), read)
    yield Reader(".pl", (ROOT / "domains" / "logistics.pl").read_bytes(), read)


def _create_problem_reader(domain: rrl.Domain, sample: Path) -> Reader:
    return Reader(
        sample.suffix, sample.read_bytes(), lambda path: _take_actions(domain, domain.problem(path))
    )


def _create_blocks_readers(_: Path) -> Iterator[Reader]:
    yield _create_problem_reader(rrl.load("blocks/on"), ROOT / "examples" / "blocks" / "tower.pl")


def _create_map_readers(_: Path) -> Iterator[Reader]:
    yield _create_problem_reader(
        rrl.load("grid/cleaning"), ROOT / "domains" / "grid" / "maps" / "cleaning.map"
    )


def _create_pddl_readers(_: Path) -> Iterator[Reader]:
    def read(path: Path) -> None:
        domain = rrl.load(path)
        _take_actions(domain, domain.problem(LIBRARY / "small-1.pddl"))

    yield Reader(".pddl", (LIBRARY / "domain.pddl").read_bytes(), read)
    yield _create_problem_reader(rrl.load(LIBRARY / "domain.pddl"), LIBRARY / "small-1.pddl")


def _create_policy_readers(directory: Path) -> Iterator[Reader]:
    domain = rrl.load("blocks/on")
    state = domain.reset(3, 0)

    def read(path: Path) -> None:
        policy = rrl.load_policy(path, domain)
        str(policy), rrl.solve(policy, domain, state)

    yield Reader(".pl", (SAMPLES / "policy_v1.pl").read_bytes(), read)
    rrl.make_learner("q", domain).learn([state], episodes=5).save(directory / "values.json")
    yield Reader(".json", (directory / "values.json").read_bytes(), read)


def _create_ace_readers(directory: Path) -> Iterator[Reader]:
    data, settings = directory / "valid.kb", directory / "valid.s"
    data.write_text(_ACE_DATA), settings.write_text(_ACE_SETTINGS)
    yield Reader(".kb", data.read_bytes(), lambda path: rrl.read_dataset(path, settings))
    yield Reader(".s", settings.read_bytes(), lambda path: rrl.read_dataset(data, path))


def _create_sweep_readers(directory: Path) -> Iterator[Reader]:
    (directory / "corridor.pl").write_bytes((SAMPLES / "corridor.pl").read_bytes())
    yield Reader(".toml", _SWEEP.encode(), plan_runs)


def _create_checkpoint_readers(directory: Path) -> Iterator[Reader]:
    domain, valid_path = rrl.load(SAMPLES / "corridor.pl"), directory / "valid.checkpoint"

    def learn(path: Path, episodes: int, every: float | None = None) -> None:
        learner = rrl.make_learner("tg", domain)
        learner.learn(sizes=[3], episodes=episodes, checkpoint=rrl.Checkpoint(path, True, every))

    def restore(path: Path) -> None:
        learner = rrl.make_learner("q", domain).learn(sizes=[3], episodes=0)
        rrl.Checkpoint(path, True).begin(learner, [], [3], None, (0, 0))

    def restore_with_valid_checksum(path: Path) -> None:
        """Recompute the checksum, so that the mutant reaches the checks that follow it."""
        try:
            container.write_container(path, json.loads(path.read_bytes()), [])
        except ValueError, RecursionError:
            raise rrl.RrlError("the mutant is not valid JSON") from None
        restore(path)

    learn(valid_path, 4, every=0)
    yield Reader(".checkpoint", valid_path.read_bytes(), partial(learn, episodes=5))
    tabular = rrl.Checkpoint(directory / "tabular.checkpoint", every=0)
    rrl.make_learner("q", domain).learn(sizes=[3], episodes=5, checkpoint=tabular)
    yield Reader(".forged", tabular.path.read_bytes().split(b"\n")[1], restore_with_valid_checksum)


READERS = {
    "domain": _create_domain_readers,
    "problem": _create_blocks_readers,
    "policy": _create_policy_readers,
    "map": _create_map_readers,
    "ace": _create_ace_readers,
    "pddl": _create_pddl_readers,
    "sweep": _create_sweep_readers,
    "checkpoint": _create_checkpoint_readers,
}


def create_readers(name: str, directory: Path) -> list[Reader]:
    """Create the readers of a format, and check that each accepts its unmutated sample."""
    readers = list(READERS[name](directory))
    for reader in readers:
        assert is_accepted(reader, reader.sample, directory), f"{name} refuses its sample"
    return readers


def create_mutant(readers: list[Reader], seed: int, number: int) -> tuple[Reader, bytes]:
    reader = readers[number % len(readers)]
    return reader, mutate_sample(reader.sample, random.Random(f"{seed} {number}"))


def is_accepted(reader: Reader, content: bytes, directory: Path) -> bool:
    path = directory / f"mutant{reader.suffix}"
    path.write_bytes(content)
    try:
        with redirect_stdout(io.StringIO()):
            reader.read(path)
    except rrl.RrlError:
        return False
    return True


def fuzz_reader(
    name: str, file_count: int, seed: int, failure_directory: Path
) -> dict[str, object]:
    """A child process reads mutants until one fails; the next child resumes after that file."""
    counters, failures = memoryview(mmap.mmap(-1, 24)).cast("q"), []  # file, accepted, slowest ms

    def read_mutants(directory: Path) -> None:
        readers = create_readers(name, directory)
        while counters[0] < file_count:
            set_cpu_timeout(_CPU_SECONDS)
            start_time = time.process_time()
            counters[1] += is_accepted(*create_mutant(readers, seed, counters[0]), directory)
            counters[2] = max(counters[2], int(1000 * (time.process_time() - start_time)))
            counters[0] += 1

    while counters[0] < file_count and len(failures) < 20:
        with TemporaryDirectory() as directory_name:
            directory = Path(directory_name)
            if status := run_forked(
                partial(read_mutants, directory), {resource.RLIMIT_DATA: _MEMORY_BYTES}
            ):
                last_mutant = max(
                    directory.glob("mutant.*"), key=lambda path: path.stat().st_mtime_ns
                )
                failure_directory.mkdir(parents=True, exist_ok=True)
                (failure_directory / f"{name}-{counters[0]}{last_mutant.suffix}").write_bytes(
                    last_mutant.read_bytes()
                )
                kind = {STATUS_TIMEOUT: "hang", STATUS_EXCEPTION: "traceback"}.get(
                    status, f"crash {status}"
                )
                failures.append(f"{counters[0]}: {kind}")
                counters[0] += 1
    return {
        "files": counters[0],
        "accepted": counters[1],
        "slowest CPU ms": counters[2],
        "failures": failures,
    }


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=10_000, help="divided among all the readers")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=READERS, action="append")
    parser.add_argument("--keep", type=Path, default=Path("results/fuzz"), metavar="DIR")
    args, has_failures = parser.parse_args(), False
    for name in args.only or READERS:
        summary = fuzz_reader(name, args.files // len(READERS), args.seed, args.keep)
        print(name, json.dumps(summary))
        has_failures |= bool(summary["failures"])
    return int(has_failures)


if __name__ == "__main__":
    sys.exit(main())

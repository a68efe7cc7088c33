"""Soak test: many steps and domain loads in one process, and four threads. Linux only.

python -m benchmarks.soak [--steps 5000000] [--loads 1000] [--large-fraction 0.05]

Every step is checked against a blocks world written in Python. Most have 4 blocks and are cached;
`--large-fraction` of them have 12 blocks, and nearly all of those call Prolog.
"""

import random
import resource
import sys
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

import rrl
from benchmarks.harness import report_checks

POLICY = Path(__file__).parents[1] / "tests" / "samples" / "policy_v1.pl"
_SAMPLE_COUNT = 10


def read_memory_mb() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() >> 20


@lru_cache(maxsize=2000)
def compute_reference_step(
    fluents: tuple[rrl.Term, ...], action: rrl.Term
) -> tuple[tuple[str, ...], int]:
    """Return the next state's facts, and the number of legal moves in the current state."""
    supports = dict(fact.args for fact in fluents)
    clear = supports.keys() - set(supports.values())
    move_count = len(clear) * (len(clear) - 1) + sum(supports[block] != "floor" for block in clear)
    supports.update([action.args])
    return tuple(sorted(f"on({upper},{lower})" for upper, lower in supports.items())), move_count


def check_random_walk(domain: rrl.Domain, size: int, steps: int, rng: random.Random) -> int:
    """Return the number of incorrect answers on a random walk."""
    error_count, actions = 0, ()
    starts = [domain.reset(size, rng.randrange(1 << 30)) for _ in range(1 + steps // 5000)]
    for index in range(steps):
        if not actions or index % 200 == 0:
            state = rng.choice(starts)
            actions = domain.actions(state)
        action = rng.choice(actions)
        next_state = domain.step(state, action).state
        error_count += (next_state.fluents, len(actions)) != compute_reference_step(
            state.fluents, action
        )
        state, actions = next_state, domain.actions(next_state)
    return error_count


def check_domain_loads(count: int, rng: random.Random) -> int:
    """Return the number of incorrect answers from domains and policies that are each used once."""
    error_count = 0
    for _ in range(count):
        domain = rrl.load("blocks/on")
        trajectory = rrl.load_policy(POLICY, domain).run(domain.reset(6, rng.randrange(1 << 30)))
        error_count += (trajectory.ending != "goal") + check_random_walk(domain, 5, 3, rng)
    return error_count


def check_threads(steps: int) -> dict[str, object]:
    """Each thread walks and trains in a shared domain, and also loads private domains."""
    shared_domain = rrl.load("blocks/on")

    def run_worker(seed: int) -> tuple[int, str]:
        rng = random.Random(seed)
        error_count = check_random_walk(shared_domain, 8, steps, rng) + check_domain_loads(5, rng)
        learner = rrl.make_learner("tg", shared_domain, seed).learn(sizes=[3], episodes=40)
        return error_count, learner.policy.text

    with ThreadPoolExecutor(4) as pool:
        parallel_results = list(pool.map(run_worker, range(4)))
    serial_results = list(map(run_worker, range(4)))
    return {
        "threads answer correctly": not any(error_count for error_count, _ in parallel_results),
        "parallel results equal serial results": parallel_results == serial_results,
    }


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=5_000_000)
    parser.add_argument("--loads", type=int, default=1000)
    parser.add_argument("--large-fraction", type=float, default=0.05)
    args = parser.parse_args()
    rng, domain, error_count, step_memory = (
        random.Random(0),
        rrl.load("blocks/on"),
        0,
        [read_memory_mb()],
    )
    large_step_count = round(args.steps * args.large_fraction / _SAMPLE_COUNT)
    for _ in range(_SAMPLE_COUNT):
        error_count += check_random_walk(domain, 12, large_step_count, rng) + check_random_walk(
            domain, 4, args.steps // _SAMPLE_COUNT - large_step_count, rng
        )
        step_memory.append(read_memory_mb())
    load_memory = []
    for _ in range(_SAMPLE_COUNT):
        error_count += check_domain_loads(args.loads // _SAMPLE_COUNT, rng)
        load_memory.append(read_memory_mb())
    results = {"MB by tenths of the steps": step_memory, "MB by tenths of the loads": load_memory}
    results |= {"errors": error_count, "all answers correct": not error_count}
    return report_checks(results | check_threads(2000))


if __name__ == "__main__":
    sys.exit(main())

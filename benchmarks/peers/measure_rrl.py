"""Measure rrl, with one process for each job: measure_rrl.py JOB ARGUMENT..."""

import json
import random
import resource
import sys
import time
from functools import partial
from pathlib import Path

import blocks_q
import numpy as np
from measure_simulators import REPLAYED_STEPS, measure_step_rate

import rrl
lazy from rrl.evaluation.fitting import measure_fit_time, score_model

HEAD = ("block",) * 4


def generate_cases(count, seed):
    texts, X, y = {}, [], []
    for args, facts, q in blocks_q.generate_examples(count, seed):
        for fact in facts:
            if fact not in texts:
                texts[fact] = f"{fact[0]}({','.join(fact[1:])})"
        X.append(rrl.Case(args, [texts[fact] for fact in facts]))
        y.append(q)
    return X, np.array(y)


def time_call(function, *args):
    start_time = time.perf_counter()
    result = function(*args)
    return result, time.perf_counter() - start_time


def load_kernels():
    """Return the seconds to import the estimators and load their kernels, once per process."""
    return time_call(lambda: rrl.TreeRegressor().fit([["a"], []], [0, 1]))[1]


def read_peak_memory_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure_blocks(count, test_kind):
    load_seconds, (X, y) = load_kernels(), generate_cases(int(count), 0)
    test_cases, test_targets = generate_cases(blocks_q.TEST_EXAMPLE_COUNT, 1)
    model, seconds = time_call(rrl.TreeRegressor(head=HEAD, counts=test_kind == "counts").fit, X, y)
    predicted, elapsed = time_call(model.predict, test_cases)
    return {
        "seconds": seconds,
        "rmse": float(np.sqrt(np.mean((predicted - test_targets) ** 2))),
        "predicted": len(test_targets) / elapsed,
        "megabytes": read_peak_memory_mb(),
        "loading": load_seconds,
    }


def measure_stream(count):
    load_kernels()
    model, rates, memory, chunk_size = rrl.TreeRegressor(head=HEAD), [], [], int(count) // 5
    for seed in range(5):
        X, y = generate_cases(chunk_size, 10 + seed)
        start_time = time.perf_counter()
        for offset in range(0, chunk_size, 100):
            model.partial_fit(X[offset : offset + 100], y[offset : offset + 100])
        rates.append(chunk_size / (time.perf_counter() - start_time))
        memory.append(read_peak_memory_mb())
    return {"rates": rates, "megabytes": memory}


def measure_uwcse(fold, trees):
    train = rrl.read_dataset(Path(fold, "train"))
    test = rrl.read_dataset(Path(fold, "test"), trained_on=Path(fold, "train"))
    model = train.estimator(None if trees == "1" else int(trees))
    return {"seconds": measure_fit_time(model, train), "auc": score_model(model, test)["auc"]}


def measure_uncached_rate(create_domain, size, seconds):
    """Find walks with no repeated state in one Domain, and time them in one with empty caches."""
    search_domain, domain, rng, steps, elapsed = (
        create_domain(),
        create_domain(),
        random.Random(0),
        0,
        0.0,
    )
    for seed in range(10**9):
        state, choices = search_domain.reset(size, seed), []
        visited = {state}
        for _ in range(100):
            moves = search_domain.actions(state)
            choice = rng.randrange(len(moves))
            if (next_state := search_domain.step(state, moves[choice]).state) not in visited:
                visited.add(state := next_state)
                choices.append(choice)
        state = domain.reset(size, seed)
        moves = domain.actions(state)
        start_time = time.process_time()
        for choice in choices:
            state = domain.step(state, moves[choice]).state
            moves = domain.actions(state)
        steps, elapsed = steps + len(choices), elapsed + time.process_time() - start_time
        if elapsed > seconds:
            return steps / elapsed


def measure_stepping(seconds, *sizes):
    domain_path = Path(rrl.load("blocks/on").path).with_name("endless.pl")
    source = (
        ":- include('_sure_moves').\n:- include('_goal_on').\n"
        "problem(N, [goal_on(b1,b2), goal_on(b2,b1)|Facts]) :- random_blocks(N, _, Facts).\n"
    )
    create_domain, rates = (
        partial(rrl.Domain, source, "endless", domain_path),
        {},
    )  # the simulators' goal
    for size in sizes:
        uncached_rate, domain = (
            measure_uncached_rate(create_domain, int(size), float(seconds)),
            create_domain(),
        )
        walk = domain.reset(int(size), 0), domain.actions, lambda s, a: domain.step(s, a).state  # noqa: B023
        measure_step_rate(*walk, 0, REPLAYED_STEPS)
        rates[size] = {
            "unseen": uncached_rate,
            "seen": measure_step_rate(*walk, float(seconds), REPLAYED_STEPS),
        }
    return rates


if __name__ == "__main__":
    jobs = {
        "blocks": measure_blocks,
        "stream": measure_stream,
        "uwcse": measure_uwcse,
        "stepping": measure_stepping,
    }
    print(json.dumps(jobs[sys.argv[1]](*sys.argv[2:])))

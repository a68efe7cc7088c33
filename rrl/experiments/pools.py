"""Process pools, local or of a Dask cluster, that survive the termination of a worker."""

import logging
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from functools import partial
from importlib.util import find_spec
from typing import Literal, NamedTuple

lazy from distributed import Client, as_completed
lazy from joblib import cpu_count
lazy from joblib.externals.loky import ProcessPoolExecutor

from rrl.core.hyperparameters import PositiveInt, check_hyperparameter
from rrl.logic.errors import RrlError

log = logging.getLogger("rrl.experiments")

_MAX_ATTEMPTS = 2
_CONNECT_TIMEOUT_SECONDS = 3
_WORKER_VARIABLES = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}


class WorkerFailure(NamedTuple):
    """Replaces the result of an item whose worker didn't return one."""

    reason: str


def check_job_count(jobs: int) -> None:
    check_hyperparameter("jobs", jobs, Literal[-1] | PositiveInt)


def run_in_pool[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int, scheduler: str | None = None
) -> Generator[tuple[int, Result | WorkerFailure]]:
    """Yield `(index, work(items[index]))` in order of completion.

    The workers are those of the Dask `scheduler`, or else `jobs` local processes. An item that
    repeatedly terminates its worker yields a `WorkerFailure`, and the other items continue.
    """
    if items and scheduler is not None:
        yield from _run_on_dask(work, items, scheduler)
    elif items:
        yield from _run_locally(work, items, jobs)


def _run_locally[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int
) -> Generator[tuple[int, Result | WorkerFailure]]:
    """Use a single-process executor per job, so that a crash loses only that process's item."""
    # Never fork: the children would share SWI-Prolog's random state and locks.
    initialise = partial(_initialise_worker, os.getpid())
    start_executor = partial(ProcessPoolExecutor, 1, initializer=initialise, env=_WORKER_VARIABLES)
    pending = deque((index, 1) for index in range(len(items)))
    job_count = min(cpu_count() if jobs < 0 else jobs, len(items))
    executors = [start_executor() for _ in range(job_count)]
    idle_slots = list(range(job_count))
    running: dict[Future[Result], tuple[int, int, int]] = {}
    try:
        while pending or running:
            while pending and idle_slots:
                slot, (index, attempt) = idle_slots.pop(), pending.popleft()
                try:
                    future = executors[slot].submit(work, items[index])
                except BrokenExecutor:
                    executors[slot] = start_executor()
                    future = executors[slot].submit(work, items[index])
                running[future] = slot, index, attempt
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, index, attempt = running.pop(future)
                idle_slots.append(slot)
                if not isinstance(future.exception(), BrokenExecutor):
                    yield index, future.result()
                elif attempt < _MAX_ATTEMPTS:
                    pending.append((index, attempt + 1))
                else:
                    reason = f"its process died {_MAX_ATTEMPTS} times; was it out of memory?"
                    yield index, WorkerFailure(reason)
    finally:
        for slot, executor in enumerate(executors):
            executor.shutdown(kill_workers=slot not in idle_slots)


def _initialise_worker(parent_pid: int) -> None:
    """Ignore SIGINT, which the parent handles, and exit when the parent does."""

    def watch_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch_parent, daemon=True).start()


def _run_on_dask[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], address: str
) -> Generator[tuple[int, Result | WorkerFailure]]:
    """Use the scheduler at `address`, which reassigns the item of a terminated worker."""
    if find_spec("distributed") is None:
        raise RrlError("a scheduler needs an extra: pip install 'relational-rl[dask]'")
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError, KeyError) as error:
        raise RrlError(f"can't reach a Dask scheduler at {address}: {error}") from None
    with client:
        if not client.nthreads():
            log.warning("The scheduler has no workers yet; waiting for one.")
        futures = client.map(work, items, pure=False)
        indices = {future.key: index for index, future in enumerate(futures)}
        completed = as_completed(futures, loop=client.loop)
        del futures  # lets the workers release each result once it has been fetched
        for future in completed:
            try:
                result = future.result()
            except Exception as error:
                if future.cancelled() or client.status != "running":
                    raise RrlError(f"lost the connection to the scheduler at {address}") from None
                result = WorkerFailure(f"{type(error).__name__}: {error}")
            yield indices[future.key], result

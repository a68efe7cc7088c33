"""When to save a learner, and whether a saved one belongs to this run."""

import gc
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from warnings import warn

from rrl.core.learner import Learner
from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError
from rrl.storage.checkpoints.container import make_corruption_error, read_container, write_container
from rrl.storage.checkpoints.decoder import Decoder
from rrl.storage.checkpoints.encoder import Encoder
from rrl.storage.checkpoints.fingerprint import compute_run_fingerprint
from rrl.storage.files import check_writable
from rrl.storage.schema import get_cached_properties
lazy from rrl.storage.checkpoints import migration

MIN_INTERVAL_SECONDS = 5.0
_INTERVAL_PER_SAVE_SECOND = 30  # saving takes about 3% of the time


class Checkpoint:
    """The `checkpoint` argument of `learn`. With `resume`, learning continues from `path`.

    Without, an existing file is kept as PATH.old. It saves `every` so many seconds; by default
    after five, and then seldom enough to take about 3% of the time. `notify` receives a message on
    resuming, and on a failed save, after which learning continues.
    """

    def __init__(
        self,
        path: PathLike,
        resume: bool = False,
        every: float | None = None,
        notify: Callable[[str], object] | None = None,
    ) -> None:
        check_writable(path)
        self.path, self.resume, self.every = Path(path), resume, every
        self._notify, self._warn = notify or (lambda _: None), notify or warn

    def begin[LoopState](
        self,
        learner: Learner,
        problems: Sequence[object],
        sizes: Sequence[int],
        episodes: int | None,
        loop_state: LoopState,
    ) -> LoopState:
        """If resuming, restore `learner` in place. Return the saved or the given `loop_state`."""
        self._learner, self._externals = learner, Encoder(learner, loop_state).externals
        self._fingerprint = compute_run_fingerprint(learner, problems, sizes)
        if self.resume and self.path.exists():
            with _disable_garbage_collection():
                loop_state = self._restore_learner(problems, sizes, episodes)
        elif self.resume:
            self._notify(f"There is no checkpoint {self.path}, so training starts afresh.")
        elif self.path.exists():
            backup = self.path.replace(f"{self.path}.old")
            self._notify(f"Training starts afresh. An earlier run's checkpoint is now {backup}.")
        self._schedule_save(0)
        return loop_state

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next_save_time

    def save(self, episodes: int, loop_state: object) -> None:
        """Save between two iterations or episodes, when `episodes` of the budget are spent."""
        started = time.monotonic()
        try:
            with _disable_garbage_collection():
                encoder = Encoder(self._learner, loop_state, self._externals)
                header = {"fingerprint": self._fingerprint.entries, "episodes": episodes}
                write_container(self.path, header | encoder.table, encoder.buffers)
                del encoder
        except RrlError as error:
            self._warn(f"{error}. Training goes on without a new checkpoint.")
        self._schedule_save(time.monotonic() - started)

    def _schedule_save(self, save_seconds: float) -> None:
        default = max(MIN_INTERVAL_SECONDS, _INTERVAL_PER_SAVE_SECOND * save_seconds)
        self._next_save_time = time.monotonic() + (default if self.every is None else self.every)

    def _restore_learner(
        self, problems: Sequence[object], sizes: Sequence[int], episodes: int | None
    ) -> Any:
        learner, fingerprint = self._learner, self._fingerprint
        with self._report_corruption(passing=RrlError):
            version, document, raw = read_container(self.path)
            if version == 1:
                fingerprint = migration.compute_format_1_fingerprint(learner, problems, sizes)
            saved_entries = document["identity" if version == 1 else "fingerprint"]
            if difference := fingerprint.find_difference(saved_entries):
                message = "this checkpoint is of another run: its {} is {}, not {}. Repeat that run"
                raise RrlError(f"{message.format(*difference)}, or delete the file", self.path)
            spent = int(document["episodes"])
            if episodes is not None and spent >= episodes:
                message = f"episodes={episodes} must exceed the checkpoint's {spent} episodes"
                raise RrlError(message, self.path)
        with self._report_corruption():
            table = migration.upgrade_document(document) if version == 1 else document
            if version == 1:
                migration.upgrade_discounts(table, self._fingerprint)
            decoder = Decoder(table, raw, learner, self._externals)
            history = list(decoder.attributes.pop("history"))
        learner.history[:] = history  # a wrapper may hold this list
        for name in get_cached_properties(type(learner)):
            vars(learner).pop(name, None)
        vars(learner).update(decoder.attributes)
        self._notify(f"Resumed from {self.path} after {spent:,} episodes.")
        return decoder.loop_state

    @contextmanager
    def _report_corruption(self, passing: type[Exception] | tuple[()] = ()) -> Iterator[None]:
        try:
            yield
        except passing:
            raise
        except Exception as error:
            raise make_corruption_error(f"{error!r:.200}", self.path) from None


@contextmanager
def _disable_garbage_collection() -> Iterator[None]:
    """The table is many small acyclic lists, and collections would triple the time it takes."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()

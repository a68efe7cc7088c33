"""A callback for `learn` that writes TensorBoard logs."""

from contextlib import AbstractContextManager
from importlib.util import find_spec

lazy from tensorboardX import FileWriter, summary

from rrl.core.learner import Progress
from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError
from rrl.storage.files import check_writable


def check_log_directory(log_directory: PathLike) -> None:
    """Raise RrlError if TensorBoard logs can't be written. Call it before any long work."""
    if find_spec("tensorboardX") is None:
        raise RrlError("TensorBoard logs need an extra: pip install 'relational-rl[tensorboard]'")
    check_writable(f"{log_directory}/events")


class TensorBoard(AbstractContextManager["TensorBoard"]):
    """A context manager that logs each `Progress` to `log_directory`, indexed by steps."""

    def __init__(self, log_directory: PathLike) -> None:
        check_log_directory(log_directory)
        self._writer = FileWriter(str(log_directory), flush_secs=2)

    def __call__(self, point: Progress) -> None:
        for name in ("mean_return", "solved", "episodes"):
            if (value := getattr(point, name)) is not None:
                self._writer.add_summary(summary.scalar(f"train/{name}", value), point.steps)

    def __exit__(self, *_: object) -> None:
        self._writer.close()

"""What every learner offers to users and to `rrl train`."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol, Self

from rrl.core.paths import PathLike


class Progress(NamedTuple):
    """One point of a learning curve. `mean_return` and `solved` are the greedy policy's.

    Checkpoints save it by position, so a new field goes last and has a default.
    """

    episodes: int
    steps: int
    seconds: float
    mean_return: float
    solved: float | None = None  # the fraction of episodes that reached a goal, if there is one
    note: str = ""
    # Of a learner that explores in its episodes: the results of those since the previous point.
    training_return: float | None = None
    training_solved: float | None = None
    greedy_episodes: int | None = None  # run for this point; with 0 it repeats the previous results
    greedy_steps: int = 0  # of all such episodes so far, which `steps` excludes


class Learner(Protocol):
    """Constructed as `Learner(world, seed=0, ...)`. After Ctrl-C, `save` writes the best so far."""

    history: list[Progress]

    def learn(
        self,
        problems: Iterable[Any] = (),
        *,
        sizes: Iterable[int] | None = None,
        episodes: int | None = None,
        time_limit: float | None = None,
        callback: Callable[[Progress], object] | None = None,
        checkpoint: Any = None,  # an `rrl.Checkpoint`
    ) -> Self:
        """Learn on the given problems (states or files), or on generated ones of `sizes`."""

    @property
    def policy(self) -> Any: ...

    def save(self, path: PathLike) -> None: ...

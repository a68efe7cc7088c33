"""The result of a validation, and its report."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from rrl.core.paths import PathLike
from rrl.storage.files import read_text, write_atomically
from rrl.storage.verdicts import add_verdict

_SOURCE_DESCRIPTIONS = {
    "generated": "on newly generated problems",
    "unused": "on the domain file's problems that training didn't use",
    "training": "on the training problems, as there are no others",
    "episodes": "on new episodes of the training environment",
}
_FAILURE_DESCRIPTIONS = {
    "failed": "in a failure state",
    "cycle": "in a cycle",
    "stuck": "with no action offered",
    "horizon": "at the horizon",
    "timeout": "in a timeout",
}


@dataclass(frozen=True, repr=False)
class Validation:
    """Results with the loop guard off. The figures are None if no episode was completed.

    Each of `rows` has a `name` and the figures up to `outcomes`, for one size or problem.
    `training` is such a row for the training problems, if the other figures exclude them.
    """

    source: str | None = None  # of the problems: a key of `_SOURCE_DESCRIPTIONS`
    complete: bool = False  # false if a time limit or an error cut it short
    episodes: int = 0
    success_rate: float | None = None  # None in a task with no goal
    mean_return: float | None = None
    mean_discounted_return: float | None = None
    mean_cost: float | None = None
    outcomes: dict[str, int] | None = None
    random_success_rate: float | None = None  # these three: of the uniform random policy
    random_mean_return: float | None = None
    random_discounted_return: float | None = None
    rows: tuple[dict[str, Any], ...] = ()
    training: dict[str, Any] | None = None
    poor: bool = False
    advice: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Self:
        """Invert `as_dict`, ignoring the keys that a later release adds."""
        return cls(**{key: record[key] for key in record.keys() & cls.__dataclass_fields__})

    def add_note(self, note: str, *, poor: bool) -> Self:
        return replace(self, poor=bool(poor), notes=(*self.notes, note))

    def record(self, path: PathLike) -> None:
        """Store this verdict in the policy file at `path`, for `rrl show`."""
        write_atomically(path, add_verdict(read_text(path), self.as_dict()))

    def __repr__(self) -> str:
        if not self.episodes:
            return "\n".join(["Not validated.", *self.notes])
        lines = [f"Validation {_SOURCE_DESCRIPTIONS[self.source or '']}, with the loop guard off:"]
        rows = [*self.rows, *([self.training] if self.training else [])]
        width = max(len(row["name"]) for row in rows)
        lines += [f"  {row['name']:<{width}}  {self._describe_row(row)}" for row in rows]
        if self.success_rate is not None:
            lines.append(self._describe_outcomes())
        lines += [self._describe_returns(), *self.notes]
        if self.poor:
            lines += ["This policy is poor.", *(f"  {line}" for line in self.advice)]
        return "\n".join(lines)

    def _describe_row(self, row: dict[str, Any]) -> str:
        episode_count, solved_count = row["episodes"], row["outcomes"]["goal"]
        if self.success_rate is None:
            return f"return {row['mean_return']:,.3f} in {episode_count} episodes"
        text = f"solved {solved_count / episode_count:4.0%} ({solved_count} of {episode_count})"
        return text if row["mean_cost"] is None else f"{text}, at a cost of {row['mean_cost']:,.6g}"

    def _describe_outcomes(self) -> str:
        counts = self.outcomes or {}
        summary = f"Solved {counts['goal']} of {self.episodes} ({self.success_rate:.0%})."
        endings = [f"{counts[k]} {text}" for k, text in _FAILURE_DESCRIPTIONS.items() if counts[k]]
        return f"{summary} Failures ended: {', '.join(endings)}." if endings else summary

    def _describe_returns(self) -> str:
        text = f"Return {self.mean_return:,.3f}"
        if self.random_mean_return is None:
            return f"{text}."
        text += f", against {self.random_mean_return:,.3f} for random play"
        if self.random_success_rate is not None:  # with costs, failing early raises the return
            text += f", which solves {self.random_success_rate:.0%}"
        returns = self.mean_discounted_return, self.random_discounted_return
        if returns == (self.mean_return, self.random_mean_return):
            return f"{text}."
        return "{}; discounted, {:,.3f} against {:,.3f}.".format(text, *returns)

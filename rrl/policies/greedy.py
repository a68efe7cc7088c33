"""The greedy policy of a Q-function, saved as JSON. `rrl.values.storage` loads it."""

from typing import Any

from rrl.core.exploration import EpsilonGreedy
from rrl.core.interfaces import QFunction
from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError
from rrl.storage.schema import checkpointed
from rrl.storage.state_documents import write_document

VALUES_FORMAT = "rrl-values"
# The classes that a file may name. Each has `to_data` and `from_data`.
SERIALIZABLE_CLASSES = ("Table", "Cmac", "Network", "Instances", "Readings")
_MAX_PRINTED_STATES = 20


def serialize_q_function(q: Any) -> dict[str, Any]:
    if (class_name := type(q).__name__) not in SERIALIZABLE_CLASSES:
        supported = ", ".join(SERIALIZABLE_CLASSES)
        raise RrlError(f"a {class_name} can't be saved as values; supported classes: {supported}")
    return {"kind": class_name, **q.to_data()}


@checkpointed("greedy_policy", "world")
class GreedyPolicy(EpsilonGreedy):
    """Takes an action that maximises `q`. `world` is the name of the training environment."""

    def __init__(self, q: QFunction, world: str) -> None:
        super().__init__(q, 0.0)
        self.world = world

    def save(self, path: PathLike) -> None:
        write_document(path, self.world, {"q": serialize_q_function(self.q)}, VALUES_FORMAT)

    def __str__(self) -> str:
        class_name, rows = type(self.q).__name__, getattr(self.q, "rows", {})
        title = f"Greedy policy for {self.world}: {class_name}"
        if class_name != "Table":
            return f"{title}, of {len(rows):,} rows" if rows else title
        lines = [f"{title}, of {len(rows):,} states"]
        for state, row in [item for item in rows.items() if item[1]][:_MAX_PRINTED_STATES]:
            action = max(row, key=row.__getitem__)
            lines.append(f"  {state!r}: best tried action {action}, value {row[action]:.4g}")
        return "\n".join(lines + ["  ..."] * (len(rows) > _MAX_PRINTED_STATES))

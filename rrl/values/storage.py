"""Loading the Q-functions that `GreedyPolicy.save` writes."""

from pkgutil import resolve_name
from typing import Any

from rrl.core.interfaces import QFunction
from rrl.core.paths import PathLike
from rrl.policies.greedy import SERIALIZABLE_CLASSES, VALUES_FORMAT, GreedyPolicy
from rrl.storage.state_documents import read_document


def deserialize_q_function(data: dict[str, Any]) -> QFunction:
    """Invert `serialize_q_function`, importing only the module of the class that `data` names."""
    if (class_name := data["kind"]) not in SERIALIZABLE_CLASSES:
        raise KeyError(class_name)
    return resolve_name(f"rrl.values.{class_name.lower()}:{class_name}").from_data(data)


def load_greedy_policy(path: PathLike, world: object = None) -> GreedyPolicy:
    """Unless `world` is None, values learned in another environment are rejected."""

    def build_policy(data: dict[str, Any]) -> GreedyPolicy:
        q: Any = deserialize_q_function(data["q"])
        if data["q"]["kind"] == "Table" and hasattr(world, "upgrade_table"):  # a PDDL domain
            world.upgrade_table(q.rows)
        return GreedyPolicy(q, data["world"])

    return read_document(path, world, build_policy, VALUES_FORMAT)

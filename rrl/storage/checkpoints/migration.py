"""Upgrade a checkpoint of format 1, which named classes by module path and fields by attribute.

`format_1.json` has the tag of each class, and the key of each field whose name has changed.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from rrl.logic.state import State
from rrl.storage import schema
from rrl.storage.checkpoints.fingerprint import (
    Fingerprinted,
    RunFingerprint,
    compute_run_fingerprint,
    describe_problems,
)

_ROW_KINDS = {"given": "external", "setting": "static_facts"}
_LEGACY_DISCOUNT = 0.999999999  # what a PDDL domain with costs had
_FORMAT_1 = json.loads(Path(__file__).with_name("format_1.json").read_text())


@runtime_checkable
class _TranslatedDomain(Protocol):
    """A PDDL domain. Format 1 hashed the translations of the domain and of its problems."""

    def get_legacy_fingerprint(self) -> dict[str, str]: ...

    def translate_legacy_state(self, state: State) -> State: ...


def upgrade_document(document: dict[str, Any]) -> dict[str, Any]:
    """Translate the layouts and rows. Externals are numbered alike in both formats."""
    layouts = [*map(_upgrade_layout, document["layouts"]), ["program"]]
    rows = [[_ROW_KINDS.get(kind, kind), *parts] for kind, *parts in document["rows"]]
    for row in rows:
        if row[0] == "program":  # [kind, domain, [[file name, text], ...]]
            row[:] = len(layouts) - 1, row[1], *(text for file in row[2] for text in file)
    return document | {"layouts": layouts, "rows": rows, "loop_state": [document["extra"]]}


def upgrade_discounts(table: dict[str, Any], fingerprint: RunFingerprint) -> None:
    """Give an upgraded `table` the discount of today's run where it has `_LEGACY_DISCOUNT`."""
    discounts = [text for name, text in fingerprint.entries.items() if name.endswith("discount")]
    for index, values, _ in table["contents"] if discounts else ():
        keys = table["layouts"][table["rows"][index][0]][1:] if values else []
        if "discount" in keys and values[keys.index("discount")] == _LEGACY_DISCOUNT:
            values[keys.index("discount")] = float(discounts[0])


def compute_format_1_fingerprint(
    learner: object, problems: Sequence[object], sizes: Sequence[int]
) -> RunFingerprint:
    """Name the entries as format 1 did, for comparison with a document's `identity`."""
    legacy_problems, translated_domains = list(problems), []

    def get_entries(item: Fingerprinted) -> dict[str, str]:
        if not isinstance(item, _TranslatedDomain):
            return item.get_fingerprint()
        translated_domains.append(item)
        for index, problem in enumerate(legacy_problems):
            if isinstance(problem, State):
                legacy_problems[index] = item.translate_legacy_state(problem)
        return item.get_legacy_fingerprint()

    fingerprint = compute_run_fingerprint(learner, problems, sizes, _get_format_1_name, get_entries)
    fingerprint.entries["list of problems"] = describe_problems(legacy_problems)
    # These entries may derive from `_LEGACY_DISCOUNT`, so they can't be compared.
    is_rmax = fingerprint.entries["learner"].replace("_", "") == "rmax"
    suffixes = ("discount", "q.initial") if is_rmax else ("discount",)
    for name in list(fingerprint.entries) if translated_domains else ():
        if name.endswith(suffixes):
            del fingerprint.entries[name]
            fingerprint.unstable_prefixes.append(name)
    for path, tag in _FORMAT_1["tags"].items():
        if tag == fingerprint.entries["learner"]:
            fingerprint.entries["learner"] = path.partition(":")[2]
    return fingerprint


def _upgrade_layout(layout: list[str]) -> list[str]:
    tag = _FORMAT_1["tags"].get(layout[0], layout[0])
    cls = schema.find_class(tag)
    if issubclass(cls, tuple):
        return [tag]
    keys = {_get_format_1_name(cls, key): key for key in schema.get_declared_attributes(cls)}
    return [tag, *(keys.get(n.lstrip("_"), schema.UNDECLARED_PREFIX + n) for n in layout[1:])]


def _get_format_1_name(cls: type, key: str) -> str:
    """Return the field's attribute name in format 1, without leading underscores."""
    renamed = (_FORMAT_1["renamed_fields"].get(schema.get_tag(base), {}) for base in cls.__mro__)
    return next((names[key] for names in renamed if key in names), key)

"""The record of a validation inside a policy file, in a form that every reader skips.

A rule file has it in a comment, and a JSON policy under its last key. The record holds a digest of
the rest of the file, which reveals a later edit.
"""

import json
import re
from typing import Any

from rrl.storage.files import compute_digest

_RULE_FILE_RECORD = re.compile(r"^% validation: (\{.*\})\n?", re.MULTILINE)
_JSON_RECORD = re.compile(r',\n"validation": (\{.*\})\n')


def add_verdict(text: str, record: dict[str, Any]) -> str:
    """Return the text of a policy file with `record` in place of any earlier one."""
    text = _split_verdict(text)[0].rstrip() + "\n"
    line = json.dumps(record | {"policy_digest": compute_digest(text)})
    if _is_json(text):
        return f'{text[:-2]},\n"validation": {line}\n}}\n'
    return f"{text}% validation: {line}\n"


def parse_verdict(text: str) -> dict[str, Any] | None:
    """Return the record, or None. Raises ValueError if it is damaged or the policy was edited."""
    policy_text, line = _split_verdict(text)
    if line is None:
        return None
    record = json.loads(line)
    if record.pop("policy_digest", None) != compute_digest(policy_text.rstrip() + "\n"):
        raise ValueError("the policy was edited after its validation")
    return record


def _is_json(text: str) -> bool:
    return text.lstrip().startswith("{")


def _split_verdict(text: str) -> tuple[str, str | None]:
    match = (_JSON_RECORD if _is_json(text) else _RULE_FILE_RECORD).search(text)
    return (text[: match.start()] + text[match.end() :], match[1]) if match else (text, None)

"""Versioned JSON documents that hold states, such as saved Q-functions. Loading runs no code."""

import json
from collections.abc import Callable
from typing import Any

from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError
from rrl.logic.state import State, StaticFacts
from rrl.logic.terms import Term, parse_term
from rrl.storage.documents import Format
from rrl.storage.files import write_atomically


def get_world_name(world: object) -> str:
    """Return the name that documents record for an environment: `name`, or else its class's."""
    return str(getattr(world, "name", type(world).__name__))


def write_document(path: PathLike, world_name: str, body: dict[str, Any], format_name: str) -> None:
    """Write `body`, which may hold states, terms, tuples, strings and numbers.

    Each problem's static facts are written once, under `settings`; a state holds their index.
    """
    problem_indices: dict[StaticFacts, int] = {}

    def encode_value(value: Any) -> Any:
        if isinstance(value, State):
            index = problem_indices.setdefault(value.static_facts, len(problem_indices))
            return {"setting": index, "fluents": value.fluents}
        for method in ("to_data", "item"):  # abstract states; NumPy scalars
            if hasattr(value, method):
                return getattr(value, method)()
        raise RrlError(f"can't save {value!r}: use tuples, text and numbers for states and actions")

    body_text = json.dumps(body, default=encode_value)
    problems = [(problem.objects, problem.statics) for problem in problem_indices]
    header = json.dumps(Format(format_name).header | {"world": world_name, "settings": problems})
    write_atomically(path, f"{header[:-1]}, {body_text[1:]}\n")


def read_document[T](
    path: PathLike, world: object, build: Callable[[dict[str, Any]], T], format_name: str
) -> T:
    """Return `build(document)`, with states decoded and lists as tuples.

    Unless `world` is None, a document written for another environment is rejected.
    """
    with Format(format_name).open_document(path) as document:
        if world is not None and document["world"] != (name := get_world_name(world)):
            raise RrlError(f"these values were learned in {document['world']}, not {name}", path)
        problems = [StaticFacts(*map(_parse_terms, parts)) for parts in document.pop("settings")]
        return build(_decode_value(document, problems))


def _parse_terms(texts: list[str]) -> tuple[Term, ...]:
    try:
        return tuple(map(parse_term, texts))
    except RrlError as error:
        raise ValueError(str(error)) from None  # `open_document` adds the file's path


def _decode_value(value: Any, problems: list[StaticFacts]) -> Any:
    if isinstance(value, list):
        return tuple([_decode_value(item, problems) for item in value])
    if not isinstance(value, dict):
        return value
    if "setting" in value:
        return State(problems[value["setting"]], _parse_terms(value["fluents"]))
    return {key: _decode_value(item, problems) for key, item in value.items()}

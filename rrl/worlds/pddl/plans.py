"""Read a planner's plan file, whose steps may have numbers or start times, and durations."""

import re

from rrl.core.paths import PathLike
from rrl.storage.files import read_text
from rrl.worlds.pddl.sexpressions import Node, Source, read_expressions

_STEP = re.compile(r"\s*(?:(?:step\s*)?(\d+(?:\.\d*)?)\s*(?::|(?=\()))?([^\[]*)(?:\[.*)?")


def read_plan_steps(path: PathLike) -> list[Node]:
    """Return the steps in order of time, as in `1.5: (move a b) [2]` or FF's `step 0: MOVE A B`."""
    lines, times = [], [0.0]
    for line in Source(read_text(path), path).text.split("\n"):
        match = _STEP.fullmatch(line)
        assert match
        time, step = match.groups()
        lines.append(f"({step})" if time and step.strip() and "(" not in step else step)
        times.append(float(time) if time else times[-1])
    text, line_number, offset, steps = "\n".join(lines), 1, 0, []
    for node in read_expressions(text, path):
        line_number, offset = line_number + text.count("\n", offset, node.offset), node.offset
        steps.append((times[line_number], node))
    return [node for _, node in sorted(steps, key=lambda step: step[0])]

"""Text maps, as problems for the grid domains.

#  wall                   D  doorway            T  bin (trash can)
.  floor (or a space)     G  the goal doorway   ^ > v <  the agent
any other lower-case letter is an item; a line that begins with % is a comment
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Protocol

lazy import networkx as nx

from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError
from rrl.logic.signatures import Signature
from rrl.logic.state import State
from rrl.logic.terms import Term, term

type Cell = tuple[int, int]

MAX_CELLS = 250_000
HEADINGS = {"^": (0, -1), ">": (1, 0), "v": (0, 1), "<": (-1, 0)}
_DOORS = "DG"


class StateFactory(Protocol):
    """The part of a Domain that a map needs."""

    name: str
    signature: Signature

    def state(self, facts: Iterable[str]) -> State: ...


def _list_neighbours(cell: Cell) -> list[Cell]:
    return [(cell[0] + dx, cell[1] + dy) for dx, dy in HEADINGS.values()]


def _build_graph(cells: list[Cell]) -> nx.Graph:
    """Connect adjacent cells. The graph's components are ordered by their first cells."""
    graph = nx.empty_graph(cells)
    graph.add_edges_from((a, b) for a in cells for b in _list_neighbours(a) if b in graph)
    return graph


def _split_rows(text: str, file: PathLike) -> dict[int, str]:
    """Map line numbers to rows of equal width. A space is a cell, unless it is padding.

    Padding is a tab and any space before it or after it at either end of a line, spaces past the
    shortest row, and a margin of spaces outside a solid wall.
    """
    lines = {
        number: re.sub(r"^ *\t|\t[ \t]*$", "", line.lstrip("\t"))
        for number, line in enumerate(text.removeprefix("\ufeff").splitlines(), 1)
        if not line.lstrip().startswith("%")
    }
    marked = [number for number, line in lines.items() if line.strip()]
    if not marked:
        return {}
    interior = [number for number in lines if marked[0] <= number <= marked[-1]]
    width = min(len(lines[number]) for number in interior)
    if any(len(lines[number].rstrip()) > width for number in interior):
        expected = len(lines[marked[0]])
        number = next(number for number in interior if len(lines[number]) != expected)
        sizes = f"this row has {len(lines[number])} cells, and the first {expected}"
        raise RrlError(f"the map is ragged: {sizes}", file, number)

    def is_row(number: int) -> bool:
        return len(lines[number]) == width

    before = takewhile(is_row, [number for number in reversed(lines) if number < marked[0]])
    after = takewhile(is_row, [number for number in lines if number > marked[-1]])
    numbers = sorted([*before, *interior, *after])
    rows = [lines[number][:width] for number in numbers]
    x_range = _find_interior(list(map("".join, zip(*rows, strict=True))))
    y_range = _find_interior(rows)
    return {n: row[x_range] for n, row in zip(numbers[y_range], rows[y_range], strict=True)}


def _find_interior(lines: list[str]) -> slice:
    """Select the rows or columns that remain without a margin of spaces outside a solid wall."""
    marked = [index for index, line in enumerate(lines) if line.strip()]
    first, last = marked[0], marked[-1]
    is_first_wall, is_last_wall = (set(lines[index].strip()) == {"#"} for index in (first, last))
    return slice(first if is_first_wall else 0, last + 1 if is_last_wall else None)


class GridMap:
    """Rooms are the connected components of the floor. The map's boundary is a wall.

    Doorways are `door1`, `door2`, ... in row-major order, and likewise bins and rooms. An item is
    named by its letter. By default the agent starts on the first floor cell, facing east.
    """

    def __init__(self, text: str, file: PathLike = "map") -> None:
        self.file = file
        self.symbols: dict[Cell, str] = {}
        self._parse_rows(text)
        self.free_cells = [cell for cell, symbol in self.symbols.items() if symbol != "#"]
        self.floor = [cell for cell in self.free_cells if self.symbols[cell] not in _DOORS]
        if not self.floor:
            raise RrlError("the map has no floor", file)
        agents = self._find_cells("".join(HEADINGS))
        if len(agents) > 1:
            raise self._make_error("the map has a second agent (v is the agent too)", agents[1])
        self.start = (agents or self.floor)[0]
        reachable = nx.node_connected_component(_build_graph(self.free_cells), self.start)
        if unreachable := [cell for cell in self.free_cells if cell not in reachable]:
            raise self._make_error("this cell is unreachable from the agent", unreachable[0])

    def _parse_rows(self, text: str) -> None:
        rows = _split_rows(text, self.file)
        if sum(map(len, rows.values())) > MAX_CELLS:
            raise RrlError(f"the map has more than {MAX_CELLS:,} cells", self.file)
        self._line_numbers = list(rows)
        for y, row in enumerate(rows.values()):
            if "\ufffd" in row:
                message = "the file is not UTF-8 text; save it as UTF-8"
                raise RrlError(message, self.file, self._line_numbers[y])
            for x, symbol in enumerate(row):
                if symbol not in "#. DGT^><" and not symbol.islower():
                    hint = "use # . D G T ^ > v < or a lower-case letter"
                    raise self._make_error(f"{symbol!r} means nothing on a map; {hint}", (x, y))
                self.symbols[x, y] = symbol

    def _make_error(self, message: str, cell: Cell) -> RrlError:
        return RrlError(f"column {cell[0] + 1}: {message}", self.file, self._line_numbers[cell[1]])

    def _find_cells(self, symbols: str) -> list[Cell]:
        return [cell for cell in self.free_cells if self.symbols[cell] in symbols]

    def _enumerate_objects(self) -> Iterator[tuple[str, str, Cell]]:
        """Yield the type, name and cell of each doorway, bin and item."""
        for type_name, symbols in (("door", _DOORS), ("bin", "T")):
            for number, cell in enumerate(self._find_cells(symbols), 1):
                yield type_name, f"{type_name}{number}", cell
        counts: Counter[str] = Counter()
        for cell in self.free_cells:
            if (symbol := self.symbols[cell]).islower() and symbol not in HEADINGS:
                counts[symbol] += 1
                yield "item", symbol if counts[symbol] == 1 else f"{symbol}{counts[symbol]}", cell

    def _list_facts(self) -> list[Term]:
        """Return every fact but the goal."""
        heading = HEADINGS.get(self.symbols[self.start], HEADINGS[">"])
        facts = [term("at", *self.start), term("facing", *heading)]
        cells = {*_list_neighbours(cell) for cell in self.free_cells} | set(self.symbols)
        facts += [term("wall", *cell) for cell in cells - set(self.free_cells)]
        doors = set(self._find_cells(_DOORS))
        for number, room in enumerate(nx.connected_components(_build_graph(self.floor)), 1):
            doorways = {*_list_neighbours(cell) for cell in room} & doors
            facts.append(term("room", f"room{number}"))
            facts += [term("floor", f"room{number}", *cell) for cell in room | doorways]
        for type_name, name, cell in self._enumerate_objects():
            facts += [term(type_name, name), term("position", name, *cell)]
        return facts

    def problem(self, domain: StateFactory, target: str | None = None) -> State:
        """Build the initial state. `target` names the object to reach, overriding the map's G."""
        declared = {relation.name for relation in domain.signature.predicates}
        if not declared >= {"at", "facing", "wall", "floor", "position"}:
            raise RrlError(f"a map needs a grid domain, not {domain.name}", self.file)
        facts, objects = self._list_facts(), list(self._enumerate_objects())
        if "target" in declared:
            goals = [target] if target else [n for _, n, at in objects if self.symbols[at] == "G"]
            if len(goals) != 1:
                raise RrlError(f"mark one doorway G, as the goal, not {len(goals)}", self.file)
            facts.append(term("target", goals[0]))
        if "binned" in declared and not {"item", "bin"} <= {kind for kind, _, _ in objects}:
            raise RrlError("cleaning needs an item (a lower-case letter) and a bin (T)", self.file)
        return domain.state(facts)


def enumerate_agent_poses(state: State) -> list[State]:
    """Return `state` with the agent on each floor cell or doorway, in each heading."""
    cells = sorted({fact.args[1:] for fact in state.static_facts.statics if fact.name == "floor"})
    pose = [fact for fact in state.fluents if fact.name in ("at", "facing")]
    return [
        state.apply_changes(pose, [term("at", *cell), term("facing", *heading)])
        for cell in cells
        for heading in HEADINGS.values()
    ]

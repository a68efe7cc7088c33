"""Optimal plan lengths of blocks problems, computed independently of the engine."""

from collections import deque

from rrl import State


def _get_relation(state: State, name: str) -> dict:
    return dict(fact.args for fact in state.facts if fact.name == name)


def _list_blocks_below(supports: dict, block: str) -> list:
    blocks = []
    while (block := supports[block]) != "floor":
        blocks.append(block)
    return blocks


def count_unstack_steps(state: State) -> int:
    return sum(support != "floor" for support in _get_relation(state, "on").values())


def count_stack_steps(state: State) -> int:
    """The tallest tower stays, and every other block moves once."""
    supports = _get_relation(state, "on")
    return len(supports) - 1 - max(len(_list_blocks_below(supports, block)) for block in supports)


def count_on_steps(state: State) -> int:
    """Each block above either goal block moves once, and then the goal's move is made."""
    supports, (goal,) = _get_relation(state, "on"), _get_relation(state, "goal_on").items()
    return 1 + sum(bool(set(goal) & set(_list_blocks_below(supports, block))) for block in supports)


def count_arrange_steps(state: State) -> int:
    """Breadth-first search. An optimal plan moves a block only to the floor or to its goal."""
    goals, start = _get_relation(state, "goal_on"), _get_relation(state, "on")
    queue, visited = deque([(start, 0)]), set()
    while True:
        supports, moves = queue.popleft()
        if goals.items() <= supports.items():
            return moves
        clear = supports.keys() - supports.values()
        for block in clear:
            for support in {"floor", goals.get(block)} & (clear | {"floor"}):
                successor = supports | {block: support}
                if (key := tuple(successor.values())) not in visited:
                    visited.add(key)
                    queue.append((successor, moves + 1))


OPTIMAL_STEP_COUNTERS = {
    "blocks/unstack": count_unstack_steps,
    "blocks/stack": count_stack_steps,
    "blocks/on": count_on_steps,
    "blocks/arrange": count_arrange_steps,
}

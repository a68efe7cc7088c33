"""Blocks-world Q examples, the same for every learner. Only the standard library is used.

An example is a random state of 4 to 7 blocks, a goal on(A,B) that doesn't hold, and a random legal
move(X,Y). Its target is 0.9 to the power of the optimal steps left, that move included.
"""

import random
from collections.abc import Iterator
from typing import NamedTuple

FLOOR = "floor"
TEST_EXAMPLE_COUNT = 4000
BLOCKS = tuple("abcdefg")


class Example(NamedTuple):
    args: tuple[str, str, str, str]  # X, Y, A, B
    facts: list[tuple[str, ...]]
    q: float


def _iterate_blocks_below(on: dict[str, str], block: str) -> Iterator[str]:
    while (block := on[block]) != FLOOR:
        yield block


def count_optimal_steps(on: dict[str, str], a: str, b: str) -> int:
    """Clear both blocks, and move one."""
    if on[a] == b:
        return 0
    return 1 + sum(not {a, b}.isdisjoint(_iterate_blocks_below(on, block)) for block in on)


def generate_examples(count: int, seed: int) -> Iterator[Example]:
    rng = random.Random(seed)
    for _ in range(count):
        blocks = rng.sample(BLOCKS, rng.randint(4, 7))
        on, tops = {}, []
        for block in blocks:
            on[block] = rng.choice([FLOOR, *tops])
            tops = [top for top in tops if top != on[block]] + [block]
        a, b = rng.choice([(a, b) for a in blocks for b in blocks if a != b and on[a] != b])
        x, y = rng.choice([(x, y) for x in tops for y in [FLOOR, *tops] if y not in (x, on[x])])
        facts = [("on", block, support) for block, support in on.items()]
        facts += [
            ("above", block, lower) for block in on for lower in _iterate_blocks_below(on, block)
        ]
        facts += [("clear", top) for top in tops]
        yield Example((x, y, a, b), facts, 0.9 ** (1 + count_optimal_steps({**on, x: y}, a, b)))


def generate_split(count: int) -> tuple[list[Example], list[Example]]:
    """Return `count` training examples, and the test examples."""
    return list(generate_examples(count, 0)), list(generate_examples(TEST_EXAMPLE_COUNT, 1))


def compute_rmse(predictions, examples: list[Example]) -> float:
    errors = [
        (prediction - example.q) ** 2
        for prediction, example in zip(predictions, examples, strict=True)
    ]
    return (sum(errors) / len(errors)) ** 0.5

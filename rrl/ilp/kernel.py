"""The compiled loops that match a query pack and sum statistics over its results.

`match` backtracks through a trie of literals (Blockeel et al. 2002, query packs). Queries share the
work of a common prefix, a branch is pruned once all its queries have succeeded, and only one
substitution exists at a time, so memory is independent of the number of answers.
"""

from typing import Any

import numpy as np

from rrl.core.jit import compile_kernel

# Operations
HOLDS, ABSENT, IDENTICAL, DIFFERENT, LESS, LESS_EQUAL, EQUAL = range(7)
RESET, INCREMENT, PASS, MINIMUM, MAXIMUM = range(7, 12)
# A node's columns. FIRST and SECOND are registers, or the key register and the relation's arity.
OPERATION, PARENT, CHILD, SIBLING, OUTPUT, FIRST, SECOND, BASE, MASK, PATTERN = range(10)
SKIP = -1  # in a pattern; a register r is checked if written r, and bound if written -2 - r


@compile_kernel(nogil=True)
def match(trie: Any, facts: Any, examples: Any, buffers: Any, bits: Any, measures: Any) -> None:
    """Set each example's bit in `bits`, and its value in `measures`, for every query."""
    nodes, pending_counts, patterns, registers, layout = trie
    numbers, table, members, starts = facts
    blocks, heads, positions = examples
    index, entries, scratch = buffers
    loaded_shared, loaded_local, shared_top, top = 0, 0, 1, 1
    for example in range(len(positions)):
        # The index is a stack of hash-chain entries: the shared block's, then the local block's.
        shared, local = blocks[0, example], blocks[1, example]
        if shared != loaded_shared or local != loaded_local:
            retained_top = shared_top if shared == loaded_shared else 1
            while top > retained_top:
                top -= 1
                index[entries[top, 2]] = entries[top, 1]
            for level in range(0 if shared != loaded_shared else 1, 2):
                block = blocks[level, example]
                for member in range(starts[block], starts[block + 1]):
                    fact = members[member]
                    relation = table[fact]
                    base, mask = layout[relation, 0], layout[relation, 1]
                    indexed = layout[relation, 2]
                    position = 0
                    while indexed:
                        if indexed & 1:
                            bucket = base + position * (mask + 1)
                            if position:
                                bucket += table[fact + position] & mask
                            entries[top, 0] = fact
                            entries[top, 1] = index[bucket]
                            entries[top, 2] = bucket
                            index[bucket] = top
                            top += 1
                        indexed >>= 1
                        position += 1
                if level == 0:
                    shared_top = top
            loaded_shared, loaded_local = shared, local

        for column in range(heads.shape[1]):
            registers[column] = heads[example, column]
        for node in range(len(nodes)):
            scratch[0, node] = pending_counts[node]
        word = positions[example] >> 6
        bit = np.uint64(1) << np.uint64(positions[example] & 63)

        node, entering = nodes[0, CHILD], True
        while node > 0:
            succeeded = False
            if scratch[0, node] > 0:
                operation = nodes[node, OPERATION]
                first, second = nodes[node, FIRST], nodes[node, SECOND]
                if operation <= ABSENT:
                    entry = 0
                    if entering:
                        entry = index[nodes[node, BASE] + (registers[first] & nodes[node, MASK])]
                    elif operation == HOLDS:
                        entry = scratch[1, node]
                    pattern = nodes[node, PATTERN]
                    while entry and not succeeded:
                        fact = entries[entry, 0] + 1
                        entry = entries[entry, 1]
                        succeeded = True
                        for position in range(second):
                            code = patterns[pattern + position]
                            if code < SKIP:
                                registers[-2 - code] = table[fact + position]
                            elif code > SKIP and registers[code] != table[fact + position]:
                                succeeded = False
                                break
                    scratch[1, node] = entry
                    if operation == ABSENT:
                        succeeded = entering and not succeeded
                elif entering:
                    left, right = registers[first], registers[second]
                    if operation == IDENTICAL:
                        succeeded = left == right
                    elif operation == DIFFERENT:
                        succeeded = left != right
                    elif operation == LESS:
                        succeeded = numbers[left] < numbers[right]
                    elif operation == LESS_EQUAL:
                        succeeded = numbers[left] <= numbers[right]
                    elif operation == EQUAL:
                        succeeded = numbers[left] == numbers[right]
                    elif operation == RESET:
                        # A counter is a scratch value at the end of `numbers`.
                        registers[first] = len(numbers) - 1 - first
                        numbers[registers[first]] = 0
                        succeeded = True
                    elif operation == INCREMENT:
                        numbers[left] += 1
                    elif operation == PASS:
                        succeeded = True
                    else:
                        value, extremum = numbers[left], measures[example, nodes[node, PATTERN]]
                        if extremum != extremum or (
                            value < extremum if operation == MINIMUM else value > extremum
                        ):
                            measures[example, nodes[node, PATTERN]] = value
            if succeeded:
                output = nodes[node, OUTPUT]
                if output >= 0 and not bits[word, output] & bit:
                    bits[word, output] |= bit
                    ancestor = node
                    while ancestor > 0:
                        scratch[0, ancestor] -= 1
                        ancestor = nodes[ancestor, PARENT]
                if scratch[0, node] > 0:
                    node, entering = nodes[node, CHILD], True
                    continue
            if nodes[node, SIBLING]:
                node, entering = nodes[node, SIBLING], True
            else:
                node, entering = nodes[node, PARENT], False


@compile_kernel(nogil=True)
def accumulate_sums(bits: Any, positions: Any, statistics: Any, sums: Any) -> None:
    """Add each example's statistics to `sums[:, q]` for every query `q` that covers it."""
    for example in range(len(positions)):
        word, bit = bits[positions[example] >> 6], 1 << (positions[example] & 63)
        for column in range(statistics.shape[1]):
            amount, total = statistics[example, column], sums[column]
            if amount != 0:
                for query in range(len(word)):
                    total[query] += amount if word[query] & bit else 0.0

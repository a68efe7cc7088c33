"""MDP minimisation by homomorphism (Ravindran and Barto), and object types (Wolfe and Barto)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from rrl.agents.planning import Mdp, enumerate_model
from rrl.core.interfaces import Model, Step
from rrl.skills.mapping import Mapping


@dataclass(frozen=True, eq=False)
class Minimised(Mapping):
    """The homomorphism from `ground_mdp` onto `mdp`, whose states and actions are integers."""

    ground_mdp: Mdp
    mdp: Mdp
    blocks: np.ndarray  # the image of each ground state
    row_images: np.ndarray  # the image of each ground row's action

    def state(self, state: Any) -> int | None:
        index = self.ground_mdp.index.get(state)
        return None if index is None else int(self.blocks[index])

    def action(self, state: Any, action: Any) -> int | None:
        ground = self.ground_mdp
        if state not in ground.index or action not in ground.actions(state):
            return None
        row = ground.get_rows(state).start + ground.actions(state).index(action)
        return int(self.row_images[row])


def minimise(mdp: Mdp) -> Minimised:
    """Return the smallest homomorphic image, which has the same optimal values.

    Two rows are equivalent if they agree, to 12 digits, in reward and in the probability of each
    block of states. Two states stay in one block while they have the same set of row classes,
    whatever the actions' names. The partition is refined to a fixed point.
    """
    state_count, row_states = len(mdp.states), mdp.row_states
    columns = (mdp.rewards, mdp.durations, mdp.successes)
    row_hashes = sum(_hash_floats(values, salt) for salt, values in enumerate(columns))
    blocks, block_count = np.zeros(state_count, dtype=np.int64), 1
    while True:
        shape = state_count, block_count
        members = csr_array((np.ones(state_count), (np.arange(state_count), blocks)), shape)
        block_transitions = mdp.discounted @ members
        targets = block_transitions.indices.astype(np.uint64)
        entries = _mix_bits(_hash_floats(block_transitions.data) + targets)
        signatures = _mix_bits(row_hashes + _sum_segments(entries, block_transitions.indptr))
        order = np.lexsort((signatures, row_states))  # by state, so equivalent rows are adjacent
        is_first = np.ones(len(order), dtype=bool)
        is_first[1:] = (np.diff(signatures[order]) != 0) | (np.diff(row_states[order]) != 0)
        state_hashes = _sum_segments(signatures[order] * is_first, mdp.first_row)
        state_hashes += _mix_bits(blocks.astype(np.uint64))
        distinct, new_blocks = np.unique(state_hashes, return_inverse=True)
        if len(distinct) == block_count:
            break
        blocks, block_count = new_blocks, len(distinct)
    representatives = np.unique(blocks, return_index=True)[1]
    ranks = np.cumsum(is_first) - 1
    row_images = np.empty(len(order), dtype=np.int64)
    row_images[order] = ranks - ranks[mdp.first_row[row_states]]
    rows = order[is_first & np.isin(row_states, representatives)]
    rows = rows[np.argsort(blocks[row_states[rows]], kind="stable")]
    image = Mdp(
        range(block_count),
        {block: block for block in range(block_count)},
        np.append(0, np.cumsum(np.bincount(blocks[row_states[rows]], minlength=block_count))),
        row_images[rows].tolist(),
        mdp.transitions[rows] @ members,
        block_transitions[rows],
        mdp.rewards[rows],
        mdp.durations[rows],
        mdp.successes[rows],
        mdp.discount,
    )
    return Minimised(mdp, image, blocks, row_images)


def _hash_floats(values: np.ndarray, salt: int = 0) -> np.ndarray:
    """Hash each value, rounded so that sums taken in another order agree."""
    fraction, exponent = np.frexp(values)
    bits = np.asarray(np.ldexp(np.round(fraction * 2**40), exponent) + 0.0).view(np.uint64)
    return _mix_bits(bits + np.uint64(salt))


def _mix_bits(bits: np.ndarray) -> np.ndarray:
    """Apply SplitMix64's finaliser. A sum of its outputs is an order-independent set hash."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


def _sum_segments(words: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    return np.diff(np.append(np.uint64(0), np.cumsum(words, dtype=np.uint64))[bounds])


class _ObjectOutputModel:
    """A model whose states also name an object, and whose reward is that object's output."""

    def __init__(self, model: Model, output: Callable[[Any, Step], float]) -> None:
        self._model, self._output, self.discount = model, output, model.discount

    def actions(self, state: Any) -> Sequence[Any]:
        return self._model.actions(state[1])

    def outcomes(self, state: Any, action: Any) -> list[tuple[float, Step]]:
        obj, model_state = state
        return [
            (probability, step._replace(state=(obj, step.state), reward=self._output(obj, step)))
            for probability, step in self._model.outcomes(model_state, action)
        ]


def object_types(
    model: Model,
    contexts: dict[Any, Iterable[Any]],
    output: Callable[[Any, Step], float] = lambda obj, step: step.reward,
) -> list[list[Any]]:
    """Group the objects that no policy can distinguish by `output(object, step)`.

    `contexts` gives each object the states to test it in. Two objects are of one type when those
    states have the same images under the minimal homomorphism that preserves the output.
    """
    starts = {obj: [(obj, state) for state in states] for obj, states in contexts.items()}
    mdp = enumerate_model(_ObjectOutputModel(model, output), [*pairs for pairs in starts.values()])
    mapping = minimise(mdp)
    types: dict[frozenset[Any], list[Any]] = {}
    for obj, states in starts.items():
        types.setdefault(frozenset(map(mapping.state, states)), []).append(obj)
    return list(types.values())

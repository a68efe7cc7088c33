"""One iteration's labelled states, encoded for the decision list's search."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rrl.agents.relational.empirical_model import LabelledState
from rrl.ilp.decision_lists.examples import ActionRows
from rrl.ilp.facts import FactStore
from rrl.logic.signatures import Relation
from rrl.storage.schema import checkpointed
from rrl.values.relational import ActionSchema, StateEncoder, group_by_schema

# The source of a state's labels: a fully expanded problem, rollouts on a problem that the policy
# solves, or rollouts on one that it fails, which are biased. Checkpoints store these strings.
EXACT, ROLLOUT, FAILED_ROLLOUT = "exact", "probed", "shaky"

MAX_ROWS = 24  # of one action schema in one state; they must fit in a 64-bit word


@checkpointed("example_batch", "states source encoder max_rows")
@dataclass(eq=False)
class ExampleBatch:
    """The states of one iteration whose labels have the same `source`."""

    states: Sequence[LabelledState]
    source: str
    encoder: StateEncoder
    max_rows: int = MAX_ROWS

    @property
    def state_count(self) -> int:
        return len(self.states)

    @cached_property
    def rows(self) -> dict[Relation, ActionRows]:
        """These keep the encoder's current fact store alive until its last batch is dropped."""
        records: defaultdict[ActionSchema, list[tuple]] = defaultdict(list)
        for state_index, (state, actions, _, losses, weight) in enumerate(self.states):
            blocks = self.encoder.get_blocks(state)
            for schema, indices in group_by_schema(actions).items():
                if len(indices) > self.max_rows:
                    best = min(indices, key=lambda index: losses[index] != 0)
                    indices = sorted({best, *indices[:: 1 + len(indices) // (self.max_rows - 1)]})
                rows = records[schema]
                start = rows[-1][0] + 1 if rows else 0
                if start % 64 + len(indices) > 64:
                    start += -start % 64
                for position, i in enumerate(indices, start):
                    rows.append(
                        (position, state_index, losses[i], weight, *blocks, actions[i].args)
                    )
        signature, store = self.encoder.background.domain.signature, self.encoder.store
        relations = {(action.name, action.arity): action for action in signature.actions}
        return {relations[schema]: _encode_rows(rows, store) for schema, rows in records.items()}


def _encode_rows(rows: list[tuple], store: FactStore) -> ActionRows:
    *numbers, static_blocks, state_blocks, arguments = zip(*rows, strict=True)
    examples = store.build_examples(static_blocks, state_blocks, arguments)
    return ActionRows(examples, *map(np.array, numbers))  # type: ignore[arg-type]

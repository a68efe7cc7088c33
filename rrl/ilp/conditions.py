"""First-order regression trees over numeric state variables, evaluated one state at a time.

Each state variable is a fact whose last argument is its value, and only the values change between
states. So each test is grounded once per task by the matcher, on facts that hold each variable's
index in place of its value. Evaluating it in a state then takes only numeric comparisons.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import compress, starmap
from operator import eq, ge, gt, le, lt
from typing import Any, NamedTuple, Protocol

import numpy as np

from rrl.ilp.export import HeadWriter, format_tree_clauses
from rrl.ilp.facts import FactStore
from rrl.ilp.induction import TreeHyperparameters, grow_tree
from rrl.ilp.matcher import QueryPack
from rrl.ilp.nodes import Node, Tree
from rrl.ilp.typed import TypedBias
from rrl.logic import queries
from rrl.logic.errors import RrlError
from rrl.logic.queries import Atom, Comparison, Constant, Negation, Query
from rrl.logic.signatures import Relation
from rrl.logic.terms import Term, Value, term
from rrl.storage.schema import checkpointed

type Arguments = tuple[Value, ...]
type ScoredExample = tuple[Sequence[float], Arguments, float]  # state, arguments, score
type Scorer = Callable[[Sequence[float]], float]
type _GroundComparison = tuple[Callable[[Any, Any], bool], Any, Any]  # operator, left, right

MAX_EXAMPLES = 4000
_OPERATORS = {"<": lt, "=<": le, ">": gt, ">=": ge, "=:=": eq}  # those that compare numbers


class StateView(Protocol):
    """Presents each variable of a numeric state as a fact. Keys are (name, arity) pairs."""

    relations: dict[tuple[str, int], Relation]
    # For each fact of a relation: its objects, and the index of its value in a state.
    variable_indices: dict[tuple[str, int], list[tuple[Arguments, int]]]

    @property
    def task_name(self) -> str: ...

    def make_fact(self, index: int, value: float) -> Term: ...


@checkpointed("condition")
class Condition(NamedTuple):
    """A tree whose leaves hold the mean score of their training examples."""

    tree: Tree
    view: StateView  # of the training task

    def compile_scorer(self, view: StateView, args: Arguments) -> Scorer:
        """Return a function from a state of `view`'s task to the score of `args` in it."""
        return self._compile_node(self.tree.root, view, args)

    def format_clauses(self, write_head: HeadWriter) -> str:
        return format_tree_clauses(self.tree, self.view.relations, write_head)

    def _compile_node(self, node: Node, view: StateView, args: Arguments) -> Scorer:
        if node.test is None:
            score = float(node.value[0])
            return lambda state: score
        self._require_relations(node.test.query, view)
        conjunctions = _ground_query(node.test.query, view, args)
        score_yes, score_no = (self._compile_node(child, view, args) for child in node.children)

        def score_state(state: Sequence[float]) -> float:
            for conjunction in conjunctions:
                for compare, left, right in conjunction:
                    if not compare(
                        state[left] if type(left) is _StateIndex else left,
                        state[right] if type(right) is _StateIndex else right,
                    ):
                        break
                else:
                    return score_yes(state)
            return score_no(state)

        return score_state

    def _require_relations(self, query: Query, view: StateView) -> None:
        literals = (*(item.query if isinstance(item, Negation) else [item]) for item in query)
        for key in ((atom.relation, len(atom.args)) for atom in literals if isinstance(atom, Atom)):
            if key not in view.relations:
                raise RrlError(
                    f"the source {self.view.task_name} doesn't fit {view.task_name}, which has "
                    f"no {self.view.relations[key]}; use a mapping"
                )


def learn_condition(
    view: StateView, types: tuple[str, ...], examples: Sequence[ScoredExample], max_leaves: int
) -> Condition:
    """Fit a tree to up to `MAX_EXAMPLES` evenly spaced examples, whose arguments have `types`."""
    stride = math.ceil(len(examples) / MAX_EXAMPLES)
    states, heads, scores = zip(*examples[::stride], strict=True)
    # Rounding to a few hundred levels per variable shortens thresholds and lets states share facts.
    distinct_states = list(dict.fromkeys(states))
    columns = np.array(distinct_states, float).T
    ranges = [float(np.ptp(column)) or 1.0 for column in columns]
    decimals = 2 - np.floor(np.log10(ranges)).astype(int)
    rounded_states = np.transpose(list(map(np.round, columns, decimals))).tolist()
    store, make_fact = FactStore(), cache(view.make_fact)
    blocks = {
        state: store.add_block(starmap(make_fact, enumerate(rounded)))
        for state, rounded in zip(distinct_states, rounded_states, strict=True)
    }
    encoded = store.build_examples([0] * len(states), [blocks[state] for state in states], heads)
    bias = TypedBias(types, view.relations.values(), counts=False, lookahead=0)
    limits = TreeHyperparameters(min_leaf=max(2, len(states) // 200), max_leaves=max_leaves)
    return Condition(grow_tree(bias, encoded, scores, limits), view)


class _StateIndex(int):
    """An operand that is read from the state, as opposed to a constant."""


def _ground_query(query: Query, view: StateView, args: Arguments) -> list[list[_GroundComparison]]:
    """Return `query` as a disjunction of conjunctions of comparisons on the state."""
    comparisons = tuple(c for c in query if isinstance(c, Comparison) and c.operator in _OPERATORS)
    # The compared variables become further head arguments, which range over state indices.
    head = list(dict.fromkeys([*range(len(args)), *queries.list_variables(comparisons)]))
    positions = {variable: position for position, variable in enumerate(head)}
    structure = queries.substitute_variables(
        tuple(literal for literal in query if literal not in comparisons),
        lambda variable: positions.get(variable, variable + len(head)),
    )

    def bind(side: Any, row: Sequence[Any]) -> Any:
        return side.value if isinstance(side, Constant) else _StateIndex(row[positions[side]])

    return [
        [(_OPERATORS[name], bind(left, row), bind(right, row)) for name, left, right in comparisons]
        for row in _find_bindings(structure, view, args, len(head))
    ]


def _find_bindings(query: Query, view: StateView, args: Arguments, width: int) -> list[Arguments]:
    """Return each extension of `args` by state indices, to `width` values, that satisfies `query`.

    Indices are added one at a time, so that the candidates never form a full Cartesian product.
    """
    facts = [
        term(name, *objects, index)
        for (name, _), variables in view.variable_indices.items()
        for objects, index in variables
    ]
    store, rows = FactStore(), [args]
    block = store.add_block(facts)
    for bound_count in range(len(args), width + 1):
        if bound_count > len(args):
            rows = [(*row, index) for row in rows for index in range(len(facts))]
        examples = store.build_examples([block] * len(rows), [0] * len(rows), rows)
        rows = list(compress(rows, QueryPack(bound_count, [query]).match(examples).to_matrix()[0]))
    return rows

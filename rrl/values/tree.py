"""The Q-tree: a first-order regression tree for each action schema."""

from collections.abc import Sequence
from functools import partial
from typing import Self

from rrl.core import hyperparameters
from rrl.core.hyperparameters import validate_hyperparameters
from rrl.core.interfaces import Example
from rrl.core.paths import PathLike
from rrl.ilp.export import LabelledForest, format_goal, label_tree
from rrl.ilp.incremental import IncrementalTree
from rrl.ilp.induction import TreeHyperparameters, grow_tree
from rrl.ilp.nodes import Floats, Node
from rrl.logic.html import render_prolog
from rrl.storage.schema import checkpointed
from rrl.values import relational
from rrl.values.background import Background
from rrl.values.relational import ActionSchema, BufferSize, Pairs, RelationalQ, group_by_schema
from rrl.worlds.domain import Domain
lazy from rrl.values.example_files import write_examples


@checkpointed("tree_q", "trees")
class TreeQ(RelationalQ):
    """`update` trains the trees incrementally, and `fit` rebuilds them from one batch.

    `max_leaves` is divided evenly among the action schemas, with at least two for each. For
    `revise`, `memory`, `recent` and `pace`, see `IncrementalTree`.
    """

    @validate_hyperparameters
    def __init__(
        self,
        domain: Domain,
        background: Background | None = None,
        *,
        revise: bool = True,
        max_leaves: hyperparameters.PositiveInt | None = 256,
        min_leaf: hyperparameters.PositiveInt = 4,
        significance: hyperparameters.PositiveFraction = 0.001,
        lookahead: hyperparameters.NonNegativeInt = 1,
        memory: BufferSize = 4000,
        recent: hyperparameters.PositiveFraction = 0.25,
        pace: hyperparameters.PositiveFraction = 0.2,
    ) -> None:
        super().__init__(domain, background)
        leaves = max_leaves and max(2, max_leaves // len(self.actions))
        limits = TreeHyperparameters(
            min_leaf=min_leaf, significance=significance, max_leaves=leaves
        )
        make_tree = partial(IncrementalTree, revise=revise, memory=memory, recent=recent, pace=pace)
        self.trees = {
            schema: make_tree(self.make_bias(schema, lookahead), self.encode, limits)
            for schema in self.actions
        }

    def predict_schema(self, schema: ActionSchema, pairs: Pairs) -> Floats:
        tree = self.trees[schema].tree
        if not tree.test_count:  # a single leaf needs no facts from Prolog
            return tree.values[:, 0].repeat(len(pairs))
        return tree.predict(self.encode(pairs))[:, 0]

    def update_schema(self, schema: ActionSchema, pairs: Pairs, targets: Floats) -> None:
        self.trees[schema].update(pairs, targets)

    def fit(self, examples: Sequence[Example]) -> Self:
        """Replace the tree of each schema in `examples` by one induced from them."""
        for schema, rows in group_by_schema(example.action for example in examples).items():
            learner, encoded = self.trees[schema], self.encode([examples[row][:2] for row in rows])
            targets = [examples[row].target for row in rows]
            learner.tree = grow_tree(learner.bias, encoded, targets, learner.hyperparameters)
        self._cache.clear()
        return self

    def format_schema(self, schema: ActionSchema, digits: int) -> str:
        learner = self.trees[schema]
        return relational.format_value_tree("estimate", schema, learner.tree, learner.bias, digits)

    @property
    def leaf_count(self) -> int:
        """The number of leaves in all the trees."""
        return sum(learner.tree.leaf_count for learner in self.trees.values())

    def get_examples(self) -> list[Example]:
        """Return the examples in the windows that `update` fills: by schema, oldest first."""
        examples = []
        for learner in self.trees.values():
            pairs, targets, _ = learner.get_window()
            rows = zip(pairs, targets[:, 0].tolist(), strict=True)
            examples += [Example(state, action, target) for (state, action), target in rows]
        return examples

    def save_examples(self, path: PathLike) -> None:
        """Write the examples for `rrl fit`: `path`, which ends in .kb, and a .s file beside it.

        Raises RrlError if either file exists and is not unedited output of this method.
        """
        write_examples(path, self.get_examples(), [*self.actions.values()], self.background)

    def label_trees(self) -> LabelledForest:
        """Return a snapshot of the trees, to print or draw."""

        def format_leaf(node: Node) -> str:
            return f"{node.value[0]:.4g}"

        trees = [
            label_tree(model.tree, model.bias.relations, partial(format_goal, name), format_leaf)
            for (name, _), model in self.trees.items()
        ]
        return LabelledForest(trees)

    def __str__(self) -> str:
        return str(self.label_trees())

    def _repr_html_(self) -> str:
        return render_prolog(str(self))

"""Q-functions that compare an example with stored ones, by the walk counts of their graphs.

RIB is relational instance-based regression (Driessens and Ramon, 2003). KBR is a Gaussian process
with a graph kernel (Gärtner, Driessens and Ramon, 2003).
"""

from abc import abstractmethod
from dataclasses import KW_ONLY, InitVar, dataclass, field, fields
from functools import cached_property
from itertools import islice

import numpy as np

from rrl.core import hyperparameters
from rrl.ilp.bias import LanguageBias
from rrl.ilp.export import format_goal
from rrl.ilp.matcher import QueryPack
from rrl.ilp.nodes import Floats
from rrl.ilp.walks import COUNTER, Embedding, build_count_pack, enumerate_walks, select_features
from rrl.logic.clauses import format_clause
from rrl.logic.queries import ClauseWriter, Count, Query, substitute_variables
from rrl.storage.schema import checkpointed
from rrl.values import relational
from rrl.values.background import Background
from rrl.values.relational import ActionSchema, BufferSize, Pair, Pairs, RelationalQ, format_number
from rrl.worlds.domain import Domain

_RESELECTION_FRACTION = 0.25  # walks are selected again once this fraction of the store is new
_SMOOTHING = 1e-3  # added to a squared distance, so that RIB's weights are finite

_DISTANCE_CLAUSES = """
% The squared distance of the action from each stored example, with that example's number.
near(Action, Distance, Number) :-
    walks(Action, Counts, Scales), functor(Action, Name, Arity), stored(Name/Arity, Own, Number),
    distance(Counts, Own, Scales, Distance).

distance([], [], [], 0).
distance([X|Xs], [Y|Ys], [S|Ss], D) :- distance(Xs, Ys, Ss, Rest), D is Rest + (S * (X - Y)) ** 2.

"""


@checkpointed("example_store", "bias embedding targets vectors new_count points coefficients mean")
@dataclass
class _ExampleStore:
    """The examples of one action schema. Those with equal vectors are merged into one point."""

    bias: LanguageBias
    embedding: Embedding
    targets: dict[Pair, float] = field(default_factory=dict)  # least recently updated first
    vectors: dict[Pair, Floats] = field(default_factory=dict)
    new_count: int = 0  # examples stored since the walks were selected
    points: Floats = field(default_factory=lambda: np.zeros((1, 0)))
    coefficients: Floats = field(default_factory=lambda: np.zeros(1))  # one for each point
    mean: float = 0.0


@checkpointed("neighbour_q", "capacity features stores")
@dataclass(eq=False, repr=False)
class NeighbourQ(RelationalQ):
    """Stores the latest target of at most `capacity` pairs for each action schema.

    Distances use the counts of the `features` walks that best explain the stored targets.
    """

    domain: Domain
    background: InitVar[Background | None] = None
    _: KW_ONLY
    capacity: BufferSize = 400
    features: hyperparameters.PositiveInt = 10

    def __post_init__(self, background: Background | None) -> None:
        for parameter in fields(self):
            value = getattr(self, parameter.name)
            if parameter.kw_only and value is not parameter.default:
                hyperparameters.check_hyperparameter(parameter.name, value, parameter.type)
        super().__init__(self.domain, background)
        self.stores: dict[ActionSchema, _ExampleStore] = {}
        for schema in self.actions:
            embedding = Embedding([], np.zeros(0), build_count_pack(schema[1], []))
            self.stores[schema] = _ExampleStore(self.make_bias(schema), embedding)

    @cached_property
    def _walks(self) -> dict[ActionSchema, list[Query]]:
        return {schema: enumerate_walks(store.bias) for schema, store in self.stores.items()}

    @cached_property
    def _count_packs(self) -> dict[ActionSchema, QueryPack]:
        return {schema: build_count_pack(schema[1], walks) for schema, walks in self._walks.items()}

    def select_examples(self, schema: ActionSchema, pairs: Pairs, targets: Floats) -> list[bool]:
        """Return whether each new example is to be stored."""
        return [True] * len(pairs)

    def fit_coefficients(self, store: _ExampleStore, means: Floats, counts: Floats) -> Floats:
        """Return each point's coefficient, given its mean target and its example count."""
        return means

    @abstractmethod
    def compute_values(self, store: _ExampleStore, distances: Floats) -> Floats:
        """Return a value for each row of squared distances to the store's points."""

    def predict_schema(self, schema: ActionSchema, pairs: Pairs) -> Floats:
        store = self.stores[schema]
        vectors = store.embedding(self.encode(pairs))
        return self.compute_values(store, _compute_squared_distances(vectors, store.points))

    def update_schema(self, schema: ActionSchema, pairs: Pairs, targets: Floats) -> None:
        store, mask = self.stores[schema], self.select_examples(schema, pairs, targets)
        for pair, target, is_selected in zip(pairs, targets.tolist(), mask, strict=True):
            if store.targets.pop(pair, None) is not None or is_selected:
                store.targets[pair] = target
                store.new_count += 1
        for pair in list(islice(store.targets, max(0, len(store.targets) - self.capacity))):
            del store.targets[pair]
            store.vectors.pop(pair, None)
        if not store.targets:
            return
        targets = np.array(list(store.targets.values()))
        if store.new_count >= _RESELECTION_FRACTION * len(targets) and self._walks[schema]:
            counts = self._count_packs[schema].match(self.encode(list(store.targets))).measures
            columns, scales = select_features(counts, targets, self.features)
            queries = [self._walks[schema][column] for column in columns]
            store.embedding = Embedding(queries, scales, build_count_pack(schema[1], queries))
            store.vectors, store.new_count = {}, 0
        if missing := [pair for pair in store.targets if pair not in store.vectors]:
            store.vectors.update(zip(missing, store.embedding(self.encode(missing)), strict=True))
        points: dict[bytes, int] = {}
        vectors = [store.vectors[pair] for pair in store.targets]
        indices = [points.setdefault(vector.tobytes(), len(points)) for vector in vectors]
        store.points = np.frombuffer(b"".join(points)).reshape(len(points), len(vectors[0]))
        # Among the examples at one point, later ones weigh more: their targets are more accurate.
        weights = np.linspace(0.1, 1, len(targets)) ** 2
        store.mean = float(targets.mean())
        means = np.bincount(indices, targets * weights) / np.bincount(indices, weights)
        store.coefficients = self.fit_coefficients(store, means, np.bincount(indices).astype(float))

    def format_clauses(self, digits: int = 4) -> str:
        parts = [super().format_clauses(digits), _DISTANCE_CLAUSES]
        parts += [_format_walks(schema, store, digits) for schema, store in self.stores.items()]
        for (name, arity), store in self.stores.items():
            indicator = f"({format_goal(name, [])})/{arity}"
            points = np.rint(store.points / store.embedding.scales).astype(int).tolist()
            for counts, weight in zip(points, store.coefficients, strict=True):
                parts.append(f"stored({indicator}, {counts}, {format_number(weight, digits)}).\n")
        return "".join(parts)


def _compute_squared_distances(left: Floats, right: Floats) -> Floats:
    squared_norms = np.square(left).sum(axis=1)[:, None] + np.square(right).sum(axis=1)
    return np.maximum(squared_norms - 2 * left @ right.T, 0)


def _format_walks(schema: ActionSchema, store: _ExampleStore, digits: int) -> str:
    """Write the clause of `walks(Action, Counts, Scales)`, with distinct variables in each walk."""
    (name, arity), bias, counts = schema, store.bias, []
    for index, query in enumerate(store.embedding.queries, 1):
        renamed = substitute_variables(query, lambda v: v + 2 * COUNTER * index * (v >= arity))  # noqa: B023
        counts.append(Count(renamed, COUNTER + index))
    outputs = [count.variable for count in counts]
    writer = ClauseWriter(bias.relations, bias.head, (*counts,), [*range(arity), *outputs])
    action = format_goal(name, [writer.get_term(v) for v in range(arity)])
    variables = ", ".join(str(writer.get_term(v)) for v in outputs)
    scales = ", ".join(format_number(scale, digits) for scale in store.embedding.scales)
    goals = list(map(writer.format_literal, counts)) or ["true"]
    head = f"walks({action}, [{variables}], [{scales}])"
    return format_clause(head, goals, multiline=True) + "\n"


@checkpointed("instance_q", "tolerance")
@dataclass(eq=False, repr=False, kw_only=True)
class InstanceQ(NeighbourQ):
    """RIB: the inverse-distance-weighted mean of the stored targets.

    A new example is stored only if its prediction error is at least `tolerance` times the stored
    targets' standard deviation, or the store is less than half full.
    """

    tolerance: hyperparameters.NonNegativeFloat = 0.01

    def select_examples(self, schema: ActionSchema, pairs: Pairs, targets: Floats) -> list[bool]:
        store = self.stores[schema]
        if len(store.targets) < self.capacity / 2:
            return super().select_examples(schema, pairs, targets)
        errors = np.abs(self.predict_schema(schema, pairs) - targets)
        return (errors >= self.tolerance * store.coefficients.std()).tolist()

    def compute_values(self, store: _ExampleStore, distances: Floats) -> Floats:
        weights = (distances + _SMOOTHING) ** -3
        return weights @ store.coefficients / weights.sum(axis=1)

    def format_schema(self, schema: ActionSchema, digits: int) -> str:
        goals = [
            f"findall(W-Q, (near(Action, D, Q), W is 1 / (D + {_SMOOTHING}) ** 3), All)",
            "aggregate_all(sum(W * Q), member(W-Q, All), Sum)",
            "aggregate_all(sum(W), member(W-_, All), Weight)",
        ]
        return relational.format_estimate_clause(schema, [*goals, "Value is Sum / Weight"])


@checkpointed("kernel_q", "width noise")
@dataclass(eq=False, repr=False, kw_only=True)
class KernelQ(NeighbourQ):
    """KBR: a Gaussian process whose covariance is a radial function of the walk kernel's distance.

    `width` is the length scale, and `noise` a target's variance as a fraction of the prior's.
    """

    width: hyperparameters.PositiveFloat = 0.5
    noise: hyperparameters.PositiveFloat = 0.001

    def _compute_covariance(self, distances: Floats) -> Floats:
        return np.exp(-distances / (2 * self.width**2))

    def fit_coefficients(self, store: _ExampleStore, means: Floats, counts: Floats) -> Floats:
        matrix = self._compute_covariance(_compute_squared_distances(store.points, store.points))
        return np.linalg.solve(matrix + np.diag(self.noise / counts), means - store.mean)

    def compute_values(self, store: _ExampleStore, distances: Floats) -> Floats:
        return store.mean + self._compute_covariance(distances) @ store.coefficients

    def format_schema(self, schema: ActionSchema, digits: int) -> str:
        mean = format_number(self.stores[schema].mean, digits)
        scale = format_number(2 * self.width**2, digits)
        goal = f"aggregate_all(sum(W * exp(-D / {scale})), near(Action, D, W), Sum)"
        return relational.format_estimate_clause(schema, [goal, f"Value is Sum + {mean}"])

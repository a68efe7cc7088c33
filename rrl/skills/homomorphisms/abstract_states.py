"""The abstract states of a general policy, and the decision tree of its state map h.

As in Table 1, states are added backward from the goal. States at the same distance from it share
an abstract state as long as one transition distribution is within epsilon of all of theirs.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.stats import entropy

from rrl.skills.homomorphisms.dataset import AttributeTable, PolicyDataset
from rrl.skills.homomorphisms.policies import Floats, Indices, Mask, compute_distances
from rrl.skills.homomorphisms.trees import Rule, grow_tree_nodes, select_features

_TOLERANCE = 1e-9


class AbstractState(NamedTuple):
    """The steps to the goal, and an index among the abstract states at that distance."""

    distance: int
    variant: int


type Transitions = dict[AbstractState, dict[AbstractState | None, float]]  # None is unmapped


class StateMap(NamedTuple):
    """Each rule gives an abstract state, to whose distance `distance_column`, if any, is added."""

    distance_column: int | None
    rules: list[tuple[Rule, AbstractState]]
    transitions: Transitions


def learn_state_map(dataset: PolicyDataset, rows: Indices, epsilon: float) -> StateMap:
    """Learn h for the policy that takes `rows`."""
    chain = dataset.build_chain(rows)
    distances = _compute_goal_distances(chain, dataset.goals)
    blocks = distances + 1  # indices into `images`
    images = [None, *(AbstractState(distance, 0) for distance in range(distances.max() + 1))]
    transitions = _refine_partition(chain, blocks, images, epsilon)

    mapped = distances > 0
    values, tasks = dataset.states.values[mapped], dataset.state_tasks[mapped]
    variants = np.array([image.variant if image else 0 for image in images])[blocks[mapped]]
    column = _select_distance_column(dataset.states._replace(values=values), distances[mapped])
    offsets = distances[mapped] - (0 if column is None else values[:, column].astype(int))
    pairs, labels = np.unique(np.column_stack([offsets, variants]), axis=0, return_inverse=True)
    # h must be exact on these states, so fall back from the selected attributes to all of them.
    for columns in (select_features(values, labels, tasks), range(values.shape[1])):
        leaves = [node for node in grow_tree_nodes(values, labels, columns) if node.is_leaf]
        if all(leaf.counts[leaf.label] == sum(leaf.counts.values()) for leaf in leaves):
            break
    rules = [(leaf.rule, AbstractState(*pairs[leaf.label].tolist())) for leaf in leaves]
    return StateMap(column, rules, transitions)


def _compute_goal_distances(chain: csr_array, goals: Mask) -> Indices:
    """Count steps along each state's most probable transitions; -1 if those reach no goal."""
    edges = chain.tocoo()
    probabilities = np.where(edges.row == edges.col, 0.0, edges.data)
    maxima = np.zeros(len(goals))
    np.maximum.at(maxima, edges.row, probabilities)
    likely = probabilities > maxima[edges.row] / 2
    graph = csr_array((edges.data[likely], (edges.row[likely], edges.col[likely])), chain.shape)
    return np.nan_to_num(compute_distances(graph, goals), posinf=-1).astype(int)


def _refine_partition(
    chain: csr_array, blocks: Indices, images: list[AbstractState | None], epsilon: float
) -> Transitions:
    """Split `blocks` in place, appending to `images`, until every block has a centre."""
    while True:
        image_count, transitions = len(images), {}
        for image in sorted(image for image in images if image and image.distance):
            members = np.flatnonzero(blocks == images.index(image))
            edges = chain[members].tocoo()
            targets, columns = np.unique(blocks[edges.col], return_inverse=True)
            distributions = np.zeros((len(members), len(targets)))
            np.add.at(distributions, (edges.row, columns), edges.data)
            clusters = _cluster_distributions(distributions, epsilon)
            for cluster in range(1, clusters.max() + 1):
                blocks[members[clusters == cluster]] = len(images)
                variant = sum(other.distance == image.distance for other in images if other)
                images.append(AbstractState(image.distance, variant))
            centre = _find_centre(distributions[clusters == 0], epsilon)
            assert centre is not None
            successors = zip(targets, centre.tolist(), strict=True)
            transitions[image] = {images[target]: p for target, p in successors if p > _TOLERANCE}
        if len(images) == image_count:
            return transitions


def _cluster_distributions(distributions: Floats, epsilon: float) -> Indices:
    """Assign each row, the most frequent first, to the first cluster that keeps a centre."""
    rows, inverse, counts = np.unique(
        distributions.round(12), axis=0, return_inverse=True, return_counts=True
    )
    clusters = np.full(len(rows), -1)
    for row in np.argsort(-counts, kind="stable"):
        clusters[row] = 0
        while _find_centre(rows[clusters == clusters[row]], epsilon) is None:
            clusters[row] += 1
    return clusters[inverse]


def _find_centre(rows: Floats, epsilon: float) -> Floats | None:
    """Return a distribution near the mean of `rows` and within `epsilon` of each, or None."""
    low, high = np.maximum(rows.max(axis=0) - epsilon, 0), rows.min(axis=0) + epsilon
    centre = np.clip(rows.mean(axis=0), low, high)
    deficit = rows.sum(axis=1).mean() - centre.sum()
    slack = high - centre if deficit > 0 else centre - low
    if (low > high + _TOLERANCE).any() or slack.sum() < abs(deficit) - _TOLERANCE:
        return None
    return centre + deficit * slack / slack.sum() if abs(deficit) > _TOLERANCE else centre


def _select_distance_column(table: AttributeTable, distances: Indices) -> int | None:
    """Return the integer attribute whose subtraction most reduces the entropy of `distances`.

    With it the tree is smaller, and h extrapolates beyond the training distances.
    """

    def compute_entropy(residuals: NDArray[np.generic]) -> float:
        return round(float(entropy(np.unique(residuals, return_counts=True)[1])), 9)

    entropies: dict[int | None, float] = {None: compute_entropy(distances)}
    for index, column in enumerate(table.values.T):
        if not table.attributes[index].is_test and np.array_equal(column, column.round()):
            entropies[index] = compute_entropy(distances - column)
    return min(entropies, key=entropies.__getitem__)

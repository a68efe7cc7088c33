"""MASTER (Taylor, Kuhlmann and Stone, 2008): exhaustive search for inter-task mappings.

The survey only outlines the method. Here the model is fitted to the source, which has many samples,
and a mapping's error is the model's prediction error on the images of a few target samples. Each
source variable corresponds to a single target variable. A source that matches several parts of the
target, as 2D Mountain Car matches both 3D axes, gives several mappings; see `complementary`.
"""

import math
from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from rrl.core.interfaces import Transition
from rrl.logic.errors import RrlError
from rrl.transfer.mapping import TaskMapping
from rrl.transfer.samples import NeighbourModel, Samples, Transitions, compute_scales
from rrl.transfer.tasks import TaskLike, get_task, make_mismatch_error

MAX_VARIABLE_MAPS = 50_000


class Candidate(NamedTuple):
    mapping: TaskMapping
    error: float  # mean squared error, as a fraction of the variance of the source's effects


def rank_mappings(
    target: TaskLike, target_samples: Transitions, source: TaskLike, source_samples: Transitions
) -> list[Candidate]:
    """Return every variable map with its best action map, in order of increasing error.

    The error is a sum over actions, so each action's image is optimised independently.
    An action with no samples is left unmapped.
    """
    target, source = get_task(target), get_task(source)
    target_size, source_size = len(target.variables), len(source.variables)
    if source_size > target_size:
        reason = f"it has {source_size} variables, and the target only {target_size}"
        raise make_mismatch_error(source, target, reason)
    if (map_count := math.perm(target_size, source_size)) > MAX_VARIABLE_MAPS:
        raise RrlError(
            f"there are {map_count:,} variable maps from {target.name} to {source.name}, and "
            f"MASTER tries at most {MAX_VARIABLE_MAPS:,}; list candidates and use MappingChoice"
        )
    samples, model = Samples(target, target_samples), NeighbourModel(source, source_samples)
    scales = compute_scales(model.effects)[:-1]  # without rewards, which may differ between tasks

    def evaluate_variable_map(indices: Sequence[int]) -> Candidate:
        states, effects = samples.states[:, list(indices)], samples.effects[:, list(indices)]
        residuals = [model.predict(states, a).mean(axis=1)[:, :-1] - effects for a in model.actions]
        errors = np.square(np.array(residuals) / scales).mean(axis=2)  # [source action, sample]
        totals = {action: errors[:, samples.rows[action]].sum(axis=1) for action in samples.actions}
        actions = {action: model.actions[total.argmin()] for action, total in totals.items()}
        variables = {target.variables[i]: v for i, v in zip(indices, source.variables, strict=True)}
        error = sum(total.min() for total in totals.values()) / len(states)
        return Candidate(TaskMapping(target, source, variables, actions), float(error))

    candidates = map(evaluate_variable_map, permutations(range(target_size), source_size))
    return sorted(candidates, key=lambda candidate: candidate.error)


def complementary(ranked: Sequence[Candidate], max_error: float = 0.5) -> list[TaskMapping]:
    """Return the best mappings with disjoint target variables; raise if all exceed `max_error`."""
    selected: list[TaskMapping] = []
    for mapping, error in ranked:
        if error <= max_error and not any(mapping.variables.keys() & m.variables for m in selected):
            selected.append(mapping)
    if not selected:
        best, error = ranked[0]
        reason = f"the best mapping's error is {error:.3g}, above max_error={max_error}"
        raise make_mismatch_error(best.source, best.target, reason)
    return selected


def translate(mapping: TaskMapping, source_samples: Transitions) -> list[Transition]:
    """Convert source samples to target samples, for instance transfer or a batch learner.

    Each sample is copied for every target action that maps to the sample's action.
    """
    target = mapping.target
    if unmapped := [name for name in target.variables if name not in mapping.variables]:
        raise RrlError(
            f"samples of {mapping.source.name} give no value for {target.name}'s "
            f"{', '.join(unmapped)}; map every variable, or transfer values instead"
        )

    def map_state(state: Sequence[float]) -> tuple[float, ...]:
        return tuple(state[index] for index in mapping.images if index is not None)

    return [
        step._replace(state=map_state(step.state), action=a, next_state=map_state(step.next_state))
        for step in Samples(mapping.source, source_samples).transitions
        for a in mapping.list_ground_actions(None, step.action, target.actions)
    ]

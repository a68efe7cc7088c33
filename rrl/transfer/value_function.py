"""Value function transfer (Taylor, Stone and Liu, 2007): copying weights along a mapping."""

from collections import Counter
from itertools import chain
from typing import Any, cast

import numpy as np

from rrl.logic.errors import RrlError
from rrl.transfer.mapping import TaskMapping
from rrl.transfer.reuse import check_state_size
from rrl.values.cmac import Cmac
from rrl.values.features import ScaledFeatures
from rrl.values.network import Network

type Inputs = dict[Any, tuple[int, ...]]  # by target action, the variables that receive weights


def transfer_values[Q: (Cmac, Network)](
    source: Q, mapping: TaskMapping, target: Q, *, by_action: bool = True
) -> Q:
    """Initialise `target`, a new CMAC or network, from a `source` of the same class; return it.

    In the published method, each target variable and action gets the weights of its image, so two
    actions with the same image have equal values in every state. `by_action` is rrl's addition: an
    action gets weights only for the variables of `mapping.get_substitutions(action)`, so it has the
    value that the source gives it on those. In both cases the target's values are close to the
    source's wherever variables with the same image are equal.
    """
    if type(source) is not type(target) or not isinstance(source, Cmac | Network):
        raise RrlError(
            "weights are copied from a Cmac to a Cmac or a Network to a Network, not from a "
            f"{type(source).__name__} to a {type(target).__name__}; "
            "QValueReuse takes any two Q-functions"
        )
    check_state_size(source, mapping.source)
    check_state_size(target, mapping.target)
    mapped = [index for index, image in enumerate(mapping.images) if image is not None]
    inputs = {
        action: tuple(sorted(chain(*mapping.get_substitutions(action))) if by_action else mapped)
        for action in mapping.actions
    }
    if isinstance(source, Cmac):
        _copy_tiles(source, mapping, inputs, cast(Cmac, target), by_action)
    else:
        _copy_layers(source, mapping, inputs, target)
    return target


def _get_bounds(q: Cmac | Network) -> tuple[np.ndarray, np.ndarray]:
    if not isinstance(q.features, ScaledFeatures):
        raise RrlError("value function transfer needs worlds whose state variables have `bounds`")
    return np.array(q.features.low), np.array(q.features.span)


def _copy_tiles(
    source: Cmac, mapping: TaskMapping, inputs: Inputs, target: Cmac, rescale: bool
) -> None:
    """As published, a tile that receives no weight starts at the mean of the copied weights.

    A value is a mean over the groups, so `rescale` compensates for the target's extra groups.
    """
    _check_grids(source, mapping, target)
    images, copies = _map_groups(source, mapping, target), []
    group_ratio = len(target.groups) / len(source.groups)
    for action, image in mapping.actions.items():
        groups = [group for group in images if set(target.groups[group]) <= set(inputs[action])]
        copy_counts = Counter(images[group] for group in groups)
        for group in groups:
            gain = group_ratio / copy_counts[images[group]] if rescale else 1
            copies.append((group, action, gain, *source.get_weights(images[group], image)))
    if not copies:
        raise RrlError("each group of the target CMAC has an unmapped variable")
    all_weights = np.concatenate([weights for *_, weights in copies])
    mean_weight = float(all_weights.mean()) if len(all_weights) else 0.0
    target.initial = source.initial + mean_weight
    for group, action, gain, tiles, weights in copies:
        target.set_weights(group, action, tiles, gain * (weights - mean_weight))


def _map_groups(source: Cmac, mapping: TaskMapping, target: Cmac) -> dict[int, int]:
    group_images = {}
    for index, group in enumerate(target.groups):
        images: list[Any] = [mapping.images[variable] for variable in group]
        if images in source.groups:
            group_images[index] = source.groups.index(images)
        elif None not in images:
            names = ", ".join(mapping.target.variables[variable] for variable in group)
            raise RrlError(f"the source CMAC has no group of exactly the images of {names}")
    return group_images


def _check_grids(source: Cmac, mapping: TaskMapping, target: Cmac) -> None:
    if source.tilings != target.tilings:
        raise RrlError(f"the source has {source.tilings} tilings, and the target {target.tilings}")
    (source_low, source_span), (low, span) = _get_bounds(source), _get_bounds(target)
    source_grids = np.column_stack([source_low, source_span / source.tiles])
    grids = np.column_stack([low, span / target.tiles])
    for name, image, grid in zip(mapping.target.variables, mapping.images, grids, strict=True):
        if image is not None and not np.allclose(source_grids[image], grid):
            raise RrlError(
                f"the tiles of {name} are not aligned with those of {mapping.variables[name]} in "
                "the source: they need the same lower bound and width"
            )


def _copy_layers(source: Network, mapping: TaskMapping, inputs: Inputs, target: Network) -> None:
    """The hidden layer is copied once for each distinct tuple of input variables.

    Inputs with the same image split its weights equally. The other inputs get zero weights.
    """
    (source_low, source_span), (low, span) = _get_bounds(source), _get_bounds(target)
    copies = list(dict.fromkeys(inputs.values()))
    layers = np.zeros((len(copies), len(source.hidden), len(low) + 1))
    layers[:, :, -1] = source.hidden[:, -1]
    for layer, indices in zip(layers, copies, strict=True):
        images: list[Any] = [mapping.images[index] for index in indices]
        for index, image in zip(indices, images, strict=True):
            slope = source.hidden[:, image] / source_span[image] / images.count(image)
            layer[:, index] = slope * span[index]
            layer[:, -1] += slope * (low[index] - source_low[image])
    target.hidden = np.concatenate(layers)
    target.outputs = {
        action: np.kron([copy == inputs[action] for copy in copies], source.outputs[image])
        for action, image in mapping.actions.items()
        if image in source.outputs
    }

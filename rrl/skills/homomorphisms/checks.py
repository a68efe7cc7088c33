"""Checks of Definitions 2 to 4 of Rajendran and Huber. Each returns the violating states.

Where h merges states, a ground transition is summed over all the successors with one image. The
paper compares with a single successor, which no merging map could satisfy.
"""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import networkx as nx

from rrl.skills.homomorphisms.policies import GoalPolicy
from rrl.skills.mapping import Mapping

type Distribution = dict[Hashable, float]

_TOLERANCE = 1e-6


@dataclass(frozen=True)
class AbstractPolicy:
    """The action and successor distributions of each non-terminal abstract state.

    The successor None represents every unmapped state.
    """

    actions: dict[Hashable, Distribution]
    transitions: dict[Hashable, Distribution]
    goals: frozenset[Hashable]
    non_goal_terminals: frozenset[Hashable] = frozenset()

    def is_terminal(self, image: Hashable) -> bool:
        return image in self.goals or image in self.non_goal_terminals


class Violation(NamedTuple):
    """A ground state at which a definition fails."""

    state: Any
    reason: str


def check_exact(policy: GoalPolicy, mapping: Mapping, abstract: AbstractPolicy) -> list[Violation]:
    """Check Definition 2: the whole policy is mapped, and all probabilities agree."""
    reasons = dict(check_approximate(policy, mapping, abstract, 0.0))
    for state in policy.states:
        actions, image = policy.get_action_probabilities(state), mapping.state(state)
        if image is None:
            reasons[state] = "the state has no image"
        elif actions and abstract.is_terminal(image):
            reasons[state] = f"the state is not terminal, but its image {image} is"
        elif unmapped := [action for action in actions if mapping.action(state, action) is None]:
            reasons[state] = f"the action {unmapped[0]} has no image"
    return list(map(Violation._make, reasons.items()))


def check_approximate(
    policy: GoalPolicy, mapping: Mapping, abstract: AbstractPolicy, epsilon: float
) -> list[Violation]:
    """Check Definition 3: the partial policy's transitions agree within `epsilon`.

    The partial policy is `policy` restricted to the mapped states and actions, and renormalised.
    """
    map_state = cache(mapping.state)
    violations = []
    for state in policy.states:
        image = map_state(state)
        if image is None or abstract.is_terminal(image):
            continue
        weights = policy.get_action_probabilities(state)
        images = {a: g for a in weights if (g := mapping.action(state, a)) is not None}
        actions: Distribution = defaultdict(float)
        successors: Distribution = defaultdict(float)
        for action, action_image in images.items():
            weight = weights[action] / sum(map(weights.__getitem__, images))
            actions[action_image] += weight
            for probability, step in policy.mdp.outcomes(state, action):
                successors[map_state(step.state)] += weight * probability
        if image not in abstract.actions:
            reason: str | None = f"the abstract policy has no state {image}"
        elif not images:
            reason = "none of the policy's actions has an image"
        else:
            reason = _find_mismatch("takes", image, actions, abstract.actions[image], 0.0)
            reason = reason or _find_mismatch(
                "leads to", image, successors, abstract.transitions[image], epsilon
            )
        if reason:
            violations.append(Violation(state, reason))
    return violations


def _find_mismatch(
    verb: str, image: Hashable, ground: Distribution, abstract: Distribution, epsilon: float
) -> str | None:
    for key in ground | abstract:
        actual, expected = ground.get(key, 0.0), abstract.get(key, 0.0)
        if abs(actual - expected) > epsilon + _TOLERANCE:
            event = f"{verb} {'an unmapped state' if key is None else key}"
            return f"it {event} with probability {actual:.3g}, and {image} with {expected:.3g}"
    return None


def check_goal_based(
    policy: GoalPolicy, mapping: Mapping, abstract: AbstractPolicy, epsilon: float = 0.0
) -> list[Violation]:
    """Check Definitions 3 and 4: exactly the goals map to goals, and other images can reach one."""
    reasons = dict(check_approximate(policy, mapping, abstract, epsilon))
    graph = nx.empty_graph(abstract.goals, nx.DiGraph)
    for image, successors in abstract.transitions.items():
        graph.add_edges_from((image, to) for to, p in successors.items() if p and to is not None)
    ancestors = {*nx.ancestors(graph, goal) for goal in abstract.goals}
    for state, is_goal in zip(policy.states, policy.goals, strict=True):
        image = mapping.state(state)
        if is_goal != (image in abstract.goals):
            status = "a goal" if is_goal else "not a goal"
            reasons[state] = f"it is {status}, and its image is {image or 'missing'}"
        elif image in abstract.actions and not is_goal and image not in ancestors:
            reasons[state] = f"its image {image} never leads to a goal"
    return list(map(Violation._make, reasons.items()))

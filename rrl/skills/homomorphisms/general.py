"""General policies and task types, from several goal-based policies."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Any

import networkx as nx
import numpy as np
from annotated_types import Interval

from rrl.core.hyperparameters import validate_hyperparameters
from rrl.logic.errors import RrlError
from rrl.logic.signatures import Relation
from rrl.logic.terms import term
from rrl.policies.rule_policy import format_header
from rrl.skills.goals import get_goal_parameters, make_goal_name
from rrl.skills.homomorphisms.abstract_states import learn_state_map
from rrl.skills.homomorphisms.checks import AbstractPolicy, Violation, check_goal_based
from rrl.skills.homomorphisms.dataset import PolicyDataset
from rrl.skills.homomorphisms.export import format_general_policy
from rrl.skills.homomorphisms.extraction import compute_transfer_rates, extract_general_policy
from rrl.skills.homomorphisms.policies import GoalPolicy
from rrl.skills.rules import RuleOptions, Skill
from rrl.worlds.domain import Domain

type Tolerance = Annotated[float, Interval(ge=0, lt=1), "a number of at least 0 and below 1"]

DEFAULT_EPSILON = 0.1
_MIN_TRANSFER_RATE = 0.7  # between two policies of one task type


class NoGeneralPolicyError(RrlError):
    """No general policy is homomorphic to all the given policies."""


@validate_hyperparameters
def extract(
    domain: Domain,
    policies: Sequence[GoalPolicy],
    name: str | None = None,
    *,
    epsilon: Tolerance = DEFAULT_EPSILON,
    types: Sequence[str] | None = None,
) -> Skill:
    """Return the general policy of one task type: an option over the goal's objects.

    Its parameters have the goal's declared types, unless `types` gives subtypes of those.
    """
    if not policies:
        raise RrlError("policies is empty: a general policy needs at least one")
    dataset = PolicyDataset(domain, policies)
    declared, is_subtype = list(dataset.parameters.values()), domain.signature.types.is_subtype
    types = declared if types is None else types
    if len(types) != len(declared) or not all(map(is_subtype, types, declared)):
        raise RrlError(f"types={list(types)} must be subtypes of the goal's types {declared}")
    general = extract_general_policy(dataset)
    if general is None:
        raise NoGeneralPolicyError("no general policy: no rule describes all the tasks' goals")
    if (general.utilities <= 0).any():
        outlier = policies[int(np.argmin(general.utilities))].name
        raise NoGeneralPolicyError(f"no general policy: the other tasks' rules fail on {outlier}")
    signature = Relation(name or make_goal_name(domain, policies[0].states[0]), tuple(types))
    state_map = learn_state_map(dataset, general.rows, epsilon)
    clauses = format_general_policy(dataset, general, state_map, signature)
    trained_on = {
        "domain": domain.name,
        "policies": [policy.name for policy in policies],
        "epsilon": float(epsilon),
        "claimed": round(float((general.rows >= 0).sum() / (~dataset.goals).sum()), 3),
    }
    return Skill(format_header("homomorphism", domain.signature, clauses, trained_on) + clauses)


def violations(
    domain: Domain, skill: Skill, policy: GoalPolicy, epsilon: float = DEFAULT_EPSILON
) -> list[Violation]:
    """Return the states where an extracted skill isn't a goal-based homomorphism of `policy`."""
    transitions: dict[Any, dict[Any, float]] = defaultdict(dict)
    for fact in skill.list_facts("abstract_transition"):
        image, successor, probability = fact.args
        transitions[image][None if successor == "unmapped" else successor] = float(probability)
    actions: dict[Any, dict[Any, float]] = {image: {"approach": 1.0} for image in transitions}
    abstract = AbstractPolicy(actions, dict(transitions), frozenset({"goal"}))
    call = term(skill.name, *get_goal_parameters(domain, policy.states[0]))
    mapping = RuleOptions(domain, [skill]).get_mapping(call)
    return check_goal_based(policy, mapping, abstract, epsilon)


def task_types(domain: Domain, policies: Sequence[GoalPolicy]) -> list[list[int]]:
    """Group the indices of `policies`, linking two if the rules of either transfer to the other."""
    indices_by_types = defaultdict(list)
    for index, policy in enumerate(policies):
        types = tuple(get_goal_parameters(domain, policy.states[0]).values())
        indices_by_types[types].append(index)
    graph = nx.empty_graph(len(policies))
    for indices in (group for group in indices_by_types.values() if len(group) > 1):
        dataset = PolicyDataset(domain, [policies[index] for index in indices])
        rates = np.array([compute_transfer_rates(dataset, task) for task in range(len(indices))])
        edges = np.argwhere(rates >= _MIN_TRANSFER_RATE)
        graph.add_edges_from((indices[source], indices[target]) for source, target in edges)
    return sorted(map(sorted, nx.connected_components(graph)))

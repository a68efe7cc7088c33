"""The greedy extraction of a general policy (Rajendran and Huber, Table 1).

A region grows backward from the goals along the policy graphs. After each expansion, trees learn
the action map from the region, and then the initiation set. Growth stops when the expected utility
stops increasing. A state is *solved* if the action map reaches the goal from it in about as few
steps as the base policy, as surely, and at about its cost.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rrl.skills.homomorphisms import policies, trees
from rrl.skills.homomorphisms.dataset import PolicyDataset
from rrl.skills.homomorphisms.policies import Floats, Indices, Mask, compute_goal_values
from rrl.skills.homomorphisms.trees import Rule, TreeNode, Values, match_rule

type ActionMap = list[tuple[int, Rule]]  # a decision list; the int indexes `PolicyDataset.actions`

MAX_ACTION_RULES = 24
MAX_GOAL_RULES = 8
FAILURE_COST = 6.0  # of initiating and missing the goal, where reaching it gains 1
_LOW_FAILURE_COST = 2.0
_MAX_STEP_RATIO = 1.25  # of a solved state's steps, and its cost, to the base policy's
_COMPLEXITY_PENALTIES = 0.2, 0.05, 0.015  # for each test of a rule; the first suits noisy policies
_MIN_GAIN_PER_TEST = 0.01
_INITIAL_DEPTH = 4


class GeneralPolicy(NamedTuple):
    """A general policy as rules over a dataset's attributes, and its behaviour on that dataset."""

    goal_rules: list[Rule]
    initiation_rules: list[Rule]
    action_map: ActionMap
    rows: Indices  # the row that each state takes; -1 outside the initiation set
    utilities: Floats  # one for each task


def extract_general_policy(dataset: PolicyDataset) -> GeneralPolicy | None:
    """Return the general policy, or None if no concept describes the goals of all the tasks."""
    goal_rules = _learn_goal_concept(dataset, np.ones(len(dataset.goals), dtype=bool))
    if goal_rules is None:
        return None
    # If some tasks are too small to generalise to the others, evaluate on the training tasks.
    for cross_validate in (True, False):
        rules = _grow_initiation_set(dataset, cross_validate)
        initiation = dataset.match_states(rules) & ~dataset.goals
        action_map = _learn_consistent_action_map(dataset, initiation)
        rows = np.where(initiation, _apply_action_map(dataset, action_map), -1)
        utilities = _compute_utilities(dataset, rows, _find_solved_states(dataset, rows), rules)
        if (utilities > 0).all():
            break
    return GeneralPolicy(goal_rules, rules, action_map, rows, utilities)


def _grow_initiation_set(dataset: PolicyDataset, cross_validate: bool) -> list[Rule]:
    """Return the initiation rules with the highest expected utility."""
    best_rules: list[Rule] = []
    best_utility, depth = 0.0, _INITIAL_DEPTH
    while True:
        previous_utility, seeds = best_utility, dataset.match_states(best_rules) | dataset.goals
        expanded = region = _add_predecessors(dataset, seeds, depth)
        # States that no general rule solves mislead the trees, so a second pass omits them.
        for _ in range(2):
            if cross_validate:
                rows = _predict_held_out_rows(dataset, region)
            else:
                rows = _apply_action_map(dataset, _learn_action_map(dataset, region))
            solved = _find_solved_states(dataset, rows)
            costs = _LOW_FAILURE_COST, FAILURE_COST
            candidates = [_learn_initiation_set(dataset, solved, cost) for cost in costs]
            for rules in candidates:
                utility = _compute_utilities(dataset, rows, solved, rules).mean()
                if utility > best_utility + _MIN_GAIN_PER_TEST * max(1, sum(map(len, rules))):
                    best_rules, best_utility = rules, utility
            region = dataset.match_states(candidates[0])
            if not region.any():
                break
        is_closed = np.array_equal(expanded, _add_predecessors(dataset, expanded, 1))
        if best_utility == previous_utility and (best_rules or is_closed):
            return best_rules
        depth *= 2


def _compute_utilities(
    dataset: PolicyDataset, rows: Indices, solved: Mask, rules: list[Rule]
) -> Floats:
    """Average over each task's states: where initiated, 1 for success, else `-FAILURE_COST`."""
    initiation = dataset.match_states(rules) & ~dataset.goals
    chain = dataset.build_chain(np.where(initiation, rows, -1))
    success = compute_goal_values(chain, dataset.goals, 1.0) * solved
    gains = initiation * (success - FAILURE_COST * (1 - success))
    return _average_by_task(dataset, gains, ~dataset.goals)


def compute_transfer_rates(dataset: PolicyDataset, source_task: int) -> Floats:
    """For each task, return the fraction of near-goal states that `source_task`'s rules solve.

    It is 0 where the source's goal concept doesn't describe the task's goal (Definition 4).
    """
    source = dataset.state_tasks == source_task
    goal_rules = _learn_goal_concept(dataset, source)
    if goal_rules is None:
        return np.zeros(len(dataset.policies))
    near = _add_predecessors(dataset, dataset.goals, _INITIAL_DEPTH) & ~dataset.goals
    rows = _apply_action_map(dataset, _learn_action_map(dataset, near & source))
    rates = _average_by_task(dataset, _find_solved_states(dataset, rows) & near, near)
    misclassified = dataset.match_states(goal_rules) != dataset.goals
    rates[dataset.state_tasks[misclassified]] = 0.0
    return rates


def _average_by_task(dataset: PolicyDataset, values: NDArray[Any], states: Mask) -> Floats:
    return np.bincount(dataset.state_tasks, values) / np.bincount(dataset.state_tasks, states)


def _learn_concept(
    dataset: PolicyDataset, states: Mask, labels: Mask, **kwargs: Any
) -> dict[Rule, float]:
    """Fit a tree on `states`. Map each positive leaf to the fraction of tasks that it occurs in."""
    values, tasks = dataset.states.values[states], dataset.state_tasks[states]
    columns = trees.select_features(values, labels[states], tasks, **kwargs)
    nodes = trees.grow_tree_nodes(values, labels[states], columns, **kwargs)
    rules, task_count = [n.rule for n in nodes if n.is_leaf and n.label], len(np.unique(tasks))
    return {rule: len(np.unique(tasks[match_rule(rule, values)])) / task_count for rule in rules}


def _learn_goal_concept(dataset: PolicyDataset, states: Mask) -> list[Rule] | None:
    support = _learn_concept(dataset, states, dataset.goals)
    rules = list(support)
    errors = (dataset.match_states(rules) != dataset.goals) & states
    # Unless one rule holds in every task, the rules have memorised the goals.
    is_general = 1 in support.values() and len(rules) <= MAX_GOAL_RULES
    return rules if is_general and not errors.any() else None


def _learn_initiation_set(dataset: PolicyDataset, solved: Mask, failure_cost: float) -> list[Rule]:
    """Return the leaves that predict `solved` with high precision and occur in most tasks."""
    labels = solved[~dataset.goals]
    if labels.all() or not labels.any():
        return [()] if labels.any() else []
    kwargs = {"class_weight": {True: 1.0, False: failure_cost}, "min_impurity_decrease": 0.02}
    support = _learn_concept(dataset, ~dataset.goals, solved, **kwargs)
    return [rule for rule, fraction in support.items() if fraction > 0.5]


def _add_predecessors(dataset: PolicyDataset, states: Mask, depth: int) -> Mask:
    """Return `states` and those from which a policy can reach them within `depth` steps."""
    return policies.compute_distances(dataset.base_chain, states) <= depth


def _find_solved_states(dataset: PolicyDataset, rows: Indices) -> Mask:
    values = compute_goal_values(chain := dataset.build_chain(rows), dataset.goals)
    thresholds = dataset.base_values**_MAX_STEP_RATIO * policies.GOAL_DISCOUNT**policies.SLACK_STEPS
    solved = (values > 0) & (values >= thresholds)
    if all(policy.is_shortest_path for policy in dataset.policies):
        return solved
    row_costs = np.concatenate([policy.costs for policy in dataset.policies])
    state_costs = np.where(rows >= 0, row_costs[rows], 0.0)
    probabilities, costs = policies.evaluate_chain(chain, dataset.goals, state_costs)
    base_probabilities, base_costs = np.hstack([policy.outcomes for policy in dataset.policies])
    solved &= probabilities >= base_probabilities * (1 - policies.TOLERANCE)
    rounding_error = 16 * np.spacing(np.abs(base_costs).max())
    return solved & (costs - base_costs <= (_MAX_STEP_RATIO - 1) * abs(base_costs) + rounding_error)


def _predict_held_out_rows(dataset: PolicyDataset, region: Mask) -> Indices:
    """Return the row that each state takes under an action map learned from other tasks."""
    folds = dataset.state_tasks % trees.FOLD_COUNT
    rows = np.full(len(folds), -1)
    for fold in np.unique(folds):
        held_out = folds == fold
        training = region if held_out.all() else region & ~held_out
        rows[held_out] = _apply_action_map(dataset, _learn_action_map(dataset, training))[held_out]
    return rows


def _learn_consistent_action_map(dataset: PolicyDataset, states: Mask) -> ActionMap:
    """Return the simplest map that agrees with the policies on `states`, or else the simplest."""
    candidates = []
    for penalty in _COMPLEXITY_PENALTIES:
        candidates.append(action_map := _learn_action_map(dataset, states, penalty))
        rows = _apply_action_map(dataset, action_map)
        rows = rows[states & (dataset.base_values > 0) & ~dataset.goals]
        if (rows >= 0).all() and dataset.on_policy[rows].all():
            return action_map
        if len(action_map) == MAX_ACTION_RULES:
            break
    return candidates[0]


def _learn_action_map(
    dataset: PolicyDataset, states: Mask, penalty: float = _COMPLEXITY_PENALTIES[0]
) -> ActionMap:
    """Sequential covering: take the best node of any action's tree, and regrow on the remainder."""
    uncovered, datasets = states & ~dataset.goals & (dataset.base_values > 0), []
    for _, rows, table in dataset.actions:
        included = uncovered[dataset.row_states[rows]]
        values, labels = table.values[included], dataset.on_policy[rows[included]]
        row_states = dataset.row_states[rows[included]]
        columns = trees.select_features(values, labels, dataset.state_tasks[row_states])
        datasets.append((values, labels, row_states, columns))
    action_map: ActionMap = []
    while uncovered.any() and len(action_map) < MAX_ACTION_RULES:
        candidates, scaled_penalty = [], penalty * uncovered.sum() ** 0.5
        for index, (values, labels, row_states, columns) in enumerate(datasets):
            if labels[mask := uncovered[row_states]].any():
                score, rule = _find_best_rule(values[mask], labels[mask], columns, scaled_penalty)
                candidates.append((score, index, rule))
        if not candidates:
            break
        _, index, rule = max(candidates, key=lambda candidate: candidate[0])
        action_map.append((index, rule))
        values, _, row_states, _ = datasets[index]
        uncovered[row_states[match_rule(rule, values)]] = False
    return action_map


def _find_best_rule(
    values: Values, labels: Mask, columns: list[int], penalty: float
) -> tuple[float, Rule]:
    """Take the best node of a tree, and prune its tests while the score doesn't decrease."""

    def score_counts(rule: Rule, positives: float, negatives: float) -> float:
        """Precision with `penalty` pseudo-errors for each test, to favour short, general rules."""
        return positives / (positives + 2 * negatives + (1 + len(rule)) * penalty)

    def score_node(node: TreeNode) -> float:
        return score_counts(node.rule, node.counts.get(True, 0), node.counts.get(False, 0))

    def score_rule(rule: Rule) -> float:
        covered = labels[match_rule(rule, values)]
        return score_counts(rule, positives := int(covered.sum()), len(covered) - positives)

    rule = max(trees.grow_tree_nodes(values, labels, columns), key=score_node).rule
    while rule:
        pruned = max((rule[:i] + rule[i + 1 :] for i in range(len(rule))), key=score_rule)
        if score_rule(pruned) < score_rule(rule):
            break
        rule = pruned
    return score_rule(rule), rule


def _apply_action_map(dataset: PolicyDataset, action_map: ActionMap) -> Indices:
    """Return the row that each state takes, or -1 if no rule fires."""
    selected = np.full(len(dataset.goals), -1)
    for index, rule in reversed(action_map):
        _, rows, table = dataset.actions[index]
        rows = rows[match_rule(rule, table.values)]
        states, first = np.unique(dataset.row_states[rows], return_index=True)
        selected[states] = rows[first]
    return selected

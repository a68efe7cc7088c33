"""The pooled states and actions of several policies, with the values of their attributes."""

import json
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.sparse import block_diag, csr_array

from rrl.logic.errors import RrlError
from rrl.logic.signatures import Relation
from rrl.logic.state import State
from rrl.policies.program import Program
from rrl.skills.goals import encodes_goal, get_goal_parameters
from rrl.skills.homomorphisms.attributes import Attribute, AttributeGenerator, Vector
from rrl.skills.homomorphisms.policies import GoalPolicy, Indices, Mask, compute_goal_values
from rrl.skills.homomorphisms.trees import Rule, Values, match_rule
from rrl.skills.rules import format_goal, name_parameters
from rrl.worlds.domain import Domain

type TaskStates = list[list[State]]  # a list for each policy

_SAMPLE_SIZE = 12  # the states of each policy on which a lookup is first tested


class AttributeTable(NamedTuple):
    """A column of `values` for each attribute."""

    attributes: list[Attribute]
    values: Values


class ActionTable(NamedTuple):
    """The legal instances of one action schema: their rows of the dataset, and their attributes."""

    head: str  # such as move(A1, A2)
    rows: Indices
    table: AttributeTable


class _LookupFailedError(Exception):
    """A lookup has no solution in a state, which has been added to the sample."""


class PolicyDataset:
    """The states and the (state, action) rows of all the `policies`, indexed consecutively."""

    def __init__(self, domain: Domain, policies: Sequence[GoalPolicy]) -> None:
        self.domain, self.policies = domain, list(policies)
        goals = [get_goal_parameters(domain, policy.states[0]) for policy in policies]
        self.goal_objects = [tuple(goal) for goal in goals]
        types = list(goals[0].values())
        if any(list(goal.values()) != types for goal in goals):
            raise RrlError("no general policy: the goals name objects of different types")
        self.parameters = dict(zip(name_parameters(len(types)), types, strict=True))

        sizes = [len(policy.states) for policy in policies]
        self.state_tasks = np.repeat(np.arange(len(sizes)), sizes)
        self.goals = np.concatenate([policy.goals for policy in policies])
        self.base_values = np.concatenate([compute_goal_values(p.chain, p.goals) for p in policies])
        offsets = zip(policies, np.cumsum([0, *sizes[:-1]]), strict=True)
        self.row_states = np.concatenate([p.mdp.row_states + offset for p, offset in offsets])
        self.base_chain = csr_array(block_diag([policy.chain for policy in policies], "csr"))
        self.on_policy = np.concatenate([policy.weights > 0 for policy in policies])
        self.transitions = csr_array(block_diag([p.mdp.transitions for p in policies], "csr"))

        tasks = [(p.states[0], goal) for p, goal in zip(policies, self.goal_objects, strict=True)]
        predicates = domain.signature.predicates
        self._relations = [r for r in predicates if not encodes_goal(domain, r, tasks)]
        self.states = _drop_redundant_columns(*self._build_table(None, {}))
        self.actions = []
        names = np.array([f"{a.name}/{len(a.args)}" for p in policies for a in p.mdp.row_actions])
        for action in domain.signature.actions:
            rows = np.flatnonzero(names == f"{action.name}/{action.arity}")
            if self.on_policy[rows].any():
                self.actions.append(self._build_action_table(action, rows))

    def match_states(self, rules: Sequence[Rule]) -> Mask:
        """Return the mask of the states that satisfy any of `rules`."""
        masks = (match_rule(rule, self.states.values) for rule in rules)
        return np.logical_or.reduce([np.zeros_like(self.goals), *masks])

    def build_chain(self, rows: Indices) -> csr_array:
        """Return the Markov chain in which each state takes its row, or terminates if it is -1."""
        active = np.flatnonzero(rows >= 0)
        shape = len(rows), len(self.row_states)
        return csr_array((np.ones(len(active)), (active, rows[active])), shape) @ self.transitions

    def _build_action_table(self, action: Relation, rows: Indices) -> ActionTable:
        arguments = {f"A{number}": name for number, name in enumerate(action.types, 1)}
        head = format_goal(action.name, list(arguments))
        attributes, values = self.states.attributes, self.states.values[self.row_states[rows]]
        if arguments:
            table = self._build_table(head, arguments)
            attributes, values = table.attributes + attributes, np.hstack([table.values, values])
        return ActionTable(head, rows, _drop_redundant_columns(attributes, values))

    def _build_table(self, head: str | None, arguments: dict[str, str]) -> AttributeTable:
        """Tabulate the states' attributes or, given an action's `head`, those of its arguments."""
        variables = self.parameters | arguments
        generator = AttributeGenerator(self.domain.signature, self._relations, variables)
        vectors, states = generator.list_fact_vectors(), [list(p.states) for p in self.policies]
        samples = [group[:: 1 + len(group) // _SAMPLE_SIZE] for group in states]
        while True:
            vectors = self._select_vectors(vectors, head, samples)
            attributes = generator.list_attributes(vectors, list(arguments))
            with suppress(_LookupFailedError):
                values = self._compute_values(attributes, head, states, samples)
                return AttributeTable(attributes, values)

    def _select_vectors(
        self, vectors: list[Vector], head: str | None, samples: TaskStates
    ) -> list[Vector]:
        """Keep the vectors with exactly one solution in each sampled state, and mark directions."""

        def evaluate_tests(tests: list[str]) -> Values:
            attributes = [Attribute(test, True) for test in tests]
            return self._compute_values(attributes, head, samples, samples)

        unique = evaluate_tests([f"findall(x, limit(2, {v.lookups[0]}), [_])" for v in vectors])
        vectors = list(compress(vectors, unique.min(axis=0)))
        minima = (f"{v.lookups[0]}, min_list([{', '.join(v.components)}], Z)" for v in vectors)
        negative = evaluate_tests([f"{minimum}, Z < 0" for minimum in minima]).max(axis=0)
        return [v._replace(is_direction=bool(negative[i])) for i, v in enumerate(vectors)]

    def _compute_values(
        self, attributes: list[Attribute], head: str | None, states: TaskStates, samples: TaskStates
    ) -> Values:
        """Compute the attributes' values in Prolog. Tests alone never raise _LookupFailedError."""
        rows = []
        text = _format_evaluation_clauses(attributes, head, list(self.parameters))
        for objects, task_states, sample in zip(self.goal_objects, states, samples, strict=True):
            entry_point = f"answer(Rows) :- rows([{', '.join(objects)}], Rows).\n"
            program = Program(self.domain, [("attributes", text + entry_point)])
            for state in task_states:
                if head is None or self.domain.actions(state):
                    state_rows = json.loads(program.find_answers(state, "answer")[0])
                    if 0 in state_rows:
                        sample.append(state)
                        raise _LookupFailedError
                    rows += state_rows
        return np.array(rows, dtype=np.float32).reshape(len(rows), len(attributes))


def _format_evaluation_clauses(
    attributes: list[Attribute], head: str | None, parameters: list[str]
) -> str:
    """Write `rows/2`: a list of values for the state or each legal action; 0 if a lookup fails."""
    goals = list(dict.fromkeys([*attribute.lookups for attribute in attributes]))
    variables = [f"V{index}" for index in range(len(attributes))]
    for name, (text, is_test, *_) in zip(variables, attributes, strict=True):
        # The negation leaves the test's local variables unbound.
        indicator = f"(\\+ ({text}) -> {name} = 0 ; {name} = 1)"
        goals.append(indicator if is_test else f"{name} is {text}")
    inputs, outputs = ", ".join(parameters), ", ".join(variables)
    uses = f"findall({head}, legal({head}), Legal), sort(Legal, Uses)" if head else "Uses = [state]"
    return (
        f"row([{inputs}], {head or 'state'}, [{outputs}]) :- {', '.join([*goals, '!'])}.\n"
        "row(_, _, 0).\n"
        f"rows(Goal, Rows) :- {uses},\n"
        "    findall(Row, (member(Use, Uses), row(Goal, Use, Row)), Rows).\n"
    )


def _drop_redundant_columns(attributes: list[Attribute], values: Values) -> AttributeTable:
    """Drop each attribute that is constant, or an affine function of an earlier one."""
    first_indices: dict[bytes, int] = {}
    for index, column in enumerate(values.T):
        shifted = column - column[0]
        if shifted.any():
            normalised = shifted / shifted[np.flatnonzero(shifted)[0]] + 0.0  # turns -0.0 into 0.0
            first_indices.setdefault(normalised.tobytes(), index)
    columns = list(first_indices.values())
    return AttributeTable([attributes[index] for index in columns], values[:, columns])

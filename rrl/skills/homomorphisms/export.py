"""A general policy as Prolog clauses: the option, h, the abstract policy, g, and their concepts."""

import math

from rrl.logic.clauses import format_clause
from rrl.logic.lexer import replace_tokens
from rrl.logic.signatures import Relation
from rrl.logic.terms import format_term
from rrl.skills.homomorphisms.abstract_states import AbstractState, StateMap
from rrl.skills.homomorphisms.attributes import JOIN_VARIABLE, Attribute
from rrl.skills.homomorphisms.dataset import AttributeTable, PolicyDataset
from rrl.skills.homomorphisms.extraction import GeneralPolicy
from rrl.skills.homomorphisms.trees import Rule
from rrl.skills.rules import format_goal, format_homomorphism_option

_PREAMBLE_TEMPLATE = """
option({signature}).

{option}
% h: s(Steps, Kind) is a state about Steps from the goal.
state_map({call}, State) :-
    (   is_goal({call})
    ->  State = goal
    ;   claims({call}), stage({call}, Stage)
    ->  State = Stage
    ).

abstract_policy({call}, s(_, _), approach).

% g: the action that approaches the goal is the one with the lowest rank.
action_map({call}, approach, Action) :-
    findall(Rank-Found, ranked({call}, Rank, Found), Ranked),
    min_member(_-Action, Ranked).
"""


class _RuleWriter:
    """Writes rule bodies, and gives a helper predicate (a concept) to each named attribute."""

    def __init__(self, dataset: PolicyDataset) -> None:
        signature = dataset.domain.signature
        max_arity = max(action.arity for action in signature.actions)
        self.variables = [*dataset.parameters, *(f"A{index + 1}" for index in range(max_arity))]
        self.concepts: dict[Attribute, str] = {}
        self.used_names = {r.name for r in signature.predicates} | set(signature.type_names)

    def format_attribute(self, attribute: Attribute, *outputs: str) -> str:
        """Write the goal that tests `attribute`, or that binds `outputs` to its value."""
        if not attribute.name:
            return attribute.text
        if attribute not in self.concepts:
            name = attribute.name if "_" in attribute.name else f"{attribute.name}_value"
            while name in self.used_names:
                name += "_"
            self.used_names.add(name)
            self.concepts[attribute] = name
        inputs = attribute.filter_variables(self.variables)
        return format_goal(self.concepts[attribute], [*inputs, *outputs])

    def format_body(self, table: AttributeTable, rule: Rule, bound: dict[int, str]) -> list[str]:
        """Write the goals of `rule`, recording in `bound` the variable of each numeric column."""
        goals: list[str] = []
        for column, threshold, is_above in rule:
            attribute = table.attributes[column]
            if attribute.is_test:
                goal = _rename_join_variable(self.format_attribute(attribute), len(goals) + 1)
                conjuncts = goal[1:-1] if goal.startswith("(") else goal
                goals.append(conjuncts if is_above else f"\\+ {goal}")
                continue
            if column not in bound:
                bound[column] = f"V{len(bound) + 1}"
                goals.append(self.format_attribute(attribute, bound[column]))
            is_integer = not (table.values[:, column] % 1).any()
            limit = format_term(math.floor(threshold) if is_integer else threshold)
            goals.append(f"{bound[column]} {'>' if is_above else '=<'} {limit}")
        return goals

    def format_concept(self, attribute: Attribute) -> str:
        outputs = [] if attribute.is_test else ["Value"]
        goal = attribute.text if attribute.is_test else f"Value is {attribute.text}"
        return format_clause(self.format_attribute(attribute, *outputs), [*attribute.lookups, goal])


def _rename_join_variable(goal: str, suffix: int) -> str:
    renames = {JOIN_VARIABLE: f"{JOIN_VARIABLE}{suffix}"}
    return replace_tokens(goal, lambda name: renames.get(name, name), "variable")


def _format_state(state: AbstractState | None) -> str:
    if state is None:
        return "unmapped"
    return f"s({state.distance}, {state.variant})" if state.distance else "goal"


def format_general_policy(
    dataset: PolicyDataset, policy: GeneralPolicy, state_map: StateMap, signature: Relation
) -> str:
    """Write the clauses of a homomorphism file, without its header."""
    writer, states = _RuleWriter(dataset), dataset.states
    call = format_goal(signature.name, list(dataset.parameters))
    goal_clauses, initiation_clauses = (
        [format_clause(f"{name}({call})", writer.format_body(states, rule, {})) for rule in rules]
        for name, rules in (("is_goal", policy.goal_rules), ("claims", policy.initiation_rules))
    )
    action_clauses = []
    for rank, (index, rule) in enumerate(policy.action_map, 1):
        head, _, table = dataset.actions[index]
        goals = [f"legal({head})", *writer.format_body(table, rule, {})]
        action_clauses.append(format_clause(f"ranked({call}, {rank}, {head})", goals))
    state_clauses = []
    for rule, (offset, variant) in state_map.rules:
        bound: dict[int, str] = {}
        goals, distance = writer.format_body(states, rule, bound), str(offset)
        if (column := state_map.distance_column) is not None:
            if column not in bound:
                goals.append(writer.format_attribute(states.attributes[column], "Base"))
            base, distance = bound.get(column, "Base"), "Steps"
            goals.append(f"Steps is {base} {'-' if offset < 0 else '+'} {abs(offset)}")
        state_clauses.append(format_clause(f"stage({call}, s({distance}, {variant}))", goals))
    transitions = []
    for state, successors in state_map.transitions.items():
        for successor, probability in successors.items():
            args = *map(_format_state, (state, successor)), format_term(round(probability, 9))
            transitions.append(format_clause(format_goal("abstract_transition", args)))
    concepts = list(map(writer.format_concept, writer.concepts))
    concepts = concepts and ["% Concepts: the attributes that the trees chose.", *concepts]
    groups = goal_clauses, initiation_clauses, action_clauses, concepts, state_clauses, transitions
    option = format_homomorphism_option(signature)
    preamble = _PREAMBLE_TEMPLATE.format(signature=signature, call=call, option=option)
    return preamble + "".join("\n" + "\n".join(group) + "\n" for group in groups if group)

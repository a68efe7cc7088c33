"""Relational options (Croonenborghs, Driessens and Bruynooghe; Ponsen et al., section 8.2).

A policy generates state-action examples, a first-order tree learns to predict its action, and the
tree becomes an option. The survey gives only that outline. Here each action schema has a tree for
the probability that the policy takes it, and the option takes the most probable action.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice, permutations
from statistics import fmean
from typing import Any

import numpy as np

from rrl.agents.episodic import generate_initial_states
from rrl.core.episodes import run_episode
from rrl.core.hyperparameters import PositiveInt, check_hyperparameter
from rrl.core.interfaces import Policy, Transition
from rrl.ilp.export import format_tree_clauses
from rrl.ilp.induction import TreeHyperparameters, grow_tree
from rrl.ilp.nodes import Node
from rrl.ilp.typed import TypedBias
from rrl.logic.clauses import format_clause
from rrl.logic.errors import RrlError
from rrl.logic.queries import format_spaced
from rrl.logic.signatures import NUMBER, Relation
from rrl.logic.state import State
from rrl.logic.terms import Term, Value, atom, format_term, term
from rrl.policies.options import MAX_OPTION_STEPS
from rrl.policies.rule_policy import format_header
from rrl.skills.goals import encodes_goal, get_argument_types, list_goal_facts
from rrl.skills.options import OptionWorld
from rrl.skills.rules import RuleOptions, Skill, format_goal, format_type_goals, name_parameters
from rrl.values.relational import StateEncoder, sample_background
from rrl.worlds.domain import Domain

type _Subcall = tuple[Relation, tuple[int, ...]]  # a callee, and indices of the caller's parameters

DEFAULT_EPISODES = 300
TARGET_SUCCESS_RATE = 0.95
_MAX_VALIDATION_PROBLEMS = 30
# Tried in order until the option reaches the target: few examples need less regularisation.
_TREE_HYPERPARAMETERS = (
    TreeHyperparameters(min_leaf=5, significance=1e-5, max_leaves=12),
    TreeHyperparameters(min_leaf=2, significance=0.01, max_leaves=24),
    TreeHyperparameters(min_leaf=1, significance=1.0, max_leaves=48),
)
_GOAL_RELATIONS = ("goal_unmet(", "goal_met(", "wanted(", "unsettled_along(")

_SINGLE_FACT_TEMPLATE = """\
% It is offered for the wanted facts of its kind or, in a task that wants none, for any.
option_start({call}) :-
    ( \\+ wanted({pattern}) -> true ; wanted({fact}) ),
    {type_goals}\\+ {fact}.
option_end({call}) :- {fact}.
"""
_WHOLE_GOAL_TEMPLATE = """\
option_start({call}) :- \\+ option_end({call}).
option_end({call}) :- \\+ goal_unmet(_).
"""
_POLICY_TEMPLATE = """\
option_policy({call}, Choice) :-
    order_by([desc(Chance)],
             ( candidate({call}, Choice),
               once(chance({call}, Choice, Chance))
             )).
"""


def learn_option(
    domain: Domain,
    policy: Policy,
    problems: Iterable[Any] = (),
    *,
    sizes: Iterable[int] | None = None,
    name: str | None = None,
    using: Sequence[Skill] = (),
    episodes: int = DEFAULT_EPISODES,
    seed: int = 0,
) -> Skill:
    """Return an option that imitates `policy`, and that may call the options in `using`.

    If every problem's goal is one fact of the same predicate, the fact's arguments are the option's
    parameters. Otherwise it has none, and pursues the whole goal. `trained_on["solved"]` is its
    success rate on problems that `policy` solved.
    """
    check_hyperparameter("episodes", episodes, PositiveInt)
    rng = np.random.default_rng(seed)
    starts = list(islice(generate_initial_states(domain, problems, sizes, rng), episodes))
    goals = {start.static_facts: list_goal_facts(domain, start) for start in starts}
    if not all(goals.values()):
        raise RrlError("an option needs a task that lists its goal with wanted/1")
    predicate = _find_goal_predicate(domain, list(goals.values()))
    option = Relation(name or _format_name(predicate), predicate.types if predicate else ())
    arguments = {problem: facts[0].args if predicate else () for problem, facts in goals.items()}

    solved, demonstrations = _collect_demonstrations(domain, policy, starts, rng)
    if not demonstrations:
        raise RrlError("the policy solved none of the problems, so there are no examples")
    callees = RuleOptions(domain, [skill for skill in using if skill.name != option.name])
    subcalls = list(_enumerate_subcalls(option, callees))
    examples: dict[tuple[str, int], list[tuple[State, Term, bool]]] = {}
    for state, action in demonstrations.items():
        args = arguments[state.static_facts]
        calls = [term(callee.name, *(args[i] for i in indices)) for callee, indices in subcalls]
        first_actions = ((call, callees.select_action(call, state)) for call in calls)
        call_actions = {call: first for call, first in first_actions if first}
        # A call that takes the demonstrated action gets the positive label, to favour reuse.
        positives = [call for call, first in call_actions.items() if first == action] or [action]
        for choice in (*call_actions, *domain.actions(state)):
            example = state, term(choice.name, *args, *choice.args), choice in positives
            examples.setdefault((choice.name, len(choice.args)), []).append(example)

    background = sample_background(domain, starts[:12])
    relations = background.relations
    if predicate:  # the option must depend on the goal only through its parameters
        tasks = [(start, arguments[start.static_facts]) for start in starts]
        relations = [r for r in relations if not any(name in r.name for name in _GOAL_RELATIONS)]
        for static in [r.name for r in relations if encodes_goal(domain, r, tasks)]:
            relations = [r for r in relations if r.name != static and f"({static}" not in r.name]
    encode, datasets = StateEncoder(background), []
    for schema in dict.fromkeys([*(callee for callee, _ in subcalls), *domain.signature.actions]):
        if rows := examples.get((schema.name, schema.arity)):
            types = option.types + schema.types
            bias = TypedBias(types, relations, domain.signature.types, counts=False)
            inputs, labels = encode([row[:2] for row in rows]), [row[2] for row in rows]
            datasets.append((bias, inputs, labels, partial(_format_leaf, option, schema)))

    metadata = {"domain": domain.name, "episodes": episodes, "states": len(demonstrations)}

    def make_skill(clauses: str, **results: float) -> Skill:
        trained_on = metadata | {"seed": seed, **results}
        return Skill(f"{format_header('option', domain.signature, clauses, trained_on)}\n{clauses}")

    preamble = _format_preamble(option, predicate, subcalls)
    trials = [(start, term(option.name, *arguments[start.static_facts])) for start, _ in solved]
    max_steps = max(MAX_OPTION_STEPS, *(2 * step_count for _, step_count in solved))
    success_rates: dict[str, float] = {}
    for hyperparameters in _TREE_HYPERPARAMETERS:
        clauses = preamble
        for bias, inputs, labels, format_leaf in datasets:
            tree = grow_tree(bias, inputs, labels, hyperparameters)
            clauses += "\n" + format_tree_clauses(tree, bias.relations, format_leaf)
        options = RuleOptions(domain, [*callees.skills, make_skill(clauses)])
        world = OptionWorld(domain, [options], max_steps)
        success_rates[clauses] = fmean(
            call in world.get_calls(start) and world.step(start, call, rng).success
            for start, call in trials[:_MAX_VALIDATION_PROBLEMS]
        )
        if success_rates[clauses] >= TARGET_SUCCESS_RATE:
            break
    best = max(success_rates, key=success_rates.__getitem__)
    return make_skill(best, solved=round(success_rates[best], 2))


def make_option_name(
    domain: Domain, problems: Iterable[Any], sizes: Iterable[int] | None, seed: int
) -> str:
    """Return the default name of the option for these problems."""
    starts = generate_initial_states(domain, problems, sizes, np.random.default_rng(seed))
    goals = [list_goal_facts(domain, start) for start in set(islice(starts, DEFAULT_EPISODES))]
    return _format_name(_find_goal_predicate(domain, goals) if all(goals) else None)


def _format_name(predicate: Relation | None) -> str:
    return f"achieve_{predicate.name if predicate else 'goal'}"


def _find_goal_predicate(domain: Domain, goals: list[list[Term]]) -> Relation | None:
    """Return the non-numeric predicate of which each goal is a single fact, if there is one."""
    name, types = goals[0][0].name, get_argument_types(domain, goals[0][0])
    matches = ([(f.name, len(f.args)) for f in facts] == [(name, len(types))] for facts in goals)
    return Relation(name, types) if all(matches) and NUMBER not in types else None


def _collect_demonstrations(
    domain: Domain, policy: Policy, starts: Iterable[State], rng: np.random.Generator
) -> tuple[list[tuple[State, int]], dict[State, Term]]:
    """Return each successful episode's initial state and length, and the actions by state."""
    solved, actions = [], dict[State, Term]()
    for start in starts:
        steps: list[Transition] = []
        if run_episode(domain, policy, start, rng, steps.append).success and steps:
            solved.append((start, len(steps)))
            actions.update((step.state, step.action) for step in steps)
    return solved, actions


def _enumerate_subcalls(option: Relation, callees: RuleOptions) -> Iterator[_Subcall]:
    """Yield each well-typed call of another option on the parameters of `option`."""
    for callee in (*skill.signatures for skill in callees.skills):
        for indices in permutations(range(option.arity), callee.arity):
            types = (option.types[index] for index in indices)
            if all(map(callees.domain.signature.types.intersect, types, callee.types)):
                yield callee, indices


def _format_leaf(option: Relation, schema: Relation, args: Sequence[Value], leaf: Node) -> str:
    texts = list(map(format_spaced, args))
    call = format_goal(option.name, texts[: option.arity])
    choice = format_goal(schema.name, texts[option.arity :])
    return f"chance({call}, {choice}, {format_term(round(float(leaf.value[0]), 3))})"


def _format_preamble(option: Relation, predicate: Relation | None, subcalls: list[_Subcall]) -> str:
    """Return all the option's clauses but those of its trees."""
    names = name_parameters(option.arity)
    call = format_goal(option.name, names)
    conditions = _WHOLE_GOAL_TEMPLATE.format(call=call)
    if predicate:
        fact, pattern = (format_goal(predicate.name, args) for args in (names, ["_"] * len(names)))
        fields = {"fact": fact, "pattern": pattern, "type_goals": format_type_goals(option)}
        conditions = _SINGLE_FACT_TEMPLATE.format(call=call, **fields)
    text = f"option({option}).\n\n{conditions}{_POLICY_TEMPLATE.format(call=call)}\n"
    for callee, indices in subcalls:
        args = [names[index] for index in indices]
        goals = [f"{atom(name)}({arg})" for name, arg in zip(callee.types, args, strict=True)]
        text += format_clause(f"candidate({call}, {format_goal(callee.name, args)})", goals) + "\n"
    return f"{text}candidate({call}, Action) :- legal(Action).\n"

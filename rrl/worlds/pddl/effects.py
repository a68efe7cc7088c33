"""Convert plado's effects to validated effect trees."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

from plado import pddl

from rrl.logic.terms import Var, format_term
from rrl.worlds.pddl.formulas import TRUE, Formula, Literal
from rrl.worlds.pddl.scope import Scope
from rrl.worlds.pddl.sexpressions import make_error
from rrl.worlds.pddl.tokens import COST, REWARD, make_unsupported_error
from rrl.worlds.pddl.vocabulary import format_call

PROBABILITY_TOLERANCE = 1e-6
_OPERATORS = {pddl.Sum: "+", pddl.Subtraction: "-", pddl.Product: "*", pddl.Division: "/"}


class RewardEffect(NamedTuple):
    amount: str  # a Prolog arithmetic expression
    calls: list[str]  # the goals that bind its variables to function values
    total: str  # `total-cost` or `reward`


class UniversalEffect(NamedTuple):
    """Effects for every binding that satisfies `condition`: `forall`, `when`, or both."""

    variables: tuple[Var, ...]
    condition: Formula
    effects: list[Effect]


class ProbabilisticEffect(NamedTuple):
    """Mutually exclusive outcomes. With the remaining probability, nothing happens."""

    outcomes: list[tuple[str, list[Effect]]]  # each probability is a Prolog number


type Effect = Literal | RewardEffect | UniversalEffect | ProbabilisticEffect


def build_effects(node: pddl.ActionEffect, scope: Scope) -> list[Effect]:
    """Convert `node`, and mark the predicates that it changes as fluents."""
    if isinstance(node, pddl.ConjunctiveEffect):
        return [*build_effects(child, scope) for child in node.effects]
    if isinstance(node, pddl.AtomEffect):
        return [_build_literal(node, True, scope)]
    if isinstance(node, pddl.NegativeEffect):
        return [_build_literal(node.atom, False, scope)]
    if isinstance(node, pddl.ConditionalEffect):
        condition = scope.build_formula(node.condition)
        return [UniversalEffect((), condition, build_effects(node.effect, scope))]
    if isinstance(node, pddl.UniversalEffect):
        inner = scope.create_child(node.parameters)
        return list(_quantify_effects(inner.parameters, build_effects(node.effect, inner)))
    if isinstance(node, pddl.ProbabilisticEffect):
        return _build_outcomes(node, scope)
    assert isinstance(node, pddl.IncreaseEffect | pddl.DecreaseEffect)
    return [_build_reward(node, scope)]


def contains_effect(effects: Iterable[Effect], *classes: type) -> bool:
    """Whether any of `effects` or their descendants is an instance of one of `classes`."""
    stack = list(effects)
    while stack and not isinstance(stack[-1], classes):
        effect = stack.pop()
        if isinstance(effect, UniversalEffect):
            stack += effect.effects
        elif isinstance(effect, ProbabilisticEffect):
            stack += [*outcome for _, outcome in effect.outcomes]
    return bool(stack)


def format_number(value: Fraction) -> str:
    return format_term(int(value) if value.denominator == 1 else float(value))


def _build_literal(node: pddl.AtomEffect, is_add: bool, scope: Scope) -> Literal:
    args = scope.build_literal(node).args
    predicate = scope.vocabulary.predicates[node.name]
    if predicate.kind == "derived":
        raise make_error(node.name, f"`{node.name}` is derived, so no effect may change it")
    predicate.kind = "fluent"
    if is_add:
        scope.widen_signature(predicate, args)
    return Literal(node.name, args, is_add)


def _quantify_effects(variables: tuple[Var, ...], effects: list[Effect]) -> Iterator[Effect]:
    """Merge a `forall` with each `when` under it, so that facts bind `variables`, not types."""
    if unconditional := [effect for effect in effects if not isinstance(effect, UniversalEffect)]:
        yield UniversalEffect(variables, TRUE, [*unconditional])
    for effect in effects:
        if isinstance(effect, UniversalEffect):
            yield effect._replace(variables=variables + effect.variables)


def parse_probabilities(numerals: Iterable[str]) -> list[Fraction]:
    """Validate the probabilities of exclusive outcomes. `numerals` have source positions."""
    probabilities, total = [], Fraction()
    for numeral in numerals:
        probabilities.append(Fraction(numeral))
        total += probabilities[-1]
        if probabilities[-1] < 0:
            raise make_error(numeral, f"the probability {numeral} is negative")
        if total > 1 + PROBABILITY_TOLERANCE:
            raise make_error(numeral, f"the probabilities sum to {format_number(total)}, above 1")
    scale = max(total, Fraction(1))  # normalises a total that is within the tolerance above 1
    return [probability / scale for probability in probabilities]


def _build_outcomes(node: pddl.ProbabilisticEffect, scope: Scope) -> list[Effect]:
    probabilities = parse_probabilities(item.probability.value_str for item in node.outcomes)
    outcomes = [
        (format_number(probability), effects)
        for probability, item in zip(probabilities, node.outcomes, strict=True)
        if (effects := build_effects(item.effect, scope)) and probability
    ]
    if len(outcomes) == 1 and outcomes[0][0] == "1":
        return outcomes[0][1]
    return [ProbabilisticEffect(outcomes)] if outcomes else []


def _build_reward(node: pddl.NumericEffect, scope: Scope) -> RewardEffect:
    name = node.variable.name
    if name not in (COST, REWARD) or node.variable.arguments:
        raise make_unsupported_error(name, "numeric fluents other than `total-cost` and `reward`")
    calls: list[str] = []

    def format_expression(part: pddl.NumericExpression) -> str:
        if isinstance(part, pddl.NumericConstant):
            return format_number(Fraction(part.value_str))
        if isinstance(part, pddl.FunctionCall):
            if part.name in (COST, REWARD):
                raise make_unsupported_error(part.name, "amounts that depend on the running total")
            args, value = scope.build_literal(part).args, scope.create_variable(part.name)
            calls.append(format_call(scope.vocabulary.functions[part.name].name, [*args, value]))
            return value
        assert isinstance(part, pddl.BinaryOperation)
        left, right = format_expression(part.lhs), format_expression(part.rhs)
        return f"({left} {_OPERATORS[type(part)]} {right})"

    amount = format_expression(node.expression)
    if isinstance(node, pddl.IncreaseEffect) == (name == COST):
        amount = amount[1:] if amount.startswith("-") else f"-{amount}"
    scope.vocabulary.totals.add(str(name))
    return RewardEffect(amount, calls, name)

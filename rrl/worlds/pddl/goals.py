"""Compile a problem's goal to facts.

Each atom that must hold becomes a `goal_p` fact. Each other conjunct becomes a
`goal_condition/1` fact, in the language of prolog/rrl_condition.pl.
"""

from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import product
from math import prod

from rrl.logic.terms import Term, Var, atom, term
from rrl.worlds.pddl import formulas
from rrl.worlds.pddl.conditions import ConditionCompiler
from rrl.worlds.pddl.formulas import EQUALS, FALSE, TRUE, And, Exists, Formula, Literal
from rrl.worlds.pddl.scope import Scope

MAX_GROUNDINGS = 100_000  # a `forall` with more bindings than this stays a `goal_condition`

type Binding = Mapping[Term, Term]


class GoalCompiler(ConditionCompiler):
    """`initial_facts` determine the truth values of static atoms, other than `random_facts`."""

    optimizes_joins = False  # Prolog does it, so that stored states keep their facts

    def __init__(
        self,
        goal: Formula,
        scope: Scope,
        initial_facts: Container[Term],
        random_facts: Container[Term],
    ) -> None:
        super().__init__(scope)
        self._goal, self._initial_facts, self._random_facts = goal, initial_facts, random_facts
        self._indices = {variable: index for index, variable in enumerate(scope.types)}
        self._objects = {name: self._list_objects(name) for name in set(scope.types.values())}

    def compile_facts(self) -> Iterator[Term]:
        for conjunct in self._ground_formula(self._goal, {}, 1):
            if (
                isinstance(conjunct, Literal)
                and conjunct.positive
                and (name := self.vocabulary.predicates[conjunct.predicate].goal_name)
            ):
                yield term(name, *conjunct.args)
            else:
                yield term("goal_condition", map(Term, self.compile_goals(conjunct)))

    def _list_objects(self, type_name: str) -> list[Term]:
        graph = self.vocabulary.types
        subtypes = {name for name in graph.parents if graph.is_subtype(name, type_name)}
        return [atom(name) for name, types in self.scope.objects.items() if subtypes & set(types)]

    def _ground_formula(self, formula: Formula, binding: Binding, count: int) -> Iterator[Formula]:
        """Yield the conjuncts with each `forall` expanded; `count` is the outer grounding count."""
        for conjunct in formulas.get_operands(And, self._simplify_formula(formula, binding)):
            if isinstance(conjunct, Exists) and not conjunct.positive:
                domains = [self._objects[self.scope.types[name]] for name in conjunct.variables]
                if (total := count * prod(map(len, domains))) <= MAX_GROUNDINGS:
                    body = formulas.negate_formula(conjunct.body)
                    for values in product(*domains):
                        inner: Binding = dict(zip(conjunct.variables, values, strict=True))
                        yield from self._ground_formula(body, inner, total)
                    continue
            yield conjunct

    def _simplify_formula(self, formula: Formula, binding: Binding) -> Formula:
        """Substitute `binding`, and replace each invariant ground literal by its truth value."""
        if isinstance(formula, formulas.Connective):
            operands = (self._simplify_formula(operand, binding) for operand in formula.operands)
            return formulas.join_formulas(type(formula), operands)
        if isinstance(formula, Exists):
            return formula._replace(body=self._simplify_formula(formula.body, binding))
        assert isinstance(formula, Literal)
        args = tuple(binding.get(arg, arg) for arg in formula.args)
        if (truth := self._evaluate_atom(formula.predicate, args)) is None:
            return formula._replace(args=args)
        return TRUE if truth == formula.positive else FALSE

    def _evaluate_atom(self, name: str, args: Sequence[Term]) -> bool | None:
        """Return the truth value of the atom, or None if it depends on the state or a variable."""
        if any(isinstance(arg, Var) for arg in args):
            return None
        if name == EQUALS:
            return args[0] == args[1]
        predicate, graph = self.vocabulary.predicates[name], self.vocabulary.types
        for arg, expected in zip(args, predicate.types, strict=True):
            if not graph.is_instance(self.scope.objects[arg.name], expected):
                return False
        fact = term(predicate.name, *args)
        is_invariant = predicate.kind == "static" and fact not in self._random_facts
        return fact in self._initial_facts if is_invariant else None

    def _format_argument(self, arg: Term) -> Term:
        return term("v", self._indices[arg]) if isinstance(arg, Var) else arg

    def format_atom(self, literal: Literal) -> str:
        name = self.vocabulary.predicates[literal.predicate].name
        return term("holds", term(name, *map(self._format_argument, literal.args)))

    def format_equality(self, literal: Literal) -> str:
        equality = term("same", *map(self._format_argument, literal.args))
        return equality if literal.positive else self.format_not([equality])

    def format_type_test(self, variable: Term) -> str:
        objects = self._objects[self.scope.types[variable]]
        return term("among", self._format_argument(variable), objects)

    def format_not(self, goals: Sequence[str]) -> str:
        return term("not", map(Term, goals))

    def format_or(self, branches: Sequence[Sequence[str]]) -> str:
        return term("or", [map(Term, goals) for goals in branches])

"""Compile formulas to Prolog goals, ordered so that each variable is bound before it is tested."""

from collections.abc import Iterable, Iterator, Sequence

from rrl.logic.clauses import format_conjunction, format_disjunction
from rrl.logic.terms import Term, Var
from rrl.worlds.pddl import joins
from rrl.worlds.pddl.formulas import EQUALS, And, Exists, Formula, Literal, PrologGoal
from rrl.worlds.pddl.joins import Conjunct, Lookahead, TypeTest
from rrl.worlds.pddl.scope import Scope
from rrl.worlds.pddl.vocabulary import format_call, format_operand


class ConditionCompiler:
    """Compiles a clause body. A subclass changes the syntax by overriding the `format_` methods."""

    optimizes_joins = True  # if false, all the atoms precede all the filters
    allows_lookahead = True

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.vocabulary = scope.vocabulary

    def compile_goals(self, formula: Formula, unbound: Iterable[Var] = ()) -> list[str]:
        """Return goals that enumerate the `unbound` variables. Other free ones must be bound."""
        variables = list(unbound)
        outputs = set(variables)
        conjuncts = _flatten_conjuncts(formula, variables)
        positives = [part for part in conjuncts if isinstance(part, Literal) and part.positive]
        atoms = [literal for literal in positives if literal.predicate != EQUALS]
        atoms = self._order_atoms(atoms, variables)
        equalities = [literal for literal in positives if literal.predicate == EQUALS]
        tests = [part for part in conjuncts if part not in positives]
        tests.sort(key=lambda test: not isinstance(test, Literal))
        type_tests = list(self._list_type_tests(variables, atoms))
        ordered: list[Conjunct] = [*atoms, *equalities, *type_tests, *tests]
        if self.optimizes_joins:
            ordered = joins.push_down_filters(ordered, set(variables))
            if self.allows_lookahead:
                ordered = joins.add_lookaheads(
                    ordered, set(variables), outputs, self._copy_variable
                )
        return list(map(self._compile_conjunct, ordered))

    def _order_atoms(self, atoms: list[Literal], variables: Iterable[Var]) -> list[Literal]:
        """Order greedily: bound atoms, then partly bound ones; fluents first in each group."""
        unbound = set(variables)

        def rank_atom(atom: Literal) -> tuple[bool, bool, bool]:
            is_unbound = [arg in unbound for arg in atom.args]
            kind = self.vocabulary.predicates[atom.predicate].kind
            return any(is_unbound), bool(is_unbound) and all(is_unbound), kind != "fluent"

        ordered = []
        while atoms:
            ordered.append(min(atoms, key=rank_atom))
            atoms.remove(ordered[-1])
            unbound -= set(ordered[-1].args)
        return ordered

    def _list_type_tests(self, variables: list[Var], atoms: list[Literal]) -> Iterator[TypeTest]:
        """Skip a variable whose type an atom implies before many more variables are bound."""
        for variable in variables:
            candidates = atoms
            if self.optimizes_joins:
                candidates = joins.list_nearby_atoms(variable, atoms, set(variables))
            if not self._is_type_implied(variable, candidates):
                yield TypeTest((variable,))

    def _is_type_implied(self, variable: Term, atoms: Iterable[Literal]) -> bool:
        predicates, types = self.vocabulary.predicates, self.vocabulary.types
        return any(
            arg == variable and types.is_subtype(declared, self.scope.types[variable])
            for atom in atoms
            for arg, declared in zip(atom.args, predicates[atom.predicate].types, strict=True)
        )

    def _copy_variable(self, variable: Term) -> Var:
        copy = self.scope.create_variable(f"other-{variable.lower()}")
        self.scope.types[copy] = self.scope.types[variable]
        return copy

    def _compile_conjunct(self, part: Conjunct) -> str:
        if isinstance(part, TypeTest):
            return self.format_type_test(part.args[0])
        if isinstance(part, Lookahead):
            goals = list(map(self._compile_conjunct, part.conjuncts))
            return self.format_not([self.format_not(goals)])
        if isinstance(part, PrologGoal):
            return part.text
        if isinstance(part, Exists):
            return self.format_not(self.compile_goals(part.body, part.variables))
        if not isinstance(part, Literal):
            return self.format_or([self.compile_goals(branch) for branch in part.operands])
        if part.predicate == EQUALS:
            return self.format_equality(part)
        atom = self.format_atom(part)
        return atom if part.positive else self.format_not([atom])

    def format_atom(self, literal: Literal) -> str:
        return format_call(self.vocabulary.predicates[literal.predicate].name, literal.args)

    def format_equality(self, literal: Literal) -> str:
        return (" = " if literal.positive else " \\== ").join(map(format_operand, literal.args))

    def format_type_test(self, variable: Term) -> str:
        return format_call(self.vocabulary.type_names[self.scope.types[variable]], [variable])

    def format_not(self, goals: Sequence[str]) -> str:
        return f"\\+ {format_conjunction(goals)}"

    def format_or(self, branches: Sequence[Sequence[str]]) -> str:
        return f"once({format_disjunction(branches)})"


def _flatten_conjuncts(formula: Formula, variables: list[Var]) -> list[Formula]:
    """Return the conjuncts, including those under `exists`, whose variables extend `variables`."""
    if isinstance(formula, Exists) and formula.positive:
        variables += formula.variables
        return _flatten_conjuncts(formula.body, variables)
    if isinstance(formula, And):
        return [*_flatten_conjuncts(operand, variables) for operand in formula.operands]
    return [formula]

"""Compile derived predicates. Recursive ones are tabled, so they terminate on cyclic data."""

from collections.abc import Iterator, Sequence
from itertools import filterfalse

from plado import pddl

from rrl.logic.clauses import format_clause, format_conjunction, format_disjunction, mark_singletons
from rrl.logic.terms import Var
from rrl.worlds.pddl import formulas
from rrl.worlds.pddl.conditions import ConditionCompiler
from rrl.worlds.pddl.formulas import And, Exists, Formula, Or, PrologGoal, iterate_predicates
from rrl.worlds.pddl.scope import Scope
from rrl.worlds.pddl.sexpressions import make_error
from rrl.worlds.pddl.vocabulary import Vocabulary, format_call, format_operand


class AxiomCompiler(ConditionCompiler):
    """One `:derived` rule. The constructor validates it and marks its predicate as derived.

    Tabling can't resume a call under a cut or a negation, so recursive calls avoid both.
    """

    def __init__(self, node: pddl.DerivedPredicate, vocabulary: Vocabulary) -> None:
        self.name, parameters = node.predicate.name, node.predicate.parameters
        super().__init__(Scope(vocabulary, vocabulary.constants).create_child(parameters))
        self.predicate = vocabulary.get_predicate("predicate", self.name, len(parameters))
        self.predicate.kind = "derived"
        self.scope.widen_signature(self.predicate, self.scope.parameters)
        self.body = self.scope.build_formula(node.condition)
        self.component: set[str] = set()  # the predicates that are mutually recursive with it
        self.auxiliary_clauses: list[str] = []

    def compile_clauses(self) -> list[str]:
        """Return one clause per disjunct, and fill `auxiliary_clauses`."""
        head = format_call(self.predicate.name, self.scope.parameters)
        bodies = formulas.get_operands(Or, self.body) or [self.body]
        return [self._compile_clause(head, body, self.scope.parameters) for body in bodies]

    def format_or(self, branches: Sequence[Sequence[str]]) -> str:
        return format_disjunction(branches) if self.component else super().format_or(branches)

    def _compile_clause(self, head: str, body: Formula, unbound: Sequence[Var] = ()) -> str:
        goals = self.compile_goals(self._eliminate_negation(body), unbound)
        return mark_singletons(format_clause(head, goals))

    def _is_recursive(self, formula: Formula) -> bool:
        return any(name in self.component for name, _ in iterate_predicates(formula))

    def _eliminate_negation(self, formula: Formula) -> Formula:
        """Rewrite each `forall` over a recursive call as a `maplist` over its bindings."""
        if isinstance(formula, formulas.Connective):
            return type(formula)(tuple(map(self._eliminate_negation, formula.operands)))
        if not isinstance(formula, Exists) or not self._is_recursive(formula):
            return formula
        if formula.positive:
            return formula._replace(body=self._eliminate_negation(formula.body))
        conjuncts = formulas.get_operands(And, formula.body)
        guard = formulas.join_formulas(And, filterfalse(self._is_recursive, conjuncts))
        violation = formulas.join_formulas(And, filter(self._is_recursive, conjuncts))
        free = formulas.list_free_variables(formula)
        name = self.vocabulary.allocate_name(f"{self.predicate.name}_case", len(free) + 1)
        binding, bindings = f"[{', '.join(formula.variables)}]", self.scope.create_variable("cases")
        # The auxiliary predicate is tabled too: otherwise the bindings' proof counts multiply.
        self.auxiliary_clauses.append(_format_table_directive(name, len(free) + 1))
        head, body = format_call(name, [*free, binding]), formulas.negate_formula(violation)
        self.auxiliary_clauses.append(self._compile_clause(head, body))
        generator = format_conjunction(self.compile_goals(guard, formula.variables))
        findall = f"findall({binding}, {generator}, {bindings})"
        return PrologGoal(f"{findall}, maplist({format_call(name, free)}, {bindings})", tuple(free))


def compile_axioms(axioms: Sequence[AxiomCompiler]) -> Iterator[list[str]]:
    """Yield the directives and clauses of each derived predicate."""
    _assign_components(axioms)
    for name in dict.fromkeys(axiom.name for axiom in axioms):
        rules = [axiom for axiom in axioms if axiom.name == name]
        lines = [*rule.compile_clauses() for rule in rules]
        if rules[0].component:
            predicate = rules[0].predicate
            lines.insert(0, _format_table_directive(predicate.name, len(predicate.types)))
        yield lines + [*rule.auxiliary_clauses for rule in rules]


def _format_table_directive(name: str, arity: int) -> str:
    return f":- table {format_operand(format_call(name))}/{arity}."


def _assign_components(axioms: Sequence[AxiomCompiler]) -> None:
    """Find the strongly connected components, and check that negation is stratified."""
    reachable: dict[str, set[str]] = {axiom.name: set() for axiom in axioms}
    for axiom in axioms:
        reachable[axiom.name] |= reachable.keys() & dict(iterate_predicates(axiom.body))
    for intermediate in reachable:  # Warshall's transitive closure
        for targets in reachable.values():
            if intermediate in targets:
                targets |= reachable[intermediate]
    for axiom in axioms:
        axiom.component = {name for name in reachable[axiom.name] if axiom.name in reachable[name]}
        axiom.allows_lookahead = not axiom.component
        for name, positive in iterate_predicates(axiom.body):
            if not positive and name in axiom.component:
                raise make_error(name, f"`{axiom.name}` depends on its own negation via `{name}`")

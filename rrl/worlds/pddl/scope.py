"""Convert plado's conditions to formulas, resolving and type-checking every name."""

import re
from collections.abc import Iterable
from copy import copy
from typing import Self

from plado import pddl

from rrl.logic.terms import Term, Var, atom
from rrl.worlds.pddl import formulas
from rrl.worlds.pddl.formulas import EQUALS, And, Exists, Formula, Literal, Or, negate_formula
from rrl.worlds.pddl.sexpressions import make_error
from rrl.worlds.pddl.vocabulary import OBJECT, ObjectTypes, Predicate, Vocabulary, make_type_error


class Scope:
    """A lexical scope in one action, axiom or goal.

    Nested scopes share `types`, and all their variables have distinct Prolog names.
    """

    def __init__(self, vocabulary: Vocabulary, objects: ObjectTypes) -> None:
        self.vocabulary = vocabulary
        self.objects = objects
        self.types: dict[Term, str] = {}
        self.parameters: tuple[Var, ...] = ()  # the variables that this scope declares
        self._variables: dict[str, Var] = {}  # the visible variables, by PDDL name
        self._used_names: set[str] = set()

    def create_variable(self, name: str) -> Var:
        """Map `?from-room` to `FromRoom`, with a number appended if that name is in use."""
        stem = "".join(part.capitalize() for part in re.findall("[a-z0-9]+", name))
        stem = stem if stem[:1].isalpha() else f"X{stem}"
        variable, number = stem, 1
        while variable in self._used_names:
            number += 1
            variable = f"{stem}{number}"
        self._used_names.add(variable)
        return Var(variable)

    def create_child(self, nodes: Iterable[pddl.ArgumentDefinition]) -> Self:
        """Return a nested scope that declares the variables `nodes`."""
        variables: dict[str, Var] = {}
        for node in nodes:
            if node.name in variables:
                raise make_error(node.name, f"the variable `{node.name}` is declared twice")
            variables[node.name] = variable = self.create_variable(node.name)
            self.types[variable] = self.vocabulary.types.resolve_type(node.type_name)
        child = copy(self)
        child.parameters, child._variables = tuple(variables.values()), self._variables | variables
        return child

    def build_formula(self, node: pddl.BooleanExpression | None) -> Formula:
        if node is None or isinstance(node, pddl.Truth):
            return formulas.TRUE
        if isinstance(node, pddl.Atom):
            return self.build_literal(node)
        if isinstance(node, pddl.Negation):
            return negate_formula(self.build_formula(node.sub_formula))
        if isinstance(node, pddl.Conjunction | pddl.Disjunction):
            operands = [self.build_formula(operand) for operand in node.sub_formulas]
            connective = And if isinstance(node, pddl.Conjunction) else Or
            return formulas.join_formulas(connective, operands)
        assert isinstance(node, pddl.Exists | pddl.Forall)  # `tokenize` rejects numeric conditions
        child = self.create_child(node.parameters)
        body, is_exists = child.build_formula(node.sub_formula), isinstance(node, pddl.Exists)
        return Exists(child.parameters, body if is_exists else negate_formula(body), is_exists)

    def build_literal(self, node: pddl.Atom | pddl.AtomEffect | pddl.FunctionCall) -> Literal:
        """Convert an atom of a condition or an effect, or a function call."""
        names = [argument.name for argument in node.arguments]
        args = tuple(map(self._resolve_argument, names))
        if node.name != EQUALS:
            kind = "function" if isinstance(node, pddl.FunctionCall) else "predicate"
            predicate = self.vocabulary.get_predicate(kind, node.name, len(args))
            for name, arg, expected in zip(names, args, predicate.types, strict=True):
                types, graph = self._get_types(arg), self.vocabulary.types
                if not any(graph.has_common_subtype(actual, expected) for actual in types):
                    raise make_type_error(name, types[0], node.name, expected)
        return Literal(node.name, args)

    def widen_signature(self, predicate: Predicate, args: Iterable[Term]) -> None:
        """Make the signature cover an atom that can become true, so that its types are implied."""
        graph = self.vocabulary.types
        for index, arg in enumerate(args):
            types, declared = self._get_types(arg), predicate.types[index]
            if not graph.is_instance(types, declared):
                is_widening = graph.is_subtype(declared, types[0])
                predicate.types[index] = types[0] if is_widening else OBJECT

    def _get_types(self, arg: Term) -> tuple[str, ...]:
        return (self.types[arg],) if isinstance(arg, Var) else self.objects[arg.name]

    def _resolve_argument(self, name: str) -> Term:
        if name in self._variables:
            return self._variables[name]
        if name in self.objects:
            return atom(name)
        raise make_error(name, f"unknown {'variable' if name[0] == '?' else 'object'} `{name}`")

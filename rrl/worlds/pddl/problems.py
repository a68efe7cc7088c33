"""Translate a PDDL problem to the ground facts of a Prolog problem."""

from collections.abc import Iterable
from fractions import Fraction

from plado import pddl

from rrl.logic.terms import Term, atom, term
from rrl.worlds.pddl.effects import format_number, parse_probabilities
from rrl.worlds.pddl.goals import GoalCompiler
from rrl.worlds.pddl.parsing import ParsedProblem
from rrl.worlds.pddl.scope import Scope
from rrl.worlds.pddl.sexpressions import SExpression, make_error, make_expression, make_symbol
from rrl.worlds.pddl.tokens import COST, NUMERAL, REWARD
from rrl.worlds.pddl.vocabulary import ObjectTypes, Predicate, Vocabulary, make_type_error


def translate_problem(problem: ParsedProblem, vocabulary: Vocabulary) -> list[Term]:
    """Return the facts of the objects, the initial state and the goal, in that order."""
    tree, constants = problem.tree, vocabulary.constants
    if tree.domain_name != vocabulary.name:
        message = f"this problem is for the domain `{tree.domain_name}`, not `{vocabulary.name}`"
        raise make_error(tree.domain_name, message)
    if tree.metric is not None:
        _check_metric(tree.metric, bool(vocabulary.totals))
    objects = vocabulary.declare_objects(tree.objects)
    type_facts = [
        term(vocabulary.type_names[type_name], name)
        for name, types in objects.items()
        for type_name in types
        if type_name in vocabulary.type_names and type_name not in constants.get(name, ())
    ]
    reader, scope = _InitReader(vocabulary, objects), Scope(vocabulary, objects)
    initial_facts = reader.read_facts(problem.init)
    goal = GoalCompiler(scope.build_formula(tree.goal), scope, initial_facts, reader.random_facts)
    goal_facts = dict.fromkeys(goal.compile_facts())
    objective = _translate_objective(tree, vocabulary)
    return [*type_facts, *initial_facts, *reader.choices, *goal_facts, *objective]


def _check_metric(metric: pddl.Metric, has_rewards: bool) -> None:
    costs = [COST] if has_rewards else [COST, "total-time"]
    supported = [REWARD, "goal-achieved"] if metric.direction == pddl.Metric.MAXIMIZE else costs
    expression = metric.expression
    if not isinstance(expression, pddl.FunctionCall) or expression.name not in supported:
        message = "this `:metric` is not supported: minimize (total-cost) or maximize (reward)"
        raise make_error(_get_first_symbol(expression), message)


def _translate_objective(tree: pddl.Problem, vocabulary: Vocabulary) -> list[Term]:
    """Return the facts that declare the objective. A goal-first task has no reward or discount."""
    default_metric = REWARD if tree.goal_reward else ""
    metric = _get_first_symbol(tree.metric.expression) if tree.metric else default_metric
    is_goalless = isinstance(tree.goal, pddl.Disjunction) and not tree.goal.sub_formulas
    reward_facts = [translate_goal_reward(tree), Term("discount(1)")]
    is_reward_task = metric == REWARD or (metric == COST and is_goalless)
    return (reward_facts if is_reward_task else []) + list_exclusions(metric, vocabulary)


def list_exclusions(metric: str, vocabulary: Vocabulary) -> list[Term]:
    """Return the fact that excludes the total that is not `metric`, if effects change both."""
    names = vocabulary.exclusion_names
    return [atom(name) for total, name in names.items() if metric in names and total != metric]


def translate_goal_reward(tree: pddl.Problem) -> Term:
    reward = tree.goal_reward or pddl.NumericConstant("0")
    if not isinstance(reward, pddl.NumericConstant):
        message = "this `:goal-reward` is not supported: it must be a number"
        raise make_error(_get_first_symbol(reward), message)
    return Term(f"goal_reward({format_number(Fraction(reward.value_str))})")


def _get_first_symbol(expression: pddl.NumericExpression) -> str:
    while isinstance(expression, pddl.BinaryOperation):
        expression = expression.lhs
    return expression.name if isinstance(expression, pddl.FunctionCall) else expression.value_str


def _parenthesize_atom(parent: SExpression, item: str | SExpression) -> SExpression:
    return item if isinstance(item, SExpression) else make_expression(parent, item)


class _InitReader:
    """Reads `:init`, which may hold 100,000 facts."""

    def __init__(self, vocabulary: Vocabulary, objects: ObjectTypes) -> None:
        self._vocabulary = vocabulary
        self._objects = objects
        # The atoms of each type's objects: one lookup both checks and translates an argument.
        self._atoms: dict[str, dict[str, Term]] = {name: {} for name in vocabulary.types.parents}
        for name, types in objects.items():
            for supertype in {*vocabulary.types.find_supertypes(declared) for declared in types}:
                self._atoms[supertype][name] = atom(name)
        self._signatures = {}  # by the head and length of a fact
        for name, predicate in vocabulary.predicates.items():
            if predicate.kind != "derived":
                atom_tables = [self._atoms[type_name] for type_name in predicate.types]
                self._signatures[name, len(atom_tables) + 1] = atom(predicate.name), atom_tables
        self._function_facts: dict[Term, Term] = {}  # by the function call
        self.choices: list[Term] = []  # see rrl/worlds/initial_states.py
        self.random_facts: set[Term] = set()  # the facts of the choices

    def read_facts(self, nodes: Iterable[SExpression]) -> dict[Term, None]:
        """Return the certain facts as an ordered set, with the function values last."""
        facts: dict[Term, None] = {}
        negated, choices = {}, []
        for node in nodes:
            if not node:
                raise make_error(node, "expected a fact, such as `(on a b)`")
            if node[0] == "not" and len(node) == 2:
                negated[self._read_fact(_parenthesize_atom(node, node[1]))] = node
            elif node[0] == "=":
                self._read_function_value(node)
            elif node[0] == "probabilistic":
                choices.append(node)
            else:
                facts[self._read_fact(node)] = None
        for fact in negated.keys() & facts.keys():
            raise make_error(negated[fact], "`:init` holds both this fact and its negation")
        facts |= dict.fromkeys(self._function_facts.values())
        for node in choices:
            self._read_choice(node)
        return facts

    def _read_choice(self, node: SExpression) -> None:
        numerals, bodies = node[1::2], node[2::2]
        is_numeral = (isinstance(item, str) and NUMERAL.fullmatch(item) for item in numerals)
        if len(numerals) != len(bodies) or not all(is_numeral):
            raise make_error(node, "expected `(probabilistic NUMBER FACTS ...)`")
        probabilities = parse_probabilities(make_symbol(node, item) for item in numerals)
        outcomes, earlier_values, all_values = [], self._function_facts, dict[Term, Term]()
        for probability, body in zip(probabilities, bodies, strict=True):
            # The outcomes are exclusive, so each may assign the same function.
            self._function_facts = dict(earlier_values)
            items = body[1:] if isinstance(body, SExpression) and body.head == "and" else [body]
            nodes = [_parenthesize_atom(node, item) for item in items]
            if any(item.head == "probabilistic" for item in nodes):
                raise make_error(node, "`probabilistic` can't be nested in `:init`")
            facts = [x for x in self.read_facts(nodes) if x not in earlier_values.values()]
            outcomes.append(term("outcome", Term(format_number(probability)), facts))
            self.random_facts.update(facts)
            all_values |= self._function_facts
        self._function_facts = earlier_values | all_values
        while term("initial_choice", outcomes) in self.choices:  # a problem is a set of facts
            outcomes.append(term("outcome", 0, []))
        self.choices.append(term("initial_choice", outcomes))

    def _read_fact(self, node: SExpression) -> Term:
        try:
            name, atom_tables = self._signatures[node[0], len(node)]
            args = ",".join(map(dict.__getitem__, atom_tables, node[1:]))
        except KeyError, TypeError, IndexError:
            self._check_atom("predicate", node)
            raise make_error(node, f"`{node[0]}` is derived, so it can't be in `:init`") from None
        return Term(f"{name}({args})") if args else name

    def _read_function_value(self, node: SExpression) -> None:
        if len(node) != 3 or not isinstance(node[2], str) or not NUMERAL.fullmatch(node[2]):
            raise make_error(node, "expected `(= (FUNCTION OBJECT...) NUMBER)`")
        _, call, numeral = node
        if call in (COST, REWARD, [COST], [REWARD]):  # the same offset in every plan's total
            return
        if not isinstance(call, SExpression):
            raise make_error(node, f"expected a function call in parentheses, not `{call}`")
        name, args = self._check_atom("function", call).name, list(map(str, call[1:]))
        fact = term(name, *args, Term(format_number(Fraction(numeral))))
        if self._function_facts.setdefault(term(name, *args), fact) != fact:
            raise make_error(node, f"`({' '.join(call)})` is assigned two values")

    def _check_atom(self, kind: str, node: SExpression) -> Predicate:
        """Validate a ground atom or function call, and return its declaration."""
        if not node or not all(isinstance(item, str) for item in node):
            is_timed = node.head == "at" and isinstance(node[1], str) and NUMERAL.fullmatch(node[1])
            reason = "rrl doesn't import timed initial literals" if is_timed else "expected a fact"
            raise make_error(node, f"`{node.head}` in `:init` is not supported: {reason}")
        head, *args = (make_symbol(node, item) for item in node)
        predicate = self._vocabulary.get_predicate(kind, head, len(args))
        for name, expected in zip(args, predicate.types, strict=True):
            if name not in self._objects:
                raise make_error(node, f"unknown object `{name}`")
            if name not in self._atoms[expected]:
                raise make_type_error(name, self._objects[name][0], head, expected)
        return predicate

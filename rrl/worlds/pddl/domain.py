"""Load PDDL domains, problems and plans."""

from functools import cache, partial
from pathlib import Path

from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError
from rrl.logic.state import State, StaticFacts
from rrl.logic.terms import Term, parse_term, term
from rrl.storage.files import compute_digest, read_text
from rrl.storage.pddl_syntax import is_pddl
from rrl.worlds.domain import Domain
from rrl.worlds.pddl import legacy
from rrl.worlds.pddl.parsing import ParsedProblem, parse_text, read_problem
from rrl.worlds.pddl.plans import read_plan_steps
from rrl.worlds.pddl.problems import translate_problem
from rrl.worlds.pddl.sexpressions import Node, SExpression, make_error, read_expressions
from rrl.worlds.pddl.translation import translate_domain
from rrl.worlds.pddl.vocabulary import Vocabulary


class PddlDomain(Domain):
    """`source` is the Prolog translation.

    `embedded_problems` maps the name of each problem in the domain's file to its facts.
    """

    def __init__(self, path: PathLike) -> None:
        self._pddl_text = read_text(path)
        tree, problems = parse_text(self._pddl_text, path)
        if tree is None:
            hint = "; it is a problem file, and the domain file must come first" * bool(problems)
            raise RrlError(f"the file holds no `(define (domain NAME) ...)`{hint}", path)
        self._vocabulary = Vocabulary(tree)
        source = translate_domain(tree, self._vocabulary)
        self.embedded_problems: dict[str, list[Term]] = {}
        self._embedded_objectives = list(map(legacy.translate_legacy_objective, problems))
        for problem in problems:
            if (name := problem.tree.name) in self.embedded_problems:
                raise make_error(name, f"the problem `{name}` is defined twice")
            self.embedded_problems[str(name)] = self.translate_problem(problem)
        # Line numbers in Prolog errors refer to the translation, not to the PDDL file.
        super().__init__(source, self._vocabulary.name, f"{path} (as Prolog)")
        self._legacy_objectives: dict[int, list[Term]] = {}  # by the hash of the static facts

    def problem(self, path: PathLike) -> State:
        """Return the initial state of a PDDL problem, or of a Prolog problem in a `.pl` file."""
        if Path(path).suffix.lower() == ".pl" and not is_pddl(read_text(path)):
            return super().problem(path)
        problem = read_problem(path)
        objective = legacy.translate_legacy_objective(problem)
        return self._load_problem(self.translate_problem(problem), objective)

    def _load_problem(self, facts: list[Term], legacy_objective: list[Term]) -> State:
        state = self.state(facts)
        self._legacy_objectives[hash(state.static_facts)] = legacy_objective
        return state

    def translate_problem(self, problem: ParsedProblem) -> list[Term]:
        return translate_problem(problem, self._vocabulary)

    def get_default_problems(self) -> list[State]:
        problems = self.embedded_problems.values()
        return list(map(self._load_problem, problems, self._embedded_objectives))

    def get_fingerprint(self) -> dict[str, str]:
        """Hash the PDDL tokens, which a change of the translator doesn't affect."""
        definitions = [node for node in read_expressions(self._pddl_text) if node.head == "define"]
        return self._hash_source(str([node for node in definitions if node[1].head == "domain"]))

    def get_legacy_fingerprint(self) -> dict[str, str]:
        return self._hash_source(self.translate_legacy_source())

    def _hash_source(self, source: str) -> dict[str, str]:
        digest = compute_digest(source, *(text for _, text in self.library))
        return {"domain": f"{self.name} ({digest})"}

    def translate_legacy_source(self) -> str:
        return legacy.translate_legacy_domain(self._pddl_text, self.path)

    def translate_legacy_state(self, state: State) -> State:
        """Return a state of a problem that this domain has read, with the legacy objective."""
        objects, statics = state.static_facts.objects, state.static_facts.statics
        if (objective := self._legacy_objectives.get(hash(state.static_facts))) is not None:
            statics = tuple(sorted(legacy.replace_objective(statics, objective, self._vocabulary)))
        return State(StaticFacts(objects, statics), state.fluents)

    def translate_legacy_problem(self, problem: ParsedProblem) -> list[Term]:
        objective = legacy.translate_legacy_objective(problem)
        facts = self.translate_problem(problem)
        return legacy.replace_objective(facts, objective, self._vocabulary)

    def upgrade_table[Row](self, rows: dict[State, Row]) -> None:
        """Add the keys by which a legacy table's states are found today."""
        list_upgrades = cache(partial(legacy.list_upgrades, vocabulary=self._vocabulary))
        for state, row in list(rows.items()):
            for static_facts in list_upgrades(state.static_facts) if type(state) is State else ():
                rows.setdefault(State(static_facts, state.fluents), row)

    def format_action(self, action: Term) -> str:
        action = parse_term(action)
        objects = [arg.name for arg in action.args if isinstance(arg, Term)]
        return f"({' '.join([self._vocabulary.action_names[action.name], *objects])})"

    def parse_action(self, text: str) -> Term:
        """Parse an action in PDDL syntax, such as `(move a b)`, or in Prolog syntax."""
        if not text.lstrip().startswith("("):
            return super().parse_action(text)
        first, *rest = read_expressions(text)
        if rest:
            raise make_error(rest[0], "expected one action")
        return self._translate_action(first)

    def read_plan(self, path: PathLike) -> list[Term]:
        """Return the actions of a planner's plan file, which has one `(move a b)` per line."""
        return list(map(self._translate_action, read_plan_steps(path)))

    def _translate_action(self, node: Node) -> Term:
        if not isinstance(node, SExpression) or not all(isinstance(item, str) for item in node):
            raise make_error(node, "expected an action in parentheses, such as `(move a b)`")
        for prolog_name, pddl_name in self._vocabulary.action_names.items():
            if pddl_name == node.head:
                return term(prolog_name, *map(str, node[1:]))
        raise make_error(node, f"unknown action `{node.head}`")


def load_pddl(path: PathLike) -> PddlDomain:
    """Load a PDDL or PPDDL domain, and any problems in the same file."""
    return PddlDomain(path)

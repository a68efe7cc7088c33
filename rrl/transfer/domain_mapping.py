"""Inter-task mappings between two Prolog or PDDL domains, whose states are sets of facts."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError
from rrl.logic.signatures import NUMBER
from rrl.logic.state import State
from rrl.logic.terms import Term, Value, Var, format_term, term
from rrl.policies.program import Program
from rrl.skills.mapping import Mapping
from rrl.storage.files import read_text
from rrl.storage.schema import checkpointed
from rrl.transfer.mapping import read_heads
from rrl.worlds.domain import Domain

_MAX_CACHED_STATES = 10_000


@checkpointed("domain_mapping", "target source text file _program _images")
class DomainMapping(Mapping):
    """A mapping defined by clauses of `fact_map(Target, Source)` and `action_map(Target, Source)`.

    A state's image holds every image of each of its facts, type facts included, and of the
    derived facts that a clause's head names. The source computes its own derived facts, so such
    images are omitted. An action's image is the first answer. The clauses may call whatever a
    policy of the target may call.
    """

    def __init__(self, target: Domain, source: Domain, text: str, file: PathLike = "mapping"):
        self.target, self.source, self.text, self.file = target, source, text, file
        for line, head in read_heads(text, file, ("fact_map", "action_map")):
            for domain, pattern in zip((target, source), head.args, strict=True):
                if not isinstance(pattern, Var):
                    self._check_declared(domain, head.name.removesuffix("_map"), pattern, line)
        self._program = Program(target, [(str(file), text)])
        self._images: dict[State, tuple[State, dict[Value, Value]]] = {}

    @classmethod
    def load(cls, target: Domain, source: Domain, path: PathLike) -> Self:
        return cls(target, source, read_text(path), path)

    def __str__(self) -> str:
        return self.text

    def _check_declared(self, domain: Domain, kind: str, pattern: Value, line: int | None) -> None:
        signature = domain.signature
        relations = signature.actions if kind == "action" else signature.predicates
        declared = [f"{relation.name}/{relation.arity}" for relation in relations]
        declared += [f"{name}/1" for name in signature.type_names if kind == "fact"]
        indicator = f"{pattern.name}/{len(pattern.args)}" if isinstance(pattern, Term) else pattern
        if indicator not in declared:
            message = f"{domain.name} has no {kind} {indicator}; it has {', '.join(declared)}"
            raise RrlError(message, self.file, line)

    @cached_property
    def _derived_queries(self) -> list[str]:
        """For each derived relation that the mapping names, a query for its facts, as `Target`."""
        heads = read_heads(self.text, self.file, ("fact_map",))
        patterns = [head.args[0] for _, head in heads]
        keys = {(x.name, len(x.args)) for x in patterns if isinstance(x, Term)}
        queries = []
        for relation in self.target.signature.derived:
            if (relation.name, relation.arity) in keys:
                variables = [Var(f"_A{index}") for index in range(relation.arity)]
                pairs = zip(relation.types, variables, strict=True)
                goals = [term(name, variable) for name, variable in pairs if name != NUMBER]
                fact = relation.goal(*variables)
                queries.append(", ".join([*goals, fact, f"Target = {fact}"]))
        return queries

    def _map_facts(self, state: State) -> list[Term]:
        answers = (*self._program.query(state, query) for query in self._derived_queries)
        facts = [*state.facts, *(Term(answer["Target"]) for answer in answers)]
        pairs = self._map_terms(state, facts, "fact_map(Target, Source)")
        derived = {(relation.name, relation.arity) for relation in self.source.signature.derived}
        images = {Term(format_term(image)) for _, image in pairs}
        return sorted(image for image in images if (image.name, len(image.args)) not in derived)

    def _map_terms(self, state: State, terms: Iterable[Term], goal: str) -> list[tuple[Any, Any]]:
        answers = self._program.query(state, f"member(Target, {format_term(terms)}), {goal}")
        return [(answer["Target"], answer["Source"]) for answer in answers]

    def _get_images(self, state: State) -> tuple[State, dict[Value, Value]]:
        if state not in self._images:
            if len(self._images) >= _MAX_CACHED_STATES:
                self._images.clear()
            facts = self._map_facts(state)
            legal = self.target.actions(state)
            actions = dict(self._map_terms(state, legal, "once(action_map(Target, Source))"))
            for action in actions.values():
                self._check_declared(self.source, "action", action, None)
            try:
                image = self.source.state(facts)
            except RrlError as error:
                message = f"the source {self.source.name} doesn't fit {self.target.name}: {error}"
                raise RrlError(message, self.file) from None
            self._images[state] = image, actions
        return self._images[state]

    def state(self, state: State) -> State:
        return self._get_images(state)[0]

    def action(self, state: State, action: Any) -> Any:
        return self._get_images(state)[1].get(action)

"""Compile an action schema to its `legal/1` and `effect/2` clauses."""

from collections.abc import Sequence

from plado import pddl

from rrl.logic.clauses import LINE_WIDTH, format_clause, format_conjunction, mark_singletons
from rrl.worlds.pddl import effects as effect_trees
from rrl.worlds.pddl.conditions import ConditionCompiler
from rrl.worlds.pddl.effects import Effect, ProbabilisticEffect, RewardEffect, UniversalEffect
from rrl.worlds.pddl.formulas import Literal
from rrl.worlds.pddl.scope import Scope
from rrl.worlds.pddl.vocabulary import Vocabulary, format_call


class ActionCompiler(ConditionCompiler):
    """The constructor validates the schema. Compile only once all signatures are final.

    A method with a `goals` parameter appends to it the goals that its result depends on.
    """

    def __init__(self, node: pddl.Action, name: str, vocabulary: Vocabulary) -> None:
        super().__init__(Scope(vocabulary, vocabulary.constants).create_child(node.parameters))
        self.name, self._term = name, format_call(name, self.scope.parameters)
        self._precondition = self.scope.build_formula(node.precondition)
        self._effects = effect_trees.build_effects(node.effect, self.scope)

    def compile_legal_clause(self) -> str:
        goals = self.compile_goals(self._precondition, self.scope.parameters)
        goals += self._compile_calls(self._effects)  # an undefined cost makes an action illegal
        return mark_singletons(format_clause(f"legal({self._term})", goals))

    def compile_effect_clause(self) -> str:
        effects, goals = self._effects, self._compile_calls(self._effects)
        if any(isinstance(effect, UniversalEffect) for effect in effects):
            head = f"effect({self._term}, {self._compile_list(effects, goals)})"
        else:
            items = self._compile_items(effects, goals)
            head = f"effect({self._term}, [{', '.join(items)}])"
            if len(head) >= LINE_WIDTH:
                lines = ",\n         ".join(items)
                head = f"effect({self._term},\n       [ {lines}\n       ])"
        return mark_singletons(format_clause(head, goals))

    def _compile_calls(self, effects: Sequence[Effect]) -> list[str]:
        """Return the goals that look up the function values of the top-level reward effects."""
        return [*effect.calls for effect in effects if isinstance(effect, RewardEffect)]

    def _compile_branch(self, effects: Sequence[Effect], goals: list[str]) -> str:
        """Like `_compile_list`, for conditional effects, where an undefined cost is an error."""
        for call in self._compile_calls(effects):
            goals.append(f"({call} -> true ; existence_error(cost, {call}))")
        return self._compile_list(effects, goals)

    def _compile_list(self, effects: Sequence[Effect], goals: list[str]) -> str:
        """Return a Prolog list of changes, or a variable that `goals` bind to one."""
        universals = [effect for effect in effects if isinstance(effect, UniversalEffect)]
        lists = [self._compile_universal(effect, goals) for effect in universals]
        if (items := self._compile_items(effects, goals)) or not lists:
            lists.insert(0, f"[{', '.join(items)}]")
        if len(lists) == 1:
            return lists[0]
        result = self.scope.create_variable("changes")
        goals.append(f"append([{', '.join(lists)}], {result})")
        return result

    def _compile_items(self, effects: Sequence[Effect], goals: list[str]) -> list[str]:
        """Compile all but the universal effects in the order of application: deletions first."""
        items = []
        for effect in sorted(effects, key=lambda e: not isinstance(e, Literal) or e.positive):
            if isinstance(effect, Literal):
                items.append(f"{'add' if effect.positive else 'del'}({self.format_atom(effect)})")
            elif isinstance(effect, RewardEffect):
                items.append(self._compile_reward(effect, goals))
            elif isinstance(effect, ProbabilisticEffect):
                items.append(self._compile_probabilistic(effect, goals))
        return items

    def _compile_reward(self, effect: RewardEffect, goals: list[str]) -> str:
        if (exclusion := self.vocabulary.exclusion_names.get(effect.total)) is None:
            return f"reward({effect.amount})"
        amount = self.scope.create_variable("amount")
        goals.append(f"({exclusion} -> {amount} = 0 ; {amount} = {effect.amount})")
        return f"reward({amount})"

    def _compile_probabilistic(self, effect: ProbabilisticEffect, goals: list[str]) -> str:
        pairs = [(p, self._compile_branch(effects, goals)) for p, effects in effect.outcomes]
        if len(pairs) == 1:
            return format_call("chance", pairs[0])
        return f"one_of([{', '.join(map('-'.join, pairs))}])"

    def _compile_universal(self, effect: UniversalEffect, goals: list[str]) -> str:
        condition = self.compile_goals(effect.condition, effect.variables)
        body: list[str] = []
        changes = self._compile_branch(effect.effects, body)
        result = self.scope.create_variable("part")
        if not effect.variables:
            consequent = ", ".join([*body, f"{result} = {changes}"])
            goals.append(f"({', '.join(condition) or 'true'} -> {consequent} ; {result} = [])")
            return result
        if effect_trees.contains_effect(effect.effects, RewardEffect, ProbabilisticEffect):
            # A binding with two proofs must not be rewarded or sampled twice.
            variables = ", ".join(effect.variables)
            condition = [f"distinct([{variables}], {format_conjunction(condition)})"]
        if len(effect.effects) == 1 and not isinstance(effect.effects[0], UniversalEffect):
            template = changes[1:-1]
        else:
            template = self.scope.create_variable("change")
            body.append(f"member({template}, {changes})")
        goals.append(f"findall({template}, {format_conjunction(condition + body)}, {result})")
        return result

"""Fit a decision list: minimise regret plus a complexity `penalty` for every literal.

A rule fires only where no earlier one does, so it needn't test that nothing better can be done.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rrl.core.budget import Budget
from rrl.ilp.decision_lists.examples import StateBatch
from rrl.ilp.decision_lists.feature_pool import FeaturePool
from rrl.ilp.decision_lists.rules import DecisionList, Rule
from rrl.ilp.decision_lists.search import RULE_COST, RuleSearch, compute_regret_penalty
from rrl.ilp.nodes import Floats
from rrl.logic.signatures import Relation

MAX_RULES = 30
# Where no rule fires, the first legal action is taken. That is worse than a random one, and
# larger problems offer more bad actions.
_UNCOVERED_FACTOR, _UNCOVERED_REGRET = 1.3, 0.1
_RECENT_STATES = 500
_LOW_SUPPORT = 0.03  # a fraction of the states
_GENERALISATION_PENALTIES = (0.1, 0.15, 0.22, 0.33)  # of a literal, in regret a state
_MIN_GENERALISED_COST = RULE_COST + 2
_COVERING_TOLERANCES = (0.04, 0.15, 0.4)  # the mean regret at which covering still accepts a rule

type _Actions = Sequence[Relation]
type _Pools = Mapping[Relation, FeaturePool]
type _Edit = tuple[float, DecisionList]  # the loss, and the edited list


class _Coverage(NamedTuple):
    states: NDArray[np.intp]  # where a rule fires
    regrets: Floats  # its mean regret there
    length: float


class DecisionListFitter:
    """Sequential covering and local search, on fixed examples and feature pools."""

    def __init__(
        self, pools: _Pools, batches: Sequence[StateBatch], loss_unit: float, budget: Budget
    ) -> None:
        self.budget, self.loss_unit = budget, loss_unit
        self._coverages: dict[Rule, _Coverage] = {}
        self.seed_rules: Sequence[Rule] = ()  # from feature selection; they are tried first
        self.searched_rules: dict[Rule, None] = {}
        *offsets, self.state_count = np.cumsum([0] + [b.state_count for b in batches]).tolist()
        self.searches: dict[Relation, RuleSearch] = {}
        for action, pool in pools.items():
            pairs = zip(offsets, batches, strict=True)
            if data := [(offset, b.rows[action]) for offset, b in pairs if action in b.rows]:
                budget.check_deadline()
                self.searches[action] = RuleSearch(pool, data, self.state_count, loss_unit)
        means = [s.compute_mean_regrets(Rule(action)) for action, s in self.searches.items()]
        self._uncovered_regrets = _UNCOVERED_FACTOR * np.nanmean(means, axis=0) + _UNCOVERED_REGRET

    def compute_length(self, rules: DecisionList) -> float:
        return sum(self._get_coverage(rule).length for rule in rules)

    def compute_regrets(self, rules: DecisionList) -> Floats:
        """Return the regret in each state, without the constant for states that no rule covers."""
        regrets, firing = self._apply_rules(rules)
        return regrets - _UNCOVERED_REGRET * (firing == len(rules))

    def sum_regrets(self, rules: DecisionList) -> float:
        return float(self.compute_regrets(rules).sum())

    def is_consistent(self, rules: DecisionList) -> bool:
        """Whether `rules` have no regret in the latest states, which the best rules labelled."""
        return float(self.compute_regrets(rules)[-_RECENT_STATES:].sum()) < 0.2

    def compute_loss(self, rules: DecisionList, penalty: float) -> float:
        return float(self._apply_rules(rules)[0].sum()) + penalty * self.compute_length(rules)

    def compute_regret_by_action(self, rules: DecisionList) -> dict[Relation, float]:
        """Return each action schema's fraction of the regret, as the chosen or the best action."""
        regrets, firing = self.compute_regrets(rules), self._apply_rules(rules)[1]
        totals = {}
        for action, search in self.searches.items():
            optimal_states = np.unique(search.states[search.regrets == 0])[:-1]
            totals[action] = float(regrets[optimal_states].sum())
        for rule, regret in zip(rules, np.bincount(firing, regrets).tolist(), strict=False):
            if regret:
                totals[rule.action] += regret
        overall = max(sum(totals.values()), 1e-9)
        return {action: total / overall for action, total in totals.items()}

    def generate_neighbours(
        self, rules: DecisionList, penalty: float, rng: np.random.Generator
    ) -> Iterator[DecisionList]:
        """Yield the lists one edit away whose loss is within the noise, for rollouts to compare."""
        loss, edits = self.compute_loss(rules, penalty), list(self._generate_edits(rules, penalty))
        pooled = dict.fromkeys([*self.seed_rules, *self.searched_rules])
        unused = [rule for rule in pooled if rule not in rules]
        edits += self._insert_each(rules, unused, len(rules), penalty)
        for rule in unused:
            for index in (i for i, old in enumerate(rules) if old.action == rule.action):
                replaced = (*rules[:index], rule, *rules[index + 1 :])
                edits.append((self.compute_loss(replaced, penalty), replaced))
        noise = 2 * penalty + 0.05 * self.sum_regrets(rules)
        scores = np.array([score for score, _ in edits]) + noise * rng.standard_normal(len(edits))
        for index in np.argsort(scores, kind="stable"):
            if edits[index][1] != rules and edits[index][0] < loss + 2 * noise:
                yield edits[index][1]

    def find_specialisations(self, rules: DecisionList) -> Iterator[tuple[Rule, Rule]]:
        """Pair each rule of low support with a specialisation that is to be tried before it.

        A few states can't show which conditions matter. So such a rule takes the condition of a
        sibling that most lowers its regret everywhere, if that costs nothing where it decides.
        """
        regrets, firing = self._apply_rules(rules)
        for index, rule in enumerate(rules):
            decided, search = firing == index, self.searches.get(rule.action)
            if search is None or decided.sum() > _LOW_SUPPORT * self.state_count:
                continue
            scored = [(0.7 * compute_regret_penalty(search.compute_mean_regrets(rule)), rule)]
            for condition in {*r.conditions for r in rules if r.action == rule.action}:
                means = search.compute_mean_regrets(specialised := rule.add_condition(condition))
                if not np.isnan(means).all() and (means - regrets)[decided].sum() < 0.5:
                    scored.append((compute_regret_penalty(means), specialised))
            best = min(scored, key=lambda pair: (pair[0], pair[1].conditions))[1]
            if best != rule:
                yield rule, best

    def find_generalisations(self, rules: DecisionList) -> Iterator[tuple[Rule, Rule]]:
        """Pair the last rule for each action schema with a shorter one that is nearly as good.

        A rule may owe its conditions to small gains, and then leave gaps on larger problems.
        """
        firing = self._apply_rules(rules)[1]
        for action, index in {rule.action: index for index, rule in enumerate(rules)}.items():
            rule, decided, search = rules[index], firing == index, self.searches.get(action)
            if not (search and decided.any()) or search.compute_cost(rule) <= _MIN_GENERALISED_COST:
                continue
            baseline = np.where(decided, self._uncovered_regrets, np.nan)
            for penalty in _GENERALISATION_PENALTIES:
                value, shorter = search.find_best_rule(baseline, penalty * decided.sum())
                if value > 0 and search.compute_cost(shorter) < search.compute_cost(rule) - 0.5:
                    yield rule, shorter
                    break

    def cover_states(
        self,
        penalty: float,
        tolerance_scale: float,
        rules: DecisionList = (),
        actions: _Actions | None = None,
        short_first: bool = False,
    ) -> DecisionList:
        """Append rules, the most accurate first, each for the states that remain uncovered."""
        searches = [s for a, s in self.searches.items() if actions is None or a in actions]
        passes = [(tolerance * tolerance_scale, penalty) for tolerance in _COVERING_TOLERANCES]
        if short_first:  # or one long rule may take the states of two short ones
            passes[:0] = [(passes[0][0], max(penalty, self.state_count / n)) for n in (8, 16, 50)]
        for tolerance, weight in passes:
            while len(rules) < MAX_RULES:
                baseline = np.where(self._find_uncovered(rules), tolerance, np.nan)
                self.budget.check_deadline()
                results = [s.find_best_rule(baseline, weight * tolerance) for s in searches]
                value, rule = max(results, key=lambda pair: pair[0], default=(0, None))
                if value <= 0 or rule is None:
                    break
                rules += (rule,)
        return rules

    def replace_inaccurate_rules(
        self, rules: DecisionList, penalty: float, actions: _Actions
    ) -> DecisionList:
        """Keep the rules of low regret, and cover the other states with new ones for `actions`."""
        accurate: DecisionList = ()
        for rule in rules:
            states, regrets, _ = self._get_coverage(rule)
            regrets = regrets[self._find_uncovered(accurate)[states]]
            if regrets.sum() < 0.15 * len(regrets):
                accurate += (rule,)
        return self.cover_states(penalty, 1.5, accurate, actions)

    def improve_rules(
        self, rules: DecisionList, penalty: float, sweeps: int = 3, actions: _Actions | None = None
    ) -> DecisionList:
        """Local search: prune and reorder, replace each rule, and insert rules where regret is."""
        actions = list(self.searches) if actions is None else actions
        rules = self.prune_rules(rules, penalty)
        for rule in self.seed_rules:
            if rule not in rules and rule.action in actions and len(rules) < MAX_RULES:
                _, candidate = next(self._insert_each(rules, [rule], len(rules), penalty))
                rules = self._select_better(rules, candidate, penalty)
        for _ in range(sweeps):
            previous = rules
            for rule in previous:
                if rule in rules and rule.action in actions:
                    index = rules.index(rule)
                    rest = rules[:index] + rules[index + 1 :]
                    seeds = [rule, *rule.list_generalisations(), Rule(rule.action)]
                    candidate = self._insert_best_rule(rest, index, seeds, penalty)
                    rules = self._select_better(rules, candidate, penalty)
            for action in actions:
                for index in self._find_worst_rules(rules, penalty):
                    candidate = self._insert_best_rule(rules, index, [Rule(action)], penalty)
                    rules = self._select_better(rules, candidate, penalty)
            if rules == previous:
                break
        return rules

    def prune_rules(self, rules: DecisionList, penalty: float) -> DecisionList:
        """Drop, shorten and move rules for as long as that lowers the loss."""
        loss = self.compute_loss(rules, penalty)
        while True:
            edits = self._generate_edits(rules, penalty)
            new_loss, edited = min(edits, default=(loss, rules), key=lambda pair: pair[0])
            if new_loss >= loss - 1e-9:
                return rules
            loss, rules = new_loss, edited

    def _get_coverage(self, rule: Rule) -> _Coverage:
        if (coverage := self._coverages.get(rule)) is None:
            means, length = np.full(self.state_count, np.nan), 0.0
            if search := self.searches.get(rule.action):
                means = search.compute_mean_regrets(rule)
                length = search.compute_cost(rule) + compute_regret_penalty(means)
            states = np.flatnonzero(~np.isnan(means))
            coverage = self._coverages[rule] = _Coverage(states, means[states], length)
        return coverage

    def _apply_rules(self, rules: DecisionList) -> tuple[Floats, NDArray[np.intp]]:
        """Return each state's regret, and the index of the rule that fires, or `len(rules)`."""
        regrets, firing = self._uncovered_regrets.copy(), np.full(self.state_count, len(rules))
        for index in reversed(range(len(rules))):
            states, means, _ = self._get_coverage(rules[index])
            regrets[states], firing[states] = means, index
        return regrets, firing

    def _find_uncovered(self, rules: DecisionList) -> NDArray[np.bool_]:
        return self._apply_rules(rules)[1] == len(rules)

    def _find_worst_rules(self, rules: DecisionList, penalty: float) -> list[int]:
        """Return the indices of the rules with most regret, before which to insert another."""
        regrets, firing = self._apply_rules(rules)
        totals = np.bincount(firing, regrets, len(rules) + 1)
        worst = np.argsort(totals, kind="stable")[::-1][:3].tolist()
        return [index for index in worst if totals[index] > 2 * penalty and len(rules) < MAX_RULES]

    def _insert_best_rule(
        self, rules: DecisionList, index: int, seeds: Sequence[Rule], penalty: float
    ) -> DecisionList:
        """Insert at `index` the best rule found from `seeds`, which share an action schema."""
        self.budget.check_deadline()
        before, after = rules[:index], rules[index:]
        baseline = np.where(self._find_uncovered(before), self._apply_rules(after)[0], np.nan)
        rule = self.searches[seeds[0].action].find_best_rule(baseline, penalty, seeds)[1]
        self.searched_rules[rule] = None
        return (*before, rule, *after)

    def _select_better(
        self, rules: DecisionList, new: DecisionList, penalty: float
    ) -> DecisionList:
        loss = self.compute_loss(rules, penalty)
        # A new rule may lower the loss only once the rules that it makes redundant are pruned.
        if new != rules and self.compute_loss(new, penalty) < loss + 6 * penalty:
            new = self.prune_rules(new, penalty)
        return new if self.compute_loss(new, penalty) < loss - 1e-9 else rules

    def _generate_edits(self, rules: DecisionList, penalty: float) -> Iterator[_Edit]:
        for index, rule in enumerate(rules):
            rest = rules[:index] + rules[index + 1 :]
            replacements = [None, rule, *rule.list_generalisations()]
            yield from self._insert_each(rest, replacements, index, penalty)

    def _insert_each(
        self, rules: DecisionList, additions: Sequence[Rule | None], preferred: int, penalty: float
    ) -> Iterator[_Edit]:
        """Yield the loss and the list for each addition at its best index, or `preferred`."""
        regrets, firing = self._apply_rules(rules)
        loss = float(regrets.sum()) + penalty * self.compute_length(rules)
        for rule in additions:
            if rule is None:
                yield loss, rules
                continue
            states, means, length = self._get_coverage(rule)
            changes = np.bincount(firing[states], means - regrets[states], len(rules) + 1)
            by_index = changes[::-1].cumsum()[::-1]
            index = int(by_index.argmin())
            index = preferred if by_index[preferred] <= by_index[index] + 1e-9 else index
            yield loss + by_index[index] + penalty * length, (*rules[:index], rule, *rules[index:])

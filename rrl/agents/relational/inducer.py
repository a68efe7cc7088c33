"""Proposing decision lists from the buffer of labelled states, and writing them as Prolog."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from rrl.agents.relational.batches import EXACT, FAILED_ROLLOUT, ROLLOUT, ExampleBatch
from rrl.agents.relational.empirical_model import LabelledState
from rrl.core.budget import Budget
from rrl.ilp.decision_lists.examples import estimate_loss_unit
from rrl.ilp.decision_lists.feature_pool import FeaturePool
from rrl.ilp.decision_lists.features import is_size_sensitive, rank_by_nearest_target
from rrl.ilp.decision_lists.fitting import DecisionListFitter
from rrl.ilp.decision_lists.rules import DecisionList, Rule, format_rule, negate_query
from rrl.ilp.refinement import COUNT, RefinementOperator, get_numeric_type
from rrl.ilp.thresholds import select_thresholds
from rrl.logic.signatures import Relation
from rrl.policies.program import Program
from rrl.storage.schema import checkpointed
from rrl.values.relational import StateEncoder

_MAX_EXACT_STATES, _MAX_ROLLOUT_STATES = 1500, 3000
_FULL_PENALTY_STATES = 50  # with fewer states, the complexity penalty shrinks in proportion
_MAX_THRESHOLDS = 24  # of one numeric type
_INITIAL_FEATURES = 1000  # for each action schema
_CANDIDATE_FEATURES = {False: (4000, 30_000), True: (15_000, 90_000)}  # ranges, by `chains_only`
_REFINEMENT_PASSES, _REFINED_FEATURES = 2, 4000
_SELECTION_STATES, _SELECTION_ROWS = 300, 12

_POLICY_TEMPLATE = """\
% The legal actions, best first: in the order of the rules that choose them.
policy(Action) :-
    distinct(Action, choice(Action)).

{rules}% For states unlike those of training, where no rule above applies.
{fallbacks}choice(Action) :-
    legal(Action).
"""

type Pools = Mapping[Relation, FeaturePool]


@checkpointed(
    "policy_inducer",
    "encoder rng budget background language pools batches _candidate_pools _chains_only "
    "specialisations generalisations",
)
class PolicyInducer:
    """Holds the latest labelled states, and a feature pool for each action schema."""

    def __init__(self, encoder: StateEncoder, rng: np.random.Generator, budget: Budget) -> None:
        self.encoder, self.rng, self.budget = encoder, rng, budget
        self.background = background = encoder.background
        signature = background.domain.signature
        thresholds: dict[str, list[float]] = {COUNT: [2, 3]}
        for relation in background.relations:
            for position in range(relation.arity):
                values = background.numbers.get(((relation.name, relation.arity), position), ())
                selected = select_thresholds(np.array([*values]), _MAX_THRESHOLDS)
                thresholds[get_numeric_type(relation, position)] = selected
        self.language = RefinementOperator(background.relations, signature.types, thresholds)
        self.pools = {action: FeaturePool(action, self.language) for action in signature.actions}
        self.batches: list[ExampleBatch] = []
        self._candidate_pools: dict[tuple[Relation, bool], FeaturePool] = {}
        self._chains_only = False
        self.specialisations: dict[Rule, Rule] = {}
        self.generalisations: dict[Rule, Rule] = {}

    def add_states(self, states: Sequence[LabelledState], source: str) -> None:
        """Add `states`, and evict the oldest batches, which worse policies labelled."""
        is_exact = source == EXACT
        if is_exact:  # a repeated exact label is no new evidence
            known = {x.state for b in self.batches if b.source == EXACT for x in b.states}
            states = list(
                {x.state: x for x in states if x.state not in known or x.weight > 1}.values()
            )
        if states:
            self.batches.append(ExampleBatch(states, source, self.encoder))
        queue = [batch for batch in self.batches if (batch.source == EXACT) == is_exact]
        capacity = _MAX_EXACT_STATES if is_exact else _MAX_ROLLOUT_STATES
        while len(queue) > 1 and sum(batch.state_count for batch in queue) > capacity:
            self.batches.remove(queue.pop(0))

    def drop_biased_states(self) -> None:
        """Drop the states labelled by failed rollouts: their regrets are biased."""
        self.batches = [b for b in self.batches if b.source != FAILED_ROLLOUT] or self.batches

    def build_fitter(self) -> DecisionListFitter:
        batches = self.batches
        for action, pool in self.pools.items():
            self.budget.check_deadline()
            pool.extend_chains(
                _INITIAL_FEATURES, [b.rows[action] for b in batches if action in b.rows]
            )
        return DecisionListFitter(self.pools, batches, estimate_loss_unit(batches), self.budget)

    def select_features(
        self, fitter: DecisionListFitter, rules: DecisionList, grow: bool, mostly_fails: bool
    ) -> list[Rule]:
        """Score far more features on a sample of the states, and add the best to the pools.

        Return the rules found on the sample. With `grow`, chains are longer than last time. If the
        policy `mostly_fails`, every other call searches among chains of links only.
        """
        sample, pools = self._sample_states(fitter, rules), dict(self.pools)
        self._chains_only = chains_only = mostly_fails and not self._chains_only
        regrets = fitter.compute_regret_by_action(rules)
        noisy = {action: regret * self.rng.uniform(0.3, 1) for action, regret in regrets.items()}
        actions = sorted(noisy, key=lambda action: -noisy[action])[:3]
        actions = [action for action in actions if regrets[action] > 0.12 and action in sample.rows]
        for action in actions:
            self.budget.check_deadline()
            if (key := (action, chains_only)) not in self._candidate_pools:
                self._candidate_pools[key] = FeaturePool(action, self.language, chains_only)
            pool = self._candidate_pools[key]
            size = len(pool.features) * (1 + (2 if chains_only else 0.7 * grow) * regrets[action])
            size = np.clip(size, *_CANDIDATE_FEATURES[chains_only])
            pool.extend_chains(int(size), [sample.rows[action]])
            pools[action] = pool.fork()
        rules = _transfer_rules(rules, self.pools, pools)
        new_rules: list[Rule] = []
        for refinement_pass in range(_REFINEMENT_PASSES + 1):
            fitter = DecisionListFitter(pools, [sample], fitter.loss_unit, self.budget)
            penalty = compute_complexity_penalty(fitter, rules) / 2
            rules = fitter.improve_rules(rules, penalty, sweeps=1, actions=actions)
            new_rules += fitter.searched_rules
            new_rules += fitter.replace_inaccurate_rules(rules, penalty, actions) + rules
            for action in actions:
                pool, scores = pools[action], fitter.searches[action].feature_scores
                best = sorted(scores, key=scores.__getitem__, reverse=True)
                if refinement_pass < _REFINEMENT_PASSES:
                    used = [*rule.features for rule in reversed(new_rules) if rule.action == action]
                    indices = [*pair for pair in zip(used, best, strict=False)] + best
                    limit = _REFINED_FEATURES * max(regrets[action], 0.3)
                    pool.refine_features(indices, limit, sample.rows[action])
                else:
                    self.pools[action].add_features([pool.features[index] for index in best[:40]])
        return list(_transfer_rules(tuple(dict.fromkeys(new_rules)), pools, self.pools))

    def propose_rules(
        self, fitter: DecisionListFitter, incumbent: DecisionList
    ) -> Iterator[DecisionList]:
        """Yield `incumbent` after local search, and then a list fitted from scratch."""
        tolerance_scale = float(self.rng.choice([0.5, 1, 2]))
        short_first = not incumbent or fitter.is_consistent(incumbent) or self.rng.random() < 0.5
        penalty = compute_complexity_penalty(fitter, incumbent)
        if incumbent:
            yield (improved := fitter.improve_rules(incumbent, penalty))
            penalty = compute_complexity_penalty(fitter, improved)
        penalty *= self.rng.uniform(0.7, 2)
        rules = fitter.cover_states(penalty, tolerance_scale, short_first=short_first)
        yield fitter.improve_rules(rules, penalty)

    def fit_fallback_rules(self, fitter: DecisionListFitter, rules: DecisionList) -> None:
        """Find the rules to save with `rules`, for states unlike those of training."""
        self.specialisations.update(fitter.find_specialisations(rules))
        self.generalisations.update(fitter.find_generalisations(rules))

    def load_program(self, rules: DecisionList) -> Program:
        """Load `rules` for rollouts, where duplicate answers do no harm and aren't removed."""
        clauses = "".join(self._format_rule(rule, "policy") for rule in rules)
        return Program(self.background.domain, [("rules", f"{clauses}policy(A) :- legal(A).")])

    def format_policy(self, rules: DecisionList) -> str:
        """Write `rules` as they are saved, with their specialised and fallback rules.

        A size-sensitive condition was needed to beat other rules in training. Where it always fails
        on a new problem, the rule without it is still better than an arbitrary legal action.
        """
        generalised = [self.generalisations[r] for r in rules if r in self.generalisations]
        rules = tuple(dict.fromkeys([*(self.specialisations.get(r, r), r) for r in rules]))
        fallbacks: DecisionList = ()
        if self.background.domain.has_goal:
            for rule in [*map(self._drop_size_sensitive_conditions, rules), *generalised]:
                if rule.features and not any(other.subsumes(rule) for other in rules + fallbacks):
                    fallbacks += (rule,)
        texts = ["".join(map(self._format_rule, part)) for part in (rules, fallbacks)]
        return _POLICY_TEMPLATE.format(rules=texts[0], fallbacks=texts[1])

    def _sample_states(self, fitter: DecisionListFitter, rules: DecisionList) -> ExampleBatch:
        """Sample states, half of the probability in proportion to their regret under `rules`."""
        states = [*batch.states for batch in self.batches]
        regrets = np.minimum(fitter.compute_regrets(rules), 3)
        weights = regrets / max(regrets.sum(), 1e-9) + 1 / len(states)
        count = min(_SELECTION_STATES, len(states))
        indices = self.rng.choice(len(states), count, replace=False, p=weights / weights.sum())
        return ExampleBatch(
            [states[i] for i in sorted(indices)], ROLLOUT, self.encoder, _SELECTION_ROWS
        )

    def _drop_size_sensitive_conditions(self, rule: Rule) -> Rule:
        features, arity = self.pools[rule.action].features, rule.action.arity
        robust = (
            c
            for c in rule.conditions
            if not is_size_sensitive(features[c.feature], c.negated, arity)
        )
        return rule._replace(conditions=tuple(robust))

    def _format_rule(self, rule: Rule, head: str = "choice") -> str:
        features = self.pools[rule.action].features
        rank, queries = None if rule.rank is None else features[rule.rank].rank, []
        for index, negated in rule.conditions:
            if negated:
                queries.append(negate_query(features[index].query))
            elif rank or not (rank := rank_by_nearest_target(features[index], rule.action.arity)):
                queries.append(features[index].query)
        return format_rule(head, rule.action, queries, rank, self.language.relations)


def compute_complexity_penalty(fitter: DecisionListFitter, rules: DecisionList) -> float:
    """Return the regret that a literal must save. It rises with the noise that one could fit."""
    noise = math.sqrt(fitter.sum_regrets(rules)) if rules else 0.7
    return (0.4 + 0.15 * noise) * min(1, fitter.state_count / _FULL_PENALTY_STATES)


def _transfer_rules(rules: DecisionList, source: Pools, target: Pools) -> DecisionList:
    """Return `rules` over the `target` pools, adding the features that those lack."""
    indices = {}
    for action, pool in source.items():
        used = sorted({*rule.features for rule in rules if rule.action == action})
        added = target[action].add_features([pool.features[index] for index in used])
        indices[action] = dict(zip(used, added, strict=True))
    return tuple(rule.map_features(indices[rule.action]) for rule in rules)

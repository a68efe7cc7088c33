"""Beam search for the rule, for one action schema, that saves the most regret."""

from collections.abc import Iterable, Iterator, Sequence
from heapq import nlargest
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rrl.ilp.decision_lists.examples import ActionRows, compute_regrets
from rrl.ilp.decision_lists.feature_pool import FeaturePool, hash_columns
from rrl.ilp.decision_lists.kernels import count_coverage, score_rules
from rrl.ilp.decision_lists.rules import Rule, RuleCondition
from rrl.ilp.facts import EncodedExamples
from rrl.ilp.matcher import Bits, QueryPack, pack_bits
from rrl.ilp.nodes import Floats

RULE_COST = 1.2  # of an empty rule, in literals
_NEGATION_COSTS = 0.15, 1.0  # of one literal, and of a conjunction
MAX_CONDITIONS = 5
_BEAM_WIDTH, _SCORED_CONDITIONS, _SCORED_RANKS, _RESCORED_RULES = 2, 24, 3, 8
_REGRET_PENALTY_WEIGHT = 1.5
_SEVERE_REGRET = 3.0

type _OffsetRows = tuple[int, ActionRows]  # a batch's first state index, and its rows


class _Scores(NamedTuple):
    value: float  # the regret that a rule saves, less its complexity penalty
    bound: float  # on the value of any specialisation
    information_gain: float


class RuleSearch:
    """The pool's distinct features as bits."""

    def __init__(
        self, pool: FeaturePool, data: Sequence[_OffsetRows], state_count: int, loss_unit: float
    ) -> None:
        self.pool, self.state_count = pool, state_count
        batches = [rows for _, rows in data]
        self._columns = np.vstack(list(map(pool.compute_columns, batches)))
        *starts, bit_count = 64 * np.cumsum([0] + [rows.word_count for rows in batches])
        positions = (rows.positions + start for rows, start in zip(batches, starts, strict=True))
        self._positions = np.concatenate(list(positions))
        self._examples = list(_merge_examples(rows.examples for rows in batches))
        # One sentinel row follows the bits, so that the kernel finishes the last state too.
        self.states = np.full(bit_count + 1, state_count)
        self.states[self._positions] = np.concatenate([rows.states + first for first, rows in data])
        self.regrets = np.zeros(len(self.states))
        regrets = [compute_regrets(rows.losses, loss_unit) * rows.weights for rows in batches]
        self.regrets[self._positions] = np.concatenate(regrets)
        self._valid = pack_bits(self.states[:-1] < state_count)
        self._ends = pack_bits((np.diff(self.states) != 0) | (self.states[:-1] == state_count))

        costs = np.array([feature.cost for feature in pool.features])
        is_rank = np.array([feature.rank is not None for feature in pool.features], bool)
        by_cost = np.argsort(costs, kind="stable")
        hashes = hash_columns(self._columns) + is_rank.astype(np.uint64)
        self._distinct = np.sort(by_cost[np.unique(hashes[by_cost], return_index=True)[1]])
        self._bits = np.ascontiguousarray(self._columns[:, self._distinct])
        # These three have an entry for each distinct feature, and then one for each negation.
        self._costs = np.tile(costs[self._distinct].astype(np.float32), 2)
        self._is_rank, self._cost_weights = np.tile(is_rank[self._distinct], 2), 0.93**self._costs
        self._sort_keys: dict[int | None, Floats] = {None: np.zeros(len(self.states))}
        self.feature_scores: dict[int, float] = {}  # the best that each had in any search

    def compute_cost(self, rule: Rule) -> float:
        features = self.pool.features
        cost = RULE_COST if rule.rank is None else RULE_COST + features[rule.rank].cost
        for index, negated in rule.conditions:
            feature = features[index]
            cost += feature.cost + (negated and _NEGATION_COSTS[len(feature.query) > 1])
        return cost

    def compute_mean_regrets(self, rule: Rule) -> Floats:
        """Return the rule's mean regret in each state; NaN where it doesn't fire."""
        baseline = np.zeros(self.state_count + 1)
        return self._score_masks(self._compute_mask(rule)[None], rule.rank, baseline)[1]

    def find_best_rule(
        self, baseline: Floats, penalty: float, seeds: Sequence[Rule] = ()
    ) -> tuple[float, Rule]:
        """Maximise the regret saved over `baseline`, less `penalty` for each literal.

        States whose `baseline` is NaN are decided by earlier rules.
        """
        baseline = np.append(baseline, np.nan)
        change = (self.regrets - baseline[self.states])[:-1]
        row_classes = ~np.isnan(change), change < -1e-9, change > 1e-9, change > _SEVERE_REGRET
        active, *labels = map(pack_bits, row_classes)
        beam = list(seeds) or [Rule(self.pool.action)]
        values = {}
        for rule in beam:
            mask = self._compute_mask(rule) & active
            saving = self._score_masks(mask[None], rule.rank, baseline)[0][0, 0]
            values[rule] = saving - penalty * self.compute_cost(rule)
        for _ in range(MAX_CONDITIONS + 1):
            children = {**self._specialise(r, active, labels, baseline, penalty) for r in beam}
            new = [(rule, scores) for rule, scores in children.items() if rule not in values]
            values.update((rule, scores.value) for rule, scores in new)
            best_value = max(0.0, *values.values())
            extensible = (pair for pair in new if len(pair[0].conditions) < MAX_CONDITIONS)
            candidates = [pair for pair in extensible if pair[1].bound - penalty > best_value]
            best = nlargest(_BEAM_WIDTH, candidates, key=lambda pair: pair[1].value)
            best += nlargest(_BEAM_WIDTH, candidates, key=lambda pair: pair[1].information_gain)
            beam = list(dict(best))
        rescored = (
            (values[rule] - penalty * compute_regret_penalty(self.compute_mean_regrets(rule)), rule)
            for rule in nlargest(_RESCORED_RULES, values, key=values.__getitem__)
        )
        return max(rescored, key=lambda pair: pair[0])

    def _specialise(
        self, rule: Rule, active: Bits, labels: Sequence[Bits], baseline: Floats, penalty: float
    ) -> dict[Rule, _Scores]:
        """Estimate every rule with one more feature by counting bits, and score the best."""
        mask = self._compute_mask(rule) & active
        if rule.rank is not None:
            mask &= pack_bits(~np.isnan(self._sort_keys[rule.rank][:-1]))
        good, bad, severe = (label & mask for label in labels)
        size, rest = len(self._distinct), ~self._ends
        counts = np.zeros((3, size), np.int64)
        count_coverage(self._bits, good, bad, severe, self._ends, counts)
        total_good = int(np.bitwise_count(((good & rest) + rest | good) & self._ends).sum())
        total_bad = int(np.bitwise_count(bad).sum() + 2 * np.bitwise_count(severe).sum())
        if not total_good or not size:
            return {}
        viable = np.flatnonzero(counts[:2])  # the features, then negations, that cover a good row
        goods = counts.ravel()[viable].astype(np.float32)
        bads = np.concatenate([counts[2], total_bad - counts[2]])[viable].astype(np.float32)
        prior = np.float32(np.log((total_good + 1) / (total_good + total_bad + 2)))
        gains = goods * (np.log((goods + 1) / (goods + bads + 2)) - prior)  # FOIL's
        gains *= self._cost_weights[viable]
        max_saving = float(self._score_masks(mask[None], None, baseline)[0][0, 1])
        saving_per_state = max(max_saving / total_good, 1e-9)
        net = saving_per_state * goods - 0.7 * bads - penalty * self._costs[viable]

        def select_best(eligible: NDArray[np.bool_], count: int) -> NDArray[np.intp]:
            indices = np.flatnonzero(eligible)
            return np.union1d(_select_top(gains, indices, count), _select_top(net, indices, count))

        is_rank = self._is_rank[viable]
        selected = select_best(~is_rank, _SCORED_CONDITIONS)
        negated, columns = np.divmod(viable[selected], size)
        masks = self._bits[:, columns].T ^ (np.uint64(0) - negated.astype(np.uint64))[:, None]
        masks = np.ascontiguousarray(masks & mask)
        totals = self._score_masks(masks, rule.rank, baseline)[0].tolist()
        features, child_gains = self._distinct[columns].tolist(), gains[selected].tolist()
        conditions = map(RuleCondition, features, negated.astype(bool).tolist())
        rules = list(map(rule.add_condition, conditions))
        if rule.rank is None:
            selected = select_best(is_rank & (viable < size), _SCORED_RANKS)
            self._compute_sort_keys(ranks := self._distinct[viable[selected]].tolist())
            rules += [rule._replace(rank=rank) for rank in ranks]
            totals += [self._score_masks(mask[None], r, baseline)[0][0].tolist() for r in ranks]
            features, child_gains = features + ranks, child_gains + [0.0] * len(ranks)
        children = {}
        scored = zip(rules, features, totals, child_gains, strict=True)
        for child, index, (saving, bound), gain in scored:
            cost = penalty * self.compute_cost(child)
            children[child] = _Scores(saving - cost, bound - cost, gain)
            score = max(gain, (saving - cost) / saving_per_state)
            score /= 1 + self.pool.features[index].cost
            self.feature_scores[index] = max(self.feature_scores.get(index, 0.0), score)
        return children

    def _compute_mask(self, rule: Rule) -> Bits:
        mask = self._valid.copy()
        for index, negated in rule.conditions:
            mask &= ~self._columns[:, index] if negated else self._columns[:, index]
        return mask

    def _compute_sort_keys(self, indices: Sequence[int | None]) -> None:
        missing = [i for i in dict.fromkeys(indices) if i is not None and i not in self._sort_keys]
        if ranks := [rank for index in missing if (rank := self.pool.features[index].rank)]:
            pack = QueryPack(self.pool.arity, [], ranks)
            values = np.vstack([pack.match(part).measures for part in self._examples])
            for index, rank, column in zip(missing, ranks, values.T, strict=True):
                self._sort_keys[index] = keys = np.full(len(self.states), np.nan)
                keys[self._positions] = -column if rank.is_maximum else column

    def _score_masks(
        self, masks: Bits, rank: int | None, baseline: Floats
    ) -> tuple[Floats, Floats]:
        self._compute_sort_keys([rank])
        totals, means = np.zeros((len(masks), 2)), np.full(self.state_count + 1, np.nan)
        keys = self._sort_keys[rank]
        score_rules(masks, keys, self.states, self.regrets, baseline, totals, means)
        return totals, means[:-1]


def compute_regret_penalty(mean_regrets: Floats) -> float:
    """Return what a rule's regret adds to its length, states that earlier rules decide included.

    On larger problems it will fire in such states too, so it should be accurate by itself.
    """
    fired = mean_regrets[~np.isnan(mean_regrets)]
    return _REGRET_PENALTY_WEIGHT * float(np.minimum(fired, 2).mean()) if len(fired) else 0.0


def _merge_examples(parts: Iterable[EncodedExamples]) -> Iterator[EncodedExamples]:
    """Concatenate the adjacent parts that share a fact store."""
    for store, group in groupby(parts, lambda part: part.store):
        columns = zip(*(part[1:] for part in group), strict=True)
        yield EncodedExamples(store, *map(np.concatenate, columns))


def _select_top(
    scores: NDArray[np.floating], indices: NDArray[np.intp], count: int
) -> NDArray[np.intp]:
    """Return the `count` of the `indices` with the highest scores; among equals, the first."""
    if len(indices) > count:
        eligible = scores[indices]
        indices = indices[eligible >= np.partition(eligible, -count)[-count]]
    return indices[np.argsort(-scores[indices], kind="stable")[:count]]

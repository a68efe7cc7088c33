"""Policy improvement: the labelled states propose decision lists, and rollouts decide."""

from collections.abc import Iterator

from rrl.agents.relational.evaluator import PolicyEvaluator
from rrl.agents.relational.inducer import PolicyInducer, compute_complexity_penalty
from rrl.ilp.decision_lists.fitting import DecisionListFitter
from rrl.ilp.decision_lists.rules import DecisionList

_NEIGHBOURS_PER_ITERATION = 10
_LOSS_WEIGHT = 0.3  # of the mean training loss, against the quality of the rollouts


def improve_policy(
    rules: DecisionList,
    inducer: PolicyInducer,
    fitter: DecisionListFitter,
    evaluator: PolicyEvaluator,
) -> Iterator[tuple[DecisionList, float]]:
    """Yield each list that beats the one before it, with a lower bound on its gain in quality."""
    has_failures = evaluator.success_rate < 1
    converged = fitter.is_consistent(rules) and not has_failures
    if not converged:
        has_high_regret = fitter.sum_regrets(rules) > 0.2 * fitter.state_count
        mostly_fails = (
            evaluator.success_rate < 0.5 if evaluator.domain.has_goal else has_high_regret
        )
        seeds = inducer.select_features(
            fitter, rules, has_failures or has_high_regret, mostly_fails
        )
        fitter = inducer.build_fitter()
        fitter.seed_rules = seeds
    tried = {rules}
    inducer.fit_fallback_rules(fitter, rules)

    def generate_candidates() -> Iterator[DecisionList]:
        yield from inducer.propose_rules(fitter, rules)
        for _ in range(0 if converged else _NEIGHBOURS_PER_ITERATION):
            penalty = 2 * compute_complexity_penalty(fitter, rules)
            neighbours = fitter.generate_neighbours(rules, penalty, inducer.rng)
            yield next((neighbour for neighbour in neighbours if neighbour not in tried), rules)

    for candidate in generate_candidates():
        is_longer = fitter.compute_length(candidate) > fitter.compute_length(rules) + 0.5
        if candidate not in tried and not (converged and is_longer):
            tried.add(candidate)
            penalty = 2 * min(compute_complexity_penalty(fitter, x) for x in (candidate, rules))
            added_loss = fitter.compute_loss(candidate, penalty) - fitter.compute_loss(
                rules, penalty
            )
            margin = _LOSS_WEIGHT * (added_loss / fitter.state_count)
            # One of many candidates will win by noise, and any literal may fail on larger problems.
            significant = is_longer and evaluator.success_rate == 1
            gain = evaluator.compare_candidate(inducer.load_program(candidate), margin, significant)
            if gain is not None:
                rules = candidate
                inducer.fit_fallback_rules(fitter, rules)
                yield rules, max(gain, 0.0)

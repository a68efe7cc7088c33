"""What to try when a policy is poor, chosen by how it failed."""

from collections.abc import Iterator, Sequence

from rrl.core.interfaces import Environment, Policy
from rrl.evaluation.evaluating import OUTCOMES, EpisodeResult
from rrl.policies.loop_guard import supports_loop_guard
from rrl.policies.rule_policy import RulePolicy
from rrl.worlds.domain import Domain

MIN_GOOD_SUCCESS_RATE = 0.95
_ADVICE_BY_OUTCOME = {
    "cycle": "It repeats states: train longer, or add derived predicates to the domain.",
    "stuck": "No rule applies in some states: train on more varied problems.",
    "failed": "It reaches failure states: if those can be avoided, train longer, or declare a "
    "derived predicate that predicts them.",
    "horizon": "It doesn't reach the goal in time: train longer, or on smaller problems too.",
    "timeout": "Its rules are slow: simplify the derived predicates that they call.",
}
_LONGER_TRAINING = "Train longer (--episodes), or try another --learner or hyperparameter (--set)."


def has_many_failures(results: Sequence[EpisodeResult]) -> bool:
    return sum(result.completed for result in results) < MIN_GOOD_SUCCESS_RATE * len(results)


def generate_advice(
    policy: Policy,
    world: Environment,
    results: Sequence[EpisodeResult],
    is_new_problem: bool,
    succeeds_where_trained: bool,
) -> Iterator[str]:
    """`succeeds_where_trained` says that it fails only beyond the training problems or sizes."""
    failures = [result.outcome for result in results if not result.completed]
    if not isinstance(world, Domain):
        yield _LONGER_TRAINING
        return
    if not isinstance(policy, RulePolicy):
        if is_new_problem:
            yield "Values of ground states don't generalise: use the default learner or tg,"
            yield "or train on the problem files that are to be solved."
        else:
            yield _LONGER_TRAINING
    elif not failures:
        yield _LONGER_TRAINING
    else:
        if succeeds_where_trained:
            yield "It fails only beyond its training: train on larger problems too (--sizes)."
        yield _ADVICE_BY_OUTCOME[max(OUTCOMES, key=failures.count)]
        if "cycle" in failures and supports_loop_guard(world):
            yield "`rrl run` has the loop guard on, and may solve more."
    if failures and world.has_prolog_dynamics:
        yield "`rrl eval --no-loop-guard --save-failures DIR` saves the failures."

"""Learning from reward a relational policy for tasks with any number of objects."""

import math
from collections.abc import Iterator
from statistics import fmean

from rrl.core import hyperparameters
from rrl.core.exploration import Uniform
from rrl.core.hyperparameters import validate_hyperparameters
from rrl.core.interfaces import Environment, Example, Policy
from rrl.transfer.rules import EpsilonSoft, Preferences, Recording, record


@validate_hyperparameters
def learn_rules(
    world: Environment,
    seed: int = 0,
    *,
    rounds: hyperparameters.PositiveInt = 3,
    episodes: hyperparameters.PositiveInt = 300,
    leaves: hyperparameters.PositiveInt = 8,
    discount: hyperparameters.PositiveFraction = 0.95,
    epsilon: hyperparameters.Probability = 0.3,
) -> Preferences:
    """Run Monte Carlo policy iteration with first-order Q-trees, from the uniform policy.

    Each round runs `episodes` with exploration rate `epsilon`, fits the trees to all returns so
    far, and evaluates them. The best round's rules are returned. A `discount` below the world's
    favours tests of an action's short-term effects, which transfer better.
    """
    behaviour: Policy = Uniform()
    examples: list[Example] = []
    scores: dict[Preferences, float] = {}
    for round_index in range(rounds):
        round_seed = 2 * (seed * rounds + round_index)
        examples += compute_returns(record(world, behaviour, episodes, round_seed), discount)
        rules = Preferences.fit(world, examples, leaves)
        evaluation = record(world, rules, math.ceil(episodes / 6), round_seed + 1)
        scores[rules] = fmean(episode.discounted_return for episode, _ in evaluation)
        behaviour = EpsilonSoft(rules, epsilon)
    return max(scores, key=scores.__getitem__)


def compute_returns(recording: Recording, discount: float) -> Iterator[Example]:
    """Yield each step with its discounted return. A reward is spread over the step's duration."""
    for _, steps in recording:
        discounted_return = 0.0
        for step in reversed(steps):
            reward = step.reward * fmean([discount**time for time in range(step.duration)])
            discounted_return = reward + discount**step.duration * discounted_return
            yield Example(step.state, step.action, discounted_return)

"""Relational Q-learning (Ponsen et al., Algorithm 4), with any relational regressor."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from typing import Any, ClassVar, Self

from rrl.agents.episodic import EpisodicLearner, generate_initial_states, select_problems
from rrl.agents.greedy_progress import GreedyProgress
from rrl.core import hyperparameters
from rrl.core.exploration import Boltzmann, EpsilonGreedy
from rrl.core.hyperparameters import validate_hyperparameters
from rrl.core.interfaces import Example, Transition
from rrl.core.learner import Progress
from rrl.core.targets import compute_td_target
from rrl.logic.errors import RrlError
from rrl.logic.terms import Term
from rrl.policies.rule_policy import RulePolicy, format_header
from rrl.storage.schema import checkpointed
from rrl.values.background import Background
from rrl.values.relational import RelationalQ, sample_background
from rrl.values.tree import TreeQ
from rrl.worlds.domain import Domain, require_domain

_BACKGROUND_PROBLEM_COUNT = 12
# Without revision a split is permanent: it needs strong evidence, and leaves to correct it below.
_make_unrevised_tree = partial(
    TreeQ, revise=False, lookahead=0, memory=10_000, significance=1e-4, min_leaf=2, max_leaves=2000
)


def make_rule_policy(domain: Domain, q_clauses: str, learner: str, **metadata: int) -> RulePolicy:
    """Return the greedy policy of the `q/2` that `q_clauses` define."""
    clauses = "policy(Action) :- order_by([desc(Value)], q(Action, Value)).\n\n" + q_clauses
    origin = {"domain": domain.name, "learner": Term(learner), **metadata}
    header = format_header("policy", domain.signature, clauses, origin)
    return RulePolicy(f"{header}\n{clauses}", domain)


@checkpointed(
    "tg", "domain step_size settings discount _exploration _episode _rewarded _q behaviour"
)
class TG(EpisodicLearner):
    """After each episode, its (a, s, Q) examples update a regression tree.

    Exploration is epsilon-greedy, or Boltzmann if `temperature` is set; either parameter is
    multiplied by `decay` each episode. `discount` overrides the domain's during training. Other
    keywords go to the Q-function, `delegate`; with `revise=True` a `TreeQ` can undo its splits.
    """

    name = "tg"
    delegate: ClassVar[Callable[..., RelationalQ]] = _make_unrevised_tree
    report_every = 20

    @validate_hyperparameters
    def __init__(
        self,
        world: Domain,
        seed: int = 0,
        *,
        step_size: hyperparameters.PositiveFraction = 1.0,
        epsilon: hyperparameters.Probability = 0.9,
        temperature: hyperparameters.PositiveFloat | None = None,
        decay: hyperparameters.Probability = 1.0,
        discount: hyperparameters.Probability | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(world, seed)
        self.domain = require_domain(world, self.name)  # a subclass may wrap `self.world`
        self.step_size, self.settings = step_size, settings
        self.discount = world.discount if discount is None else discount
        self._exploration = epsilon, temperature, decay
        self._episode: list[Transition] = []
        self._rewarded = False
        self._q: RelationalQ | None = None

    def make_q(self, background: Background) -> RelationalQ:
        return type(self).delegate(self.domain, background, **self.settings)

    @property
    def q(self) -> RelationalQ:
        if self._q is None:
            raise RrlError("nothing has been learned yet: call learn first")
        return self._q

    def learn(
        self, problems: Iterable[Any] = (), *, sizes: Iterable[int] | None = None, **budgets: Any
    ) -> Self:
        problems, sizes = select_problems(self.domain, problems, sizes)
        if self._q is None:
            states = generate_initial_states(self.domain, problems, sizes, self.rng)
            background = sample_background(self.domain, islice(states, _BACKGROUND_PROBLEM_COUNT))
            self._q = self.make_q(background)
            epsilon, temperature, decay = self._exploration
            if temperature is None:
                self.behaviour = EpsilonGreedy(self._q, epsilon, decay)
            else:
                self.behaviour = Boltzmann(self._q, temperature, decay)
        return super().learn(problems, sizes=sizes, **budgets)

    def _report_progress(
        self, greedy: GreedyProgress, is_final: bool, callback: Callable[[Progress], object] | None
    ) -> None:
        super()._report_progress(greedy, is_final, None)
        if isinstance(self._q, TreeQ):
            notes = filter(None, [f"leaves {self._q.leaf_count}", self.history[-1].note])
            self.history[-1] = self.history[-1]._replace(note=", ".join(notes))
        if callback is not None:
            callback(self.history[-1])

    def observe(self, step: Transition) -> None:
        self._episode.append(step)
        self._rewarded |= step.reward != 0

    def end_episode(self) -> None:
        steps, self._episode = self._episode, []
        self.update(steps)

    def update(self, steps: list[Transition]) -> None:
        self.q.update(self.make_examples(steps))

    def make_examples(self, steps: list[Transition]) -> list[Example]:
        """Apply line 8 of the algorithm to each step, from last to first.

        In a deterministic domain a step bootstraps from the new targets of later steps, so that a
        reward propagates through the whole episode. In a stochastic one that would overestimate.
        """
        examples, new_targets = [], dict[tuple[Any, Any], float]()
        for step in reversed(steps):
            next_state = step.next_state
            actions = () if step.terminated else self.world.actions(next_state)
            estimates = zip(actions, self.q.values(next_state, actions), strict=True)
            best = max((new_targets.get((next_state, a), v) for a, v in estimates), default=0.0)
            (value,) = self.q.values(step.state, (step.action,))
            target = value + self.step_size * (compute_td_target(step, self.discount, best) - value)
            examples.append(Example(step.state, step.action, target))
            if self.domain.deterministic:
                new_targets[step.state, step.action] = target
        return examples[::-1]

    @property
    def policy(self) -> Any:
        """Rules that order the legal actions by their values."""
        clauses = self.q.format_clauses(digits=8)
        self._require_reward(self._rewarded)
        episodes = len(self.episodes)
        return make_rule_policy(self.domain, clauses, self.name, seed=self.seed, episodes=episodes)

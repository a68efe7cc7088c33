"""Independent relational learners that take turns in one environment.

Ponsen et al. (section 7) give only an outline. Here each agent has a separate Q-tree, and receives
the rewards of its own actions. Its transitions run from one of its turns to its next, and its last
turn ends its episode.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any, Self

from rrl.agents.episodic import EpisodicLearner, select_problems
from rrl.agents.tg import TG, make_rule_policy
from rrl.core.interfaces import Policy, Transition
from rrl.logic.errors import RrlError
from rrl.logic.state import State
from rrl.logic.terms import Value
from rrl.policies.rule_policy import RulePolicy
from rrl.storage.schema import checkpointed
from rrl.worlds.domain import Domain

# Relating two agents needs a test of two literals, and stochastic rewards need larger leaves.
_DEFAULTS = {"revise": True, "lookahead": 1, "min_leaf": 15, "significance": 1e-4, "epsilon": 0.6}
_Q_CLAUSE = """\
q(Action, Value) :-
    turn(Agent),
    ( trained(Agent) -> Owner = Agent ; once(trained(Owner)) ),
    legal(Action), estimate(Owner, Action, Found), Value = Found.

"""


def get_acting_agent(state: State) -> Value:
    agents = [fact.args[0] for fact in state.fluents if fact.name == "turn"]
    if len(agents) != 1:
        raise RrlError(f"a team needs exactly one turn/1 fact in each state, not {len(agents)}")
    return agents[0]


@checkpointed("team", "_hyperparameters behaviour members _pending_steps _problems")
class Team(EpisodicLearner, Policy):
    """The fluent `turn/1` names the acting agent. `hyperparameters` go to each member, a `TG`.

    In the learned policy, an agent that was absent from training uses the first member's tree.
    """

    delegate = TG

    def __init__(self, world: Domain, seed: int = 0, **hyperparameters: Any) -> None:
        super().__init__(world, seed)
        self._hyperparameters = {**_DEFAULTS, **hyperparameters}
        TG(world, seed, **self._hyperparameters)  # validates them before the first member exists
        if ("turn", 1) not in [(fluent.name, fluent.arity) for fluent in world.signature.fluents]:
            raise RrlError(f"a team needs a fluent turn/1 for the acting agent in {world.name}")
        self.behaviour = self
        self.members: dict[Value, TG] = {}
        self._pending_steps: dict[Value, Transition] = {}

    def learn(
        self, problems: Iterable[Any] = (), *, sizes: Iterable[int] | None = None, **budgets: Any
    ) -> Self:
        self._problems, self._sizes = select_problems(self.world, problems, sizes)
        return super().learn(self._problems, sizes=self._sizes, **budgets)

    def begin(self, state: State) -> None:
        for member in self.members.values():
            member.behaviour.begin(state)

    def probabilities(self, state: State, actions: Sequence[Any]) -> Sequence[float]:
        agent = get_acting_agent(state)
        if agent not in self.members:
            member = TG(self.world, int(self.rng.integers(1 << 31)), **self._hyperparameters)
            self.members[agent] = member.learn(self._problems, sizes=self._sizes, episodes=0)
        return self.members[agent].behaviour.probabilities(state, actions)

    def observe(self, step: Transition) -> None:
        agent = get_acting_agent(step.state)
        if agent in self._pending_steps:
            self.members[agent].observe(self._pending_steps[agent]._replace(next_state=step.state))
        self._pending_steps[agent] = step

    def end_episode(self) -> None:
        steps, self._pending_steps = self._pending_steps, {}
        for agent, step in steps.items():
            can_bootstrap = step.truncated and get_acting_agent(step.next_state) == agent
            self.members[agent].observe(step._replace(terminated=not can_bootstrap))
            self.members[agent].end_episode()

    @property
    def policy(self) -> RulePolicy:
        self._require_reward(any(episode.total_reward for episode in self.episodes))
        clauses = _Q_CLAUSE + "".join(f"trained({agent}).\n" for agent in self.members)
        for agent, member in self.members.items():
            estimates = member.q.format_estimates()
            clauses += "\n" + f"estimate({agent}, ".join(re.split(r"(?m)^estimate\(", estimates))
        return make_rule_policy(self.world, clauses, "team", seed=self.seed)

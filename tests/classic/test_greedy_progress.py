import pytest

import rrl
from rrl.agents.greedy_progress import GreedyProgress
from rrl.core.interfaces import Step


class DriftingBandit:
    """An environment whose rewards depend on how often it was reset."""

    discount, reset_count = 0.9, 0

    def reset(self, *, seed=None):
        self.reset_count += 1
        return 0

    def actions(self, state):
        return 0, 1

    def horizon(self, state):
        return 1

    def step(self, state, action, rng=None):
        return Step(1, float(action * self.reset_count), True)


def test_progress_has_the_results_of_the_policy_that_is_saved(blocks_on):
    problems = [blocks_on.reset(6, seed) for seed in range(10)]
    learner = rrl.make_learner("tg", blocks_on, epsilon=1.0, min_leaf=100_000)
    point = learner.learn(problems, episodes=20).history[-1]
    result = rrl.evaluate(learner.policy, blocks_on, problems, loop_guard=False, max_states=0)
    assert point.solved == pytest.approx(result.success_rate, abs=0.15)
    assert point.solved < point.training_solved - 0.25


@pytest.mark.parametrize("name", ["q", "fitted-q", "r-max"])
def test_measuring_changes_no_training_result(name, monkeypatch):
    def train():
        learner = rrl.make_learner(name, DriftingBandit()).learn(episodes=500)
        return learner.episodes, learner.q.rows, learner.world.reset_count

    measured = train()
    monkeypatch.setattr(GreedyProgress, "measure_point", lambda _, point, *__: point)
    assert measured == train()


def test_an_expired_time_limit_is_named(blocks_on, tmp_path):
    learner = rrl.make_learner("q", rrl.load("blocks/arrange")).learn(sizes=20, time_limit=1e-6)
    with pytest.raises(rrl.RrlError, match="before the time limit of 1e-06 s ran out"):
        learner.save(tmp_path / "q.json")

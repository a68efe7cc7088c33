import pytest

import rrl
from rrl.agents.team import Team
from rrl.experiments.published import communication as experiment


def test_team_learns_to_ask_experts_and_generalises_to_new_agents(tmp_path, monkeypatch):
    monkeypatch.setattr(experiment, "TEST_JOBS", 270)
    domain = rrl.load("team")
    team = Team(domain).learn(sizes=[3], episodes=400)
    assert len({id(member.q) for member in team.members.values()}) == 3
    team.save(tmp_path / "team.pl")
    learned_reward, random_reward = (
        experiment.measure_reward_per_job(domain, policy, 9, 0)
        for policy in (
            rrl.load_policy(tmp_path / "team.pl", domain),
            experiment.AskAtRandom(1),
        )
    )
    assert learned_reward > random_reward + 0.05


def test_domain_without_a_turn_fluent_is_rejected(blocks_on):
    with pytest.raises(rrl.RrlError, match="turn/1"):
        Team(blocks_on)

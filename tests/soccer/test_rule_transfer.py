import subprocess
from pathlib import Path
from statistics import fmean

import pytest

from rrl import RrlError
from rrl.agents.td import Sarsa
from rrl.core.exploration import EpsilonGreedy, Uniform
from rrl.core.interfaces import Policy
from rrl.experiments.published import rule_transfer
from rrl.experiments.published.soccer import measure_episode_seconds
from rrl.transfer.advice import FOLLOW_ADVICE, Demonstration, Following, ValueBonus, extra_action
from rrl.transfer.facts import RelationalView
from rrl.transfer.macros import Macro
from rrl.transfer.relational import compute_returns, learn_rules
from rrl.transfer.rule_files import load_rules, save_rules
from rrl.transfer.rules import record, summarise
from rrl.values.table import Table
from rrl.worlds.soccer import BreakAway, HandCoded, Keepaway

SAMPLE = Path(__file__).parents[1] / "samples" / "rules_v1.json"


class ThresholdPolicy(Policy):
    """Opens the best door once its prize is above 0.8."""

    def probabilities(self, state, actions):
        choice = 1 + state.index(max(state)) if max(state) > 0.8 else 0
        return [float(n == choice) for n in range(len(actions))]


def compute_mean_return(world, policy):
    return fmean(episode.total_reward for episode, _ in record(world, policy, 200, seed=9))


def run_swipl(tmp_path, program, goal):
    (tmp_path / "rules.pl").write_text(":- style_check(-discontiguous).\n" + program)
    command = ["swipl", "-q", "-g", goal, "-t", "halt", tmp_path / "rules.pl"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not process.stderr
    return process.stdout


@pytest.fixture(scope="module")
def keepaway_rules():
    return learn_rules(Keepaway(3, 2, 25), rounds=2)


def test_view_converts_a_state_to_facts():
    facts = RelationalView(Keepaway()).facts(range(13))
    assert facts[:2] == ["dist_k1_c(0)", "dist_k1_teammate(k2,1)"]
    assert facts[4] == "dist_k1_taker(t2,4)" and facts[-1] == "min_angle(k3,12)"


def test_rules_from_3v2_beat_random_in_larger_games(keepaway_rules):
    for game in (Keepaway(4, 3, 25), Keepaway(5, 4, 25)):
        rules, random = (
            measure_episode_seconds(game, p, 0, 80) for p in (keepaway_rules.on(game), Uniform())
        )
        assert rules > 1.1 * random


def test_printed_rules_select_the_same_actions_in_swi_prolog(keepaway_rules, tmp_path):
    game = Keepaway(5, 4, 25)
    rules = keepaway_rules.on(game)
    states = [step.state for _, steps in record(game, rules, 2) for step in steps]
    for state in states[:: -(-len(states) // 12)]:
        first = run_swipl(tmp_path, f"{rules}{rules.view.program(state)}", "policy(A), print(A)")
        assert rules.probabilities(state, game.action_names)[game.action_names.index(first)] > 0


def test_summarise_recovers_the_threshold_and_generalises_to_more_objects(doors):
    rules = summarise(doors(2), ThresholdPolicy(), episodes=300, leaves=3)
    assert compute_mean_return(doors(6), rules.on(doors(6))) > 0.88
    assert rules.probabilities((0.75, 0.2), doors(2).action_names) == [1, 0, 0]
    assert rules.probabilities((0.2, 0.85), doors(2).action_names) == [0, 0, 1]


def test_summary_of_the_hand_coded_policy_beats_random():
    game = Keepaway()
    rules = summarise(game, HandCoded(game), episodes=20)
    random_seconds = measure_episode_seconds(game, Uniform(), 0, 40)
    assert measure_episode_seconds(game, rules, 0, 40) > 1.5 * random_seconds


def test_rules_with_missing_relations_or_actions_are_rejected(keepaway_rules, doors):
    with pytest.raises(RrlError, match="doesn't fit breakaway/2on1, which has no"):
        keepaway_rules.on(BreakAway())
    with pytest.raises(RrlError, match=r"doors2, which has no action .*hold"):
        keepaway_rules.on(doors(2))


def test_return_is_independent_of_step_durations():
    recording = record(Keepaway(), Uniform(), 1)
    *_, first = compute_returns(recording, 0.9)
    assert first.target == pytest.approx((1 - 0.9 ** recording[0][0].steps) / 0.1)


def test_demonstration_switches_policy_and_trains_the_learner(doors):
    q = Table(1)
    agent = Sarsa(doors(2), exploration=Demonstration(ThresholdPolicy(), EpsilonGreedy(q, 1), 30))
    prizes = [episode.total_reward for episode in agent.learn(episodes=90).episodes]
    assert agent.q is q and q.rows
    assert fmean(prizes[:30]) > 0.8 > 0.7 > fmean(prizes[30:])


def test_value_bonus_applies_to_the_advised_action_and_can_be_unlearned(doors):
    world, state = doors(2, sign=-1), (0.9, 0.1)
    q = ValueBonus(world, ThresholdPolicy(), Table(1), bonus=5)
    assert q.values(state, world.action_names) == [0, 5, 0]
    assert q.values(state, ["open(d1)"]) == [0]
    Sarsa(world, q=q, epsilon=0).learn([state], episodes=1)
    assert q.values(state, ["open(d0)"]) == pytest.approx([-0.9])


def test_extra_action_follows_the_advice_for_one_step(doors):
    world = extra_action(doors(2), ThresholdPolicy())
    assert world.actions((0.1, 0.9))[-1] == FOLLOW_ADVICE
    assert world.step((0.1, 0.9), FOLLOW_ADVICE)[1:3] == (0.9, True)
    assert world.step((0.1, 0.2), FOLLOW_ADVICE).duration == 1
    assert compute_mean_return(world, Following()) > 0.85


def test_joust_rules_act_in_keepaway():
    game = Keepaway()
    advice = rule_transfer.make_advice(game, 0)
    actions = {step.action for _, steps in record(game, advice, 20) for step in steps}
    assert "hold" in actions and len(actions) > 1


def test_macro_learns_its_chain_and_stage_transitions(doors, tmp_path):
    source, target = doors(2), doors(5)
    recording = record(source, Uniform(), 600) + record(source, ThresholdPolicy(), 300)
    macro = Macro.fit(source, recording).on(target)
    assert macro.chain == ("wait", "open")
    assert compute_mean_return(target, macro) > 0.8
    assert macro.stage == 1
    low = (0.1, 0.1, 0.1, 0.1, 0.1)
    assert macro.probabilities(low, target.action_names)[0] == 0  # no transition leads back
    macro.begin(low)
    assert macro.probabilities(low, target.action_names)[0] == 1
    program = f"{macro}{macro.rules.view.program((0.1, 0.1, 0.99, 0.1, 0.1))}"
    assert run_swipl(tmp_path, program, "macro(1, A, Next), print(A-Next)") == "open(d2)-2"


def test_macro_requires_a_positive_episode():
    game = BreakAway()
    failures = [item for item in record(game, Uniform(), 5) if not item[0].success]
    with pytest.raises(RrlError, match="no recorded episode"):
        Macro.fit(game, failures)


def test_saved_rules_round_trip(keepaway_rules, tmp_path):
    game = Keepaway(5, 4, 25)
    save_rules(keepaway_rules.on(game), tmp_path / "rules.json")
    loaded = load_rules(tmp_path / "rules.json")
    assert str(loaded) == str(keepaway_rules)
    assert compute_mean_return(game, loaded.on(game)) == compute_mean_return(
        game, keepaway_rules.on(game)
    )


def test_macro_version_1_loads(doors):
    macro = load_rules(SAMPLE).on(doors(5))
    assert macro.chain == ("wait", "open") and compute_mean_return(doors(5), macro) > 0.8


@pytest.mark.parametrize(
    "old, new", [('">="', '"halt"'), ('"holds", "prize"', '"holds", "shell"'), ('"trees"', '"x"')]
)
def test_damaged_rule_files_are_rejected(tmp_path, old, new):
    (tmp_path / "bad.json").write_text(SAMPLE.read_text().replace(old, new))
    with pytest.raises(RrlError, match=r"damaged|no shell"):
        load_rules(tmp_path / "bad.json")

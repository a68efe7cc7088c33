import numpy as np
import pytest

import rrl
from rrl.core.interfaces import Step, TruncatedStep
from rrl.skills.options import FunctionOption, OptionWorld
from rrl.skills.relational import learn_option
from rrl.skills.rules import RuleOptions, Skill
from rrl.skills.smdp import SmdpQLearning
from rrl.values.table import Table


class Corridor:
    """Cells 0 to 4. Each step costs 1, and reaching 4 adds a reward of 10."""

    discount = 0.5

    def reset(self, *, seed=None):
        return 0

    def actions(self, state):
        return ("left", "right")

    def step(self, state, action, rng=None):
        next_state = max(0, state + (1 if action == "right" else -1))
        return Step(next_state, 9.0 if next_state == 4 else -1.0, next_state == 4, next_state == 4)

    def horizon(self, state):
        return 20


def make_walk_option(cell):
    return FunctionOption(f"to{cell}", lambda s: s < cell, lambda s: "right", lambda s: s >= cell)


def test_a_call_is_one_step_with_a_duration_and_a_discounted_reward():
    world = OptionWorld(Corridor(), [make_walk_option(3)])
    assert world.actions(0) == ("left", "right", "to3")
    assert world.actions(3) == ("left", "right")
    assert world.step(0, "to3") == Step(3, -1.75, False, False, 3)
    assert world.step(3, "right") == Step(4, 9.0, True, True, 1)


def test_non_terminating_option_is_interrupted():
    looping = FunctionOption("push", lambda s: True, lambda s: "left", lambda s: False)
    assert OptionWorld(Corridor(), [looping], max_steps=7).step(2, "push").duration == 7
    with pytest.raises(rrl.RrlError, match="max_steps must be an integer of at least 1, not 0"):
        OptionWorld(Corridor(), [looping], max_steps=0)


def test_max_steps_counts_decisions_and_does_not_truncate_the_episode():
    option = FunctionOption("repeat", lambda s: True, lambda s: "to3", lambda s: False)
    inner = OptionWorld(Corridor(), [make_walk_option(3)])
    step = OptionWorld(inner, [option], max_steps=1).step(0, "repeat")
    assert (step.state, step.duration, step.truncated) == (3, 3, False)


def test_truncation_by_the_world_ends_a_call():
    class TruncatingCorridor(Corridor):
        def step(self, state, action, rng=None):
            step = super().step(state, action, rng)
            return TruncatedStep(*step) if step.state == 2 else step

    step = OptionWorld(TruncatingCorridor(), [make_walk_option(3)]).step(0, "to3")
    assert (step.state, step.reward, step.duration, step.truncated) == (2, -1.5, 2, True)


@pytest.mark.parametrize("intra_option", [False, True])
def test_one_call_gives_the_smdp_and_intra_option_targets(intra_option):
    q = Table(step_size=1.0)
    q.rows = {0: {"to4": 0.5}, 3: {"left": -5.0, "right": -5.0}}
    options = [make_walk_option(4), make_walk_option(2)]
    hyperparameters = {"q": q, "epsilon": 0, "intra_option": intra_option}
    SmdpQLearning(Corridor(), options=options, **hyperparameters).learn(episodes=1)
    assert q.rows[0]["to4"] == -1 - 0.5 - 0.25 + 0.125 * 9
    if intra_option:
        assert q.rows[2] == {"right": 3.5, "to4": 3.5}
        assert q.rows[1] == {"right": 0.75, "to4": 0.75, "to2": 0.75}
        assert q.rows[0]["to2"] == -1 + 0.5 * 0.75
    else:
        assert set(q.rows) == {0, 3}


@pytest.mark.parametrize("intra_option", [False, True])
def test_values_converge_to_the_optimal_values(intra_option):
    hyperparameters = {"epsilon": 0.8, "step_size": 0.5, "intra_option": intra_option}
    learner = SmdpQLearning(Corridor(), options=[make_walk_option(3)], **hyperparameters).learn(
        episodes=400
    )
    assert learner.q.values(1, ["left", "right", "to3"]) == pytest.approx([-1.3125, 0.75, 0.75])
    assert learner.policy.probabilities(1, ["left", "right"]) == [0, 1]


def test_options_call_options_in_a_larger_task(blocks_on, block_skills, tower_facts):
    state = blocks_on.state(tower_facts("abcdefghijkl") + "goal_on(k, f).")
    options = RuleOptions(blocks_on, block_skills)
    step = OptionWorld(blocks_on, [options]).step(state, "achieve_on(k,f)")
    assert (step.success, step.duration) == (True, 11)
    reasons = {result.call: result.reason for result in options.explain_calls(state)}
    assert "call achieve_clear(" in reasons["achieve_on(k,f)"]
    assert reasons["achieve_clear(a)"] == "its end condition holds"
    assert reasons["achieve_on(b,a)"] == "its start condition doesn't hold"


def test_options_with_cyclic_calls_cannot_start(blocks_on):
    text = "option({0}). option_start({0}). option_policy({0}, {1})."
    skills = [Skill(text.format("ping", "pong")), Skill(text.format("pong", "ping"))]
    assert RuleOptions(blocks_on, skills).list_calls(blocks_on.reset(3, seed=0)) == []


def test_a_homomorphism_needs_only_its_three_maps(blocks_on, tower_facts):
    skill = Skill(
        """option(dig(block)).
        state_map(dig(X), State) :- ( clear(X) -> State = goal ; State = buried ).
        abstract_policy(dig(_), buried, lift).
        action_map(dig(X), lift, move(Top, floor)) :- above(Top, X), clear(Top)."""
    )
    options = RuleOptions(blocks_on, [skill])
    state = blocks_on.state(tower_facts("abc") + "goal_on(c, a).")
    assert options.list_calls(state) == ["dig(b)", "dig(c)"]
    assert OptionWorld(blocks_on, [options]).step(state, "dig(c)").duration == 2
    mapping = options.get_mapping("dig(c)")
    assert mapping.list_ground_actions(state, "lift", blocks_on.actions(state)) == ["move(a,floor)"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("option(go(door)).", "skill go\\(door\\) needs the type door, which blocks/on lacks"),
        ("option(move(block, place)).", "has an action named like"),
        ("policy(A) :- legal(A).", "not a skill"),
        ("option(go(X)).", "not a skill"),
        ("option(go). option_start(go) :- shell(ls).", "may not be called"),
        ("rrl_format(option, 99). option(go).", "format version 99"),
    ],
)
def test_invalid_skill_is_rejected(blocks_on, text, message):
    with pytest.raises(rrl.RrlError, match=message):
        RuleOptions(blocks_on, [Skill(text)])


def test_relational_option_generalises_to_larger_problems(blocks_on, on_policy_file, block_skills):
    policy = rrl.RulePolicy.load(on_policy_file, blocks_on)
    for using in ([], block_skills[:1]):
        skill = learn_option(blocks_on, policy, sizes=[3, 4, 5], using=using, episodes=150)
        assert ("achieve_clear" in skill.text) == bool(using)
        assert "goal_on" not in skill.text
        arrange = rrl.load("blocks/arrange")
        world = OptionWorld(arrange, [RuleOptions(arrange, [*using, skill])])
        for seed in range(3):
            state = arrange.reset(12, seed)
            calls = [call for call in world.get_calls(state) if call.name == "achieve_on"]
            assert calls
            for call in calls[:3]:
                step = world.step(state, call, np.random.default_rng(0))
                assert call.removeprefix("achieve_") in step.state
                assert step.duration <= 12


def test_few_examples_still_give_a_successful_option(blocks_on, on_policy_file, tower_facts):
    policy = rrl.RulePolicy.load(on_policy_file, blocks_on)
    state = blocks_on.state(tower_facts("abc") + tower_facts("de") + "goal_on(c, e).")
    skill = learn_option(blocks_on, policy, [state], episodes=1)
    assert skill.trained_on["solved"] == 1
    world = OptionWorld(blocks_on, [RuleOptions(blocks_on, [skill])])
    assert world.step(state, "achieve_on(c,e)").success

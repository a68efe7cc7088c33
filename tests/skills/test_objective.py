"""Skills follow the task's objective: the goal first, and then costs of any scale."""

import pytest

import rrl
from rrl.skills.basic import learn_basic
from rrl.skills.homomorphisms import goal_policy
from rrl.skills.rules import RuleOptions

# The best plan is pack and then walk. Taking a taxi costs more, and hitchhiking may fail.
DOMAIN = """
fluent(delivered(parcel)). fluent(packed(parcel)). fluent(lost(parcel)). static(due(parcel)).
action(pack(parcel)). action(walk(parcel)). action(taxi(parcel)). action(hitch(parcel)).
action(discard(parcel)). action(wait).
legal(pack(P)) :- due(P), \\+ packed(P).
legal(walk(P)) :- packed(P).
legal(taxi(P)) :- due(P).
legal(hitch(P)) :- due(P).
legal(discard(P)) :- due(P).
legal(wait).
effect(pack(P), [add(packed(P)), reward(-{0})]).
effect(walk(P), [add(delivered(P)), reward(-{0})]).
effect(taxi(P), [add(delivered(P)), reward(-{1})]).
effect(hitch(P), 0.9, [add(delivered(P))]).
effect(hitch(P), 0.1, [add(lost(P))]).
effect(discard(P), [add(lost(P))]).
effect(wait, []).
wanted(delivered(P)) :- due(P).
failed :- lost(_).
"""
PROBLEMS = ["parcel(a). due(a).", "parcel(a). parcel(b). due(b).", "parcel(c). parcel(d). due(c)."]


@pytest.fixture(params=[1e-3, 1, 1e9])
def domain(request):
    return rrl.Domain(DOMAIN.format(request.param, 3 * request.param), "parcels")


def test_a_basic_policy_takes_the_cheapest_sure_plan(domain):
    start = domain.state(PROBLEMS[0])
    base = goal_policy(domain, learn_basic(domain, [start])[0], start)
    assert base.get_action_probabilities(start) == {"pack(a)": 1}
    assert base.get_action_probabilities(domain.step(start, "pack(a)").state) == {"walk(a)": 1}


def test_a_general_policy_takes_the_cheapest_sure_plan(domain, scratch):
    (group,) = rrl.SkillMemory("s").extract(domain, list(map(domain.state, PROBLEMS)))
    options, start = RuleOptions(domain, [group.skill]), domain.state("parcel(z). due(z).")
    states = start, domain.step(start, "pack(z)").state
    actions = [options.select_action("achieve_delivered(z)", state) for state in states]
    assert actions == ["pack(z)", "walk(z)"]


def test_a_learned_option_takes_the_cheapest_sure_plan(domain, scratch):
    problems = list(map(domain.state, PROBLEMS))
    skill, _ = rrl.SkillMemory("s").extract_relational_option(domain, None, problems)
    action = RuleOptions(domain, [skill]).select_action("achieve_delivered(a)", problems[0])
    assert (action, skill.trained_on["solved"]) == ("pack(a)", 1)


def test_smdp_q_learning_takes_the_cheapest_sure_plan(domain):
    skill = rrl.Skill("option(ride). option_start(ride). option_policy(ride, taxi(P)) :- due(P).")
    start = domain.state(PROBLEMS[0])
    policy = rrl.with_skills("q", domain, [skill]).learn([start], episodes=2000).policy
    actions = domain.actions(start)
    assert policy.probabilities(start, actions)[actions.index("pack(a)")] == 1

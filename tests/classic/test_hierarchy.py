from pathlib import Path

import numpy as np
import pytest

import rrl
from rrl.experiments.published import navigation as experiment
from rrl.skills.hierarchy import Hierarchy, Hsmq, Subtask, load_hierarchical_policy
from rrl.worlds import navigation as nav

SAMPLE = Path(__file__).parents[1] / "samples" / "hierarchy_v1.json"
ERRANDS = """
constant(home, place). constant(shop, place). constant(park, place).
fluent(at(place)). fluent(bought).
action(walk(place)). action(buy).
legal(walk(P)) :- place(P), \\+ at(P).
legal(buy) :- at(shop), \\+ bought.
effect(walk(P), [del(at(_)), add(at(P)), reward(-1)]).
effect(buy, [add(bought)]).
goal :- at(home), bought.
problem(_, [at(park)]).

subtask(root, [go(shop), go(home), buy]).
subtask(go(P), [walk(_)]) :- member(P, [shop, home]).
subtask_end(go(P)) :- at(P).
subtask_feature(go(_), P) :- at(P).
"""


@pytest.fixture
def chain_task(make_mdp):
    world = make_mdp({0: {"go": [(1, 1, -1)]}, 1: {"go": [(1, 2, 4)]}, 2: {"end": [(1, None, 7)]}})
    walk = Subtask("walk", actions={"go"}, end=lambda s: s == 2, pseudo_reward=100)
    return world, Hierarchy(Subtask("root", ["walk"], {"end"}), walk)


@pytest.mark.parametrize(
    ("bootstrap", "call_value"), [(False, 103), (True, -1 + 3.6 + 100 + 0.81 * 7)]
)
def test_algorithm_3_gives_the_expected_values(chain_task, bootstrap, call_value):
    agent = Hsmq(chain_task[0], hierarchy=chain_task[1], step_size=1, bootstrap=bootstrap).learn(
        episodes=2
    )
    assert agent.q["walk"].rows == {0: {"go": pytest.approx(2.6)}, 1: {"go": 4}}
    assert agent.q["root"].rows == {
        0: {("subtask", "walk"): pytest.approx(call_value)},
        2: {"end": 7},
    }


def test_an_interrupted_subtask_gives_no_pseudo_reward(chain_task):
    root = Subtask("root", ["walk"], {"end"}, interrupts=True)
    tasks = Hierarchy(root, chain_task[1].subtasks["walk"])
    rows = Hsmq(chain_task[0], hierarchy=tasks, step_size=1).learn(episodes=1).q["root"].rows
    assert [rows[state]["subtask", "walk"] for state in (0, 1)] == [-1, 104]


def test_a_hierarchy_declared_in_prolog_from_the_command_line(command, scratch):
    scratch("errands.pl", ERRANDS)
    scratch("start.pl", "at(park).")
    train = "train", "errands.pl", "--learner", "hsmq", "--set", "bootstrap=true"
    assert command(*train, "--episodes", 200, "--out", "p.json").status == 0
    for policy in "p.json", SAMPLE:
        plan = command("run", "errands.pl", policy, "start.pl").out.split()
        assert plan == ["walk(shop).", "buy.", "walk(home)."]
    assert "go(shop)" in command("show", "p.json").out


def test_the_loop_guard_lets_a_subtask_run_to_its_end():
    domain = rrl.Domain(
        "fluent(at(number)). action(on). legal(on). goal :- at(2). "
        "effect(on, [del(at(X)), add(at(X + 1))]) :- at(X)."
    )
    walk = Subtask("walk", actions={"on"}, start=lambda state: "at(0)" in state)
    policy = Hsmq(domain, hierarchy=Hierarchy(Subtask("root", ["walk"]), walk)).policy
    assert rrl.solve(policy, domain, domain.state("at(0).")).ending == "goal"


def test_values_for_other_subtasks_are_rejected(chain_task):
    with pytest.raises(rrl.RrlError, match="for other subtasks"):
        load_hierarchical_policy(SAMPLE, None, chain_task[1])


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("subtask(a, [b]). subtask(b, [a]).", "cyclic: (a calls b calls a|b calls a calls b)"),
        ("subtask(a, [fly]).", "a calls fly, which is neither a subtask nor an action"),
        ("subtask(root, [buy]).", "two subtasks are named root"),
        ("subtask(a, []).", "neither children nor actions"),
        ("subtask(a, buy).", "needs a name and a list"),
    ],
)
def test_invalid_hierarchies_are_rejected(extra, message):
    with pytest.raises(rrl.RrlError, match=message):
        Hsmq(rrl.Domain(ERRANDS + extra))


def test_navigation_follows_the_paper():
    world, rng = nav.Navigation(), np.random.default_rng(0)
    goal_step = world.step(nav.NavigationState((0, 0), (20, 20), (1, 1)), "ne", rng)
    assert goal_step.reward == 9
    assert goal_step.state.goal != (1, 1)
    hit_step = world.step(nav.NavigationState((0, 0), (6, 0), (9, 9), health=1), "e", rng)
    assert (hit_step.reward, hit_step.terminated) == (-11, True)
    assert nav.compute_flat_features(nav.NavigationState((10, 10), (10, 2), (1, 19))) == (
        9,
        "nw",
        8,
        "s",
    )
    counts = {"flat": 5184, "navigate": 4, "to goal": 72, "from enemy": 72}
    assert experiment.count_states() == counts


def test_hsmq_learns_navigation_faster_than_flat_q_learning(monkeypatch):
    monkeypatch.setattr(experiment, "TRIALS", 8)
    flat, hsmq = (experiment.measure_curve(*tuned, 0) for tuned in experiment.TUNED.items())
    assert sum(hsmq[-3:]) > 2 * sum(flat[-3:])

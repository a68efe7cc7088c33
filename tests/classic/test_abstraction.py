from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rrl
from rrl.agents.planning import enumerate_model, policy_values, value_iteration
from rrl.agents.td import QLearning
from rrl.core.interfaces import Example
from rrl.experiments.published.abstraction import OPERATORS, describe_pixels
from rrl.skills import abstraction as ops
from rrl.skills.mapping import FunctionMapping
from rrl.worlds import gold_mine as mine
from rrl.worlds.problems import Problems


def test_the_five_operators_give_the_expected_entries():
    kinds = ["forest"] * 2 + ["rock", "rock", "rock", "sand"] + ["sand"] * 3
    description = ops.Description.from_entries(dict.fromkeys(enumerate(kinds), 1))
    third = pytest.approx(1 / 3), pytest.approx(2 / 3)
    description = ops.domain_hiding({2})(
        ops.domain_reduction(lambda pixel: pixel // 3)(description)
    )
    assert description.get_entries() == {
        (0, "forest"): third[1], (0, "rock"): third[0], (1, "rock"): third[1], (1, "sand"): third[0]
    }  # fmt: skip
    description = ops.co_domain_reduction({"forest", "rock"})(
        ops.co_domain_hiding("sand")(description)
    )
    assert description.get_entries() == {(0, "forest"): 1, (1, "rock"): 1}
    description = ops.domain_aggregation("obstacle", {"forest", "rock"})(description)
    assert description.get_entries() == {(0, "obstacle"): 1, (1, "obstacle"): 1}


def test_each_operator_removes_its_kind_of_scenery():
    scenes = [
        mine.GoldMineState(pixel, scenery)
        for scenery in mine.LAYOUTS
        for pixel in [(15, 0), (16, 1)]
    ]
    operators, counts = [], []
    for operator in OPERATORS.values():
        operators.append(operator)
        abstraction = ops.Abstraction(*operators, describe=describe_pixels)
        counts.append(len(set(map(abstraction.state, scenes))))
    assert counts == [48, 24, 12, 6, 2]


def test_learning_in_an_abstracted_domain_transfers_to_other_colours(blocks_on, tmp_path):
    facts = "block(a). block(b). on(a,b). on(b,floor). goal_on(b,a). colour(a,{0}). "
    red, blue = (blocks_on.state(facts.format(name)) for name in ("red", "blue"))
    abstraction = ops.Abstraction(ops.co_domain_hiding(lambda column: column.startswith("colour")))
    assert ops.Abstraction().state(red) != ops.Abstraction().state(blue)
    world = ops.Abstracted(Problems(blocks_on, [red]), abstraction)
    QLearning(world).learn(episodes=50).save(tmp_path / "p.json")
    policy = ops.Lifted(rrl.load_policy(tmp_path / "p.json", world), abstraction)
    assert policy_values(enumerate_model(blocks_on, [blue]), policy)[0] == pytest.approx(0.99)


def test_learner_in_an_abstracted_world_resumes_from_a_checkpoint(blocks_on, tmp_path):
    def train_table(episodes, **kwargs):
        mapping = ops.Abstraction(ops.co_domain_hiding(lambda column: column.startswith("colour")))
        world = ops.Abstracted(Problems(blocks_on, sizes=[3]), mapping)
        return QLearning(world).learn(episodes=episodes, **kwargs).q.rows

    make_checkpoint = partial(rrl.Checkpoint, tmp_path / "run.checkpoint", resume=True, every=0)
    first = train_table(5, checkpoint=make_checkpoint())
    assert (tmp_path / "run.checkpoint").is_file()
    assert train_table(12, checkpoint=make_checkpoint()) == train_table(12) != first


def test_abstracted_worlds_nest_and_discretise():
    car = rrl.load("gym:MountainCar-v0")
    discretised = ops.Abstracted(
        car, FunctionMapping(lambda state: (state[0] > -0.5, state[1] > 0))
    )
    world = ops.Abstracted(discretised, ops.Abstraction(ops.co_domain_hiding({0})))
    assert len(QLearning(world).learn(episodes=1).q.rows) == 2


def test_a_generalisation_is_refuted_and_withdrawn_without_loss():
    hypothesis = FunctionMapping(lambda kind: "obstacle" if kind in ("forest", "rock") else None)
    q = ops.Generalisation(hypothesis, step_size=1)
    q.update([Example("rock", "enter", -9), Example("sand", "enter", -2)])
    assert q.values("forest", ["enter"]) == [-9]
    assert q.counterexamples(1) == []
    q.update([Example("forest", "enter", -1)])
    assert q.counterexamples(1) == [(("rock", "enter"), ("forest", "enter"))]
    q.withdraw()
    assert [q.values(kind, ["enter"])[0] for kind in ("rock", "forest", "sand")] == [-9, -1, -2]
    q.assume(hypothesis)
    assert q.values("rock", ["enter"]) == [-5]


@settings(max_examples=30)
@given(st.integers(0, 10**6))
def test_minimising_merges_isomorphic_copies_and_preserves_values(make_random_mdp, make_mdp, seed):
    table, rng = make_random_mdp(seed).table, np.random.default_rng(seed)

    def sample_copy(next_state):
        return None if next_state is None else (next_state, int(rng.integers(2)))

    doubled = {
        (state, copy): {
            (1 - 2 * copy) * action: [
                (p, sample_copy(next_state), r) for p, next_state, r in outcomes
            ]
            for action, outcomes in choices.items()
        }
        for state, choices in table.items()
        for copy in (0, 1)
    }
    mdp = enumerate_model(make_mdp(doubled), doubled)
    minimised, exact = ops.minimise(mdp), value_iteration(mdp).values
    assert all(minimised.state((state, 0)) == minimised.state((state, 1)) for state in table)
    solution = value_iteration(minimised.mdp)
    assert solution.values[minimised.blocks] == pytest.approx(exact, abs=1e-8)
    assert policy_values(mdp, ops.Lifted(solution.policy, minimised)) == pytest.approx(
        exact, abs=1e-8
    )


def test_minimised_unstacking_has_a_state_for_each_partition_of_the_blocks():
    domain = rrl.load("blocks/unstack")
    tower = "block(a). block(b). block(c). block(d). on(a,b). on(b,c). on(c,d). on(d,floor)."
    mdp = enumerate_model(domain, [domain.state(tower)])
    assert (len(mdp.states), len(ops.minimise(mdp).mdp.states)) == (72, 4)  # excluding the goal


def test_policy_irrelevance_merges_only_where_an_action_is_optimal_throughout(make_mdp):
    def list_outcomes(location, weather):
        best = "walk" if location == "hall" or weather == "dry" else "ride"
        return {action: [(1, None, float(action == best))] for action in ("walk", "ride")}

    table = {(p, w): list_outcomes(p, w) for p in ("hall", "street") for w in ("dry", "wet")}
    solution = value_iteration(enumerate_model(make_mdp(table), table))
    mapping = ops.PolicyIrrelevance(lambda state: state[0], solution)
    assert mapping.irrelevant == {"hall": True, "street": False}
    assert len(set(map(mapping.state, table))) == 3


def test_an_axe_changes_the_object_type_of_forest():
    def list_contexts(kind):
        return [mine.GoldMineState((9, 7), mine.LAYOUTS[0]._replace(barrier=kind))]

    find_types = partial(
        ops.object_types, contexts={k: list_contexts(k) for k in (*mine.OBSTACLES, "sand")}
    )
    assert find_types(mine.GoldMine()) == [["structure", "forest", "rock"], ["sand"]]
    assert find_types(mine.GoldMine(axe=True)) == [["structure", "rock"], ["forest", "sand"]]

import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rrl
from rrl.core.exploration import Uniform
from rrl.core.interfaces import Policy, Step
from rrl.core.paths import get_resource_directory
from rrl.experiments.published import reach_door
from rrl.skills.homomorphisms import (
    AbstractPolicy,
    NoGeneralPolicyError,
    check_approximate,
    check_exact,
    check_goal_based,
    extract,
    goal_policy,
    task_types,
    violations,
)
from rrl.skills.homomorphisms.abstract_states import _cluster_distributions, _find_centre
from rrl.skills.mapping import FunctionMapping
from rrl.skills.options import OptionWorld
from rrl.skills.rules import RuleOptions


class DiamondModel:
    """From `top`, a step leads to `left` or `right`; from those, to the goal, or back to itself."""

    discount = 0.9

    def __init__(self, left, right):
        self.success_probabilities = {"left": left, "right": right}

    def actions(self, state):
        return ("go",)

    def outcomes(self, state, action):
        if state == "top":
            return [(0.5, Step("left", 0, False)), (0.5, Step("right", 0, False))]
        probability = self.success_probabilities[state]
        return [(probability, Step("end", 1, True, True)), (1 - probability, Step(state, 0, False))]


IMAGES = {"top": "far", "left": "near", "right": "near", "end": "goal"}
ABSTRACT = AbstractPolicy(
    {"far": {"go": 1}, "near": {"go": 1}},
    {"far": {"near": 1}, "near": {"goal": 0.8, "near": 0.2}},
    frozenset({"goal"}),
)


def make_policy(left=0.8, right=0.8):
    return goal_policy(DiamondModel(left, right), Uniform(), ["top"])


def list_states(results):
    return sorted(violation.state for violation in results)


def test_merged_successors_are_summed():
    for check in (check_exact, check_goal_based):
        assert check(make_policy(), FunctionMapping(IMAGES.get), ABSTRACT) == []


def test_epsilon_bounds_the_difference():
    policy, mapping = make_policy(0.8, 0.7), FunctionMapping(IMAGES.get)
    assert list_states(check_exact(policy, mapping, ABSTRACT)) == ["right"]
    assert list_states(check_approximate(policy, mapping, ABSTRACT, 0.09)) == ["right"]
    assert check_approximate(policy, mapping, ABSTRACT, 0.1) == []


def test_only_an_exact_homomorphism_must_map_every_state():
    mapping = FunctionMapping((IMAGES | {"top": None}).get)
    assert check_goal_based(make_policy(), mapping, ABSTRACT) == []
    assert list_states(check_exact(make_policy(), mapping, ABSTRACT)) == ["top"]


def test_actions_must_agree():
    mapping = FunctionMapping(IMAGES.get, lambda state, _: "stay" if state == "left" else "go")
    assert list_states(check_approximate(make_policy(), mapping, ABSTRACT, 0.5)) == ["left"]


def test_goal_based_check_requires_goal_preservation_and_reachability():
    for changed in ({"top": "goal"}, {"end": "near"}):
        mapping = FunctionMapping((IMAGES | changed).get)
        assert list_states(check_goal_based(make_policy(), mapping, ABSTRACT, 1)) == list(changed)
    absorbing = AbstractPolicy(
        ABSTRACT.actions, ABSTRACT.transitions | {"far": {"far": 1}}, ABSTRACT.goals
    )
    assert list_states(
        check_goal_based(make_policy(), FunctionMapping(IMAGES.get), absorbing, 1)
    ) == ["top"]


@given(st.integers(0, 10_000), st.sampled_from([0.0, 0.1, 0.3]))
def test_each_abstract_state_has_transitions_within_epsilon_of_its_members(seed, epsilon):
    distributions = np.random.default_rng(seed).multinomial(10, [0.7, 0.2, 0.1], 12) / 10
    clusters = _cluster_distributions(distributions, epsilon)
    for cluster in set(clusters):
        centre = _find_centre(distributions[clusters == cluster], epsilon)
        assert centre.sum() == pytest.approx(1)
        assert centre.min() > -1e-9
        assert np.abs(distributions[clusters == cluster] - centre).max() <= epsilon + 1e-9


def test_the_general_reach_policy_selects_egocentric_features_and_transfers(
    reach, make_optimal_policy
):
    policies = [
        make_optimal_policy(
            reach,
            reach_door.list_initial_states(
                reach, reach_door.load_builtin_map(name).problem(reach, door)
            ),
        )
        for name, door in reach_door.TASKS
    ]
    skill = extract(reach, policies, "reach", types=["door"])
    assert str(skill.signatures[0]) == "reach(door)"
    assert "facing_dot_at_to_position_g" in skill.text
    assert "target" not in skill.text
    assert [violations(reach, skill, policy) for policy in policies[2:4]] == [[], []]
    assert violations(reach, skill, policies[0], epsilon=0.01)
    unseen = reach_door.evaluate_on_unseen_map(skill, seed=5)
    assert unseen["reached"] > 0.95
    assert 0.95 < unseen["steps"] < 1.5
    assert unseen["room"] > 0.5


@pytest.fixture(scope="module")
def mixed_policies(errands, make_optimal_policy, tower_facts):
    """Policies of three task types, interleaved."""
    problems = [
        errands.state(tower_facts(names) + f"goal_{kind}({names[index]}).")
        for names in ("abcd", "wxyz")
        for kind, index in (("clear", 3), ("floor", 2), ("covered", 0))
    ]
    return [make_optimal_policy(errands, [problem], f"p{n}") for n, problem in enumerate(problems)]


def test_task_types_are_recovered(errands, mixed_policies):
    assert task_types(errands, mixed_policies) == [[0, 3], [1, 4], [2, 5]]


def test_extracted_skill_runs_in_another_task_and_in_plain_prolog(
    errands, mixed_policies, blocks_on, tower_facts, scratch
):
    skill = extract(errands, mixed_policies[::3], epsilon=0)
    assert violations(errands, skill, mixed_policies[0], epsilon=0) == []
    problem = scratch("tall.pl", tower_facts("abcdefghijklmnop") + "goal_on(p, a).")
    world = OptionWorld(blocks_on, [RuleOptions(blocks_on, [skill])])
    step = world.step(blocks_on.problem(problem), "achieve_clear(o)")
    assert step.duration == 14
    assert blocks_on.query(step.state, "clear(o)")

    skill.save("clear.pl")
    goal = (
        f"load_domain('{blocks_on.path}'), load_problem('tall.pl'), load_policy('clear.pl'), "
        "ask((state_map(achieve_clear(o), S), option_policy(achieve_clear(o), A))), print(S-A)"
    )
    arguments = [
        shutil.which("swipl"),
        "-g",
        goal,
        "-t",
        "halt",
        get_resource_directory("prolog") / "rrl.pl",
    ]
    result = subprocess.run(arguments, capture_output=True, text=True, timeout=60)
    assert result.stdout == "s(14,0)-move(a,floor)"


def test_extract_rejects_mixed_task_types_and_invalid_arguments(errands, mixed_policies):
    for policies in (
        mixed_policies[:2],
        mixed_policies[:3],
        [mixed_policies[0], mixed_policies[2]],
        mixed_policies,
    ):
        with pytest.raises(NoGeneralPolicyError, match="no general policy"):
            extract(errands, policies)
    with pytest.raises(rrl.RrlError, match="must be subtypes of the goal's types"):
        extract(errands, mixed_policies[::3], types=["hue"])
    with pytest.raises(rrl.RrlError, match=r"epsilon must be .* at least 0 and below 1, not 1"):
        extract(errands, mixed_policies[::3], epsilon=1)


def test_a_policy_that_reaches_no_goal_is_not_goal_based(errands, tower_facts):
    class NonTerminatingPolicy(Policy):
        def probabilities(self, state, actions):
            mask = [action.args[0] == "a" for action in actions]
            return [moves_a / sum(mask) for moves_a in mask]

    with pytest.raises(rrl.RrlError, match="reaches no goal"):
        goal_policy(
            errands, NonTerminatingPolicy(), errands.state(tower_facts("abc") + "goal_clear(c).")
        )


def test_numeric_predicates_may_have_non_ascii_names(make_optimal_policy):
    domain = rrl.Domain(
        """fluent(уровень(number)). static(норма(number)). derived(ready). wanted(ready).
        ready :- уровень(N), норма(N).
        action(fill). action(drain).
        legal(fill) :- уровень(N), N < 12.
        legal(drain) :- уровень(N), N > 0.
        effect(fill, [del(уровень(N)), add(уровень(N + 1))]) :- уровень(N).
        effect(drain, [del(уровень(N)), add(уровень(N - 1))]) :- уровень(N)."""
    )

    def make_extreme_states(norm):
        return [domain.state(f"уровень({level}). норма({norm}).") for level in (0, 12)]

    skill = extract(
        domain,
        [make_optimal_policy(domain, make_extreme_states(norm)) for norm in (4, 6, 8)],
        "level",
    )
    options = RuleOptions(domain, [skill])
    assert [options.select_action("level", state) for state in make_extreme_states(5)] == [
        "fill",
        "drain",
    ]
    assert "уровень_to_норма(" in skill.text

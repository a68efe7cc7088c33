"""Each clause of the domain format, against analytically derived values."""

import gc
import pickle
from collections import Counter

import numpy as np
import pytest

import rrl
from rrl.engine.prolog import run_query


def make_domain(rules, facts=""):
    """Return a domain with the single action `go`, and its state with `facts`."""
    head = "fluent(p). fluent(r). fluent(has(thing)). fluent(fuel(number)). action(go).\n"
    domain = rrl.Domain(head + ("" if "legal(" in rules else "legal(go).\n") + rules)
    return domain, domain.state(f"thing(a). thing(b). {facts}")


def get_probabilities(domain, state):
    return {(s.state.fluents, s.reward): p for p, s in domain.outcomes(state, "go")}


def test_deletes_remove_every_match_and_come_before_adds():
    domain, state = make_domain(
        "effect(go, [add(has(a)), del(has(_)), del(r)]).", "has(a). has(b). p."
    )
    assert domain.step(state, "go").state.fluents == ("has(a)", "p")
    assert state.fluents == ("has(a)", "has(b)", "p")


def test_numbers_are_evaluated_and_rewards_summed():
    effect = "effect(go, [del(fuel(_)), add(fuel(F - 0.5)), reward(F * 2), reward(-1)]) :- fuel(F)."
    domain, state = make_domain(effect, "fuel(2.5).")
    step = domain.step(state, "go")
    assert (step.state.fluents, step.reward) == (("fuel(2)",), 4)


def test_integral_floats_equal_integers():
    domain, state = make_domain(
        "effect(go, [del(fuel(2 / 2.0))]).\nlegal(go) :- fuel(1.0).", "fuel(1.0)."
    )
    assert state == domain.state("thing(a). thing(b). fuel(1).")
    assert domain.query(state, "fuel(1.0), fuel(1)") == [{}]
    assert domain.step(state, "go").state.fluents == ()


def test_integral_floats_are_normalised_in_actions_and_policies():
    domain = rrl.Domain("action(pay(number)). legal(pay(1)). effect(pay(N), [reward(N)]).")
    state = domain.state([])
    assert domain.step(state, "pay(1.0)").reward == 1
    assert rrl.RulePolicy("policy(pay(1.0)) :- legal(pay(1.0)).", domain).act(state) == "pay(1)"


def test_probabilistic_effects_are_independent_and_nest():
    effect = "effect(go, [chance(0.5, [add(p), chance(1/5, [reward(3)])]), chance(0.1, [add(r)])])."
    domain, state = make_domain(effect)
    expected = {
        ((), 0): 0.45,
        (("r",), 0): 0.05,
        (("p",), 0): 0.36,
        (("p",), 3): 0.09,
        (("p", "r"), 0): 0.04,
        (("p", "r"), 3): 0.01,
    }
    assert get_probabilities(domain, state) == pytest.approx(expected)


def test_equal_outcomes_are_merged():
    domain, state = make_domain(
        "effect(go, 0.25, [add(p)]). effect(go, 1/4, [add(p)]). effect(go, 0.5, [])."
    )
    assert get_probabilities(domain, state) == {(("p",), 0): 0.5, ((), 0): 0.5}


def test_sampling_many_probabilistic_effects_does_not_enumerate_outcomes():
    domain, state = make_domain(
        "effect(go, C) :- findall(chance(0.3, [reward(1)]), between(1, 100, _), C)."
    )
    rng = np.random.default_rng(0)
    rewards = [domain.step(state, "go", rng).reward for _ in range(600)]
    assert np.mean(rewards) == pytest.approx(30, abs=0.8)  # four standard errors
    assert np.var(rewards) == pytest.approx(21, abs=5)
    with pytest.raises(rrl.RrlError, match="too many to enumerate"):
        domain.outcomes(state, "go")


def test_samples_follow_the_outcome_distribution():
    domain, state = make_domain("effect(go, 0.7, [add(p)]). effect(go, 0.3, [add(r)]).")
    rng = np.random.default_rng(0)
    counts = Counter(domain.step(state, "go", rng).state.fluents for _ in range(4000))
    assert counts["p",] / 4000 == pytest.approx(0.7, abs=0.03)


def test_first_effect_is_independent_of_earlier_queries():
    domain, both = make_domain("effect(go, [del(has(X))]) :- has(X).", "has(a). has(b).")
    domain.actions(domain.state("thing(a). thing(b). has(b)."))  # has(a) is then added last
    assert domain.step(both, "go").state.fluents == ("has(b)",)


def test_legal_actions_are_deduplicated():
    domain, state = make_domain("legal(go) :- thing(_).\neffect(go, []).")
    assert domain.actions(state) == ("go",)


@pytest.mark.parametrize(
    ("rules", "reward", "terminated", "success"),
    [
        ("wanted(p).", 1, True, True),
        ("wanted(p). wanted(r).", 0, False, False),
        ("wanted(r). goal :- p. goal_reward(7).", 7, True, True),
        ("failed :- p.", 0, True, False),
        ("failed :- p. goal :- p.", 1, True, True),
        ("legal(go) :- \\+ p.", 0, True, False),
        ("horizon(1).", 0, False, False),
    ],
)
def test_termination_success_and_reward(rules, reward, terminated, success):
    domain, state = make_domain(f"effect(go, [add(p)]). {rules}")
    step = domain.step(state, "go")
    assert step[1:4] == (reward, terminated, success)
    assert bool(domain.actions(step.state)) != terminated


def test_discount_and_horizon_defaults_and_overrides():
    plain, state = make_domain("effect(go, []).")
    assert (plain.discount, plain.horizon(state), plain.has_goal) == (0.99, 90, False)
    domain, state = make_domain("effect(go, []). discount(0.5). horizon(N) :- N is 3 * 4.")
    assert (domain.discount, domain.horizon(state)) == (0.5, 12)


def test_constants_and_subtypes_add_to_a_type():
    rules = "subtype(gem, stone). subtype(stone, thing). constant(opal, gem). effect(go, [])."
    domain, state = make_domain(rules, "stone(flint).")
    assert [answer["X"] for answer in domain.query(state, "thing(X)")] == [
        "a",
        "b",
        "flint",
        "opal",
    ]


def test_aggregate_tie_is_independent_of_earlier_queries():
    domain, both = make_domain(
        "effect(go, [del(has(X))]) :- aggregate_all(max(1, Y), has(Y), max(_, X)).",
        "has(a). has(b).",
    )
    domain.state("thing(a). thing(b). has(b).")  # so that has(a) is now added last
    assert domain.step(both, "go").state.fluents == ("has(b)",)


def test_tables_are_invalidated_when_the_state_changes():
    domain, state = make_domain(":- table seen/1.\nseen(X) :- has(X).\neffect(go, [add(has(a))]).")
    assert not domain.query(state, "seen(_)")
    assert domain.query(domain.step(state, "go").state, "seen(X)") == [{"X": "a"}]


def test_module_and_dynamic_directives_are_accepted():
    source = ":- module(mine, []).\n:- dynamic p/0.\nfluent(p). action(go). legal(go)."
    domain = rrl.Domain(f"{source} effect(go, [add(p)]).")
    assert "p" in domain.step(domain.state([]), "go").state


@pytest.mark.parametrize(
    "directive",
    [
        ":- consult(plain).",
        ":- [plain, plain].",
        ":- ensure_loaded(headed).",
        ":- use_module(headed).",
        ":- use_module(library(ugraphs)).\nhelper(X) :- vertices([X-[]], [a]).",
    ],
)
def test_a_domain_that_loads_other_files_can_be_loaded_twice(scratch, directive):
    scratch("plain.pl", "helper(a).")
    scratch("headed.pl", ":- module(headed, [helper/1]).\nhelper(a).")
    for domain, state in [make_domain(f"{directive}\neffect(go, []).") for _ in range(2)]:
        assert domain.query(state, "helper(X)") == [{"X": "a"}]


def test_integral_floats_are_normalised_in_includes_and_before_declarations(scratch):
    scratch("rules.pl", "legal(go) :- fuel(1.0).\neffect(go, []).")
    domain = rrl.Domain(":- include(rules).\naction(go).\nfluent(fuel(number)).")
    assert domain.actions(domain.state("fuel(1).")) == ("go",)


def test_computed_integral_floats_are_normalised():
    domain, state = make_domain(
        """legal(pay(1)).
        legal(pay(N)) :- fuel(F), N is F / 2.0.
        action(pay(number)).
        effect(go, []).
        effect(pay(N), [add(fuel(N))]).
        wanted(fuel(N)) :- N is 2 * 0.5.""",
        "fuel(2).",
    )
    assert domain.actions(state) == ("pay(1)",)
    assert domain.step(state, "pay(1)").success


def test_collected_and_rejected_domains_and_policies_leak_no_modules(on_policy_file):
    def count_modules():
        domain = rrl.load("blocks/on")
        assert rrl.load_policy(on_policy_file, domain).run(domain.reset(4, 0)).ending == "goal"
        with pytest.raises(rrl.RrlError):
            rrl.RulePolicy("policy(_) :- shell(ls).", domain)
        with pytest.raises(rrl.RrlError):
            rrl.Domain("action(go).")
        gc.collect()
        return run_query("statistics(modules, Count)")[0]["Count"]

    counts = [count_modules() for _ in range(5)]
    assert counts[-1] <= counts[2]


def test_prefetched_outcomes_equal_individual_steps():
    prefetching, stepping = rrl.load("blocks/on"), rrl.load("blocks/on")
    for state in [prefetching.reset(4, seed) for seed in range(20)]:
        for action in prefetching.actions(state):
            assert prefetching.outcomes(state, action) == [(1, stepping.step(state, action))]


def test_extend_changes_only_the_copy_and_survives_pickling(blocks_on, tower):
    relation, action = blocks_on.signature.derived[0], blocks_on.signature.fluents[0]
    extended = blocks_on.extend(
        library=[("extra", "helper(a).")], relations=[relation], actions=[action]
    )
    restored = pickle.loads(pickle.dumps(extended))
    assert restored.signature.actions == (*blocks_on.signature.actions, action)
    assert (restored.library_relations, blocks_on.library_relations) == ((relation,), ())
    assert restored.compute_digest() == extended.compute_digest() != blocks_on.compute_digest()
    assert blocks_on.extend(actions=[action]).compute_digest() == blocks_on.compute_digest()
    assert restored.actions(state := blocks_on.problem(tower)) == blocks_on.actions(state)


def test_an_illegal_action_raises(blocks_on, tower):
    state = blocks_on.problem(tower)
    for action in ["move(c,a)", "move(a,X)", "move(a,nowhere)", "fly"]:
        with pytest.raises(rrl.IllegalActionError):
            blocks_on.step(state, action)
    assert "on(a, floor)" in blocks_on.step(state, "move(a, floor).").state


def test_domains_and_problems_are_isolated(tower):
    first, second = rrl.load("blocks/on"), rrl.load("blocks/on")
    small, large = first.problem(tower), second.reset(30, seed=0)
    assert len(first.query(small, "block(_)")) == 3
    assert len(first.query(large, "size(_, _)")) == 30
    assert not first.query(small, "size(_, _)")
    first.query(small, "assertz(on(c, a))")
    assert not first.query(small, "on(c, a)")
    module = first.session.module
    del first
    gc.collect()
    rrl.load("blocks/stack")
    assert not run_query(f"current_module({module})")
    assert len(second.query(large, "block(_)")) == 30


def test_states_are_values_that_print_as_problems(blocks_on):
    state = blocks_on.reset(size=6, seed=1)
    assert state == blocks_on.reset(size=6, seed=1) != blocks_on.reset(size=6, seed=2)
    copies = [blocks_on.state(str(state)), blocks_on.state(reversed(state.facts))]
    assert {state, pickle.loads(pickle.dumps(state)), *copies} == {state}
    assert pickle.loads(pickle.dumps(blocks_on)).actions(state) == blocks_on.actions(state)


def test_every_builtin_name_is_rejected_or_usable_as_a_fluent():
    [answer] = run_query("setof(_N, current_predicate(system:_N/1), Names)")
    usable_count = 0
    for name in [name for name in answer["Names"].args if name[0].isalpha()]:
        source = f"fluent({name}(spot)). action(go(spot)). legal(go(X)) :- spot(X), {name}(X)."
        try:
            domain = rrl.Domain(f"{source} effect(go(X), [del({name}(X))]).")
        except rrl.RrlError as error:
            assert f"{name}/1 clashes" in str(error).replace("(", "").replace(")", "")
            continue
        state = domain.state(f"spot(a). spot(b). {name}(a).")
        assert domain.actions(state) == ("go(a)",), name
        assert domain.step(state, "go(a)").terminated, name
        usable_count += 1
    assert usable_count > 50

"""Policies as Prolog files: sandboxing and execution."""

import pickle
from pathlib import Path

import pytest

import rrl
from rrl.policies.rule_policy import format_header


def test_the_version_1_sample_loads_and_acts(blocks_on, on_policy_file, tower):
    policy, state = rrl.load_policy(on_policy_file, blocks_on), blocks_on.problem(tower)
    assert policy.trained_on == {"domain": "'blocks/on'", "seed": 0}
    trajectory = pickle.loads(pickle.dumps(policy)).run(state, states=True)
    assert trajectory.actions == ["move(a,floor)", "move(b,floor)", "move(c,a)"]
    assert (trajectory.ending, trajectory.rewards) == ("goal", [0, 0, 1])
    assert trajectory.states[0] == blocks_on.step(state, "move(a,floor)").state
    last = trajectory.states[1]
    assert policy.ranked(last)[0] == "move(c,a)"
    assert sorted(policy.ranked(last)) == list(blocks_on.actions(last))
    assert policy.q_values(last)["move(c,a)"] == 1
    number, rule, bindings = policy.why(last)
    assert (number, rule.line, bindings) == (1, 14, {"Block": "c", "Place": "a"})


def test_a_learned_version_1_file_still_works(blocks_on, on_policy_file, tower):
    policy = rrl.load_policy(on_policy_file.with_name("policy_v1_learned.pl"), blocks_on)
    state = blocks_on.problem(tower)
    assert len(policy.run(state).actions) == 3
    assert 0.9 < policy.q_values(state)["move(a,floor)"] <= 1


def test_a_policy_is_saved_verbatim(on_policy_file, scratch):
    rrl.load_policy(on_policy_file).save("copy.pl")
    assert Path("copy.pl").read_bytes() == on_policy_file.read_bytes()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (":- tell(ran).", "may not contain a directive"),
        ("policy(_) :- tell(ran).", "tell/1 may not be called"),
        ("unused :- \\+ findall(_, (true, tell(ran)), _).", "tell/1 may not be called"),
        ("policy(_) :- system:tell(ran).", "may not be called"),
        ("policy(_) :- call(tell, ran).", "call/2 may not be called"),
        ("policy(_) :- G = tell(ran), G.", "may not call a variable"),
        ("policy(_) :- assertz(on(a, b)).", "assertz/1 may not be called"),
        ("policy(_) :- random_towers([], _).", "random_towers/2 may not be called"),
        ("policy(_) :- chain_of(tell(ran)).", "needs a declared relation"),
        ("user:portray(_).", "may not define"),
        ("clear(_).", "may not define clear/1"),
        ("legal(_).", "may not define legal/1"),
        ("rrl_format(policy, 99).", "upgrade rrl"),
        ("expects(action(drive(truck, city))).", "for another domain"),
        ("policy(A) :- legal(A", "Syntax error"),
    ],
)
def test_invalid_or_unsafe_policy_is_rejected(command, scratch, tower, text, cause):
    policy = scratch("p.pl", f"policy(A) :- legal(A).\n{text}")
    status, out, err = command("run", "blocks/on", policy, tower)
    assert (status, out) == (2, "")
    assert err.startswith("p.pl:2: ") and cause in err
    assert not Path("ran").exists()


def test_policy_clauses_are_isolated_from_the_domain(blocks_on, tower):
    text = "policy(A) :- legal(A), \\+ goal_met(tell(ran)).\nterm_expansion(_, []).\ngoal."
    state = blocks_on.problem(tower)
    assert rrl.RulePolicy(text, blocks_on).act(state) == "move(a,floor)"
    assert blocks_on.ending(state) == "running" and not Path("ran").exists()


def test_a_file_without_policy_1_is_rejected(command, tower):
    assert "doesn't define policy/1" in command("run", "blocks/on", tower, tower).err


def test_an_illegal_choice_is_an_error(blocks_on, tower):
    with pytest.raises(rrl.RrlError, match=r"chose move\(c,a\), which is not legal"):
        rrl.RulePolicy("policy(move(c, a)).", blocks_on).run(blocks_on.problem(tower))


def test_the_loop_guard_skips_a_revisit(blocks_on, tower):
    policy = rrl.RulePolicy("policy(move(a, b)) :- legal(move(a, b)).\npolicy(A) :- legal(A).")
    state = blocks_on.problem(tower)
    assert rrl.solve(policy, blocks_on, state).ending == "goal"
    looping = rrl.solve(policy, blocks_on, state, loop_guard=False)
    assert (looping.ending, len(looping.actions)) == ("cycle", 2)


def test_a_large_problem_is_solved_without_enumerating_its_actions(blocks_on):
    blocks = "".join(f"block(b{n}). on(b{n}, floor).\n" for n in range(2000))
    state = blocks_on.state(f"{blocks} goal_on(b1998, b1999).")  # four million legal moves
    policy = rrl.RulePolicy("policy(move(X, Y)) :- legal(move(X, Y)), goal_on(X, Y).")
    result = rrl.evaluate(policy, blocks_on, [state])
    assert (result.success_rate, result.mean_steps, result.exact_episodes) == (1, 1, 0)


def test_header_expects_no_predicate_that_only_a_comment_names(blocks_on):
    clauses = "% clear(X) is not tested\npolicy(A) :- legal(A), on(_, _). /* clear */\n"
    header = format_header("policy", blocks_on.signature, clauses, {})
    assert "predicate(on(" in header and "clear" not in header

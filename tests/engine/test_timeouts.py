"""Non-terminating rules, Ctrl-C and deadlines."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import rrl
from rrl.core.exploration import Uniform
from rrl.engine import bridge
from rrl.logic.errors import QueryTimeoutError

SOURCE = """fluent(at(location)). action(go(location)).
effect(go(X), [add(at(X))]).
problem(_, [location(a), location(b)]).
forever :- forever.
"""


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setattr(bridge._get_bridge().watchdog, "rule_timeout", 0.05)


@pytest.fixture
def sampled_timeout(monkeypatch):
    """Long enough for several samples of the call stack."""
    monkeypatch.setattr(bridge._get_bridge().watchdog, "rule_timeout", 0.4)


def list_initial_actions(body):
    domain = rrl.Domain(f"{SOURCE}legal(go(X)) :- location(X), {body}.\n", "w")
    return domain.actions(domain.reset())


@pytest.mark.parametrize(
    "body",
    [
        "forever",
        "repeat, catch(forever, _, true), fail",
        "catch(forever, _, forever)",
        "repeat, _ is 7 ** 100000, fail",
        "sleep(1000)",
    ],
)
def test_nonterminating_rule_times_out_with_its_location(short_timeout, body):
    with pytest.raises(
        QueryTimeoutError, match=r"^w\.pl:(5: legal/1|4: forever/0) did not terminate"
    ):
        list_initial_actions(body)


def test_stack_overflow_aborts_despite_catch():
    with pytest.raises(QueryTimeoutError, match="legal/1 did not terminate: it ran out of memory"):
        list_initial_actions("catch(length(_, 10000000000), _, true)")


def test_a_domain_can_catch_ordinary_errors():
    assert list_initial_actions("catch(atom_length(_, _), error(_, _), X == b)") == ("go(b)",)


def test_nonterminating_directive_times_out(short_timeout):
    with pytest.raises(
        rrl.RrlError, match=r"^w\.pl:5: .*forever/0 did not terminate.*the directive"
    ):
        rrl.Domain(f"{SOURCE}:- forever.\n", "w")


def test_nonterminating_rule_times_out_in_another_thread(short_timeout):
    with ThreadPoolExecutor(1) as pool, pytest.raises(QueryTimeoutError):
        pool.submit(list_initial_actions, "forever").result()


def test_timeout_applies_to_each_call_not_the_whole_rollout(short_timeout):
    domain = rrl.Domain(f"{SOURCE}legal(go(a)) :- sleep(0.002).\nhorizon(200).", "w")
    policy = rrl.RulePolicy("policy(A) :- legal(A).", domain)
    assert len(policy.run(domain.reset()).actions) == 200


def test_nonterminating_policy_times_out_with_its_location(short_timeout, blocks_on):
    policy = rrl.RulePolicy("\npolicy(A) :- policy(A).", blocks_on, "p.pl")
    with pytest.raises(QueryTimeoutError, match=r"^p\.pl:2: policy/1 did not terminate"):
        policy.run(blocks_on.reset(seed=0))


def test_time_limit_interrupts_a_step(blocks_on):
    policy = rrl.RulePolicy("policy(A) :- policy(A).", blocks_on)
    state = blocks_on.reset(seed=0)
    assert policy.run(state, time_limit=0.01).ending == "time"
    assert blocks_on.query(state, "sleep(0.3)") == [{}]  # the deadline was cleared


def test_ctrl_c_stops_a_query_and_leaves_the_domain_usable(blocks_on):
    state = blocks_on.reset(seed=0)
    facts = blocks_on.query(state, "on(X, Y)")
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    start_time = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        blocks_on.query(state, "once(retract(on(_, _))), repeat, catch(fail, _, true)")
    signal.signal(signal.SIGINT, previous_handler)
    assert time.process_time() - start_time < 2
    assert blocks_on.query(state, "on(X, Y)") == facts


HELPERS = """legal(go(X)) :- outer(X), location(X).
outer(X) :- spin(X), location(X).
finite :- numlist(1, 20000, List), walk(List), location(_), !.
walk([]).
walk([_|Tail]) :- walk(Tail).
spin(c) :- fail.
static(road(location, location)).
:- discontiguous spin/1.
"""


@pytest.mark.parametrize(
    "body",
    [
        "finite, spin(X)",
        "spin(X), finite",
        "repeat, finite, fail",
        "forall(between(1, inf, _), X \\== c)",
        "repeat, steps_along(road(_, _), _), fail",
    ],
)
def test_timeout_names_the_looping_helper(sampled_timeout, body):
    domain = rrl.Domain(f"{SOURCE}{HELPERS}spin(X) :- {body}.\n", "w")
    with pytest.raises(QueryTimeoutError, match=r"^w\.pl:13: spin/1 did not .*within legal/1"):
        domain.actions(domain.state("location(a). location(b). road(a, b)."))


def test_timeout_names_the_looping_clause_of_a_policy(sampled_timeout, blocks_on):
    text = "policy(A) :- legal(A), good(A).\ngood(none).\ngood(A) :- good(A).\n"
    with pytest.raises(QueryTimeoutError, match=r"^p\.pl:3: good/1 did not terminate"):
        rrl.RulePolicy(text, blocks_on, "p.pl").run(blocks_on.reset(seed=0))


def test_timeout_scales_with_the_problem(short_timeout):
    domain = rrl.Domain(f"{SOURCE}legal(go(l0)) :- sleep(0.6).\n", "w")
    small, large = (domain.state(f"location(l{i})" for i in range(n)) for n in (2, 2000))
    assert domain.actions(large) == ("go(l0)",)
    with pytest.raises(QueryTimeoutError):
        domain.actions(small)


def test_derived_relations_are_exempt_from_the_timeout_but_not_the_deadline(monkeypatch):
    source = "static(road(location, location)). legal(go(X)) :- location(X)."
    domain = rrl.Domain(SOURCE + source, "w")
    count = 500
    state = domain.state(f"location(l{i}). road(l{i}, l{(i + 1) % count})" for i in range(count))
    policy = rrl.RulePolicy("policy(go(X)) :- steps_along(road(X, _), 5000).", domain)
    assert policy.run(state, time_limit=0.01).ending == "time"
    # The scaled timeout is 0.25 s, which the search of all pairs exceeds.
    monkeypatch.setattr(bridge._get_bridge().watchdog, "rule_timeout", 0.01)
    assert policy.run(state).ending == "stuck"


def test_nested_deadline_does_not_extend_the_outer_one(blocks_on):
    state = blocks_on.reset(seed=0)
    with bridge.enforce_deadline(time.monotonic()), pytest.raises(TimeoutError):
        blocks_on.query(state, "true")
        with bridge.enforce_deadline(time.monotonic() + 1000):
            blocks_on.query(state, "repeat, fail")


@pytest.mark.parametrize("policy", [lambda: rrl.RulePolicy("policy(go(a))."), Uniform])
def test_time_limit_covers_the_computation_of_the_horizon(policy):
    domain = rrl.Domain(f"{SOURCE}legal(go(a)).\nhorizon(5) :- forever.\n", "w")
    assert rrl.solve(policy(), domain, domain.reset(), time_limit=0.01).ending == "time"

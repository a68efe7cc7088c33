"""The Python loop guard and rollout, against the Prolog implementation."""

import subprocess
from collections import Counter

import gymnasium
import numpy as np
import pytest

import rrl
from rrl.core.exploration import Uniform
from rrl.core.interfaces import Policy
from rrl.core.paths import get_resource_directory
from rrl.policies.loop_guard import get_step_limit
from rrl.worlds.gym import FactDomain

# A corridor of cells 0 to 3. A move into a wall leaves the state unchanged.
SIGNATURE = (
    "fluent(at(number)). action(west). action(east). legal(west). legal(east). horizon(40).\n"
)
DYNAMICS = """effect(west, [del(at(_)), add(at(max(0, N - 1)))]) :- at(N).
effect(east, [del(at(_)), add(at(min(3, N + 1)))]) :- at(N).
goal :- at(4).
"""
WEST_FIRST = "policy(west). policy(east)."


class RankingPolicy(Policy):
    """Ranks actions as a RulePolicy does, but is not one, so `solve` guards it in Python."""

    def __init__(self, rules):
        self.rules = rules

    def probabilities(self, state, actions):
        return self.rules.probabilities(state, actions)


@pytest.fixture(scope="module")
def corridor():
    return rrl.Domain(SIGNATURE + DYNAMICS)


@pytest.fixture
def gym_corridor():
    env = gymnasium.make("FrozenLake-v1", desc=["SFFF"], is_slippery=False)
    return FactDomain(
        SIGNATURE, env, lambda cell: [f"at({cell})"], {"west": 0, "east": 2}, deterministic=True
    )


@pytest.mark.parametrize("cell", range(4))
def test_guard_falls_back_to_the_least_visited_successor(corridor, cell):
    rules, state = rrl.RulePolicy(WEST_FIRST, corridor), corridor.state(f"at({cell}).")
    expected = rules.run(state, states=True)
    actual = rrl.solve(RankingPolicy(rules), corridor, state)
    assert (actual.ending, actual.actions) == ("horizon", expected.actions)
    visit_counts = Counter(expected.states).values()  # without the fallback, cell 0 absorbs
    assert len(visit_counts) == 4 and max(visit_counts) - min(visit_counts) <= 3


def test_guards_agree_in_the_blocks_world(blocks_on):
    rules = rrl.RulePolicy("policy(A) :- legal(A).", blocks_on)
    for seed in range(10):
        state = blocks_on.reset(4, seed)
        assert rrl.solve(RankingPolicy(rules), blocks_on, state) == rules.run(state)


@pytest.mark.parametrize("text", [WEST_FIRST, "policy(east) :- at(N), N < 2."])
@pytest.mark.parametrize("revisits", ["guard", "allow", "stop"])
def test_python_rollout_matches_prolog(corridor, gym_corridor, text, revisits):
    def run_twice(domain, state):
        program, rng = rrl.RulePolicy(text, domain).program, np.random.default_rng(0)
        return [
            program.rollout(
                state, rng, horizon=15, revisits=revisits, record_states=True, keep_visits=keep
            )
            for keep in (False, True)
        ]

    expected = run_twice(corridor, corridor.state("at(0)."))
    assert run_twice(gym_corridor, gym_corridor.reset(seed=0)) == expected


def test_python_rollout_takes_forced_actions_and_obeys_the_time_limit(gym_corridor):
    program = rrl.RulePolicy(WEST_FIRST, gym_corridor).program
    state, rng = gym_corridor.reset(seed=0), np.random.default_rng(0)
    forced = [rrl.term("east")] * 2
    assert program.rollout(state, rng, horizon=0, forced_actions=forced).actions == forced
    assert program.rollout(state, rng, horizon=40, time_limit=1e-9).ending == "time"


@pytest.mark.parametrize("revisits", ["guard", "allow", "stop"])
def test_forced_actions_are_neither_guarded_nor_counted(corridor, gym_corridor, revisits):
    forced = [rrl.term(name) for name in ("west", "east", "west")]
    expected, actual = (
        rrl.RulePolicy(WEST_FIRST, domain).program.rollout(
            state, np.random.default_rng(0), horizon=4, revisits=revisits, forced_actions=forced
        )
        for domain, state in [
            (corridor, corridor.state("at(0).")),
            (gym_corridor, gym_corridor.reset(seed=0)),
        ]
    )
    assert (actual.ending, actual.actions) == (expected.ending, expected.actions)
    assert actual.actions[:3] == forced


def make_line(east="[add(at(N + 1))]", west="[add(at(max(0, N - 1)))]", extra=""):
    """Return a line from 0 to the goal at 300, and its initial state. The default horizon is 50."""
    domain = rrl.Domain(
        f"""fluent(at(number)). action(west). action(east). legal(west). legal(east).
        effect(east, [del(at(N))|Changes]) :- at(N), Changes = {east}.
        effect(west, [del(at(N))|Changes]) :- at(N), Changes = {west}.
        goal :- at(300). {extra}"""
    )
    return domain, domain.state("at(0).")


def solve_both(text, domain, state, **options):
    """Return the trajectories of the Prolog and the Python implementation."""
    rules = rrl.RulePolicy(text, domain)
    return [rrl.solve(p, domain, state, **options) for p in (rules, RankingPolicy(rules))]


SLIPPERY = "[one_of([0.8-[add(at(N + 1))], 0.2-[add(at(N))]])]"
OSCILLATING = "policy(east) :- at(N), N < 7. policy(west)."


@pytest.mark.parametrize("loop_guard", [True, False])
def test_default_horizon_does_not_end_a_long_plan(loop_guard):
    for run in solve_both("policy(east).", *make_line(), loop_guard=loop_guard):
        assert (run.ending, len(run.actions)) == ("goal", 300)
    for run in solve_both("policy(east).", *make_line(SLIPPERY), loop_guard=loop_guard):
        assert run.ending == "goal" and len(run.actions) > 300


def test_explicit_and_declared_horizons_end_a_run():
    for horizon in (0, 120):
        for run in solve_both("policy(east).", *make_line(), horizon=horizon):
            assert (run.ending, len(run.actions)) == ("horizon", horizon)
    for run in solve_both("policy(east).", *make_line(extra="horizon(70).")):
        assert (run.ending, len(run.actions)) == ("horizon", 70)
    with pytest.raises(rrl.RrlError, match="horizon must be a non-negative integer, not -1"):
        solve_both("policy(east).", *make_line(), horizon=-1)


def test_unguarded_policy_ends_at_its_first_revisit():
    for run in solve_both(OSCILLATING, *make_line(), loop_guard=False):
        assert (run.ending, run.actions) == ("cycle", ["east"] * 7 + ["west"])


def test_guarded_policy_ends_after_too_many_interventions():
    prolog, python = solve_both(WEST_FIRST, *make_line())
    assert prolog == python and (prolog.ending, prolog.actions) == ("cycle", ["east"] * 51)


def test_cycle_under_chance_is_detected():
    for run in solve_both(OSCILLATING, *make_line(SLIPPERY)):
        assert (run.ending, len(run.actions)) == ("cycle", 50)


def test_waiting_for_a_rare_outcome_is_not_a_cycle():
    line = make_line("[one_of([0.0005-[add(at(N + 150))], 0.9995-[add(at(N))]])]")
    for run in solve_both("policy(east).", *line):
        assert run.ending == "goal" and len(run.actions) > 200


def test_randomised_policy_cycles_only_if_it_has_no_exit():
    domain, state = make_line("[add(at(min(3, N + 1)))]")
    assert rrl.solve(Uniform(), domain, state, loop_guard=False).ending == "cycle"
    domain, state = make_line("[add(at(N + 15))]", "[add(at(max(0, N - 15)))]")
    run = rrl.solve(Uniform(), domain, state, loop_guard=False)
    assert run.ending == "goal" and len(run.actions) > 50


def test_policy_with_a_memory_may_revisit_states():
    class ScriptedPolicy(Uniform):
        def begin(self, state):
            self.plan = iter(["west"] * 200 + ["east"] * 300)

        def choose(self, state, actions, rng):
            return next(self.plan)

    run = rrl.solve(ScriptedPolicy(), *make_line(), loop_guard=False)
    assert (run.ending, len(run.actions)) == ("goal", 500)


def test_unbounded_counter_ends_at_the_step_cap():
    domain, state = make_line("[add(at(N + 7))]")
    assert get_step_limit(domain, state, None) == (1_000_000, 50)
    for run in solve_both("policy(east).", domain, state, max_steps=400):
        assert (run.ending, len(run.actions)) == ("horizon", 400)


def test_zero_time_limit_is_a_limit():
    assert rrl.solve(Uniform(), *make_line(), time_limit=0).ending == "time"


def test_dead_end_of_a_fact_domain_is_a_failure():
    env = gymnasium.make("FrozenLake-v1", desc=["SFFG"], is_slippery=False)
    source = "fluent(at(number)). action(east). legal(east) :- at(0)."
    domain = FactDomain(source, env, lambda cell: [f"at({cell})"], {"east": 2}, deterministic=True)
    runs = solve_both("policy(A) :- legal(A).", domain, domain.reset(seed=0))
    assert [run.ending for run in runs] == ["failed", "failed"]


def test_plain_swipl_runs_past_the_default_horizon(scratch):
    scratch("line.pl", make_line()[0].source)
    scratch("start.pl", "at(0).")
    scratch("east.pl", "policy(east).")
    scratch("west.pl", WEST_FIRST)
    goal = (
        "load_domain('line.pl'), load_problem('start.pl'), load_policy('west.pl'), \\+ solve(_), "
        "load_problem('start.pl'), load_policy('east.pl'), solve(Plan), length(Plan, N), print(N)"
    )
    args = ["swipl", "-q", "-g", goal, "-t", "halt", get_resource_directory("prolog") / "rrl.pl"]
    assert subprocess.run(args, capture_output=True, stdin=subprocess.DEVNULL).stdout == b"300"

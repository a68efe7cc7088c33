"""The built-in domains, against analytically derived values."""

import pytest

import rrl
from rrl.agents.planning import enumerate_model, horizon_values

TOWER = "block(a). block(b). block(c). on(a, b). on(b, c). on(c, floor)."
BLOCKS_TASKS = ["stack", "unstack", "on", "arrange", "slippery"]


def compute_optimal_return(name, facts):
    domain = rrl.load(name)
    return horizon_values(enumerate_model(domain, [domain.state(facts)]), 500)[0]


@pytest.mark.parametrize(
    "name", [*(f"blocks/{task}" for task in BLOCKS_TASKS), "logistics", "network"]
)
def test_builtin_domain_passes_check(name):
    report = rrl.check(name, sizes=[2, 3])
    assert report.ok and not report.warnings and report.steps


def test_blocks_background(blocks_on):
    state = blocks_on.state(f"{TOWER} block(d). on(d, floor). goal_on(c, a).")
    assert blocks_on.actions(state) == ("move(a,d)", "move(a,floor)", "move(d,a)")
    above = {(answer["X"], answer["Y"]) for answer in blocks_on.query(state, "above(X, Y)")}
    assert above == {("a", "b"), ("a", "c"), ("b", "c")}
    assert blocks_on.query(state, "height(a, H)") == [{"H": 3}]
    assert blocks_on.draw(state) == "floor | c | b | a\nfloor | d\n"


def test_four_blocks_have_73_states(blocks_on):
    state = blocks_on.state(f"{TOWER} block(d). on(d, floor). goal_on(a, a).")
    assert len(enumerate_model(blocks_on, [state]).states) == 73


@pytest.mark.parametrize(
    ("name", "facts", "steps"),
    [
        ("unstack", TOWER, 2),
        ("stack", f"{TOWER} block(d). block(e). on(d, e). on(e, floor).", 2),
        ("on", f"{TOWER} goal_on(c, a).", 3),
        ("arrange", f"{TOWER} goal_on(a, c). goal_on(c, b). goal_on(b, floor).", 4),
    ],
)
def test_blocks_optimum(name, facts, steps):
    assert compute_optimal_return(f"blocks/{name}", facts) == pytest.approx(0.99 ** (steps - 1))


def test_slippery_blocks_retry_until_the_block_stays():
    facts = "block(a). block(b). on(a, floor). on(b, floor). goal_on(a, b)."
    assert compute_optimal_return("blocks/slippery", facts) == pytest.approx(0.8 / (1 - 0.2 * 0.99))


def test_logistics_loads_drives_and_unloads():
    facts = "city(x). city(y). truck(t). box(b). truck_at(t, x). box_at(b, x). destination(b, y)."
    drive = 0.9 * 0.99 / (1 - 0.1 * 0.99)
    assert compute_optimal_return("logistics", facts) == pytest.approx(0.99 * drive)


def test_machine_failures_are_independent_and_depend_on_neighbours():
    domain = rrl.load("network")
    machines = "machine(a). machine(b). machine(c). machine(d)."
    state = domain.state(f"{machines} up(a). up(b). link(a, c).")
    actual = {step.state.fluents: p for p, step in domain.outcomes(state, "wait")}
    a, b = 0.3, 0.1  # (0.4 + 0.8 for each failed neighbour) / 4 machines
    expected = [(1 - a) * (1 - b), (1 - a) * b, a * (1 - b), a * b]
    cases = [("up(a)", "up(b)"), ("up(a)",), ("up(b)",), ()]
    assert actual == pytest.approx(dict(zip(cases, expected, strict=True)))
    assert {step.reward for _, step in domain.outcomes(state, "reboot(c)")} == {1.5}

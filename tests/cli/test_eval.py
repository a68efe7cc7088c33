import json
from pathlib import Path

import pytest

DOMAIN = """(define (domain roads) (:requirements :action-costs)
  (:predicates (at ?x) (road ?x ?y)) (:functions (total-cost) (toll ?x ?y))
  (:action drive :parameters (?x ?y) :precondition (and (at ?x) (road ?x ?y))
    :effect (and (not (at ?x)) (at ?y) (increase (total-cost) (toll ?x ?y)))))"""
PROBLEM = """(define (problem trip) (:domain roads) (:objects a b c pit-1)
  (:init (at a) (road a b) (road b c) (road a c) (road a pit-1) (road b a) (= (toll b a) 1)
    (= (toll a b) 3) (= (toll b c) 4) (= (toll a c) 70) (= (toll a pit-1) 1))
  (:goal (at c)) (:metric minimize (total-cost)))"""


@pytest.fixture
def run_route(command, scratch):
    """Return a function that runs a command with the policy that drives to `places` if it can."""

    def run_command(name, places, *options):
        rule = f"policy(drive(X, Y)) :- member(Y, [{places}]), legal(drive(X, Y))."
        files = scratch("d.pddl", DOMAIN), scratch("p.pl", rule), scratch("trip.pddl", PROBLEM)
        return command(name, *files, *options)

    return run_command


@pytest.mark.parametrize(("places", "cost"), [("c", 70), ("b, c", 7)])
def test_run_and_eval_report_the_cost(run_route, places, cost):
    assert f"at a cost of {cost}\n" in run_route("run", places).err
    result = json.loads(run_route("eval", places, "--json").out)
    assert (result["mean_cost"], result["cost_ratio"]) == (cost, pytest.approx(cost / 7))
    assert "cost" in run_route("eval", places).out.split()


@pytest.mark.parametrize(
    ("places", "options", "outcome"),
    [
        ("c", [], "goal"),
        ("'pit-1'", [], "failed"),
        ("a, b", ["--no-loop-guard"], "cycle"),
        ("b", [], "stuck"),
        ("b, c", ["--horizon", 1], "horizon"),
    ],
)
def test_outcomes_are_counted(run_route, places, options, outcome):
    outcomes = json.loads(run_route("eval", places, "--json", *options).out)["outcomes"]
    names = "goal", "failed", "cycle", "stuck", "horizon", "timeout"
    assert outcomes == {name: int(name == outcome) for name in names}


def test_the_table_has_no_figure_that_early_failure_improves(run_route):
    header = run_route("eval", "'pit-1'").out.splitlines()[0].split()
    assert header == ["episodes", "solved", "failed", "optimality"]


def test_saved_failures_load_and_replace_no_file(run_route, command, scratch):
    scratch("failures/trip-1.pl", "notes")
    for _ in range(2):
        assert run_route("eval", "b", "--save-failures", "failures", "--episodes", 3).status == 1
    assert sorted(path.name for path in Path("failures").iterdir()) == ["trip-1.pl", "trip-2.pl"]
    assert Path("failures/trip-1.pl").read_text() == "notes"
    assert run_route("run", "c", "failures/trip-2.pl").err.count("at a cost of 70") == 2


def test_each_generated_failure_is_saved(command, scratch):
    policy = scratch("p.pl", "policy(move(X, floor)) :- legal(move(X, floor)).")
    options = "--sizes", 6, "--episodes", 4, "--save-failures", "out", "--max-states", 0, "--json"
    result = json.loads(command("eval", "blocks/on", policy, *options).out)
    assert len(result["failure_files"]) == result["unsolved"] == 4
    assert "Solved 0 of 4" in command("run", "blocks/on", policy, *result["failure_files"]).err

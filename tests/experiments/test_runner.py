import csv
import json
import math
import sys
import types
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import rrl
from rrl.cli.output import report_log_messages
from rrl.experiments import registry
from rrl.experiments.plots import Chart
from rrl.experiments.report import Report, at_least, at_most
from rrl.experiments.runner import Runner
from rrl.experiments.statistics import Curve, interval, ratio
from rrl.skills.rules import Skill

SAMPLE = Path(__file__).parents[1] / "samples" / "report_v1.json"


def test_results_depend_on_the_seed_and_not_on_the_processes():
    def sample_uniform(seed):
        return np.random.default_rng(seed).random()

    assert Runner(3, jobs=1).repeat(sample_uniform, 4) == Runner(3, jobs=2).repeat(
        sample_uniform, 4
    )
    assert Runner(3, runs=2).generate_seeds(30) == Runner(3).generate_seeds(30)[:2]
    assert not set(Runner(3).generate_seeds(30)) & set(Runner(4).generate_seeds(30))


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("seed", -1, "an integer of at least 0"),
        ("jobs", 0, "-1 or an integer of at least 1"),
        ("runs", 0, "an integer of at least 1 or null"),
    ],
)
def test_runner_rejects_an_invalid_argument(key, value, expected):
    with pytest.raises(rrl.RrlError, match=f"^{key} must be {expected}, not {value}$"):
        Runner(**{key: value})


def test_progress_is_plain_lines_when_piped(capsys):
    with report_log_messages():
        Runner(jobs=1).map(abs, range(10), "toy")
    assert capsys.readouterr() == ("", "".join(f"toy: {n} of 10\n" for n in (2, 4, 6, 8, 10)))


def test_progress_is_a_bar_on_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with report_log_messages():
        Runner(jobs=1).map(abs, range(10), "toy")
    out, err = capsys.readouterr()
    assert "━" in err and "toy: 10 of 10" in err and out == ""


def test_interval_matches_students_t_table():
    assert interval([1, 2, 3]) == pytest.approx(
        (2, 2 - 4.303 / 3**0.5, 2 + 4.303 / 3**0.5), abs=1e-3
    )
    assert math.isnan(interval([1]).low)
    assert [str(interval(runs)) for runs in ([1], [1, 1])] == ["1", "1"]


@pytest.mark.filterwarnings("error")
def test_ratio_of_degenerate_samples():
    assert ratio([6, 6], [2, 2]) == ratio([6], [2]) == (3, 3, 3)
    assert ratio([6], [1, 3]) == (3, 2, 6)


def test_ratio_interval_is_seeded_and_matches_the_normal_approximation():
    numerators, denominators = [9, 11] * 50, [4.5, 5.5] * 200
    margin = 1.96 * 2 * math.hypot(0.1 / 100**0.5, 0.1 / 400**0.5)
    estimate = ratio(numerators, denominators)
    assert estimate == pytest.approx((2, 2 - margin, 2 + margin), abs=0.004)
    assert estimate == ratio(numerators, denominators)


def test_curve_statistics():
    curve = Curve([10, 20, 30], [[0, 1, 2], [2, 2, 0], [0, 0, 1]])
    assert curve.time_to(1.5).tolist() == [25, 10, math.inf]
    assert curve.time_spent(1.5).tolist() == [25, 10, 30]
    assert curve.smooth(2).runs[0].tolist() == [0, 0.5, 1.5]
    assert curve.final(2).tolist() == [1.5, 1, 0.5]


@pytest.fixture
def toy_experiment(monkeypatch):
    def run(runner):
        curve = Curve([1, 2], runner.repeat(lambda seed: [0, 4], 2))
        claims = [at_least("high", curve.final().mean(), 5), at_most("soon", math.inf, 9)]
        chart = Chart("Toy", "steps", "score", {"mine": curve})
        return Report(claims, [{"final": interval(curve.final())}], {"toy": chart})

    module = types.SimpleNamespace(run=run)
    monkeypatch.setitem(sys.modules, "rrl.experiments.published.toy", module)
    monkeypatch.setitem(registry.EXPERIMENTS, "toy", "A toy")


def test_reproduce_reports_unmet_claims_and_writes_all_files(command, toy_experiment):
    status, out, _ = command("reproduce", "toy", "--json", "--jobs", 1, "--out", "here")
    assert status == 0
    assert json.loads(out)["claims"] == json.loads(SAMPLE.read_text())["claims"]
    assert json.loads(Path("here/report.json").read_text()) == json.loads(SAMPLE.read_text())
    rows = list(csv.reader(Path("here/toy.csv").read_text().splitlines()))
    assert rows[:3] == [
        ["method", "run", "steps", "score"],
        ["mine", "0", "1", "0.0"],
        ["mine", "0", "2", "4.0"],
    ]
    assert Path("here/toy.png").stat().st_size > 1000


def test_each_experiment_has_a_module():
    for name in registry.EXPERIMENTS:
        assert find_spec(f"rrl.experiments.published.{name.replace('-', '_')}")


def test_reproduce_runs_a_published_experiment(command):
    status, out, err = command("reproduce", "task-types", "--runs", 1, "--jobs", 1, "--json")
    assert status == 0 and "mixes: 1 of 1" in err
    output_directory = Path("results/task-types")
    report = json.loads((output_directory / "report.json").read_text())
    assert json.loads(out) == {"name": "task-types", "seed": 0, **report}
    assert [(claim["measured"], claim["met"]) for claim in report["claims"]] == [(1, True)]
    assert [list(row.values()) for row in report["table"]] == [[1, 3, "yes", 1]]
    skill_names = [Skill.load(path).name for path in sorted(output_directory.glob("*.pl"))]
    assert skill_names == ["achieve_clear", "achieve_covered", "achieve_on_floor"]


def test_reproduce_lists_experiments_and_rejects_bad_arguments(command, scratch):
    assert "task-types" in command("reproduce").out
    status, _, err = command("reproduce", "claening")
    assert (status, "did you mean cleaning" in err) == (2, True)
    assert (
        "not a writable directory"
        in command("reproduce", "cleaning", "--out", scratch("f", "")).err
    )

import base64
import csv
import json
import os
import re
import shutil
import socket
from pathlib import Path

import pytest

import rrl
from benchmarks.sweeps import have_same_results, start_dask_cluster
from rrl.experiments.pools import WorkerFailure, run_in_pool
from rrl.experiments.sweeps.planning import plan_runs
from rrl.experiments.sweeps.results import Results
from rrl.experiments.sweeps.runs import execute_run
from rrl.experiments.sweeps.sweeping import read_record

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "tests" / "samples"
SWEEP = """
domains = [
  { domain = "custom/walk.pl", name = "=walk <b>$x_$", problems = "custom/p?.pl", test_sizes = 4 },
  { domain = "custom/broken.pl", sizes = 3 },
]
learners = ["q"]
seeds = 2
episodes = 250

[settings.q]
epsilon = [0.1, 0.5]
"""


def read_csv(path):
    with open(path, encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def sweep_results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sweep")
    (directory / "custom").mkdir()
    shutil.copy(SAMPLES / "corridor.pl", directory)
    files = {
        "sweep.toml": SWEEP,
        "custom/walk.pl": ":- include(part).\n",
        "custom/part.pl": ":- include('../corridor').\n",
        "custom/broken.pl": ":- include(part).\nfailed :- at(2), X is foo + 1, X > 0.\n",
        "custom/p1.pl": "cell(1). cell(2). cell(3). at(1). exit(3). next(1, 2). next(2, 3).\n",
    }
    for name, text in files.items():
        (directory / name).write_text(text)
    return rrl.sweep(directory / "sweep.toml", directory / "out", jobs=2)


@pytest.fixture
def sweep_copy(sweep_results, scratch):
    shutil.copytree(sweep_results.output_directory.parent, ".", dirs_exist_ok=True)


def test_failed_run_is_recorded_and_others_continue(sweep_results):
    runs = read_csv(sweep_results.output_directory / "runs.csv")
    assert [(row["set_epsilon"], row["seed"]) for row in runs[:4]] == [
        (epsilon, seed) for epsilon in ("0.1", "0.5") for seed in "01"
    ]
    assert [row["error"] for row in runs[:4]] == [""] * 4
    assert all(re.match(r"custom/broken\.pl:2: ", row["error"]) for row in runs[4:])
    assert len(runs) == 8 and {row["rrl"] for row in runs} == {rrl.__version__}


def test_run_matches_direct_training(sweep_results):
    directory, record = sweep_results.output_directory.parent, sweep_results.records[3]
    learner = rrl.make_learner("q", rrl.load(directory / "custom/walk.pl"), 1, epsilon=0.5)
    learner.report_every = 12
    learner.learn([directory / "custom/p1.pl"], episodes=250).save(directory / "direct")
    assert (sweep_results.output_directory / record["policy"]).read_bytes() == (
        directory / "direct"
    ).read_bytes()
    curve = [
        row
        for row in read_csv(sweep_results.output_directory / "curves.csv")
        if row["run"] == record["run"]
    ]
    assert [int(row["steps"]) for row in curve] == [point.steps for point in learner.history]


def test_report_is_self_contained_and_escapes_user_text(sweep_results):
    assert read_csv(sweep_results.output_directory / "runs.csv")[0]["domain"] == "'=walk <b>$x_$"
    page = (sweep_results.output_directory / "report.html").read_text()
    assert "=walk &lt;b&gt;" in page and "<b>" not in page and "<script" not in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(sources) == 1 and sources[0].startswith("data:image/svg+xml")
    assert b"q epsilon=0.5 (2 runs)" in base64.b64decode(sources[0].partition(",")[2])
    assert "best tried action go(2)" in page and "Failed runs" in page


def test_resume_repeats_only_missing_damaged_and_failed_runs(sweep_results, sweep_copy, command):
    first, second = (Path("out/runs", f"{run['run']}.json") for run in sweep_results.records[:2])
    first.unlink()
    second.write_text(second.read_text().replace('"steps": ', '"steps": 1'))
    outcome = command("sweep", "sweep.toml", "--out", "out", "--jobs", 1, "--json")
    assert outcome.status == 1 and json.loads(outcome.out)["skipped"] == 2
    assert have_same_results(Path("out"), sweep_results.output_directory)


def test_editing_an_included_file_changes_run_names(sweep_results, sweep_copy):
    before = {record["run"] for record in sweep_results.records}
    assert {run.name for run in plan_runs("sweep.toml")} == before
    with open("corridor.pl", "a") as file:
        file.write("discount(0.5).\n")
    assert not {run.name for run in plan_runs("sweep.toml")} & before


def test_dask_gives_equal_results_without_shared_files(sweep_results, sweep_copy):
    def delete_inputs(_):
        shutil.rmtree("custom", ignore_errors=True)

    with start_dask_cluster(2) as (address, _):
        rrl.sweep(
            "sweep.toml", "dask", scheduler=address, callback=delete_inputs, tensorboard="logs"
        )
    assert have_same_results(Path("dask"), sweep_results.output_directory)
    logs = list(Path("logs", sweep_results.records[0]["run"]).iterdir())
    assert b"train/mean_return" in logs[0].read_bytes()


def test_run_embeds_its_pddl_and_skill_files(scratch):
    shutil.copytree(ROOT / "examples" / "library", "library")
    scratch("skills/one.pl", (SAMPLES / "option_v1.pl").read_text())
    pddl = '{domain = "library/domain.pddl", problems = "library/small-1.pddl"}'
    with_skills = '{domain = "blocks/on", sizes = 3, skills = "skills"}'
    scratch("s.toml", f'domains = [{pddl}, {with_skills}]\nlearners = "q"\nepisodes = 30\n')
    runs = plan_runs("s.toml")
    shutil.rmtree("library"), shutil.rmtree("skills")
    assert [execute_run(run)[0]["error"] for run in runs] == [None, None]


def test_an_unreachable_scheduler_is_reported(sweep_copy, command):
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{bound_socket.getsockname()[1]}"
        outcome = command("sweep", "sweep.toml", "--scheduler", address)
    assert outcome.status == 2 and f"can't reach a Dask scheduler at {address}" in outcome.err


def test_worker_crash_fails_only_its_item():
    def work(number):
        return os._exit(1) if number == 1 else -number

    results = dict(run_in_pool(work, [0, 1, 2], jobs=1))
    assert isinstance(results.pop(1), WorkerFailure) and results == {0: 0, 2: -2}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("seed = 3", "unknown key seed; did you mean seeds?"),
        ('learners = ["relationl"]', "unknown learner relationl; did you mean relational?"),
        ("settings.relational.explore = 1", "did you mean exploration?"),
        ("settings.tg.epsilon = 1", "tg has settings, but is not among the learners"),
        ("seeds = [-1]", "list of integers of at least 0, not [-1]"),
        ("seeds = 100001", "seeds must be a count from 1 to 100,000"),
        ("episodes = true", "episodes must be an integer of at least 1, not True"),
        ("time_limit = inf", "time_limit must be a finite number above 0, not inf"),
        ("learners = []", "learners must be a string or a non-empty list of strings, not []"),
        ("settings = 3", "settings must be a table for each learner, not 3"),
        (
            "settings.relational.episodes = [5, 0]",
            "episodes must be an integer of at least 1, not 0",
        ),
        ("settings.relational.exploration = nan", "exploration must be a finite number"),
        (
            "settings.relational.exploration = ['epsilon', 7]",
            "exploration must be epsilon or boltzmann",
        ),
        ("sizes = '5-3'", "sizes must be sizes from 1 to"),
        ("problems = ['none/*.pl']", "no file matches none/*.pl"),
        ("version = 2", "version must be 1, not 2"),
        ("seeds = = 2", "not valid TOML"),
    ],
)
def test_invalid_sweep_file_is_rejected_before_any_run(line, message, scratch, command):
    outcome = command("sweep", scratch("s.toml", f'\ufeffdomains = ["blocks/on"]\r\n{line}\r\n'))
    assert outcome.status == 2 and outcome.err.startswith("s.toml:2: ") and message in outcome.err
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seeds = 2", "s.toml: domains is missing"),
        ("[[domains]]\nsizes = 3", "s.toml:2: domain is missing"),
        ('[[domains]]\ndomain = "blocks/on"\nsize = 3', "s.toml:3: .*did you mean sizes"),
    ],
)
def test_invalid_domains_are_rejected(text, message, scratch):
    with pytest.raises(rrl.RrlError, match=message):
        plan_runs(scratch("s.toml", text))


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("episodes = 2", "episodes = 0", 6),
        ("episodes = 3", "episodes = 0", 10),
        ("episodes = 5", "episodes = [5, 0]", 16),
        ("epsilon = 0.2", "epsilon = 2", 15),
        ("epsilon = 0.1", "epsilon = 'high'", 12),
        ('name = "b"', 'name = "a"', 9),
        ('"blocks/stack"', '"a"', 8),
        ("episodes = 3", 'problems = "q"', 10),
        ("episodes = 5", 'skills = "a"', 16),
        ('domain = "blocks/stack"', "", 9),
    ],
)
def test_an_error_is_located_in_its_table(old, new, line, scratch):
    text = """learners = ["q", "sarsa"]  # epsilon, episodes
        episodes = 1
        [[domains]]
        domain = "blocks/on"
        name = "a"
        episodes = 2
        [[domains]]
        domain = "blocks/stack"
        name = "b"
        episodes = 3
        [settings.q]
        epsilon = 0.1
        episodes = 4
        [settings.sarsa]
        epsilon = 0.2
        episodes = 5
    """
    with pytest.raises(rrl.RrlError, match=rf"^s\.toml:{line}: "):
        plan_runs(scratch("s.toml", text.replace(old, new)))


def test_a_sweep_keeps_the_files_that_it_did_not_write(sweep_results, sweep_copy):
    record = sweep_results.records[0]
    names = "runs.csv", "report.html", record["policy"], f"runs/{record['run']}.json"
    for name in names:
        Path("out", name).write_text(f"my {name}")
    rrl.sweep("sweep.toml", "out", jobs=1)
    backups = {path.read_text() for path in Path("out").rglob("*.bak")}
    assert backups == {f"my {name}" for name in names}
    next(Path("out/policies").glob("*.bak")).unlink()
    assert have_same_results(Path("out"), sweep_results.output_directory)


def test_a_legend_counts_a_single_run_in_the_singular(sweep_results):
    results = Results("s", Path("out"), sweep_results.records[:1], 0)
    (axes,) = results.build_charts(results.records[0]["domain"])[0].draw().axes
    assert axes.get_legend_handles_labels()[1] == ["q epsilon=0.1 (1 run)"]


def test_run_names_are_stable(scratch):
    """A changed name would make existing output directories repeat their runs."""
    text = 'domains = "blocks/stack"\nlearners = "q"\nsizes = "3-4"\ntest_sizes = [4, 8]\n'
    text += "test_episodes = 5\nepisodes = 200\nsettings.q.epsilon = 0.3\n"
    (run,) = plan_runs(scratch("s.toml", text))
    assert run.name == "blocks-stack_q_0_0f7a292140d7"
    (run,) = plan_runs(scratch("s.toml", f"{text}time_limit = 5\n"))
    assert json.dumps(run.settings) == '{"episodes": 200, "time_limit": 5.0, "epsilon": 0.3}'


def test_forwarded_hyperparameters_are_valid_settings(scratch):
    text = 'domains = "blocks/on"\nlearners = "tg"\n[settings.tg]\nmax_leaves = [4, 8]\n'
    variants = [run.variant for run in plan_runs(scratch("s.toml", text))]
    assert variants == ["tg max_leaves=4", "tg max_leaves=8"]
    with pytest.raises(rrl.RrlError, match=r"s\.toml:4: .*did you mean max_leaves"):
        plan_runs(scratch("s.toml", text.replace("max_leaves", "max_leafs")))


def test_domain_problems_override_default_sizes(scratch):
    shutil.copytree(ROOT / "examples" / "library", "library")
    pddl = '{domain = "library/domain.pddl", problems = "library/small-1.pddl"}'
    runs = plan_runs(scratch("s.toml", f'domains = ["blocks/on", {pddl}]\nsizes = 3\n'))
    assert [run.task.sizes for run in runs] == [[3], None]


def test_report_separates_tests_and_clips_intervals(sweep_results, scratch):
    def make_record(seed, steps):
        test = {"test_solved": 1.0, "test_return": 1.0, "test_steps": steps}
        tests = [test | {"test": name} for name in ("all", "size 3", "size 9")]
        return sweep_results.records[0] | {"domain": "d", "seed": seed, "tests": tests}

    results = Results("s", Path("out"), [make_record(0, 2), make_record(1, 20)], 0)
    assert results.comparison()[0]["steps"][:2] == (11, 0)
    assert [row["test"] for row in results.by_test("d")] == ["size 3", "size 9"]
    assert "Each test" in results._repr_html_()


def test_version_1_record_loads():
    assert read_record(SAMPLES / "run_v1.json")["learner"] == "q"

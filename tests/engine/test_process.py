"""SWI-Prolog embedded in a Python process."""

import multiprocessing
import os
import shutil
import subprocess
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import rrl
from rrl.core.paths import get_resource_directory


def sample_states(domain, seed):
    rng, state, states = np.random.default_rng(seed), domain.reset(6, seed), []
    for _ in range(60):
        if actions := domain.actions(state):
            state = domain.step(state, actions[rng.integers(len(actions))], rng).state
            states.append(state)
    return states


def test_threads_share_a_domain():
    reference, shared = rrl.load("logistics"), rrl.load("logistics")
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(sample_states, [shared] * 8, range(8)))
    assert results == [sample_states(reference, seed) for seed in range(8)]


def test_a_domain_pickled_to_a_spawned_process_generates_the_same_problem():
    domain = rrl.load("logistics")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(domain.reset, 7, 3).result() == domain.reset(7, 3)


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="needs Linux's /proc")
def test_requests_leak_no_memory(python):
    script = """from rrl.engine.bridge import send_request
for _ in range(2):  # the first round warms up the allocators
    for _ in range(15_000):
        send_request("run('true')")
    print(open("/proc/self/statm").read().split()[1])"""
    before, after = map(int, python("-c", script).out.split())
    assert after < before * 1.03


def test_a_query_with_a_limit_is_closed(blocks_on):
    state = blocks_on.reset(seed=0)
    for _ in range(3):
        assert blocks_on.query(state, "between(1, inf, N)", limit=2) == [{"N": 1}, {"N": 2}]


def test_text_after_a_full_stop_is_not_dropped(blocks_on):
    with pytest.raises(rrl.RrlError, match="one query at a time"):
        blocks_on.query(blocks_on.reset(seed=0), "true. fail.")


def test_special_paths_unicode_and_output_under_the_c_locale(scratch, python):
    directory = "Zoë's #1 directory"
    scratch(f"{directory}/part.pl", "constant(café, spot).\n")
    scratch(
        f"{directory}/w.pl",
        ":- include(part).\n:- writeln(debug_output).\nfluent(at(spot)). action(go(spot)).\n"
        "legal(go(X)) :- spot(X).\neffect(go(X), [add(at(X))]).\nwanted(at(café)).\n",
    )
    scratch(f"{directory}/p.pl", "spot('Zürich'). at('Zürich').")
    scratch(f"{directory}/go.pl", "policy(go(café)).")
    files = [f"{directory}/{name}.pl" for name in ("w", "go", "p")]
    status, out, err = python("-m", "rrl", "run", *files, LC_ALL="C")
    assert (status, out) == (0, "go(café).\n")
    assert "debug_output" in err


def test_prolog_skips_init_files_and_preserves_environment_and_exit_status(scratch, python):
    for path in (".config/swi-prolog/init.pl", "xdg/swi-prolog/init.pl"):
        scratch(path, ":- halt(7).\n")
    script = """import os, sys, threading, rrl
loader = threading.Thread(target=rrl.load, args=["network"])  # Prolog starts in this thread
loader.start(); loader.join()
domain = rrl.load("blocks/on")
for goal in ("halt", "halt(0)"):
    try:
        domain.query(domain.reset(), f"G = {goal}, call(system:G)")
    except rrl.RrlError as error:
        assert "may not call halt" in str(error)
        print(os.environ["HOME"])
sys.exit("exit message")"""
    home = os.getcwd()
    status, out, err = python("-c", script, HOME=home, XDG_CONFIG_HOME=f"{home}/xdg")
    assert (status, out) == (1, f"{home}\n" * 2)
    assert err.endswith("exit message\n") and "Traceback" not in err


def test_missing_prolog_error_has_install_instructions(python):
    script = """import sys
sys.modules["pyswip"] = None  # importing it raises, as it does when it finds no SWI-Prolog
from rrl.cli.main import main
sys.exit(main(["check", "blocks/on"]))"""
    status, _, err = python("-c", script)
    assert status == 2 and "apt-get install swi-prolog" in err


@pytest.mark.parametrize("variable", ["SWI_HOME_DIR", "RRL_RULE_SECONDS"])
def test_invalid_environment_variable_is_named(python, variable):
    status, _, err = python("-m", "rrl", "check", "blocks/on", **{variable: "nowhere"})
    assert status == 2 and variable in err


def test_help_imports_neither_numpy_nor_pyswip(python):
    script = "import sys; from rrl.cli.main import main; main(['--help']); print(*sys.modules)"
    assert not {"numpy", "pyswip"} & set(python("-c", script).out.split())


def test_plain_swipl_runs_a_policy(tower, on_policy_file):
    shutil.copy(on_policy_file, "policy.pl")
    domain = rrl.term(str(get_resource_directory("domains") / "blocks" / "on.pl"))
    goal = (
        f"load_domain({domain}), load_problem('{tower}'), load_policy('policy.pl'), "
        "once(policy(A)), q(A, V), do(A), ask(on(a, P)), solve(Plan), print([A, V, P, Plan])"
    )
    args = [
        "swipl",
        "-q",
        "-g",
        goal,
        "-t",
        "halt",
        str(Path(get_resource_directory("prolog"), "rrl.pl")),
    ]
    process = subprocess.run(args, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert process.stdout == "[move(a,floor),0.97,floor,[move(b,floor),move(c,a)]]"
    assert not process.stderr


@pytest.mark.parametrize("method", ["fork", "forkserver"])
def test_forked_process_keeps_its_time_limits(scratch, python, method):
    script = f"""import multiprocessing, rrl
domain = rrl.load("blocks/on")  # the fork server also runs this, when it imports the script
policy = rrl.RulePolicy("policy(A) :- legal(A), between(1, inf, N), N < 0.", domain)
def run_policy():
    print(policy.run(domain.reset(seed=0), time_limit=0.01).ending, flush=True)
    try:
        policy.run(domain.reset(seed=0))
    except rrl.RrlError as error:
        print("did not terminate" in str(error), flush=True)
if __name__ == "__main__":
    child = multiprocessing.get_context("{method}").Process(target=run_policy)
    child.start(); child.join(30); child.kill()
    run_policy()"""
    scratch("forking.py", script)
    assert python("forking.py", RRL_RULE_SECONDS="0.5").out.split() == ["time", "True"] * 2

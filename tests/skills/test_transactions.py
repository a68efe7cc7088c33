"""A skill directory under concurrent processes, and after a kill at each file operation."""

import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import rrl
from rrl.skills.transactions import commit_files, read_files

PATTERNS = "policies/*.json", "*.pl"
OLD = {Path("s/policies/a.json"): "old a", Path("s/skill.pl"): "old skill"}
NEW = {
    Path("s/policies/a.json"): "a",
    Path("s/policies/b.json"): "b",
    Path("s/skill.pl"): "skill",
    Path("s/other.pl"): "other",
}
# For each line of input, forks a writer that sends itself SIGKILL at that file operation.
KILLED_WRITER = f"""
import os, signal, sys
from pathlib import Path, PosixPath
from rrl.skills.transactions import commit_files, read_files

def count_operation(event, _):
    global remaining
    if event == "open" or event.startswith(("os.", "fcntl.")) and event != "os.kill":
        if (remaining := remaining - 1) == 0:
            os.kill(os.getpid(), signal.SIGKILL)

for remaining in map(int, sys.stdin):
    if not os.fork():
        expected = read_files(Path("s"), {PATTERNS})
        sys.addaudithook(count_operation)
        os._exit(not commit_files(Path("s"), {PATTERNS}, expected, {NEW}))
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""
INCREMENTING_WRITER = f"""
from pathlib import Path
from rrl.skills.transactions import commit_files, read_files

for _ in range(25):
    while True:
        files = read_files(Path("s"), {PATTERNS})
        (value,) = set(files.values())
        if commit_files(Path("s"), {PATTERNS}, files, dict.fromkeys(files, str(int(value) + 1))):
            break
"""


def test_a_kill_at_any_operation_leaves_the_old_or_the_new_files(scratch):
    directory, versions = Path("s"), []
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", KILLED_WRITER], **options) as process:

        def run_writer(operation_number):
            print(operation_number, file=process.stdin, flush=True)
            return int(process.stdout.readline())

        for number in count(1):
            shutil.rmtree(directory, ignore_errors=True)
            for path, text in OLD.items():
                scratch(path, text)
            if (status := run_writer(number)) == 0:
                break
            assert status == -9
            versions.append(files := read_files(directory, PATTERNS))
            assert files in (OLD, NEW)
            run_writer(number)  # is killed in its turn, often while it rolls back
            files = read_files(directory, PATTERNS)
            assert files in (OLD, NEW)
            files[Path(scratch("s/skill.pl", "edited"))] = "edited"
            assert commit_files(directory, PATTERNS, files, {})
            assert {p: p.read_text() for p in directory.rglob("*") if p.is_file()} == files
    assert versions.count(OLD) > 20 and NEW in versions


def test_concurrent_writers_lose_no_update_and_read_no_partial_one(scratch):
    for path in NEW:
        scratch(path, "0")
    processes = [subprocess.Popen([sys.executable, "-c", INCREMENTING_WRITER]) for _ in range(3)]
    assert [process.wait(120) for process in processes] == [0, 0, 0]
    assert {path.read_text() for path in NEW} == {"75"}


def test_concurrent_extractions_keep_every_policy(scratch):
    program = "import sys, rrl; rrl.SkillMemory('s').extract(rrl.load('blocks/clear'), "
    program += "sizes=int(sys.argv[1]), tasks=2)"
    processes = [subprocess.Popen([sys.executable, "-c", program, size]) for size in "34"]
    assert [process.wait(300) for process in processes] == [0, 0]
    memory = rrl.SkillMemory("s")
    names = {policy.name for policy in memory.load_policies()}
    assert len(names) == 4
    assert [set(skill.source_policies) for skill in memory.load_skills()] == [names]

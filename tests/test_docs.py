"""Each page's examples run, in order, in a scratch directory that has the shipped files.

`python` blocks share one namespace. `sh` blocks must exit 0. A `prolog` block whose first line is
`% NAME.pl` is saved under that name. Other blocks are only text.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)

for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@for_each_page
def test_the_examples_run(page, scratch, monkeypatch):
    for directory in ("domains", "examples", "prolog"):
        shutil.copytree(ROOT / directory, directory)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    namespace = {"__name__": "__main__"}
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "sh":
            arguments = ["bash", "-e", "-o", "pipefail", "-c", code]
            process = subprocess.run(
                arguments, capture_output=True, text=True, stdin=subprocess.DEVNULL
            )
            assert process.returncode == 0, f"{code}\n{process.stdout}\n{process.stderr}"
        elif language == "prolog" and (name := re.match(r"% (\S+\.pl)\n", code)):
            scratch(name[1], code)


@for_each_page
def test_the_links_resolve(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", re.sub(r"`[^`]*`", "", prose))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []

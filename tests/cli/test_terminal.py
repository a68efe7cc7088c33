import logging
import sys

import pytest
from rich.text import Text

from rrl.cli.output import format_table, print_message, report_log_messages, report_progress
from rrl.core.learner import Progress

MARKUP = "[bold]x[/red] :smile:"


@pytest.fixture
def attach_terminal(capsys, monkeypatch):
    """Return a function that makes one captured stream report that it is a terminal."""
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    return lambda name: monkeypatch.setattr(getattr(sys, name), "isatty", lambda: True)


def test_a_piped_table_is_plain_text():
    assert format_table([{"name": "a", "score": 0.5}]) == "name  score\na     0.5"


def test_a_terminal_table_does_not_interpret_markup(attach_terminal):
    attach_terminal("stdout")
    table = Text.from_ansi(format_table([{MARKUP: MARKUP, "score": 0.5}])).plain
    assert "─" in table and table.count(MARKUP) == 2


def test_a_narrow_terminal_wraps_cells_without_truncation(attach_terminal, monkeypatch):
    attach_terminal("stdout")
    monkeypatch.setenv("COLUMNS", "20")
    assert format_table([{"name": "z" * 50, "score": 1}]).count("z") == 50


def test_a_progress_bar_leaves_messages_and_stdout_intact(attach_terminal, capsys):
    attach_terminal("stderr")
    with report_progress(episodes=10) as callback:
        callback(Progress(5, 50, 1.0, 0.5, note=MARKUP))
        print_message(f"message {MARKUP}")
        print("result")
    out, err = capsys.readouterr()
    assert out == "result\n" and "━" in err and f"message {MARKUP}" in err
    assert err.endswith(f"return 0.500  {MARKUP}\n")


@pytest.mark.parametrize("is_terminal", [False, True])
def test_log_records_update_a_bar_only_on_a_terminal(attach_terminal, capsys, is_terminal):
    if is_terminal:
        attach_terminal("stderr")
    with report_log_messages():
        logging.getLogger("rrl.experiments").info("runs: 1 of 2", extra={"progress": (1, 2)})
    err = capsys.readouterr().err
    assert "runs: 1 of 2\n" in err and ("━" in err) == is_terminal


def test_piped_commands_do_not_import_rich(python, on_policy_file, tower):
    script = "import sys; from rrl.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    modules = python("-c", script, "run", "blocks/on", on_policy_file, tower).out.split()
    assert "rrl.cli.run" in modules and "rich" not in modules

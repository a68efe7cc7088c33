import io
from pathlib import Path

import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

from rrl.cli.prompt import ShellCompleter, run_interactive
from rrl.cli.shell import Shell


@pytest.fixture
def console(command, monkeypatch, tower, on_policy_file):
    def run_piped(*lines, arguments=("blocks/on", "--problem", tower, "--policy", on_policy_file)):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("\n".join(lines).encode())))
        return command("console", *arguments)

    return run_piped


def test_queries(console):
    lines = ["on(X, b).", "clear(a)", "clear(b)", "% a comment", "", "policy(A)", "writeln(hi)"]
    assert console(*lines)[:2] == (0, "X = a\ntrue\nfalse\nA = move(a,floor)\nhi\ntrue\n")


def test_do_undo_and_reset(console):
    out = console(":do move(a, floor)", "on(a, X)", ":undo", ":step", ":reset", "on(a, X)").out
    move_line, drawing = "move(a,floor)  reward 0", "floor | c | b | a"
    assert out.splitlines() == [move_line, "X = floor", drawing, move_line, drawing, "X = b"]
    assert console(":reset 9", "aggregate_all(count, block(_), N)").out.endswith("N = 9\n")


def test_an_action_may_be_written_in_pddl(console):
    library = Path(__file__).parents[2] / "examples" / "library"
    arguments = [library / "domain.pddl", library / "small-2.pddl"]
    result = console(":do (PICK-UP book2 desk)", "carrying(X)", arguments=arguments)
    assert result.out == "pick_up(book2,desk)  reward 0\nX = book2\n"


def test_actions_are_ranked_with_their_q_values(console):
    lines = console(":step", ":step", ":actions").out.splitlines()[2:]
    assert len(lines) == 6 and lines[0] == "move(c,a)  1.000"


def test_why_names_the_rule_and_its_bindings(console):
    out = console(":why").out
    assert out.startswith("move(a,floor), by rule 2:\nchoice(move(Block, floor)) :-")
    assert out.endswith("with Block = a\n")
    assert console(":step", ":why move(a, b)").out.endswith("But move(b,floor) comes first.\n")


def test_run_follows_the_policy_and_can_be_undone(console):
    out = console(":run", "goal", ":undo 3", ":quit", "goal").out
    assert out.endswith("After 3 steps: reached the goal.\ntrue\nfloor | c | b | a\n")


def test_the_console_reports_errors_and_continues(console):
    invalid_lines = [
        "on(X",
        "tall(a)",
        ":do move(c,a)",
        ":undo",
        ":wy",
        "true. fail.",
        "X = f(X)",
        ":load",
    ]
    status, out, err = console(*invalid_lines, "clear(X)")
    assert (status, out) == (2, "X = a\n")
    causes = ["Syntax", "tall/1", "not a legal", "nothing", ":why", "one query", "cyclic", "a file"]
    assert all(cause in line for cause, line in zip(causes, err.splitlines(), strict=True))


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        (":do move(c, a)", "it needs clear(c)"),
        (":why move(a, a)", "it needs a\\==a"),
        (":do fly", ":actions lists the legal actions"),
        ("move(a, floor)", "to take an action, type :do move(a, floor)"),
        ("actions", "did you mean :actions?"),
        ("(on ?x b)", "is lies_at(X, desk)"),
    ],
)
def test_an_error_message_ends_with_a_hint(console, line, hint):
    assert console(line).err.endswith(f"{hint}\n")


def test_help_and_quit_need_no_colon(console):
    status, out, _ = console("help.", "quit", "clear(X)")
    assert status == 0 and out == console(":help").out


def test_save_does_not_overwrite_the_problem(console, tower, on_policy_file):
    original = Path(tower).read_text()
    result = console(f":save {tower}", arguments=["blocks/on", tower, "--policy", on_policy_file])
    assert "would destroy this problem" in result.err and Path(tower).read_text() == original


def test_infinite_answers_are_truncated(console):
    assert console("between(1, inf, N)").out.endswith("only the first 1,000 are shown\n")


def test_train_then_save(console, scratch):
    source = "fluent(lit(lamp)). action(light(lamp)). legal(light(X)) :- lamp(X).\n"
    source += "effect(light(X), [add(lit(X))]). wanted(lit(X)) :- lamp(X)."
    arguments = [scratch("lamps.pl", source), "--problem", scratch("two.pl", "lamp(a). lamp(b).")]
    status, out, _ = console(":train", ":run", ":save p.pl", arguments=arguments)
    assert status == 0 and "reached the goal" in out and Path("p.pl").exists()


@pytest.mark.parametrize(
    ("prefix", "expected"),
    [(":un", [":undo"]), (":do mo", ["move(a,floor)"]), ("on(X, Y), ab", ["above"])],
)
def test_completion(blocks_on, tower, prefix, expected):
    completer = ShellCompleter(Shell(blocks_on, tower))
    completions = completer.get_completions(Document(prefix), CompleteEvent())
    assert [completion.text for completion in completions] == expected


def test_interactive_mode_saves_history_and_continues_after_ctrl_c(
    blocks_on, tower, monkeypatch, capsys
):
    monkeypatch.setenv("XDG_STATE_HOME", "state")
    with create_pipe_input() as pipe_input, create_app_session(pipe_input, DummyOutput()):
        pipe_input.send_text("half a li\x03clear(X)\r\x04")
        run_interactive(Shell(blocks_on, tower))
    assert capsys.readouterr().out.endswith("X = a\n")
    assert "+clear(X)" in Path("state/rrl/history").read_text()

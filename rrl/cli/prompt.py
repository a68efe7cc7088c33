"""The console at a terminal: history, completion, and Ctrl-C that cancels only the current line."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory

from rrl.cli.output import print_message
from rrl.cli.shell import Shell
from rrl.logic.errors import RrlError


class ShellCompleter(Completer):
    """Completes commands, their files and legal actions, and the names in a query."""

    def __init__(self, shell: Shell) -> None:
        self.shell = shell

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        line = document.text_before_cursor.lstrip()
        command, space, prefix = line.partition(" ")
        if command in (":load", ":save", ":reset", ":skills") and space:
            yield from PathCompleter(expanduser=True).get_completions(Document(prefix), event)
            return
        if command in (":do", ":why") and space:
            choices = list(map(str, self.shell.list_legal_actions()))
        elif line.startswith(":") and not space:
            prefix, choices = line, [f":{name}" for name in self.shell.get_commands()]
        else:
            prefix, choices = re.split(r"\W", line)[-1], sorted(self.shell.collect_names())
        for choice in choices:
            if choice.startswith(prefix.replace(" ", "")):
                yield Completion(choice, -len(prefix))


def _open_history() -> History:
    state_home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    directory = Path(state_home, "rrl")
    try:
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "history").touch(mode=0o600)
    except OSError:
        return InMemoryHistory()
    return FileHistory(directory / "history")


def run_interactive(shell: Shell) -> None:
    """Read and execute lines until Ctrl-D or `:quit`."""
    session: PromptSession[str] = PromptSession(
        "?- ", history=_open_history(), completer=ShellCompleter(shell), complete_while_typing=False
    )
    print(f"{shell.domain.name}. Type a Prolog query, or :help. Tab completes; Ctrl-D exits.")
    line = ":draw"
    while True:
        try:
            for input_line in line.splitlines():
                shell.execute_line(input_line)
        except RrlError as error:
            print_message(str(error))
        except KeyboardInterrupt:
            print_message("Interrupted.")
        if shell.is_finished:
            return
        try:
            line = session.prompt()
        except KeyboardInterrupt:
            line = ""
        except EOFError:
            return

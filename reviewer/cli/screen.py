"""This module writes to the terminal."""

import contextlib
import os
import sys
from collections.abc import Iterable

from rich.console import Console, RenderableType
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from reviewer.core.phrasing import one_line, printable, without_commands
from reviewer.report.terminal import paragraph


class Screen:
    """Prints results to standard output and progress to standard error. Both are plain text when piped."""

    def __init__(self, is_verbose: bool = False) -> None:
        self._stdout = Console(highlight=False)
        self._stderr = Console(stderr=True, highlight=False)
        self.wraps = self._stdout.is_terminal
        self._uses_spinner = self._stderr.is_interactive and not is_verbose  # It would draw over the log.
        self._spinner: Progress | None = None
        # The Actions runner executes workflow commands that appear in a log, so they are neutralized there.
        self._is_github_actions = os.environ.get("GITHUB_ACTIONS") == "true"

    def progress(self, text: str) -> None:
        """Shows the current step: next to a spinner on a terminal, and as a line of its own otherwise."""
        if not self._uses_spinner:
            self.say(one_line(text))
            return
        if not self._spinner:
            columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
            self._spinner = Progress(*columns, console=self._stderr, transient=True, redirect_stdout=False)
            self._spinner.add_task("", total=None)
            self._spinner.start()
        self._spinner.update(self._spinner.task_ids[0], description=one_line(text))

    def stop(self) -> None:
        """Removes the spinner."""
        if self._spinner:
            self._spinner.stop()
            self._spinner = None

    def say(self, text: str, style: str = "") -> None:
        """Prints a message to standard error."""
        self.aside(paragraph(text, style))

    def aside(self, renderable: RenderableType) -> None:
        """Prints formatted output to standard error."""
        self._print(self._stderr, renderable)

    def show(self, result: Iterable[RenderableType]) -> None:
        """Prints a formatted result to standard output."""
        self.stop()
        for renderable in result:
            self._print(self._stdout, renderable)

    def _print(self, console: Console, renderable: RenderableType) -> None:
        if not self._is_github_actions:
            console.print(renderable, soft_wrap=not console.is_terminal)
            return
        with console.capture() as captured:
            console.print(renderable, soft_wrap=not console.is_terminal)
        console.file.write(without_commands(captured.get()))
        console.file.flush()

    def write(self, text: str) -> None:
        """Writes unformatted text, such as JSON, to standard output."""
        self.stop()
        text = printable(text)
        if self._is_github_actions:
            text = without_commands(text)
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()

    def confirm(self, question: str) -> bool:
        """Asks a yes-or-no question. Returns False if standard input is not a terminal."""
        self.stop()
        with contextlib.suppress(EOFError):
            if sys.stdin.isatty():
                self.say(question)
                return self._stderr.input("Continue? (y/N) ").strip().lower() in ("y", "yes")
        return False

"""Writes to the terminal."""

import contextlib
import os
import sys
from collections.abc import Iterable

from rich.console import Console, RenderableType
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from reviewer.report.terminal import paragraph
from reviewer.support.text import escape_workflow_commands, one_line, printable


class Screen:
    """Prints results to standard output and progress to standard error. Both are plain text when piped."""

    def __init__(self, is_verbose: bool = False) -> None:
        self._stdout = Console(highlight=False)
        self._stderr = Console(stderr=True, highlight=False)
        self.is_terminal = self._stdout.is_terminal
        self._uses_spinner = self._stderr.is_interactive and not is_verbose  # It would draw over the log.
        self._spinner: Progress | None = None
        self._step = ""  # The spinner's step, whose line is printed when it ends.
        # The Actions runner executes workflow commands that appear in a log, so they are neutralized there.
        self._is_github_actions = os.environ.get("GITHUB_ACTIONS") == "true"

    def show_progress(self, text: str) -> None:
        """Shows the current step: next to a spinner on a terminal, and as a line of its own otherwise."""
        if not self._uses_spinner:
            self.print_message(one_line(text))
            return
        if not self._spinner:
            columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
            self._spinner = Progress(*columns, console=self._stderr, transient=True, redirect_stdout=False)
            self._spinner.add_task("", total=None)
            self._spinner.start()
        self._spinner.update(self._spinner.task_ids[0], description=one_line(text))

    def show_step(self, text: str) -> None:
        """Shows a new step like `show_progress`, and leaves its line on the screen when it ends."""
        self.stop_spinner()
        self.show_progress(text)
        self._step = one_line(text)

    def stop_spinner(self) -> None:
        """Removes the spinner, and prints the step that it showed with the time that this took."""
        if not self._spinner:
            return
        self._spinner.stop()
        if self._step:
            self.print_message(f"{self._step} ({self._spinner.tasks[0].elapsed or 0:.0f} s)", "dim")
        self._spinner = None
        self._step = ""

    def print_message(self, text: str, style: str = "") -> None:
        """Prints a message to standard error."""
        self.print_to_stderr(paragraph(text, style))

    def print_to_stderr(self, renderable: RenderableType) -> None:
        """Prints formatted output to standard error."""
        self._print(self._stderr, renderable)

    def print_result(self, result: Iterable[RenderableType]) -> None:
        """Prints a formatted result to standard output."""
        self.stop_spinner()
        for renderable in result:
            self._print(self._stdout, renderable)

    def _print(self, console: Console, renderable: RenderableType) -> None:
        if not self._is_github_actions:
            console.print(renderable, soft_wrap=not console.is_terminal)
            return
        with console.capture() as captured:
            console.print(renderable, soft_wrap=not console.is_terminal)
        console.file.write(escape_workflow_commands(captured.get()))
        console.file.flush()

    def write(self, text: str) -> None:
        """Writes unformatted text, such as JSON, to standard output."""
        self.stop_spinner()
        text = printable(text)
        if self._is_github_actions:
            text = escape_workflow_commands(text)
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()

    def confirm(self, question: str) -> bool:
        """Asks a yes-or-no question. Returns False if standard input is not a terminal."""
        self.stop_spinner()
        with contextlib.suppress(EOFError):
            if sys.stdin.isatty():
                self.print_message(question)
                return self._stderr.input("Continue? (y/N) ").strip().lower() in ("y", "yes")
        return False

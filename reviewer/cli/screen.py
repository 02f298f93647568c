"""Results go to standard output, progress to standard error. Both are plain when piped."""

import contextlib
import sys
from collections.abc import Iterable

from rich.console import Console, RenderableType
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from reviewer.report.terminal import paragraph
from reviewer.report.text import one_line, printable


class Screen:
    def __init__(self) -> None:
        self._out, self._err = Console(highlight=False), Console(stderr=True, highlight=False)
        self.wraps = self._out.is_terminal
        self._live: Progress | None = None

    def progress(self, text: str) -> None:
        if not self._err.is_interactive:
            self.say(one_line(text))
            return
        if not self._live:
            columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
            self._live = Progress(*columns, console=self._err, transient=True, redirect_stdout=False)
            self._live.add_task("", total=None)
            self._live.start()
        self._live.update(self._live.task_ids[0], description=one_line(text))

    def stop(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def say(self, text: str, style: str = "") -> None:
        self.aside(paragraph(text, style))

    def aside(self, shown: RenderableType) -> None:
        self._err.print(shown, soft_wrap=not self._err.is_terminal)

    def show(self, result: Iterable[RenderableType]) -> None:
        self.stop()
        for shown in result:
            self._out.print(shown, soft_wrap=not self.wraps)

    def write(self, text: str) -> None:
        self.stop()
        sys.stdout.buffer.write(printable(text).encode())
        sys.stdout.buffer.flush()

    def confirm(self, question: str) -> bool:
        """False when there is nobody to ask."""
        self.stop()
        with contextlib.suppress(EOFError):
            if sys.stdin.isatty():
                self.say(question)
                return self._err.input("Go on? (y/N) ").strip().lower() in ("y", "yes")
        return False

"""What stays on a terminal's screen."""

import re

from reviewer.cli.screen import Screen


def test_a_finished_step_stays_and_its_details_do_not(monkeypatch, capsys):
    for name, value in {"TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    screen = Screen()
    screen.show_step("Review 1")
    screen.show_progress("Reading 3 files")
    screen.show_step("Pushing")
    screen.stop_spinner()
    assert re.findall(r"m([\w ]+) \(\d+ s\)", capsys.readouterr().err) == ["Review 1", "Pushing"]

"""Writes the result files that the `json_path` and `sarif_path` settings ask for."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from reviewer.config.settings import Settings
from reviewer.domain.result import RunResult
from reviewer.report import json_output
from reviewer.support.mask import mask


class ResultFile(NamedTuple):
    """A file that gets the run's result in one format."""

    setting: str
    path: Path
    render: Callable[[RunResult, float], str]  # takes the result and the run's seconds

    def check(self) -> None:
        """Raises the `OSError` that writing would raise. An existing file is left as it is."""
        was_there = os.path.lexists(self.path)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.open("ab").close()
        if not was_there:
            self.path.unlink()

    def write(self, result: RunResult, seconds: float) -> None:
        """Writes the result, with any secrets masked."""
        self.path.write_text(mask(self.render(result, seconds)), encoding="utf-8")


def result_files(settings: Settings) -> list[ResultFile]:
    """Returns the result files that these settings ask for."""
    files = []
    if settings.json_path:
        files.append(ResultFile("json_path", Path(settings.json_path), json_output.as_json))
    if settings.sarif_path:
        files.append(
            ResultFile("sarif_path", Path(settings.sarif_path), lambda result, _: json_output.as_sarif(result))
        )
    return files

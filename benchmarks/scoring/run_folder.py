"""Saves the settings and raw answers of a quality run, so that an interrupted run can be resumed."""

import itertools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.corpus import CaseError
from reviewer.support.storage import write_atomically

Json = dict[str, Any]


class RunFolder:
    """The folder in which one run keeps its settings and answers."""

    def __init__(self, folder: Path, settings: Json) -> None:
        """Opens or creates the folder. Raises `ValueError` if it holds anything but a run with these settings."""
        self.folder = folder
        file = folder / "settings.json"
        if file.exists():
            before = json.loads(file.read_text())
            if changed := sorted(name for name in before | settings if before.get(name) != settings.get(name)):
                raise ValueError(f"{folder} holds a run that differs in: {', '.join(changed)}. Name another --out.")
        elif folder.exists() and any(folder.iterdir()):
            raise ValueError(f"{folder} is not empty, and holds no run. Name another --out.")
        else:
            _write_json(file, settings)

    def load_or_compute(
        self, case_id: str, step: str, compute: Callable[[], Json], check: Callable[[Json], object]
    ) -> Json:
        """Returns a step's saved answer, or computes and saves it.

        An answer that fails `check` is saved under another name for inspection, and is not reused.
        """
        file = self.folder / "cases" / case_id / f"{step}.json"
        if file.exists():
            return json.loads(file.read_text())
        answer = compute()
        try:
            check(answer)
        except CaseError:
            names = (file.with_name(f"{step}.failed-{n}.json") for n in itertools.count(1))
            _write_json(next(name for name in names if not name.exists()), answer)
            raise
        _write_json(file, answer)
        return answer


def _write_json(file: Path, value: Json) -> None:
    """Writes the file atomically, so that an interrupted run leaves nothing half written."""
    write_atomically(file, f"{json.dumps(value, indent=2)}\n".encode())

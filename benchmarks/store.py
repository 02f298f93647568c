"""A run's folder: its settings and every raw answer, from which it resumes."""

import itertools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.corpus import CaseError

Json = dict[str, Any]


class Store:
    def __init__(self, folder: Path, settings: Json) -> None:
        """Raises `ValueError` if the folder holds anything but a run with these settings."""
        self.folder, file = folder, folder / "settings.json"
        if file.exists():
            before = json.loads(file.read_text())
            if changed := sorted(name for name in before | settings if before.get(name) != settings.get(name)):
                raise ValueError(f"{folder} holds a run that differs in: {', '.join(changed)}. Name another --out.")
        elif folder.exists() and any(folder.iterdir()):
            raise ValueError(f"{folder} is not empty, and holds no run. Name another --out.")
        else:
            _write(file, settings)

    def once(self, case_id: str, step: str, make: Callable[[], Json], check: Callable[[Json], object]) -> Json:
        """A step's answer, made only if it is not there. One that fails `check` is kept aside, and not reused."""
        file = self.folder / "cases" / case_id / f"{step}.json"
        if file.exists():
            return json.loads(file.read_text())
        answer = make()
        try:
            check(answer)
        except CaseError:
            names = (file.with_name(f"{step}.failed-{n}.json") for n in itertools.count(1))
            _write(next(name for name in names if not name.exists()), answer)
            raise
        _write(file, answer)
        return answer


def _write(file: Path, value: Json) -> None:
    """Whole or not at all, so that an interrupted run leaves nothing half written."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(".part")
    draft.write_text(json.dumps(value, indent=2) + "\n")
    draft.replace(file)

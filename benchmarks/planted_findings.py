"""Picks changed lines for the fake model to report under wrong line numbers.

It parses patches itself, so that a bug in the product's parser cannot hide from the benchmark.
"""

import random
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tests.support.fakes.github import GitHubState

FINDINGS_PER_GROUP = 2  # each file has four groups: added or removed lines, and unique or repeated ones
_UNIQUE_LINE_OFFSETS = (5, 200)
_REPEATED_LINE_OFFSETS = (1, 2)


class DiffLine(NamedTuple):
    """One added, removed or unchanged line of a patch."""

    path: str
    mark: str
    old_number: int
    new_number: int
    text: str

    @property
    def location(self) -> tuple[str, str, int]:
        """The path, side and line number by which GitHub identifies this line."""
        return (self.path, "LEFT", self.old_number) if self.mark == "-" else (self.path, "RIGHT", self.new_number)

    @property
    def numbered(self) -> str:
        """The line as it should appear in a model request."""
        return f"{self.location[2]} {self.mark}{self.text}".rstrip()


class PlantedFinding(NamedTuple):
    """A finding that the fake model reports with the right text and a wrong line number."""

    line: DiffLine
    unique: bool  # no other line of the old or the new file has its text, indentation aside
    wrong_number: int  # the line number that the model reports


def parse_patch(path: str, patch: str) -> Iterator[DiffLine]:
    """Yields the lines of one file's patch with their old and new numbers."""
    old = new = 0
    for line in patch.split("\n"):
        if header := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
            old = int(header[1])
            new = int(header[2])
        elif line[:1] in ("+", "-", " "):
            yield DiffLine(path, line[0], old, new, line[1:])
            old = old + (line[0] != "+")
            new = new + (line[0] != "-")


def choose_findings(hub: GitHubState, rng: random.Random) -> Iterator[PlantedFinding]:
    """Picks random changed lines in every file. Any line that is not blank may be picked, even a lone brace."""
    for file in hub.files():
        path = file["filename"]
        names = (f"{hub.base}:{file.get('previous_filename', path)}", f"{hub.branch}:{path}")
        both_versions = b"\n".join(hub.repo.git("cat-file", "blob", name, check=False) for name in names)
        copies = Counter(line.strip() for line in both_versions.decode(errors="replace").split("\n"))
        groups: dict[tuple[str, bool], list[DiffLine]] = {}
        for row in parse_patch(path, file.get("patch", "")):
            if row.mark != " " and row.text.strip():
                groups.setdefault((row.mark, copies[row.text.strip()] == 1), []).append(row)
        for (_, unique), candidates in groups.items():
            for row in rng.sample(candidates, min(FINDINGS_PER_GROUP, len(candidates))):
                line = row.location[2]
                offset = rng.randint(*(_UNIQUE_LINE_OFFSETS if unique else _REPEATED_LINE_OFFSETS))
                yield PlantedFinding(
                    row, unique, line - offset if offset < line and rng.random() < 0.5 else line + offset
                )

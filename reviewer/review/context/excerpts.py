"""Collects lines of unchanged code within a limit, and formats them for a prompt."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from reviewer.files.source.source_file import SourceFile
from reviewer.review.chunks import LINE_OVERHEAD_BYTES
from reviewer.review.prompt.diff_text import format_path


class Excerpt(NamedTuple):
    """Some lines of a file, which are shown together or not at all."""

    file: SourceFile
    numbers: Iterable[int]


class Excerpts:
    """The lines chosen for one request. No line is chosen twice.

    Args:
        shown: The numbers of the lines that the request has anyway, by path.
    """

    def __init__(self, shown: dict[str, set[int]]) -> None:
        self._shown = shown
        self._files: dict[str, SourceFile] = {}
        self.bytes_taken = 0

    def is_shown(self, file: SourceFile, number: int) -> bool:
        """Returns whether the request has this line already."""
        return number in self._shown.get(file.path, ())

    def take(self, excerpts: Iterable[Excerpt], max_bytes: int) -> dict[str, dict[int, str]]:
        """Takes each excerpt that still fits in `max_bytes`, and returns the new lines by path and number."""
        taken: dict[str, dict[int, str]] = {}
        for file, numbers in excerpts:
            lines = {
                number: file.lines[number - 1]
                for number in numbers
                if 0 < number <= len(file.lines) and not self.is_shown(file, number)
            }
            size = sum(len(text) + LINE_OVERHEAD_BYTES for text in lines.values())
            if file.path not in taken:
                size += len(file.path)
            if lines and size <= max_bytes:
                max_bytes -= size
                self.bytes_taken += size
                self._files[file.path] = file
                taken.setdefault(file.path, {}).update(lines)
                self._shown.setdefault(file.path, set()).update(lines)
        return taken

    def format(self, lines_by_path: Mapping[str, Mapping[int, str]]) -> str:
        """Formats what `take` returned, with line numbers. It marks each gap, and each definition that is cut short."""
        rows = []
        for path, lines in lines_by_path.items():
            rows.append(f"In {format_path(path)}:")
            last = max(lines)
            for number in sorted(lines):
                rows.append(f"{number}  {lines[number]}")
                if number + 1 in lines:
                    continue
                definition = self._files[path].definition_at(number)
                if number < last or (definition and number < definition.last):
                    rows.append("...")
        return "\n".join(rows)

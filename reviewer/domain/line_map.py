"""Follows line numbers from one side of a diff to the other."""

import bisect
import itertools
from typing import NamedTuple

from reviewer.domain.change import FileChange


class Replacement(NamedTuple):
    """Consecutive changed lines. A range is empty if lines were only added or only removed, but still has a start."""

    old: range
    new: range


class LineMap:
    """Says what became of each line of a file. Without a diff, every line keeps its number."""

    def __init__(self, file: FileChange | None) -> None:
        self.replacements = _list_replacements(file) if file else []

    def to_new(self, old: int | None) -> int | None:
        """Returns the new number of an old line, or None if the diff removes it."""
        if old is None:
            return None
        nearest = self._last_replacement_from(old)
        if old in nearest.old:
            return None
        return old - nearest.old.stop + nearest.new.stop

    def to_old(self, new: int | None) -> int | None:
        """Returns the old number of a new line, or None if the diff adds it."""
        if new is None:
            return None
        index = bisect.bisect_right(self.replacements, new, key=lambda replacement: replacement.new.start)
        nearest = self.replacements[index - 1] if index else _START_OF_FILE
        if new in nearest.new:
            return None
        return new - nearest.new.stop + nearest.old.stop

    def position(self, old: int) -> int:
        """Returns the new number of an old line, or that of the first line that stands in its place."""
        return self.to_new(old) or self._last_replacement_from(old).new.start

    def follow(self, old: range) -> range:
        """Returns the lines that these have become, which are none if they were deleted.

        Where the diff replaces more than these lines, they get their share of the replacement.
        """
        first = self._follow_line(old[0])
        last = self._follow_line(old[-1])
        return range(first.start, last.stop)

    def touching(self, old: range) -> list[Replacement]:
        """Returns the replacements that overlap these old lines or are next to them, which is when git conflicts."""
        start = bisect.bisect_left(self.replacements, old.start, key=lambda replacement: replacement.old.stop)
        stop = bisect.bisect_right(self.replacements, old.stop, key=lambda replacement: replacement.old.start)
        return self.replacements[start:stop]

    def _follow_line(self, number: int) -> range:
        if kept := self.to_new(number):
            return range(kept, kept + 1)
        old, new = self._last_replacement_from(number)
        offset = number - old.start
        start = offset * len(new) // len(old)
        stop = max((offset + 1) * len(new) // len(old), start + 1)
        return new[start:stop]

    def _last_replacement_from(self, old: int) -> Replacement:
        """Returns the last replacement that starts at or above an old line."""
        index = bisect.bisect_right(self.replacements, old, key=lambda replacement: replacement.old.start)
        return self.replacements[index - 1] if index else _START_OF_FILE


_START_OF_FILE = Replacement(range(1, 1), range(1, 1))


def _list_replacements(file: FileChange) -> list[Replacement]:
    replacements = []
    growth = 0  # how many more lines the new side has so far
    for hunk in file.hunks:
        for is_changed, group in itertools.groupby(hunk.lines, key=lambda line: line.mark != " "):
            if not is_changed:
                continue
            lines = list(group)
            removed = [line.old for line in lines if line.old]
            added = [line.new for line in lines if line.new]
            start = removed[0] if removed else added[0] - growth
            old = range(start, start + len(removed))
            new = range(start + growth, start + growth + len(added))
            replacements.append(Replacement(old, new))
            growth += len(added) - len(removed)
    return replacements

"""Says roughly where an earlier finding's code is now. Whether a finding still holds is for the judge to say.

Lines are followed with git's diff between the two heads. Where there is no such diff, or the code was moved, the
tracker looks for exactly the same lines.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace

from reviewer.domain.decision import DecisionKind
from reviewer.domain.finding import Anchor, TrackedFinding
from reviewer.domain.line_map import LineMap
from reviewer.review.locate.line_index import ChangeIndex, LineIndex, count_same_neighbours, short_line_key

_MAX_GROWTH = 20  # how many more lines a finding may cover after one edit
_NEIGHBOURS_OF_A_REMAINING_COPY = 3


class Tracker:
    """Locates earlier findings in the current version of a change."""

    def __init__(self, change_index: ChangeIndex) -> None:
        self._index = change_index
        self._change = change_index.change
        self._head = self._change.version.head
        push = self._change.push
        self._diffs = {file.old_path: file for file in push.between_heads} if push else {}
        self._line_map = functools.cache(lambda path: LineMap(self._diffs.get(path)))
        self._earlier_lines = functools.cache(lambda path: LineIndex(path, "old", self._diffs.get(path)))

    def locate(self, records: Sequence[TrackedFinding]) -> tuple[TrackedFinding, ...]:
        """Returns the findings with their current locations. A location has no line if its code cannot be found."""
        self._index.load(self._current_path(path) for record in records for path in record.paths)
        located = []
        for record in records:
            # A fixed finding is about the lines with the bug. The edit that replaced them is not its code.
            follows_edits = record.kind is not DecisionKind.FIXED
            main, *others = [
                self._locate_place(last, origin, follows_edits=follows_edits)
                for last, origin in zip(record.locations, record.finding.places, strict=False)
            ]
            located.append(replace(record, location=main, other_locations=tuple(others)))
        return tuple(located)

    def _locate_place(self, last: Anchor, origin: Anchor, *, follows_edits: bool) -> Anchor:
        path = self._current_path(last.path)
        index = self._index.for_file(path, last.side)
        gone = replace(last, path=path, line=None, commit=self._head)
        if not last.has_code:
            return replace(gone, line=last.line if last.line in index.lines else None)

        followed = self._follow_diff(last, index)
        if followed and followed.quote in (origin.quote, last.quote):
            return followed
        wanted = [origin] if last.quote in ((), origin.quote) else [origin, last]
        for anchor in wanted:
            if found := self._find_same_lines(anchor, index, last):
                return found
        return followed if followed and follows_edits else gone

    def _current_path(self, path: str) -> str:
        if self._index.exists(path):
            return path
        if self._change.push and path in self._change.push.renames:
            return self._change.push.renames[path]
        return self._change.renames.get(path, path)

    def _follow_diff(self, last: Anchor, index: LineIndex) -> Anchor | None:
        """Returns the lines that git's diff leads to, or None if they were deleted or no diff applies."""
        if last.line is None:
            return None
        if last.side == "old" or last.commit == self._head:
            lines = last.line_numbers
            is_edited = False
        elif earlier := self._lines_before_push(last):
            line_map = self._line_map(last.path)
            lines = line_map.follow(earlier)[: last.length + _MAX_GROWTH]
            is_edited = len(lines) != len(earlier) or not all(line_map.to_new(number) for number in earlier)
        else:
            return None
        if not index.keys_at(lines.start, len(lines)):
            return None
        followed = index.make_anchor(lines.start, len(lines), self._head)
        # The base branch may have moved the lines of a file that the push's diff does not cover.
        if last.quote and followed.quote != last.quote and not is_edited:
            return None
        return followed

    def _lines_before_push(self, last: Anchor) -> range | None:
        """Returns an anchor's lines in the head that the push started from, if they are known."""
        push = self._change.push
        if push and push.since.head == last.commit:
            return last.line_numbers
        starts = self._earlier_lines(last.path).find_shortened(last.quote) if last.quote else []
        return last.line_numbers if last.line in starts else None

    def _find_same_lines(self, anchor: Anchor, index: LineIndex, last: Anchor) -> Anchor | None:
        """Returns the place that has the anchor's lines and is recognisably the same code, if there is one."""
        matches = []
        for match in index.find_anchors(anchor, self._head):
            # With a copy fewer than before, one that remains may well be the other code.
            is_same_copy = (match.copy, match.copies) == (anchor.copy, anchor.copies)
            needed = 1 if match.copies >= anchor.copies else _NEIGHBOURS_OF_A_REMAINING_COPY
            is_recognised = is_same_copy or count_same_neighbours(match, anchor) >= needed
            if is_recognised and not self._was_elsewhere_before_push(match, last):
                matches.append(match)
        if not matches and anchor.side == "new" and last.commit != self._head:
            for path in self._paths_by_added_line.get(anchor.quote[0], ()):
                if path != index.path:
                    moved = self._index.for_file(path, "new").find_anchors(anchor, self._head)
                    matches += [match for match in moved if count_same_neighbours(match, anchor)]
        return max(
            matches, key=lambda match: (count_same_neighbours(match, anchor), match.copy == anchor.copy), default=None
        )

    def _was_elsewhere_before_push(self, match: Anchor, last: Anchor) -> bool:
        """Returns True if the diff shows that these lines existed beside the finding's own, so they are other code."""
        push = self._change.push
        if not (push and push.since.head == last.commit and last.path in self._diffs and last.side == "new"):
            return False
        earlier = [self._line_map(last.path).to_old(number) for number in match.line_numbers]
        return earlier[0] is not None and earlier == list(range(earlier[0], earlier[0] + match.length))

    @functools.cached_property
    def _paths_by_added_line(self) -> dict[str, dict[str, None]]:
        """The files to which the push added each line. Without a push, the whole change counts."""
        paths: dict[str, dict[str, None]] = {}
        for file in self._change.push.files if self._change.push else self._change.files:
            for text in file.line_texts("+"):
                paths.setdefault(short_line_key(text), {})[file.path] = None
        return paths

"""Works out which lines of one file the author changed between two versions of a change. It does no I/O.

Its four diffs are named as in `compared_file.py`.

A changed line of `current` is left out of the result only if it is the same line, with the same text, as one of
`earlier`. So whoever has read `earlier` and the result has read all of `current`.
"""

from collections import defaultdict
from collections.abc import Iterator

from reviewer.domain.change import FileChange, Hunk, Line
from reviewer.domain.line_map import LineMap, Replacement

_CONTEXT_LINES = 3


class Interdiff:
    """Compares two versions of one file's diff. Each argument is None if its two texts are the same."""

    def __init__(
        self,
        *,
        earlier: FileChange | None,
        current: FileChange | None,
        heads: FileChange | None,
        bases: FileChange | None,
    ) -> None:
        self._earlier = LineMap(earlier)
        self._current = LineMap(current)
        self._heads = LineMap(heads)
        self._bases = LineMap(bases)
        self._earlier_changes = _changed_lines(earlier)
        self._current_changes = _changed_lines(current)
        self._pushed_changes = _changed_lines(heads)
        self._head_lines: dict[int, Line] = {}
        for file in (current, heads):
            if file:
                self._head_lines |= {line.new: line for line in file.lines if line.new}
        self._sections = {hunk.lines[0].new: hunk.section for hunk in heads.hunks} if heads else {}

    def build_hunks(self) -> tuple[Hunk, ...]:
        """Returns the author's changes as hunks, whose new line numbers are those of the current head."""
        added = set()
        removed: dict[int, list[Line]] = defaultdict(list)  # by the line of the head that they stand before
        positions = dict(self._pushed_by_author())
        for line, position in self._new_in_diff():
            positions.setdefault(line, position)
        for line, position in positions.items():
            if line.mark == "+":
                added.add(position)
            else:
                removed[position].append(line)

        shown: set[int] = set()
        for position in added:
            shown.update(range(position - _CONTEXT_LINES, position + _CONTEXT_LINES + 1))
        for position in removed:
            shown.update(range(position - _CONTEXT_LINES, position + _CONTEXT_LINES))
        shown = (shown & self._head_lines.keys()) | removed.keys()

        groups: list[list[Line]] = []
        for position in sorted(shown):
            if position - 1 not in shown:
                groups.append([])
            groups[-1] += removed.get(position, [])
            if position in added:
                groups[-1].append(Line("+", None, position, self._head_lines[position].text))
            elif position in self._head_lines:
                groups[-1].append(Line(" ", self._heads.to_old(position), position, self._head_lines[position].text))
        return tuple(Hunk(self._sections.get(lines[0].new, ""), tuple(lines)) for lines in groups)

    def _pushed_by_author(self) -> Iterator[tuple[Line, int]]:
        """Yields the changes between the heads, with their positions, except those that came from the base."""
        has_same_base = not self._bases.replacements
        for (mark, number), line in self._pushed_changes.items():
            if mark == "+":
                earlier_base_line = self._bases.to_old(self._current.to_old(number))
                is_restored = ("-", earlier_base_line) in self._earlier_changes
                if has_same_base or is_restored or ("+", number) in self._current_changes:
                    yield line, number
                continue
            base_line = self._bases.to_new(self._earlier.to_old(number))
            in_diff = self._current_changes.get(("-", base_line or 0))
            if in_diff and in_diff.text == line.text:
                # A finding on it is placed by the number that it has in the change's own diff.
                yield in_diff, self._heads.position(number)
            elif has_same_base or ("+", number) in self._earlier_changes:
                yield line, self._heads.position(number)

    def _new_in_diff(self) -> Iterator[tuple[Line, int]]:
        """Yields the changes of the current diff, with their positions, that were not in the earlier one."""
        known = self._changes_without_conflict()
        for (mark, number), line in self._current_changes.items():
            if mark == "+" and known.get((mark, self._heads.to_old(number))) != line.text:
                yield line, number
            elif mark == "-" and known.get((mark, self._bases.to_old(number))) != line.text:
                yield line, self._current.position(number)

    def _changes_without_conflict(self) -> dict[tuple[str, int | None], str]:
        """Returns the text of the earlier changes by mark and number. A conflict's lines must be read again."""
        texts: dict[tuple[str, int | None], str] = {}
        for replacement in self._earlier.replacements:
            if all(self._was_in_earlier_head(other) for other in self._bases.touching(replacement.old)):
                for mark, numbers in (("-", replacement.old), ("+", replacement.new)):
                    texts |= {(mark, number): self._earlier_changes[mark, number].text for number in numbers}
        return texts

    def _was_in_earlier_head(self, upstream: Replacement) -> bool:
        """Returns True if the base gained lines that the change already had, as when a stacked parent is merged."""
        return bool(upstream.new) and all(self._heads.to_old(self._current.to_new(number)) for number in upstream.new)


def _changed_lines(file: FileChange | None) -> dict[tuple[str, int], Line]:
    """Returns the added and removed lines by their mark and number."""
    if file is None:
        return {}
    return {(line.mark, line.new or line.old or 0): line for line in file.lines if line.mark != " "}

"""Indexes the lines of a change's files, so that quoted code can be found in them."""

import bisect
import contextlib
import functools
import posixpath
import re
import unicodedata
import zlib
from collections.abc import Iterable, Sequence

from reviewer.domain.change import Change, FileChange, Side
from reviewer.domain.finding import MAX_QUOTE_WIDTH, Anchor
from reviewer.git.command import GitError
from reviewer.git.tree import Tree, split_lines

_NEIGHBOURS = 3  # how many lines on each side of a quote are hashed for its anchor
_MAX_NEIGHBOUR_DISTANCE = 11  # how far to look for lines that are not blank
_MAX_QUOTE_LINES = 8


def line_key(line: str) -> str:
    """Normalizes a line for comparison, so that indentation and the Unicode form of accents do not matter."""
    return unicodedata.normalize("NFC", line.replace("\ufeff", "").strip())


def short_line_key(line: str) -> str:
    """Normalizes a line, and cuts it to the width that an anchor stores."""
    return line_key(line)[:MAX_QUOTE_WIDTH]


def shorten_quote(keys: Sequence[str]) -> tuple[str, ...]:
    """Cuts normalized lines to the number and width that an anchor stores."""
    return tuple(key[:MAX_QUOTE_WIDTH] for key in keys[:_MAX_QUOTE_LINES])


def _line_digest(key: str) -> str:
    """Returns a three-character hash of a normalized line. Anchors store these, so the hash must not change."""
    return f"{zlib.crc32(key.encode()) % 4096:03x}"


def count_same_neighbours(one: Anchor, other: Anchor) -> int:
    """Counts the lines above and below that two anchors share, up to the first that differs in each direction.

    A missing neighbour, as at the start or end of a file, does not count as a shared line.
    """
    pairs = list(zip(re.findall("...", one.around), re.findall("...", other.around), strict=False))
    count = 0
    for direction in (pairs[:_NEIGHBOURS], pairs[_NEIGHBOURS:]):
        for digest, other_digest in direction:
            if digest != other_digest or digest == _line_digest(""):
                break
            count += 1
    return count


class LineIndex:
    """The known lines of one side of one file: those in the diff, and `whole_file` if git could read it.

    Attributes:
        lines: The text of each line, by number.
        keys: The normalized text of each line, by number.
        changed: The numbers of the added lines on the new side, or of the removed lines on the old side.
    """

    def __init__(self, path: str, side: Side, file: FileChange | None, whole_file: Sequence[str] = ()) -> None:
        self.path = path
        self.side = side
        self._file = file
        self.lines = dict(enumerate(whole_file, start=1))
        self.changed: set[int] = set()
        diff_lines = file.lines if file else ()
        for line in diff_lines:
            if number := line.number(side):
                self.lines[number] = line.text
                if line.mark != " ":
                    self.changed.add(number)
        self.keys: dict[int, str] = {}
        self._numbers_by_short_key: dict[str, list[int]] = {}
        self._occurrences: dict[tuple[str, ...], list[int]] = {}  # the results of `find_shortened`
        for number, text in sorted(self.lines.items()):
            key = line_key(text)
            self.keys[number] = key
            self._numbers_by_short_key.setdefault(key[:MAX_QUOTE_WIDTH], []).append(number)

    def find(self, keys: Sequence[str]) -> list[int]:
        """Returns the first line number of each occurrence of these normalized lines."""
        starts = self.find_shortened(shorten_quote(keys))
        return [start for start in starts if self.keys_at(start, len(keys)) == list(keys)]

    def find_shortened(self, quote: Sequence[str]) -> list[int]:
        """Returns the first line number of each occurrence of a shortened quote, as an anchor stores it."""
        quote = tuple(quote)
        if quote not in self._occurrences:
            starts = self._numbers_by_short_key.get(quote[0], [])
            self._occurrences[quote] = [
                start for start in starts if shorten_quote(self.keys_at(start, len(quote))) == quote
            ]
        return self._occurrences[quote]

    def keys_at(self, start: int, length: int) -> list[str]:
        """Returns the normalized text of these lines, or an empty list if any of them is unknown."""
        keys = []
        for number in range(start, start + length):
            if number not in self.keys:
                return []
            keys.append(self.keys[number])
        return keys

    def touches_change(self, start: int, length: int) -> bool:
        """Returns True if any of these lines was added or removed."""
        return not self.changed.isdisjoint(range(start, start + length))

    def _neighbour_digests(self, start: int, length: int) -> list[str]:
        """Returns the hashes of the nearest non-blank lines: those above, nearest first, and then those below.

        A missing line gets the hash of the empty line.
        """
        above = range(start - 1, start - 1 - _MAX_NEIGHBOUR_DISTANCE, -1)
        below = range(start + length, start + length + _MAX_NEIGHBOUR_DISTANCE)
        digests = []
        for numbers in (above, below):
            keys = [self.keys[number] for number in numbers if self.keys.get(number)]
            padded = keys + [""] * _NEIGHBOURS
            digests += [_line_digest(key) for key in padded[:_NEIGHBOURS]]
        return digests

    def make_anchor(self, start: int, length: int, commit: str) -> Anchor:
        """Builds the anchor of these lines."""
        quote = shorten_quote(self.keys_at(start, min(length, _MAX_QUOTE_LINES)))
        occurrences = self.find_shortened(quote)
        return Anchor(
            path=self.path,
            line=start,
            side=self.side,
            quote=quote,
            length=length,
            around="".join(self._neighbour_digests(start, length)),
            copy=bisect.bisect_left(occurrences, start),
            copies=len(occurrences),
            commit=commit,
            cell=self.cell(start),
        )

    def find_anchors(self, anchor: Anchor, commit: str) -> list[Anchor]:
        """Returns an anchor for each occurrence of another anchor's lines."""
        return [self.make_anchor(start, anchor.length, commit) for start in self.find_shortened(anchor.quote)]

    def cell(self, number: int | None) -> int | None:
        """Returns the notebook cell of a line, or None in any other file. A removed line keeps its former cell."""
        if not (number and self._file and self._file.cells):
            return None
        position = number
        if self.side == "old":
            position = 1
            for line in self._file.lines:
                position = line.new or position
                if line.old == number:
                    break
        return max(bisect.bisect_right(self._file.cells, position), 1)


class ChangeIndex:
    """The line indexes of a change's files. Each file is read and indexed once, when it is first needed."""

    def __init__(self, change: Change, tree: Tree | None) -> None:
        self.change = change
        self.tree = tree
        self.files = {file.path: file for file in change.files}
        self._file_indexes: dict[tuple[str, Side], LineIndex] = {}
        self._diff_indexes: dict[tuple[str, Side], LineIndex] = {}

    def for_file(self, path: str, side: Side) -> LineIndex:
        """Returns the index of a file. The new side has the whole file if git can read it."""
        if (path, side) not in self._file_indexes:
            whole_file = None
            if self.tree and side == "new":
                with contextlib.suppress(GitError):
                    whole_file = self.tree.lines(path)
            self._file_indexes[path, side] = LineIndex(path, side, self.files.get(path), whole_file or ())
        return self._file_indexes[path, side]

    def for_diff(self, path: str, side: Side) -> LineIndex:
        """Returns an index of only the lines in a file's diff, without calling git."""
        if (path, side) not in self._diff_indexes:
            self._diff_indexes[path, side] = LineIndex(path, side, self.files.get(path))
        return self._diff_indexes[path, side]

    def load(self, paths: Iterable[str]) -> None:
        """Reads and indexes many files in advance, with one call to git."""
        if not self.tree:
            return
        missing = {path for path in paths if (path, "new") not in self._file_indexes}
        with contextlib.suppress(GitError):
            for path, text in self.tree.texts(missing):
                self._file_indexes[path, "new"] = LineIndex(path, "new", self.files.get(path), split_lines(text))

    def exists(self, path: str) -> bool:
        """Returns True if the path is in the diff or exists at the head."""
        if path in self.files or path in self._hidden_paths:
            return True
        return self.tree is not None and self.tree.has(path)

    def can_show(self, path: str) -> bool:
        """Returns True if a model may see this file's current content, or can be told that the file is gone."""
        if path in self.files:
            return True
        if path in self._paths_with_hidden_lines or self.tree is None:
            return False
        return self.tree.shows(path) or not self.tree.has(path)

    @functools.cached_property
    def paths_by_name(self) -> dict[str, list[str]]:
        """The paths of the changed files, by their file name in lower case."""
        paths: dict[str, list[str]] = {}
        for path in self.files:
            paths.setdefault(posixpath.basename(line_key(path).casefold()), []).append(path)
        return paths

    @functools.cached_property
    def _hidden_paths(self) -> set[str]:
        return self.change.hidden_paths

    @functools.cached_property
    def _paths_with_hidden_lines(self) -> set[str]:
        return self._hidden_paths - {file.path for file in self.change.left_out if file.has_no_lines}

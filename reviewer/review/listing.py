"""The known lines of a change's files, indexed to find quoted code."""

import bisect
import contextlib
import functools
import posixpath
import unicodedata
import zlib
from collections.abc import Iterable, Sequence

from reviewer.core.change import Change, FileChange, Side
from reviewer.core.finding import Anchor
from reviewer.git.command import GitError
from reviewer.git.tree import Tree, lines_of

NEIGHBOURS = 3  # on each side
_NEIGHBOURHOOD_LINES = 11
_QUOTE_LINES = 8
_QUOTE_WIDTH = 200


def key(line: str) -> str:
    """A line as it is compared: indentation and the form of its accents do not count."""
    return unicodedata.normalize("NFC", line.replace("\ufeff", "").strip())


def shortened(keys: Sequence[str]) -> tuple[str, ...]:
    """As much of a quote as an anchor keeps."""
    return tuple(text[:_QUOTE_WIDTH] for text in keys[:_QUOTE_LINES])


def short_key(line: str) -> str:
    return key(line)[:_QUOTE_WIDTH]


def digest(line_key: str) -> str:
    """Stored in anchors. A missing neighbour has the digest of the empty line."""
    return f"{zlib.crc32(line_key.encode()) % 4096:03x}"


class Listing:
    """One side of one file: the whole of it if git has it, else what the diff shows."""

    def __init__(self, path: str, side: Side, file: FileChange | None, whole: Sequence[str] = ()) -> None:
        self.path, self.side, self._file = path, side, file
        self.lines = dict(enumerate(whole, 1))
        self.changed: set[int] = set()
        for line in file.lines if file else ():
            if number := line.number(side):
                self.lines[number] = line.text
                if line.mark != " ":
                    self.changed.add(number)
        self.keys: dict[int, str] = {}
        self._starts: dict[str, list[int]] = {}
        for number, text in sorted(self.lines.items()):
            self.keys[number] = key(text)
            self._starts.setdefault(self.keys[number][:_QUOTE_WIDTH], []).append(number)

    def find(self, keys: Sequence[str]) -> list[int]:
        """Where these whole lines start."""
        starts = []
        for start in self.find_short(shortened(keys)):
            if self.window(start, len(keys)) == list(keys):
                starts.append(start)
        return starts

    def find_short(self, quote: Sequence[str]) -> list[int]:
        """Where the lines start that an anchor with this quote may mean."""
        starts = []
        for start in self._starts.get(quote[0], []):
            if shortened(self.window(start, len(quote))) == tuple(quote):
                starts.append(start)
        return starts

    def window(self, start: int, length: int) -> list[str]:
        """The keys of these lines, or none if one is unknown."""
        keys = []
        for number in range(start, start + length):
            if number not in self.keys:
                return []
            keys.append(self.keys[number])
        return keys

    def touches_change(self, start: int, length: int) -> bool:
        return not self.changed.isdisjoint(range(start, start + length))

    def around(self, start: int, length: int) -> list[str]:
        """The digests of the nearest lines with text: those before, nearest first, then those after."""
        before = range(start - 1, start - 1 - _NEIGHBOURHOOD_LINES, -1)
        after = range(start + length, start + length + _NEIGHBOURHOOD_LINES)
        digests: list[str] = []
        for numbers in (before, after):
            texts = [*filter(None, map(self.keys.get, numbers)), *[""] * NEIGHBOURS]
            digests += map(digest, texts[:NEIGHBOURS])
        return digests

    @functools.cached_property
    def by_digest(self) -> dict[str, list[int]]:
        numbers: dict[str, list[int]] = {}
        for number, text in self.keys.items():
            numbers.setdefault(digest(text), []).append(number)
        return numbers

    def anchor(self, start: int, length: int, commit: str) -> Anchor:
        quote = shortened(self.window(start, min(length, _QUOTE_LINES)))
        copies = self.find_short(quote)
        return Anchor(
            path=self.path,
            line=start,
            side=self.side,
            quote=quote,
            length=length,
            around="".join(self.around(start, length)),
            copy=copies.index(start),
            copies=len(copies),
            commit=commit,
            cell=self.cell(start),
        )

    def cell(self, number: int | None) -> int | None:
        """In a notebook, the cell that holds this line. A removed line belongs to the cell that it was taken from."""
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


class Listings:
    """Reads and indexes each file once."""

    def __init__(self, change: Change, tree: Tree | None) -> None:
        self.change = change
        self.tree = tree
        self.files = {file.path: file for file in change.files}
        self._made: dict[tuple[str, Side], Listing] = {}
        self._of_diffs: dict[tuple[str, Side], Listing] = {}

    @functools.cached_property
    def by_name(self) -> dict[str, list[str]]:
        """The changed files' paths, by their last component in lower case."""
        paths: dict[str, list[str]] = {}
        for path in self.files:
            paths.setdefault(posixpath.basename(key(path).casefold()), []).append(path)
        return paths

    def exists(self, path: str) -> bool:
        """Whether the path is in the diff or at the head."""
        if path in self.files or path in self._hidden:
            return True
        return self.tree is not None and self.tree.has(path)

    def can_show(self, path: str) -> bool:
        """Whether a model can be shown this file as it is now, or that it is gone."""
        if path in self.files:
            return True
        if path in self._withheld or self.tree is None:
            return False
        return self.tree.shows(path) or not self.tree.has(path)

    @functools.cached_property
    def _withheld(self) -> set[str]:
        return self._hidden - {file.path for file in self.change.left_out if file.has_no_lines}

    @functools.cached_property
    def _hidden(self) -> set[str]:
        return self.change.hidden_paths

    def load(self, paths: Iterable[str]) -> None:
        """Reads many files with one call to git."""
        if not self.tree:
            return
        with contextlib.suppress(GitError):
            for path, text in self.tree.texts({path for path in paths if (path, "new") not in self._made}):
                self._made[path, "new"] = Listing(path, "new", self.files.get(path), lines_of(text))

    def of_diff(self, path: str, side: Side) -> Listing:
        """Only what the diff shows, which costs no call to git."""
        if (path, side) not in self._of_diffs:
            self._of_diffs[path, side] = Listing(path, side, self.files.get(path))
        return self._of_diffs[path, side]

    def of(self, path: str, side: Side) -> Listing:
        if (path, side) not in self._made:
            whole = None
            if self.tree and side == "new":
                with contextlib.suppress(GitError):
                    whole = self.tree.lines(path)
            self._made[path, side] = Listing(path, side, self.files.get(path), whole or ())
        return self._made[path, side]

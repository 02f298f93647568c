"""A change under review, as plain data: its files and their diffs, its description, and the rules that apply."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from reviewer.domain.coverage import LeftOut, Unread

Side = Literal["old", "new"]  # the file before the change, or after it


class Line(NamedTuple):
    """One line of a diff."""

    mark: str  # "+" if added, "-" if removed, " " if unchanged
    old: int | None  # its number in the old file
    new: int | None  # its number in the new file
    text: str

    def number(self, side: Side) -> int | None:
        """Returns the line's number on this side, or None if the line exists only on the other."""
        return self.old if side == "old" else self.new


class Hunk(NamedTuple):
    """Consecutive lines of a diff."""

    section: str  # the text after `@@`, usually the enclosing function
    lines: tuple[Line, ...]


@dataclass(frozen=True)
class FileChange:
    """The diff of one file."""

    path: str
    status: str  # added, removed, modified or renamed
    old_path: str
    blob: str  # git's id of the new content
    hunks: tuple[Hunk, ...] = ()
    note: str = ""  # what the lines do not show, such as a changed mode. Such a file is read even without hunks
    cells: tuple[int, ...] = ()  # for a notebook: the line of the new file at which each cell starts
    is_push: bool = False  # the hunks are only what the author changed since the version last reviewed
    is_plain_diff: bool = True  # the hunks are the same as those that GitHub shows
    hides_values: bool = False  # it is a dotenv or key file, whose values are masked
    has_lost_characters: bool = False  # an added line could not be decoded as text

    @property
    def lines(self) -> Iterator[Line]:
        """The lines of all hunks, in order."""
        for hunk in self.hunks:
            yield from hunk.lines

    def line_texts(self, mark: str) -> list[str]:
        """Returns the text of the added ("+") or the removed ("-") lines."""
        return [line.text for line in self.lines if line.mark == mark]


class Issue(NamedTuple):
    """An issue that the change is linked to."""

    number: int
    title: str
    body: str


class Version(NamedTuple):
    """One state of a change, identified by the git ids of its head and its base."""

    head: str  # a commit, or the tree of uncommitted work
    base: str


@dataclass(frozen=True)
class Push:
    """The author's edits since an earlier version, without anything that a rebase or a merge brought in."""

    since: Version
    earlier_paths: frozenset[str]  # `Change.paths` of that version
    # Maps a file's path to its path in that version, if reading it then and reading `files` now covers its whole diff.
    earlier_names: Mapping[str, str]
    files: tuple[FileChange, ...] = ()  # the author's edits to reviewable files, and resolved merge conflicts
    left_out_files: tuple[FileChange, ...] = ()  # the same for lock files, data and images; only a recheck sees these
    between_heads: tuple[FileChange, ...] = ()  # the plain diffs from that head to this one, for following lines
    renames: Mapping[str, str] = field(default_factory=dict)  # old path to new
    upstream: frozenset[str] = frozenset()  # the paths that differ between the two bases


@dataclass(frozen=True)
class Change:
    """A pull request or a local diff, with everything that it is reviewed against."""

    title: str
    description: str
    commit: str  # the head, or the commit that uncommitted work is based on
    version: Version
    files: tuple[FileChange, ...] = ()  # the reviewable files
    left_out: tuple[LeftOut, ...] = ()  # the files that need no review, such as excluded ones
    unread: tuple[Unread, ...] = ()  # the reviewable files whose lines could not be loaded
    renames: Mapping[str, str] = field(default_factory=dict)  # old path to new
    paths: frozenset[str] = frozenset()  # every path in the diff, including both names of a renamed file
    issues: tuple[Issue, ...] = ()
    has_unloaded_issue: bool = False  # a linked issue failed to load, which does not count as a new requirement
    rules: Mapping[str, str] = field(default_factory=dict)  # path to text, from the base branch
    rule_scopes: Mapping[str, str] = field(default_factory=dict)  # for a rules file with front matter: what it covers
    push: Push | None = None  # None for a first review, and when git cannot compare the versions
    notes: tuple[str, ...] = ()  # messages for the user about anything that could not be loaded

    @property
    def hidden_files(self) -> tuple[LeftOut | Unread, ...]:
        """The changed files that are not shown to a model."""
        return (*self.left_out, *self.unread)

    @property
    def hidden_paths(self) -> set[str]:
        """The paths of the changed files that are not shown to a model."""
        return {file.path for file in self.hidden_files}


def pushed_paths(change: Change) -> set[str]:
    """Returns the paths of the reviewable files that the last push edited, with the old names of renamed ones."""
    paths: set[str] = set()
    if change.push:
        for file in change.push.files:
            paths |= {file.path, file.old_path}
    return paths


def all_pushed_paths(change: Change) -> set[str]:
    """Returns the paths that the last push edited, including lock files and others that are not reviewed."""
    left_out = change.push.left_out_files if change.push else ()
    return pushed_paths(change) | {file.path for file in left_out}

"""Hunks of numbered lines, and the change that holds them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from reviewer.core.coverage import LeftOut, Unread

Side = Literal["old", "new"]  # the file before the change, or after it


class Line(NamedTuple):
    mark: str  # "+", "-" or " "
    old: int | None
    new: int | None
    text: str

    def number(self, side: Side) -> int | None:
        if side == "old":
            return self.old
        return self.new


class Hunk(NamedTuple):
    section: str
    lines: tuple[Line, ...]


@dataclass(frozen=True)
class FileChange:
    path: str
    status: str  # added, removed, modified or renamed
    old_path: str
    blob: str  # names the new content
    hunks: tuple[Hunk, ...] = ()
    remark: str = ""  # what the lines do not show, such as a changed mode. Such a file is read even without hunks
    cells: tuple[int, ...] = ()  # for a notebook: the new side's line at which each cell starts
    is_push: bool = False  # the old side is the version that was last reviewed, not the base
    is_plain_diff: bool = True  # the hunks are those that GitHub makes of the file
    hides_values: bool = False  # a dotenv or key file
    has_lost_characters: bool = False  # an added line is not valid text

    @property
    def lines(self) -> Iterator[Line]:
        for hunk in self.hunks:
            yield from hunk.lines

    def texts(self, mark: str) -> list[str]:
        """The added ("+") or the removed ("-") lines."""
        return [line.text for line in self.lines if line.mark == mark]


class Issue(NamedTuple):
    number: int
    title: str
    body: str


class Version(NamedTuple):
    """One state of a change, by git's names for its two ends."""

    head: str  # a commit, or the tree of uncommitted work
    base: str


@dataclass(frozen=True)
class Push:
    """What the author did since an earlier version. What a rebase or a merge brought in is no part of it."""

    since: Version
    earlier_paths: frozenset[str]  # `Change.paths` of that version
    untouched: frozenset[str]  # the files whose diff is as it was
    files: tuple[FileChange, ...] = ()  # the reviewable files that were edited, from that head to this one
    renames: Mapping[str, str] = field(default_factory=dict)  # old path to new


@dataclass(frozen=True)
class Change:
    title: str
    description: str
    commit: str  # the head, or the commit that uncommitted work lies on
    version: Version
    files: tuple[FileChange, ...] = ()  # the reviewable ones
    left_out: tuple[LeftOut, ...] = ()
    unread: tuple[Unread, ...] = ()  # reviewable, but their lines cannot be had
    renames: Mapping[str, str] = field(default_factory=dict)  # old path to new
    paths: frozenset[str] = frozenset()  # all that the diff touches, on either side of a rename
    issues: tuple[Issue, ...] = ()
    lacks_an_issue: bool = False  # for now: that is no change to the requirement
    rules: Mapping[str, str] = field(default_factory=dict)  # path to text, from the base branch
    rule_scopes: Mapping[str, str] = field(default_factory=dict)  # for a rules file with front matter: what it covers
    push: Push | None = None  # None for a first review, and when git cannot tell
    notes: tuple[str, ...] = ()  # what the reader should know was missing

    @property
    def not_read(self) -> tuple[LeftOut | Unread, ...]:
        return (*self.left_out, *self.unread)

    @property
    def hidden_paths(self) -> set[str]:
        """The changed files that no model can be shown."""
        return {file.path for file in self.not_read}

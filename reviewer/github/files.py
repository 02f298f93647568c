"""Describes a pull request's files as GitHub lists them, and which lines can take an inline comment."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from reviewer.domain.change import FileChange, Hunk, Side
from reviewer.domain.finding import Anchor
from reviewer.files.patch import are_same_lines, parse_patch
from reviewer.github.client import Json
from reviewer.support.errors import ReviewError

GitHubSide = Literal["LEFT", "RIGHT"]
SIDE_NAMES: dict[Side, GitHubSide] = {"old": "LEFT", "new": "RIGHT"}


@dataclass(frozen=True)
class ListedFile:
    """Represents one changed file in GitHub's list for a pull request or a comparison."""

    path: str
    old_path: str
    status: str  # added, removed, modified or renamed
    blob: str
    changed_lines: int  # GitHub also reports 0 for a very large file.
    patch: str

    @classmethod
    def from_json(cls, entry: Json) -> Self:
        """Parses an entry of the REST API's list of files."""
        status = entry["status"]
        if status not in ("added", "removed", "renamed"):
            status = "modified"
        old_path = entry["filename"]
        if status == "renamed":
            old_path = entry["previous_filename"]
        return cls(
            path=entry["filename"],
            old_path=old_path,
            status=status,
            blob=entry["sha"] or "",
            changed_lines=entry["additions"] + entry["deletions"],
            patch=entry.get("patch") or "",
        )

    @functools.cached_property
    def hunks(self) -> tuple[Hunk, ...]:
        """Returns the hunks of the patch, or none if the patch is missing or incomplete. Secrets are not yet masked."""
        if not self.patch:
            return ()
        try:
            hunks = parse_patch(self.patch)
        except ReviewError:
            return ()
        changed = sum(line.mark != " " for hunk in hunks for line in hunk.lines)
        if changed < self.changed_lines:
            return ()
        return hunks


class GitHubDiff:
    """Tells where GitHub's own diff accepts an inline comment. One bad position makes GitHub reject a whole review."""

    def __init__(self, files: Iterable[ListedFile | FileChange] = ()) -> None:
        """Stores `files` without iterating over it, so that a run without comments need not fetch them."""
        self._lazy_files = files

    @functools.cached_property
    def _files_by_path(self) -> dict[str, ListedFile | FileChange]:
        return {file.path: file for file in self._lazy_files}

    def accepts_comment(self, anchor: Anchor, code: tuple[str, ...]) -> bool:
        """Returns True if a single hunk shows exactly `code` at the anchor's line numbers."""
        if anchor.path not in self._files_by_path or anchor.line is None:
            return False
        for hunk in self._files_by_path[anchor.path].hunks:
            shown = [line.text for line in hunk.lines if line.number(anchor.side) in anchor.line_numbers]
            if are_same_lines(shown, code):
                return True
        return False


class InlineComment(NamedTuple):
    """Represents an inline comment to be posted with a review."""

    anchor: Anchor
    body: str

    def as_json(self) -> Json:
        """Returns the comment in the form that the REST API takes."""
        side = SIDE_NAMES[self.anchor.side]
        payload = {"path": self.anchor.path, "side": side, "line": self.anchor.end_line, "body": self.body}
        if self.anchor.length > 1:
            payload |= {"start_line": self.anchor.line, "start_side": side}
        return payload

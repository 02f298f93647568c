"""Plans a review: which files to read, and which earlier findings the judge must check again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from reviewer.config.settings import Settings, settings_digest
from reviewer.domain.change import Change, FileChange, Hunk
from reviewer.domain.finding import TrackedFinding
from reviewer.domain.history import Checkpoint, History, ReviewMode
from reviewer.domain.identity import requirements_digest
from reviewer.review.judge.rechecks import Recheck, plan_rechecks
from reviewer.review.locate.line_index import ChangeIndex


@dataclass(frozen=True)
class ReviewPlan:
    """The work that one review has to do."""

    files: tuple[FileChange, ...]  # the files to read
    unchanged: tuple[str, ...]  # the paths that an earlier review has read, and that have not changed since
    reverted: tuple[FileChange, ...]  # what the last push reverted, which the change's own diff does not show
    rechecks: tuple[Recheck, ...]
    notes: tuple[str, ...]  # messages for the user


def plan_review(
    change_index: ChangeIndex,
    history: History,
    located: Sequence[TrackedFinding],
    mode: ReviewMode,
    settings: Settings,
) -> ReviewPlan:
    """Decides which files to read and which findings to check again.

    `located` holds the findings of `history`, in the same order, with their locations in the current version.
    """
    change = change_index.change
    rechecks, notes = plan_rechecks(change_index, history, located, mode)
    already_read = _paths_already_read(change_index, history.checkpoint, mode, settings)
    return ReviewPlan(
        files=tuple(file for file in change.files if file.path not in already_read),
        unchanged=tuple(file.path for file in change.files if file.path in already_read),
        reverted=tuple(_reverted_files(change, mode)),
        rechecks=rechecks,
        notes=notes,
    )


def _paths_already_read(
    change_index: ChangeIndex, last: Checkpoint | None, mode: ReviewMode, settings: Settings
) -> frozenset[str]:
    """Returns the paths whose earlier review still counts."""
    change = change_index.change
    if last is None or mode is ReviewMode.FULL or last.settings != settings_digest(settings):
        return frozenset()
    if change_index.tree and not last.had_git:
        return frozenset()
    if mode is ReviewMode.REQUEST and last.brief != requirements_digest(change):
        return frozenset()
    return last.read.unchanged_in(change, last.version)


def _reverted_files(change: Change, mode: ReviewMode) -> Iterator[FileChange]:
    """Yields the code that the last push deleted, renamed or restored to the base. Its callers may now be broken."""
    if change.push is None or mode is ReviewMode.FULL:
        return
    changed_files = {file.path: file for file in change.files}
    for pushed in change.push.files:
        diff_lines: set[tuple[str, str]] = set()
        if pushed.path in changed_files:
            diff_lines = {(line.mark, line.text) for line in changed_files[pushed.path].lines}
        hunks = tuple(hunk for hunk in pushed.hunks if not _is_in_diff(hunk, diff_lines))
        if hunks or pushed.status == "renamed":
            yield replace(pushed, hunks=hunks)


def _is_in_diff(hunk: Hunk, diff_lines: set[tuple[str, str]]) -> bool:
    return all(line.mark == " " or (line.mark, line.text) in diff_lines for line in hunk.lines)

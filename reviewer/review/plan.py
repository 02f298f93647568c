"""Plans a review: which files to read, and which earlier findings the judge must check again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from reviewer.config.settings import Settings, settings_digest
from reviewer.domain.change import Change, FileChange, Hunk
from reviewer.domain.decision import Decision
from reviewer.domain.finding import TrackedFinding
from reviewer.domain.history import Checkpoint, History, ReviewMode
from reviewer.domain.identity import requirements_digest
from reviewer.review.chunks import limit_files
from reviewer.review.judge.base_changes import decide_base_changes
from reviewer.review.judge.rechecks import Recheck, plan_rechecks
from reviewer.review.locate.line_index import ChangeIndex
from reviewer.support.text import count


@dataclass(frozen=True)
class ReviewPlan:
    """The work that one review has to do."""

    files: tuple[FileChange, ...]  # the diffs to read: of a file that was read before, only the lines pushed since
    unchanged: tuple[str, ...]  # the paths that an earlier review has read, and that have not changed since
    reverted: tuple[FileChange, ...]  # what the push reverted in other files, whose users may now be broken
    rechecks: tuple[Recheck, ...]
    base_decisions: Mapping[
        str, Decision
    ]  # by finding id: what follows from the base branch's changes, without a model
    notes: tuple[str, ...]  # messages for the user

    @property
    def diffs(self) -> list[FileChange]:
        """Everything that the finder is shown."""
        return [*self.reverted, *self.files]


def plan_review(
    change_index: ChangeIndex,
    history: History,
    located: Sequence[TrackedFinding],
    mode: ReviewMode,
    settings: Settings,
    push_bytes: int,
) -> ReviewPlan:
    """Decides which files to read and which findings to check again.

    `located` holds the findings of `history`, in the same order, with their locations in the current version.
    `push_bytes` limits the size of the push. A file whose part of it does not fit is read like one that is new.
    """
    change = change_index.change
    base_decisions = decide_base_changes(change_index, history, located)
    rechecks, notes = plan_rechecks(change_index, history, located, mode, decided=base_decisions)
    already_read = _paths_already_read(change_index, history.checkpoint, mode, settings)
    pushed = {file.path: file for file in change.push.files} if change.push and mode is not ReviewMode.FULL else {}
    continued = [file for path, file in pushed.items() if path in already_read]
    reverted = list(_find_reverted(change, [file for path, file in pushed.items() if path not in already_read]))
    fitting = {file.path: file for file in limit_files([*continued, *reverted], push_bytes)}
    if too_long := len(continued) + len(reverted) - len(fitting):
        notes += (describe_unshown_code(too_long),)

    files = []
    unchanged = []
    for file in change.files:
        if file.path not in already_read:
            files.append(file)
        elif file.path in pushed:
            files.append(fitting.pop(file.path, file))
        else:
            unchanged.append(file.path)
    return ReviewPlan(
        files=tuple(files),
        unchanged=tuple(unchanged),
        reverted=tuple(fitting.values()),
        rechecks=rechecks,
        base_decisions=base_decisions,
        notes=notes,
    )


def describe_unshown_code(file_count: int) -> str:
    """Returns the note that the model was not shown the lines that a push replaced in some files."""
    return f"The code that this push replaced in {count(file_count, 'file')} was too long to show to the model."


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


def _find_reverted(change: Change, pushed_files: Sequence[FileChange]) -> Iterator[FileChange]:
    """Yields the parts of the push that the change's own diff does not show: deleted, renamed and restored code."""
    changed_files = {file.path: file for file in change.files}
    for pushed in pushed_files:
        diff_lines: set[tuple[str, str]] = set()
        if current := changed_files.get(pushed.path):
            diff_lines = {(line.mark, line.text) for line in current.lines}
        hunks = tuple(hunk for hunk in pushed.hunks if not _is_in_diff(hunk, diff_lines))
        has_new_name = pushed.status == "renamed" and not (current and current.old_path == pushed.old_path)
        if hunks or has_new_name:
            yield replace(pushed, hunks=hunks)


def _is_in_diff(hunk: Hunk, diff_lines: set[tuple[str, str]]) -> bool:
    return all(line.mark == " " or (line.mark, line.text) in diff_lines for line in hunk.lines)

"""Plans a review: which files to read, and which earlier findings the judge must check again."""

from collections.abc import Collection, Mapping, Sequence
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
    # What the push deleted, restored or renamed and `files` do not show. The code that calls it may now be broken.
    reverted: tuple[FileChange, ...]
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
    max_push_bytes: int,
) -> ReviewPlan:
    """Decides which files to read and which findings to check again.

    `located` holds the findings of `history`, in the same order, with their locations in the current version.

    A run that fails to read part of a push leaves all of it for the next run, so the push must fit the budget of one.
    `max_push_bytes` is that limit. Beyond it, a file's whole diff is read instead, which can be spread over runs.
    """
    change = change_index.change
    base_decisions = decide_base_changes(change_index, history, located)
    rechecks, notes = plan_rechecks(change_index, history, located, mode, decided=base_decisions)
    already_read = _paths_already_read(change_index, history.checkpoint, mode, settings)

    push_diffs = [] if mode is ReviewMode.FULL else _select_push_diffs(change, already_read)
    shown_push_diffs = {file.path: file for file in limit_files(push_diffs, max_push_bytes)}
    if unshown_count := len(push_diffs) - len(shown_push_diffs):
        notes += (describe_unshown_code(unshown_count),)

    pushed = {file.path for file in push_diffs}
    read_before = {file.path for file in change.files if file.path in already_read}
    files = []
    unchanged = []
    for file in change.files:
        if file.path not in read_before:
            files.append(file)
        elif file.path in pushed:
            files.append(shown_push_diffs.get(file.path, file))
        else:
            unchanged.append(file.path)
    return ReviewPlan(
        files=tuple(files),
        unchanged=tuple(unchanged),
        reverted=tuple(file for path, file in shown_push_diffs.items() if path not in read_before),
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
    if change_index.tree and not last.had_git:  # the last review had neither rules files nor tools
        return frozenset()
    if mode is ReviewMode.REQUEST and last.brief != requirements_digest(change):
        return frozenset()  # the description, a linked issue or the rules have changed
    return last.read.unchanged_in(change, last.version)


def _select_push_diffs(change: Change, already_read: Collection[str]) -> list[FileChange]:
    """Returns the diffs of the push that the finder needs.

    Of a file that was read before, that is all of it. Any other file has its whole diff read anyway, so the push adds
    only what that does not show: code that was deleted or restored, and a new name.
    """
    whole_diffs = {file.path: file for file in change.files}
    selected = []
    for pushed in change.push.files if change.push else ():
        if pushed.path in already_read:
            selected.append(pushed)
            continue
        whole = whole_diffs.get(pushed.path)
        diff_lines = {(line.mark, line.text) for line in whole.lines} if whole else set()
        hunks = tuple(hunk for hunk in pushed.hunks if not _is_in_diff(hunk, diff_lines))
        has_new_name = pushed.status == "renamed" and not (whole and whole.old_path == pushed.old_path)
        if hunks or has_new_name:
            selected.append(replace(pushed, hunks=hunks))
    return selected


def _is_in_diff(hunk: Hunk, diff_lines: set[tuple[str, str]]) -> bool:
    return all(line.mark == " " or (line.mark, line.text) in diff_lines for line in hunk.lines)

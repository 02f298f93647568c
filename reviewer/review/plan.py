"""Plans a review: which files to read, and which earlier findings the judge must check again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from reviewer.config.settings import Settings, settings_digest
from reviewer.domain.change import Change, FileChange, Hunk
from reviewer.domain.decision import Decision, DecisionKind, Role
from reviewer.domain.finding import Anchor, TrackedFinding
from reviewer.domain.history import Checkpoint, History, ReviewMode
from reviewer.domain.identity import description_digest, requirements_digest
from reviewer.domain.merge_decision import is_resolved
from reviewer.files.paths import is_documentation
from reviewer.review.locate.line_index import ChangeIndex
from reviewer.support.text import count


class Recheck(NamedTuple):
    """An earlier finding that the judge must check again."""

    record: TrackedFinding
    if_refuted: DecisionKind  # FIXED after a push that changed code, else WITHDRAWN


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
    occasion: ReviewMode,
    settings: Settings,
) -> ReviewPlan:
    """Decides which files to read and which findings to check again.

    `located` holds the findings of `history`, in the same order, with their locations in the current version.
    """
    change = change_index.change
    rules = _RecheckRules(change, history, occasion)
    rechecks = []
    hidden_count = 0
    for before, now in zip(history.records, located, strict=True):
        if_refuted = rules.decision_if_refuted(before, now)
        if if_refuted is None:
            continue
        if all(change_index.can_show(path) for path in now.paths):
            rechecks.append(Recheck(now, if_refuted))
        else:
            hidden_count += 1
    notes = []
    if hidden_count:
        notes.append(
            f"Codex could not check {count(hidden_count, 'earlier finding')} again, "
            "because the code is in a file that is excluded or could not be read."
        )

    already_read = _paths_already_read(change_index, history.checkpoint, occasion, settings)
    return ReviewPlan(
        files=tuple(file for file in change.files if file.path not in already_read),
        unchanged=tuple(file.path for file in change.files if file.path in already_read),
        reverted=tuple(_reverted_files(change, occasion)),
        rechecks=tuple(rechecks),
        notes=tuple(notes),
    )


def pushed_paths(change: Change) -> set[str]:
    """Returns the paths of the reviewable files that the last push edited, with the old names of renamed ones."""
    paths: set[str] = set()
    if change.push:
        for file in change.push.files:
            paths |= {file.path, file.old_path}
    return paths


def _paths_already_read(
    change_index: ChangeIndex, last: Checkpoint | None, occasion: ReviewMode, settings: Settings
) -> frozenset[str]:
    """Returns the paths whose earlier review still counts."""
    change = change_index.change
    if last is None or occasion is ReviewMode.FULL or last.settings != settings_digest(settings):
        return frozenset()
    if change_index.tree and not last.had_git:
        return frozenset()
    if occasion is ReviewMode.REQUEST and last.brief != requirements_digest(change):
        return frozenset()
    return last.read.unchanged_in(change, last.version)


def _reverted_files(change: Change, occasion: ReviewMode) -> Iterator[FileChange]:
    """Yields the code that the last push deleted, renamed or restored to the base. Its callers may now be broken."""
    if change.push is None or occasion is ReviewMode.FULL:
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


class _RecheckRules:
    """Decides which earlier findings may be out of date. The judge can close only those."""

    def __init__(self, change: Change, history: History, occasion: ReviewMode) -> None:
        self._change = change
        self._disputed = history.disputed
        self._pushed_paths = pushed_paths(change)
        self._has_pushed_code = any(not is_documentation(path) for path in self._pushed_paths)
        self._rechecks_all = occasion is ReviewMode.FULL
        self._unjudged: tuple[str, ...] = ()
        if last := history.checkpoint:
            has_new_description = last.description not in ("", description_digest(change))
            if has_new_description and not change.has_unloaded_issue:
                self._rechecks_all = True
            self._unjudged = last.unjudged

    def decision_if_refuted(self, before: TrackedFinding, now: TrackedFinding) -> DecisionKind | None:
        """Returns the decision to record if the judge refutes the finding, or None if it needs no check."""
        decision = now.decision
        if now.id in self._disputed:
            return DecisionKind.WITHDRAWN
        if decision and decision.kind is DecisionKind.FIXED:
            return DecisionKind.FIXED if self._may_be_reverted(now, decision) else None
        if decision and is_resolved(now) and not decision.by_resolving:
            return None
        if now.id in self._unjudged or self._may_be_fixed(before, now):
            return DecisionKind.FIXED
        # The judge does not overrule a person who has looked at the same code.
        person_decided = (
            decision is not None and decision.role is Role.PERSON and decision.kind is not DecisionKind.CLAIMED
        )
        if self._rechecks_all and not person_decided:
            return DecisionKind.WITHDRAWN
        return None

    def _may_be_fixed(self, before: TrackedFinding, now: TrackedFinding) -> bool:
        if now.finding.origin.commit == self._change.version.head:
            return False
        if self._change.push is None:
            # Without the push's diff, only the finding's own lines can show that code has changed.
            return any(_was_edited(old, new) for old, new in zip(before.locations, now.locations, strict=False))
        if any(is_documentation(path) for path in now.paths):
            return bool(self._pushed_paths)
        return self._has_pushed_code

    def _may_be_reverted(self, record: TrackedFinding, fix: Decision) -> bool:
        is_code_gone = all(location.is_gone for location in record.locations)
        if is_code_gone or fix.commit == self._change.version.head:
            return False
        if record.id in self._unjudged or self._pushed_paths.intersection(record.paths):
            return True
        if not fix.files:
            return self._has_pushed_code
        return bool(self._pushed_paths.intersection(fix.files))


def _was_edited(before: Anchor, now: Anchor) -> bool:
    return before.line is not None and (now.is_gone or now.quote != before.quote)

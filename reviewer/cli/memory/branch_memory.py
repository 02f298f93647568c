"""Remembers the last `diff` review of a branch, so that the next run reads only what has changed."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from reviewer.changes.local.load import is_hidden_on_disk
from reviewer.cli.memory import memory_file
from reviewer.cli.memory.dismissals import Dismissals
from reviewer.cli.memory.memory_file import MemoryFile, StoredCheckpoint, StoredReview
from reviewer.config.settings import Settings
from reviewer.domain.change import Change, Version
from reviewer.domain.decision import DecisionKind
from reviewer.domain.finding import TrackedFinding, at_least
from reviewer.domain.history import History
from reviewer.domain.merge_decision import is_resolved
from reviewer.domain.result import Report
from reviewer.domain.review import Review
from reviewer.files.paths import is_source_or_build_file
from reviewer.git.command import GitError, encode_lines
from reviewer.git.repository import Repository
from reviewer.git.tree import Tree
from reviewer.report.phrases import name_group
from reviewer.support.errors import sanitize_message
from reviewer.support.text import count

# No branch can have the name of one of these scopes.
STAGED = "--staged"
ONE_OFF = "--one-off"  # No later review continues this one. Its findings are stored so that they can be dismissed.
_MAX_CLOSED_FINDINGS = 100  # Fixed and withdrawn findings are stored so that a reverted fix is noticed.
_ENGINE_SETTINGS = ("engine", "base_url", "verify", "verify_engine", "verify_model", "verify_base_url")


class BranchMemory:
    """Loads and saves the last review of the current branch, and applies the branch's dismissals."""

    def __init__(self, repository: Repository, *, scope: str, settings: Settings, task: str, snapshots: Path) -> None:
        """Loads the last review, and unpacks the uncommitted work that it read into the folder `snapshots`.

        Each `scope` has its own memory. It is the value of `--base`, `STAGED` or `ONE_OFF`.
        """
        self._repository = repository
        self._settings = settings
        self._scope = scope
        self._git = repository.with_object_folder(snapshots)
        self._branch = repository.branches.current
        self._dismissals = Dismissals(repository)
        compared = [getattr(settings, setting) for setting in _ENGINE_SETTINGS]
        if task:
            compared.append(task)
        self._settings_digest = memory_file.digest(*compared)
        self._exclusions_digest = memory_file.digest(settings.exclude)
        # A finding may quote any file that the model could look up, so each set of exclusions has its own memory.
        name = memory_file.digest(self._branch, scope, settings.exclude)
        self._file = repository.state_folder / memory_file.FOLDER / name
        self._stored = None if scope == ONE_OFF else memory_file.load(self._file)
        if self._stored and self._stored.pack:  # If this fails, it is as if git had garbage-collected the objects.
            self._git.attempt("unpack-objects", "-q", stdin=self._stored.pack)

    @property
    def since(self) -> Version | None:
        """Returns the earlier version to compare the change with, if any. Staged changes are always read whole."""
        if self._stored is None or self._scope == STAGED:
            return None
        return self._stored.review.checkpoint.version

    @property
    def has_other_settings(self) -> bool:
        """Returns True if the last review had another engine, verification or task. A full review is then needed."""
        return self._stored is not None and self._stored.review.judging != self._settings_digest

    def trim_push(self, change: Change) -> Change:
        """Removes the edits since the last review that the model must not be shown as reverted code."""
        if not (self._stored and change.push and change.paths):  # Stashed work has not been reverted.
            return replace(change, push=None)
        if self._stored.review.branch is not None:
            return change
        # Release 0.2.0 also stored untracked data files. If one was deleted since, its diff would show it whole.
        files = []
        for file in change.push.files:
            may_be_data = file.status == "removed" and not is_source_or_build_file(file.path)
            files.append(replace(file, hunks=()) if may_be_data else file)
        return replace(change, push=replace(change.push, files=tuple(files)))

    def load_history(self, change: Change, tree: Tree) -> History:
        """Returns the checkpoint of the last review, and the earlier findings that still apply to this change."""
        stored = self._find_applicable_review(change)
        records = []
        for record in self._dismissals.apply(stored.records if stored else (), change, self._exclusions_digest):
            # A finding may quote its file, so it is dropped once the model is no longer allowed to see that file.
            was_raised_unseen = stored and record.id in stored.raised_unseen
            if was_raised_unseen or not self._is_hidden_from_model(record, change, tree):
                records.append(record.with_min_worth(self._settings.min_worth))
        if stored is None:
            return History(tuple(records))
        # The description consists of the commit messages. A new commit alone should not cause a recheck.
        return History(tuple(records), replace(stored.checkpoint, description=""))

    def _find_applicable_review(self, change: Change) -> StoredReview | None:
        if self._stored is None or not change.paths:
            return None
        if self._scope == STAGED and self._stored.review.checkpoint.version != change.version:
            return None  # It was the review of another commit.
        return self._stored.review

    def _is_hidden_from_model(self, record: TrackedFinding, change: Change, tree: Tree) -> bool:
        path = _get_current_path(record, change)
        if any(file.path == path and not file.has_no_lines for file in change.left_out):
            return True
        return is_hidden_on_disk(self._repository, path, tree)

    def save_review(self, review: Review, change: Change, tree: Tree) -> Report:
        """Stores the review, and returns the report to print."""
        report = self._build_report(review, change)
        # Without changes, as after `git stash`, the memory is left as it is for when they come back.
        if review.checkpoint is None or not change.paths:
            return report
        records = _select_findings_to_store(review)
        if self._scope == ONE_OFF and not records:
            return report
        checkpoint = StoredCheckpoint.from_checkpoint(review.checkpoint)
        unseen = tuple(record.id for record in records if self._is_hidden_from_model(record, change, tree))
        stored = StoredReview(
            records=records,
            checkpoint=checkpoint,
            judging=self._settings_digest,
            raised_unseen=unseen,
            branch=self._branch,
            exclusions=self._exclusions_digest,
        )
        try:
            memory_file.save(self._file, MemoryFile(stored, self._pack_uncommitted(checkpoint.version, change.commit)))
        except (OSError, GitError) as error:
            return report.adding(
                f"This review could not be remembered for the next run: {sanitize_message(str(error))}"
            )
        return report

    def _build_report(self, review: Review, change: Change) -> Report:
        """Builds a report that lists the unresolved findings. Dismissed and newly closed ones are only mentioned."""
        were_open = set()
        if stored := self._find_applicable_review(change):
            were_open = {record.id for record in stored.records if record.state == "open"}
        listed = []
        dismissed = []
        closed = Counter[str]()
        for record in review.findings.earlier:
            if not is_resolved(record):
                if at_least(record.finding.severity, self._settings.min_severity):
                    listed.append(_drop_outdated_code(record))
            elif record.kind is DecisionKind.DECLINED:
                if not record.location.is_gone and not change.paths.isdisjoint(record.paths):
                    dismissed.append(record.id)
            elif record.id in were_open:
                closed[name_group(record).lower()] += 1
        notes = [f"{count(number, 'earlier finding')} {state}." for state, number in closed.items()]
        if dismissed:
            notes.append(f"Dismissed on this branch, and not shown: {', '.join(dismissed)}.")
        findings = replace(review.findings, earlier=tuple(listed))
        return replace(Report.from_review(review), findings=findings).adding(*notes)

    def _pack_uncommitted(self, version: Version, commit: str) -> bytes:
        """Returns a git pack with the reviewed objects that are not in any commit."""
        if self._scope in (STAGED, ONE_OFF):
            return b""
        if self._stored and version == self.since:
            return self._stored.pack
        revisions = [version.head]
        if commit:
            revisions.append(f"^{commit}^{{tree}}")
        return self._git("pack-objects", "-q", "--revs", "--stdout", "--window=0", stdin=encode_lines(revisions))


def _get_current_path(record: TrackedFinding, change: Change) -> str:
    path = record.location.path
    if change.push and path in change.push.renames:
        return change.push.renames[path]
    return change.renames.get(path, path)


def _select_findings_to_store(review: Review) -> tuple[TrackedFinding, ...]:
    records = review.findings.earlier + review.findings.new  # oldest first
    closed = [record.id for record in records if record.kind in (DecisionKind.FIXED, DecisionKind.WITHDRAWN)]
    forgotten = set(closed[:-_MAX_CLOSED_FINDINGS])
    return tuple(record for record in records if record.id not in forgotten)


def _drop_outdated_code(record: TrackedFinding) -> TrackedFinding:
    """Removes a finding's code excerpt and suggestion if its lines have changed since it was raised."""
    finding = record.finding
    if record.location.quote == finding.origin.quote and not record.location.is_gone:
        return record
    return replace(record, finding=replace(finding, code=(), is_applicable=False))

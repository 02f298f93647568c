"""This module remembers the last `diff` review of a branch, so that the next run reads only what has changed."""

import hashlib
import json
import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

from reviewer.changes.local import is_hidden_on_disk
from reviewer.cli import memory_file
from reviewer.cli.memory_file import MemoryFile, StoredCheckpoint, StoredReview
from reviewer.config.settings import Settings
from reviewer.domain.change import Change, Version
from reviewer.domain.finding import TrackedFinding, at_least
from reviewer.domain.history import History
from reviewer.domain.result import Report
from reviewer.domain.review import Review
from reviewer.git.command import GitError, encode_lines
from reviewer.git.repository import Repository
from reviewer.git.tree import Tree
from reviewer.report.phrases import name_group
from reviewer.support.errors import sanitize_message
from reviewer.support.text import count

_MAX_CLOSED_FINDINGS = 100  # Closed findings are stored so that a reverted fix is noticed.
_ENGINE_SETTINGS = ("engine", "base_url", "verify", "verify_engine", "verify_model", "verify_base_url")


class BranchMemory:
    """Loads and saves the last review of the current branch."""

    def __init__(self, repository: Repository, *, base: str, settings: Settings, snapshots: Path) -> None:
        """Loads the last review, and unpacks the uncommitted work that it read into the folder `snapshots`."""
        self.snapshots = snapshots
        self._repository = repository
        self._settings = settings
        self._git = repository.with_object_folder(snapshots)
        # A finding may quote any file that the model could look up, so each set of exclusions has its own memory.
        name = _digest(repository.branches.current, base, settings.exclude)
        git_dir = os.fsdecode(self._git("rev-parse", "--git-common-dir")).removesuffix("\n")
        self._file = repository.root / git_dir / "codex-review/diff" / name
        self._engine_digest = _digest(*(getattr(settings, setting) for setting in _ENGINE_SETTINGS))
        self._stored = memory_file.load(self._file)
        if self._stored:  # If this fails, the objects are treated as if git had garbage-collected them.
            self._git.attempt("unpack-objects", "-q", stdin=self._stored.pack)

    @property
    def version(self) -> Version | None:
        """Returns the version of the change that was last reviewed, if any."""
        if self._stored is None:
            return None
        return self._stored.review.checkpoint.version

    @property
    def has_other_engine_settings(self) -> bool:
        """Returns True if the last review used another engine or verification. A full review is then needed."""
        return self._stored is not None and self._stored.review.judging != self._engine_digest

    def load_history(self, change: Change, tree: Tree) -> History:
        """Returns the checkpoint of the last review, and those of its findings that still apply to this change."""
        if self._stored is None:
            return History()
        stored = self._stored.review
        records = []
        for record in stored.records:
            # A finding may quote its file, so it is dropped once the model is no longer allowed to see that file.
            is_private = self._is_hidden_from_model(record, change, tree) and record.id not in stored.raised_unseen
            if not is_private and not _is_merged_into_base(record, change, stored.checkpoint.version):
                records.append(record.with_min_worth(self._settings.min_worth))
        # The description consists of the commit messages. A new commit alone should not cause a recheck.
        return History(tuple(records), replace(stored.checkpoint, description=""))

    def _is_hidden_from_model(self, record: TrackedFinding, change: Change, tree: Tree) -> bool:
        path = _get_current_path(record, change)
        if any(file.path == path and not file.has_no_lines for file in change.left_out):
            return True
        return is_hidden_on_disk(self._repository, path, tree)

    def save_review(self, review: Review, change: Change, tree: Tree) -> Report:
        """Stores the review, and returns the report to print."""
        report = self._build_report(review)
        if review.checkpoint is None:
            return report
        checkpoint = StoredCheckpoint.from_checkpoint(review.checkpoint)
        records = _select_findings_to_store(review)
        unseen = tuple(record.id for record in records if self._is_hidden_from_model(record, change, tree))
        stored = StoredReview(records=records, checkpoint=checkpoint, judging=self._engine_digest, raised_unseen=unseen)
        try:
            memory_file.save(self._file, MemoryFile(stored, self._pack_uncommitted(checkpoint.version, change.commit)))
        except (OSError, GitError) as error:
            return report.adding(
                f"This review could not be remembered for the next run: {sanitize_message(str(error))}"
            )
        return report

    def _build_report(self, review: Review) -> Report:
        """Builds a report that lists the open findings. Those that this review closed are only counted."""
        were_open = set()
        if self._stored:
            were_open = {record.id for record in self._stored.review.records if record.state == "open"}
        listed = []
        closed = Counter[str]()
        for record in review.findings.earlier:
            if record.state == "open" and at_least(record.finding.severity, self._settings.min_severity):
                listed.append(_drop_outdated_code(record))
            elif record.state != "open" and record.id in were_open:
                closed[name_group(record).lower()] += 1
        notes = [f"{count(number, 'earlier finding')} {state}." for state, number in closed.items()]
        findings = replace(review.findings, earlier=tuple(listed))
        return replace(Report.from_review(review), findings=findings).adding(*notes)

    def _pack_uncommitted(self, version: Version, commit: str) -> bytes:
        """Returns a git pack with the reviewed objects that are not in any commit."""
        if self._stored and version == self.version:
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


def _is_merged_into_base(record: TrackedFinding, change: Change, last: Version) -> bool:
    """Returns True if the finding's file is no longer part of the change because the base now includes it."""
    if last.base == change.version.base or _get_current_path(record, change) in change.paths:
        return False
    return change.push is None or record.location.path in change.push.earlier_paths


def _select_findings_to_store(review: Review) -> tuple[TrackedFinding, ...]:
    records = review.findings.earlier + review.findings.new  # oldest first
    closed = [record.id for record in records if record.state != "open"]
    forgotten = set(closed[:-_MAX_CLOSED_FINDINGS])
    return tuple(record for record in records if record.id not in forgotten)


def _drop_outdated_code(record: TrackedFinding) -> TrackedFinding:
    """Removes a finding's code excerpt and suggestion if its lines have changed since it was raised."""
    finding = record.finding
    if record.location.quote == finding.origin.quote and not record.location.is_gone:
        return record
    return replace(record, finding=replace(finding, code=(), is_applicable=False))


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:24]

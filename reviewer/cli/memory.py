"""What `diff` remembers of a branch, so that the next run pays only for what has changed."""

import hashlib
import json
import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

from reviewer.cli import memory_file
from reviewer.cli.memory_file import Notes, Stored, StoredCheckpoint
from reviewer.core.change import Change, Version
from reviewer.core.decision import Kind
from reviewer.core.errors import quotable
from reviewer.core.finding import Record, at_least
from reviewer.core.history import History, Occasion
from reviewer.core.phrasing import count
from reviewer.core.result import Report
from reviewer.core.review import Review
from reviewer.core.settings import Settings
from reviewer.git.command import GitError, lines
from reviewer.git.local import Repository
from reviewer.git.local_change import is_withdrawn
from reviewer.git.tree import Tree

KEPT_CLOSED_FINDINGS = 100  # they are watched in case their fix is taken back
_JUDGING = ("engine", "base_url", "verify", "verify_engine", "verify_model", "verify_base_url")


class Memory:
    def __init__(self, repository: Repository, base: str, settings: Settings, snapshots: Path) -> None:
        """Opens the current branch's memory, and unpacks the work that was last read into the folder `snapshots`."""
        self._repository, self._settings = repository, settings
        self._git = repository.writing_to(snapshots)
        # A finding may quote any file that the model could look up, so other exclusions get another memory.
        name = _digest(repository.branches.current, base, settings.exclude)
        common = os.fsdecode(self._git("rev-parse", "--git-common-dir")).removesuffix("\n")
        self._file = repository.root / common / "codex-review/diff" / name
        self._judging = _digest(*(getattr(settings, setting) for setting in _JUDGING))
        self._last = memory_file.load(self._file)
        if self._last:  # if this fails, the objects count as cleaned up by git
            self._git.attempt("unpack-objects", "-q", stdin=self._last.pack)

    @property
    def version(self) -> Version | None:
        if self._last is None:
            return None
        return self._last.notes.checkpoint.version

    @property
    def occasion(self) -> Occasion:
        """Whoever asks another engine or judge wants its opinion, not the remembered one."""
        if self._last and self._last.notes.judging != self._judging:
            return Occasion.FULL
        return Occasion.PUSH

    def history(self, change: Change, tree: Tree) -> History:
        if self._last is None:
            return History()
        notes = self._last.notes
        records = []
        for record in notes.records:
            # A finding's text may quote its file, so it must not reach a model that may no longer see that.
            is_private = self._is_out_of_sight(record, change, tree) and record.id not in notes.raised_unseen
            if not is_private and not _has_landed(record, change, notes.checkpoint.version):
                records.append(record.weighed(self._settings.min_worth))
        # The description is the commit messages, and a commit is no reason to judge a finding again.
        return History(tuple(records), replace(notes.checkpoint, description=""))

    def _is_out_of_sight(self, record: Record, change: Change, tree: Tree) -> bool:
        path = _path_now(record, change)
        if any(file.path == path and not file.has_no_lines for file in change.left_out):
            return True
        return is_withdrawn(self._repository, path, tree)

    def keep(self, review: Review, change: Change, tree: Tree) -> Report:
        """Stores the review, and returns what to show of it."""
        shown = self._still_open(review)
        if review.checkpoint is None:
            return shown
        checkpoint = StoredCheckpoint.of(review.checkpoint)
        records = _worth_keeping(review)
        unseen = tuple(record.id for record in records if self._is_out_of_sight(record, change, tree))
        notes = Notes(records, checkpoint, self._judging, unseen)
        try:
            memory_file.save(self._file, Stored(notes, self._pack(checkpoint.version, change.commit)))
        except (OSError, GitError) as error:
            return shown.adding(f"This review could not be remembered: {quotable(str(error))}")
        return shown

    def _still_open(self, review: Review) -> Report:
        """A terminal has no thread to close: what is settled is counted once, and not listed."""
        were_open = set()
        if self._last:
            were_open = {record.id for record in self._last.notes.records if record.state == "open"}
        listed, closed = [], Counter[Kind | None]()
        for record in review.findings.earlier:
            if record.state == "open" and at_least(record.finding.severity, self._settings.min_severity):
                listed.append(_as_it_stands(record))
            elif record.state != "open" and record.id in were_open:
                closed[record.kind] += 1
        notes = [f"{count(number, 'earlier finding')} {kind}." for kind, number in closed.items()]
        findings = replace(review.findings, earlier=tuple(listed))
        return replace(Report.from_review(review), findings=findings).adding(*notes)

    def _pack(self, version: Version, commit: str) -> bytes:
        """The objects of the work that no commit holds."""
        if self._last and version == self.version:
            return self._last.pack
        wanted = [version.head]
        if commit:
            wanted.append(f"^{commit}^{{tree}}")
        return self._git("pack-objects", "-q", "--revs", "--stdout", "--window=0", stdin=lines(wanted))


def _path_now(record: Record, change: Change) -> str:
    path = record.location.path
    if change.push and path in change.push.renames:
        return change.push.renames[path]
    return change.renames.get(path, path)


def _has_landed(record: Record, change: Change, last: Version) -> bool:
    """Whether its file has left the change for the base. Then it is no longer about the work in hand."""
    if last.base == change.version.base or _path_now(record, change) in change.paths:
        return False
    return change.push is None or record.location.path in change.push.earlier_paths


def _worth_keeping(review: Review) -> tuple[Record, ...]:
    records = review.findings.earlier + review.findings.new  # the oldest first
    closed = [record.id for record in records if record.state != "open"]
    forgotten = set(closed[:-KEPT_CLOSED_FINDINGS])
    return tuple(record for record in records if record.id not in forgotten)


def _as_it_stands(record: Record) -> Record:
    """The excerpt and the suggestion were made for the lines as they were."""
    finding = record.finding
    if record.location.quote == finding.origin.quote and not record.location.is_gone:
        return record
    return replace(record, finding=replace(finding, code=(), is_applicable=False))


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:24]

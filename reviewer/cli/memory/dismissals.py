"""Stores the findings that `dismiss` has skipped on a branch, and adds them to each `diff` of that branch.

Each is a JSON file of its own under `.git/codex-review/dismissed`, so concurrent commands need no lock. They are kept
apart from the remembered reviews, because one branch has several of those and each may be discarded.
"""

import contextlib
import json
from collections.abc import Sequence
from dataclasses import replace

from pydantic import TypeAdapter

from reviewer.cli.memory import memory_file
from reviewer.cli.memory.memory_file import StoredDismissal
from reviewer.domain.change import Change
from reviewer.domain.decision import Role
from reviewer.domain.finding import TrackedFinding
from reviewer.git.repository import Repository
from reviewer.support.storage import write_atomically


class Dismissals:
    """Holds the dismissed findings of the current branch."""

    def __init__(self, repository: Repository) -> None:
        self._folder = repository.state_folder / "dismissed" / memory_file.digest(repository.branches.current)
        self.by_id: dict[str, StoredDismissal] = {}
        if files := sorted(self._folder.glob("*.json")):
            adapter = TypeAdapter(StoredDismissal)
            for file in files:
                with contextlib.suppress(OSError, ValueError):  # If it is damaged, the finding is reported again.
                    dismissal = adapter.validate_python(json.loads(file.read_bytes()))
                    self.by_id[dismissal.record.id] = dismissal

    def add(self, dismissal: StoredDismissal) -> None:
        """Stores a dismissal, in place of any earlier one of the same finding."""
        write_atomically(self._folder / f"{dismissal.record.id}.json", memory_file.to_json(dismissal))

    def apply(self, records: Sequence[TrackedFinding], change: Change, exclusions: str) -> list[TrackedFinding]:
        """Returns the remembered findings with their dismissals, and the dismissed findings that are not among them.

        The reviewer is told of all these, so it does not report them again. `exclusions` is the digest for this run.
        """
        merged = {record.id: record for record in records}
        for finding_id, dismissal in self.by_id.items():
            record = merged.get(finding_id)
            if record is None:
                record = replace(dismissal.record, decisions=())
                # The writer's skip can be overruled, and must not then block a change to other files.
                if dismissal.decision.role is Role.WRITER and change.paths.isdisjoint(record.paths):
                    continue
                if dismissal.exclusions != exclusions:  # Its text may quote a file that is excluded now.
                    record = replace(record, finding=replace(record.finding, body="", suggestion=None), remark="")
            if dismissal.decision not in record.decisions:
                merged[finding_id] = record.with_decision(dismissal.decision)
        return list(merged.values())

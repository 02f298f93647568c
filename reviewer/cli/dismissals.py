"""This module stores the findings that `dismiss` has skipped on a branch, and adds them to each `diff` of that branch.

Each is a JSON file of its own under `.git/codex-review/dismissed`, so concurrent commands need no lock. They are kept
apart from the remembered reviews, because one branch has several of those and each may be discarded.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from pydantic import TypeAdapter

from reviewer.cli import memory_file
from reviewer.domain.change import Change
from reviewer.domain.decision import Decision, Role
from reviewer.domain.finding import TrackedFinding
from reviewer.git.repository import Repository
from reviewer.support.storage import write_atomically


class Dismissals:
    """Holds the dismissed findings of the current branch. Each has one decision, which is its dismissal."""

    def __init__(self, repository: Repository) -> None:
        self._folder = repository.state_folder / "dismissed" / memory_file.digest(repository.branches.current)
        self.records: dict[str, TrackedFinding] = {}
        if files := sorted(self._folder.glob("*.json")):
            adapter = TypeAdapter(TrackedFinding)
            for file in files:
                with contextlib.suppress(OSError, ValueError):  # If it is damaged, the finding is reported again.
                    record = adapter.validate_json(file.read_bytes())
                    self.records[record.id] = record

    def add(self, record: TrackedFinding, decision: Decision) -> None:
        """Stores a dismissal, in place of any earlier one of the same finding."""
        dismissed = replace(record, decisions=(decision,))
        write_atomically(self._folder / f"{record.id}.json", memory_file.to_json(dismissed))

    def apply(self, records: Sequence[TrackedFinding], change: Change) -> list[TrackedFinding]:
        """Returns the remembered findings with their dismissals, and the dismissed findings that are not among them.

        The reviewer is told of all these, so it does not report them again.
        """
        by_id = {record.id: record for record in records}
        for dismissed in self.records.values():
            record = by_id.get(dismissed.id)
            if record is None:
                # The writer's skip can be overruled, and must not then block a change to other files.
                is_final = dismissed.decision and dismissed.decision.role is Role.PERSON
                if is_final or not change.paths.isdisjoint(dismissed.paths):
                    by_id[dismissed.id] = dismissed
            elif dismissed.decision and dismissed.decision not in record.decisions:
                by_id[dismissed.id] = record.with_decision(dismissed.decision)
        return list(by_id.values())

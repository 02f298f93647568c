"""Collects what `fix`, `ship` or `loop` did, for the report that it prints at the end."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from reviewer.domain.decision import DecisionKind
from reviewer.domain.finding import TrackedFinding
from reviewer.domain.usage import Usage
from reviewer.support.errors import ReviewError

# The writer may repair a failed `--check` or git hook. A failed `--guard` stops the run.
CheckKind = Literal["check", "guard", "hook"]


class CheckRun(NamedTuple):
    """The result of one run of a check, a guard or a git hook."""

    command: str
    kind: CheckKind
    passed: bool
    output: str


@dataclass
class ReviewRound:
    """One review, and the findings that it raised."""

    head: str
    findings: list[TrackedFinding]  # each in its latest state


@dataclass
class WorkLog:
    """The part of a report that is saved between runs. Its field names are stored, and must not change."""

    summaries: list[str] = field(default_factory=list)  # the writer's own words
    unfinished: list[str] = field(default_factory=list)  # what it says it was asked to do, and did not
    changed: list[str] = field(default_factory=list)
    checks: list[CheckRun] = field(default_factory=list)
    checked: bool = False  # the checks have passed since the writer's last edit
    notes: list[str] = field(default_factory=list)
    unanswered: dict[str, str] = field(default_factory=dict)  # why a finding got no answer, by its id
    usage: Usage = field(default_factory=Usage)


@dataclass
class WriterReport(WorkLog):
    """Everything that one of the writer's commands did, and how it ended."""

    status: Literal["done", "stopped", "failed"] = "done"
    message: str = ""
    error: ReviewError | None = None
    resume_command: str = ""  # the command that resumes this run
    url: str = ""
    merged: bool = False
    backup_refs: list[str] = field(default_factory=list)  # the git refs that hold the user's uncommitted work
    review_notes: list[str] = field(default_factory=list)  # from the latest review of `loop`
    rounds: list[ReviewRound] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def unverified(self) -> list[str]:
        """The sentences that tell the user what no review or check has confirmed."""
        sentences = list(dict.fromkeys([*self.notes, *self.review_notes]))
        for review_round in self.rounds:
            for record in review_round.findings:
                if record.needs_answer and record.id in self.unanswered:
                    sentences.append(self.unanswered[record.id])
                if record.kind is DecisionKind.CLAIMED:
                    sentences.append(f"{record.id} is answered as fixed, but no review has confirmed it.")
        if self.changed and not self.checked:
            sentences.append("No --check has passed on these changes.")
        return sentences

    def add_changed(self, paths: Iterable[str]) -> None:
        """Adds to the list of changed files."""
        self.changed = sorted({*self.changed, *paths})

    def update_findings(self, records: Iterable[TrackedFinding]) -> None:
        """Replaces each finding in the report with its latest state."""
        latest = {record.id: record for record in records}
        for review_round in self.rounds:
            review_round.findings = [latest.get(record.id, record) for record in review_round.findings]

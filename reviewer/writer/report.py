"""Collects what `fix`, `ship` or `loop` did, for the report that it prints at the end."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from reviewer.domain.decision import DecisionKind
from reviewer.domain.finding import TrackedFinding
from reviewer.domain.usage import Usage
from reviewer.support.errors import ReviewError

CheckKind = Literal["check", "guard", "hook"]


class UserActionNeeded(Exception):
    """Raised when nothing has failed, but the user must act before the command can continue. The exit code is 1."""

    def __init__(self, message: str, *, can_resume: bool = True) -> None:
        """`can_resume` is False if running the same command again cannot help, whatever the user does first."""
        super().__init__(message)
        self.can_resume = can_resume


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
    saved: list[str] = field(default_factory=list)  # the git refs that hold the user's uncommitted work
    review_notes: list[str] = field(default_factory=list)  # from the latest review of `loop`
    rounds: list[ReviewRound] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def unverified(self) -> list[str]:
        """The sentences that tell the user what no review or check has confirmed."""
        sentences = list(dict.fromkeys([*self.notes, *self.review_notes]))
        for review_round in self.rounds:
            for record in review_round.findings:
                if not record.needs_answer:  # any note that it has no answer is out of date
                    sentences = [sentence for sentence in sentences if record.id not in sentence]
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


def format_names(names: Iterable[str]) -> str:
    """Joins the first few names for use in a sentence. A byte that is not UTF-8 is shown as a question mark."""
    ordered = sorted(name.encode(errors="replace").decode() for name in names)
    if len(ordered) > 8:
        return f"{', '.join(ordered[:7])} and {len(ordered) - 7:,} more"
    return ", ".join(ordered)

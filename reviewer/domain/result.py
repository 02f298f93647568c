"""How a run ended, and the facts that its outputs show."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from reviewer.domain.coverage import Coverage, Status
from reviewer.domain.review import Findings, LinkTargets, Review
from reviewer.domain.usage import Usage
from reviewer.support.errors import ReviewError

ONLY_LOCK_FILES = "Only lock files changed, so there is nothing to review."


@dataclass(frozen=True, kw_only=True)
class Report:
    """The facts that the outputs show. They come from this run's review, or from what a pull request stores."""

    head: str = ""  # empty if the run ended before it had read the change
    merge_base: str = ""
    model: str = ""
    summary: str = ""
    url: str = ""  # of the posted summary or error comment
    findings: Findings = field(default_factory=Findings)
    coverage: Coverage = field(default_factory=Coverage)
    link_targets: LinkTargets = field(default_factory=LinkTargets)
    notes: tuple[str, ...] = ()
    usage: Usage = field(default_factory=Usage)

    @classmethod
    def from_review(cls, review: Review) -> Self:
        """Returns the report of a review that has not been posted."""
        return cls(
            head=review.head,
            merge_base=review.merge_base,
            model=review.model,
            summary=review.summary,
            findings=review.findings,
            coverage=review.coverage,
            link_targets=review.link_targets,
            notes=review.notes,
            usage=review.usage,
        )

    def adding(self, *notes: str, usage: Usage | None = None) -> Self:
        """Returns this report with further notes for the reader, and with the cost of further model calls."""
        all_notes = tuple(dict.fromkeys((*self.notes, *notes)))
        return replace(self, notes=all_notes, usage=self.usage + usage if usage else self.usage)


@dataclass(frozen=True, kw_only=True)
class _Result:
    report: Report = field(default_factory=Report)

    @property
    def notes(self) -> tuple[str, ...]:
        """Everything that the reader should be told apart from the findings."""
        return self.report.notes

    def with_notes(self, *notes: str) -> Self:
        """Returns this result with further notes for the reader."""
        return replace(self, report=self.report.adding(*notes))


@dataclass(frozen=True)
class Reviewed(_Result):
    """Every reviewable changed line of the head has been read, in this run or an earlier one."""

    status: ClassVar[Status] = "reviewed"
    error: ClassVar[None] = None
    is_complete: ClassVar[bool] = True


@dataclass(frozen=True)
class Skipped(_Result):
    """The run reviewed nothing, and that is not an error."""

    reason: str
    is_complete: bool = False  # True if no changed file needs a review
    status: ClassVar[Status] = "skipped"
    error: ClassVar[None] = None

    @property
    def notes(self) -> tuple[str, ...]:
        """The reason for skipping, and then the report's notes."""
        return (self.reason, *self.report.notes)


@dataclass(frozen=True)
class Failed(_Result):
    """The run met an error. Its status is "incomplete" if it still read part of the change."""

    error: ReviewError
    status: Status = "failed"
    is_complete: ClassVar[bool] = False


@dataclass(frozen=True)
class Pending(_Result):
    """The pull request's head has no review yet. Only the commands that read a posted review return this."""

    error: ReviewError | None = None  # set if a wait for the review ended without one
    status: ClassVar[Status] = "pending"
    is_complete: ClassVar[bool] = False


RunResult = Reviewed | Skipped | Failed | Pending


def result_of(report: Report) -> RunResult:
    """Returns the result that follows from what the report's review read."""
    coverage = report.coverage
    if error := coverage.error:
        return Failed(error, coverage.status, report=report)
    if coverage.status == "reviewed":
        return Reviewed(report=report)
    if changes_only_lock_files(coverage):
        return Skipped(ONLY_LOCK_FILES, is_complete=True, report=report)
    if any(not file.has_no_lines for file in coverage.left_out):
        return Skipped("All changed files are excluded from review.", is_complete=True, report=report)
    return Skipped("There are no changed lines to review.", is_complete=True, report=report)


def changes_only_lock_files(coverage: Coverage) -> bool:
    """True if the change has files, and every one was left out as a lock file."""
    reasons = {file.reason for file in coverage.left_out}
    return coverage.status == "skipped" and reasons == {"lock file"}

"""Decides whether a change may merge. The commit status, `--fail-on` and `ship` all ask here."""

from typing import NamedTuple

from reviewer.domain.decision import DecisionKind, Role
from reviewer.domain.finding import Severity, TrackedFinding, at_least
from reviewer.domain.result import RunResult


class MergeDecision(NamedTuple):
    """Whether a change may merge, and if not, why."""

    is_reviewed: bool  # the head has a complete review
    blocking: tuple[TrackedFinding, ...]  # the findings that block merging

    @property
    def may_merge(self) -> bool:
        """True if the head is reviewed and no finding blocks merging."""
        return self.is_reviewed and not self.blocking


def decide_merge(result: RunResult, threshold: Severity) -> MergeDecision:
    """Decides by the unresolved findings that are at least as severe as `threshold`."""
    blocking = [
        record
        for record in result.report.findings.all
        if at_least(record.finding.severity, threshold) and not is_resolved(record)
    ]
    return MergeDecision(is_reviewed=result.is_complete, blocking=tuple(blocking))


def is_resolved(record: TrackedFinding) -> bool:
    """True if the finding is closed in a way that lets the change merge."""
    decision = record.decision
    if decision is None or record.state == "open" or record.is_fix_in_doubt:
        return False
    if decision.role is Role.WRITER:
        return not at_least(record.finding.severity, "high")  # the writer cannot sign off a severe bug of its own
    return True


def is_unchecked_skip(record: TrackedFinding) -> bool:
    """True if the writer skipped the finding and the judge must check its reason. A minor one is not worth that."""
    decision = record.decision
    if decision is None or record.finding.is_minor:
        return False
    return decision.kind is DecisionKind.DECLINED and decision.role is Role.WRITER

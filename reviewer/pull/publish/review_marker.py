"""Builds the marker in which a summary stores its review for the next run."""

import hashlib

from reviewer.domain.decision import DecisionKind
from reviewer.domain.history import Checkpoint
from reviewer.domain.result import Report
from reviewer.domain.review import Findings
from reviewer.domain.usage import Usage
from reviewer.pull.state.markers import ReviewMarker, StoredLocation
from reviewer.pull.state.pull_state import PullState
from reviewer.pull.state.summaries import find_summaries

MARKER_CHARACTERS = 9_000  # the most that this marker, or the one with decisions, may take of a summary
_CLOSED_BY_JUDGE = (DecisionKind.FIXED, DecisionKind.WITHDRAWN)


def build_review_marker(
    report: Report, checkpoint: Checkpoint, current: PullState, earlier_usage: Usage | None
) -> ReviewMarker:
    """Returns the marker for a summary. `earlier_usage` is the cost of the earlier runs that wrote the same one."""
    is_behind = checkpoint.version != (report.head, report.merge_base)
    summaries = find_summaries(current.pull, current.trust)
    marker = ReviewMarker(
        label=current.job.label,
        head=report.head,
        merge_base=report.merge_base,
        status=report.coverage.status,
        model=report.model,
        usage=report.usage,
        spent=earlier_usage + report.usage if earlier_usage else None,
        turn=max((summary.marker.turn for summary in summaries), default=0) + 1,
        decisions_digest=digest_decisions(report.findings),
        finding_count=len(report.findings.all),
        located=_store_locations(report, with_quotes=True),
        closed=tuple(record.id for record in report.findings.all if record.kind in _CLOSED_BY_JUDGE),
        behind=(checkpoint.version.head, checkpoint.version.base) if is_behind else None,
        files=checkpoint.read.packed,
        settings=checkpoint.settings,
        brief=checkpoint.brief,
        description=checkpoint.description,
        had_git=checkpoint.had_git,
        upheld=checkpoint.upheld,
        unjudged=checkpoint.unjudged,
    )
    if len(str(marker)) > MARKER_CHARACTERS:
        marker = marker.model_copy(update={"located": _store_locations(report, with_quotes=False)})
    # A finding that is left out is looked for by the lines that it quoted. Fixed findings are the first to go.
    while marker.located and len(str(marker)) > MARKER_CHARACTERS:
        kept = list(marker.located.items())[: len(marker.located) * 9 // 10]
        marker = marker.model_copy(update={"located": dict(kept)})
    return marker


def _store_locations(report: Report, *, with_quotes: bool) -> dict[str, StoredLocation]:
    """Returns the locations of the findings that were raised at other heads, with those of fixed findings last."""
    located = {}
    for record in sorted(report.findings.earlier, key=lambda record: record.state == "fixed"):
        if record.location.commit == report.head and record.locations != record.finding.places:
            located[record.id] = StoredLocation.from_record(record, with_quotes=with_quotes)
    return located


def digest_decisions(findings: Findings) -> str:
    """Returns a digest of the decisions that a summary shows, which tells when the summary is out of date."""
    rows = []
    for record in findings.all:
        if decision := record.decision:
            facts = (decision.kind, decision.role, decision.login, decision.reason, decision.by_resolving)
            rows.append(" ".join(str(fact) for fact in (record.id, record.is_fix_in_doubt, *facts)))
    if not rows:
        return ""
    return hashlib.sha256("\n".join(sorted(rows)).encode(errors="replace")).hexdigest()[:12]

"""Combines a run's findings with what people and other runs posted during the run. It does no I/O."""

from collections.abc import Sequence
from dataclasses import replace

from reviewer.domain.decision import DecisionKind
from reviewer.domain.finding import TrackedFinding
from reviewer.domain.repeats import deduplicate
from reviewer.domain.review import Findings
from reviewer.pull.state.markers import StoredDecision
from reviewer.pull.state.pull_state import PullState


def was_finished_by_another_run(initial: PullState, current: PullState) -> bool:
    """True if the head's review was completed since `initial`. Ask this only before this run has posted."""
    return current.qualifies_for_label and not initial.qualifies_for_label


def collect_decisions(findings: Findings, initial: PullState, current: PullState) -> list[StoredDecision]:
    """Returns the decisions that this run made, each ordered after what the run knew when it started."""
    decisions = [posted.unposted_decision for posted in initial.posted.values() if posted.unposted_decision]
    for record in findings.earlier:
        before = initial.posted[record.id]
        is_resolved = record.id in current.posted and current.posted[record.id].is_thread_resolved
        for decision in record.decisions[len(before.record.decisions) :]:
            decisions.append(before.to_stored(decision, was_resolved=is_resolved))
    return decisions


def reconcile_findings(findings: Findings, decisions: Sequence[StoredDecision], current: PullState) -> Findings:
    """Returns the findings as they will be once `decisions` are posted. A new one has a URL if it is already posted."""
    on_pull = {record.id: record for record in current.assuming(decisions).findings.earlier}
    earlier = []
    for ours in findings.earlier:
        theirs = on_pull.pop(ours.id, ours)
        earlier.append(replace(ours, decisions=theirs.decisions, url=theirs.url))
    posted = []
    unposted = []
    for ours in findings.new:
        if ours.id in on_pull and _is_same_finding(ours, on_pull[ours.id]):
            theirs = on_pull.pop(ours.id)
            posted.append(replace(ours, decisions=theirs.decisions, url=theirs.url, has_thread=theirs.has_thread))
        else:
            unposted.append(ours)
    from_other_runs = list(on_pull.values())
    # No judge has compared these, so only an exact repeat is dropped: posting one twice is better than hiding one.
    standing = [record for record in from_other_runs if record.state == "open" or record.kind is DecisionKind.DECLINED]
    taken_ids = {record.id for record in (*earlier, *posted, *from_other_runs)}
    deduplicated = deduplicate(unposted, standing, taken_ids)
    return Findings(
        new=(*posted, *deduplicated.new),
        earlier=(*earlier, *from_other_runs),
        refuted=findings.refuted,
        repeats=findings.repeats + deduplicated.repeats,
    )


def _is_same_finding(ours: TrackedFinding, theirs: TrackedFinding) -> bool:
    one = ours.finding
    other = theirs.finding
    return (one.origin, one.title, one.severity) == (other.origin, other.title, other.severity)

"""Lays out a review as GitHub posts, within GitHub's size limits. It does no I/O.

Each finding's full text is in exactly one post: a comment on its line, the summary, or a page of further findings.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from reviewer.domain.finding import TrackedFinding, sort_by_worth
from reviewer.domain.history import Checkpoint
from reviewer.domain.result import Report
from reviewer.domain.usage import Usage
from reviewer.github.files import GitHubDiff, InlineComment
from reviewer.pull.publish.review_marker import MARKER_CHARACTERS, build_review_marker, digest_decisions
from reviewer.pull.state import legacy
from reviewer.pull.state.markers import DecisionsMarker, FindingsMarker, StoredDecision
from reviewer.pull.state.pull_state import PullState
from reviewer.pull.state.summaries import Summary
from reviewer.report import entries, markdown
from reviewer.support.text import clip

_BODY_CHARACTERS = 60_000  # GitHub accepts 65,536
_SPARE_CHARACTERS = 4_000  # a summary may grow by this much when it is edited only to show new decisions
_SHORTENED_REASON_CHARACTERS = (100, 1)  # tried in turn until the decisions fit in their marker
_PAGE_CHARACTERS = 55_000  # for the findings on a page of further findings
_SUMMARY_FINDINGS_CHARACTERS = 25_000  # for the findings whose text is in the summary


@dataclass(frozen=True, kw_only=True)
class PostingPlan:
    """A review that is ready to be posted, and all that decides how it is laid out."""

    report: Report  # reconciled with `current`
    checkpoint: Checkpoint
    initial: PullState  # as it was when the run started
    current: PullState  # as it was read just before posting
    repository_url: str
    hosted: GitHubDiff  # tells which lines can take a comment
    max_comments: int


class ReviewPosts(NamedTuple):
    """What to send to GitHub. The summary is sent last: once its marker is there, a re-run has nothing to add."""

    summary: str
    pages: Sequence[str]  # reviews with the findings for which the summary has no room
    comments: Sequence[InlineComment] = ()
    summary_id: int | None = None  # the summary to edit, or None to post a new one


def lay_out_review(plan: PostingPlan, decisions: Sequence[StoredDecision]) -> ReviewPosts | None:
    """Returns the posts for a review, or None if there is nothing new to say. The summary stores `decisions`."""
    findings = plan.report.findings
    summary = plan.current.summary
    unposted = sort_by_worth(record for record in findings.new if not record.url)
    if summary and not (unposted or decisions) and _is_up_to_date(summary, plan):
        return None
    if summary and _may_edit(summary, unposted, plan):
        edit = _lay_out_edit(summary, unposted, decisions, plan)
        if edit:
            return edit
    if plan.report.coverage.status == "skipped" and not findings.all:
        return None  # there was nothing to review
    return _lay_out_new_review(unposted, decisions, plan)


def refresh_summary_body(summary: Summary, state: PullState, repository_url: str) -> str | None:
    """Returns the summary's text with the latest findings and decisions, or None if it has them or lacks room."""
    report = state.report
    digest = digest_decisions(report.findings)
    finding_count = max(summary.marker.finding_count, len(state.posted))  # a deleted finding must stay counted
    if (summary.marker.decisions_digest, summary.marker.finding_count) == (digest, finding_count):
        return None
    body = summary.post.body
    changes = {"decisions_digest": digest, "finding_count": finding_count, "written_at": summary.written_at}
    review_marker = summary.marker.model_copy(update=changes)
    markers = [FindingsMarker.parse(body), DecisionsMarker.parse(body), review_marker]
    hidden = "\n\n".join(str(marker) for marker in markers if marker)
    room = _BODY_CHARACTERS - len(hidden)
    footer = entries.read_markdown(body, entries.FOOTER)
    text = markdown.summary(
        report,
        status=summary.marker.status,
        repository_url=repository_url,
        is_fork=state.pull.is_fork,
        in_full=_ids_stored_in(summary),
        room=room,
        footer=legacy.find_footer(body) if footer is None else footer,
    )
    if len(text) > room + _SPARE_CHARACTERS:
        return None
    return f"{text}\n\n{hidden}"


def _ids_stored_in(summary: Summary) -> set[str]:
    if marker := FindingsMarker.parse(summary.post.body):
        return {stored.id for stored in marker.findings}
    return set()


def _is_up_to_date(summary: Summary, plan: PostingPlan) -> bool:
    report = plan.report
    marker = summary.marker
    shows_findings = marker.finding_count == len(report.findings.all)
    shows_decisions = marker.decisions_digest == digest_decisions(report.findings)
    has_read_nothing_new = plan.current.checkpoint == plan.checkpoint and not report.usage.total
    has_same_result = (marker.head, marker.status) == (report.head, report.coverage.status)
    return shows_findings and shows_decisions and has_read_nothing_new and has_same_result


def _may_edit(summary: Summary, unposted: Sequence[TrackedFinding], plan: PostingPlan) -> bool:
    """True if the summary may be edited instead of posting a new one.

    New findings need a new post, because an edit notifies nobody. The exception is a summary that this run has just
    posted, and whose comments GitHub dropped: their findings are added to it.
    """
    if not summary.post.is_mine:
        return False
    is_from_this_run = summary.post.id not in plan.initial.pull.post_ids and summary.marker.head == plan.report.head
    return not unposted or (is_from_this_run and not plan.max_comments)


def _lay_out_edit(
    summary: Summary, unposted: Sequence[TrackedFinding], decisions: Sequence[StoredDecision], plan: PostingPlan
) -> ReviewPosts | None:
    """Returns the edit of a summary, or None if that has no room for the findings and decisions that it must keep."""
    kept_decisions = _decisions_stored_in(summary, plan.current)
    all_decisions = [*kept_decisions, *decisions]
    if kept_decisions and len(str(DecisionsMarker(decisions=all_decisions))) > MARKER_CHARACTERS:
        return None

    kept_ids = _ids_stored_in(summary)
    kept = [record for record in plan.report.findings.all if record.id in kept_ids]
    room = _SUMMARY_FINDINGS_CHARACTERS - sum(_size(record, plan) for record in kept)
    added, pages = _paginate(unposted, room, plan)

    earlier_usage = None
    if summary.post.id in plan.initial.pull.post_ids and plan.initial.summary:
        earlier_usage = plan.initial.summary.total_usage
    body = _summary_body([*kept, *added], all_decisions, _with_fuller_description(plan), earlier_usage)
    old_marker = DecisionsMarker.parse(summary.post.body)
    if old_marker and old_marker.last_read:  # the replies that it records must not be read again
        body = DecisionsMarker(last_read=old_marker.last_read, usage=old_marker.usage).add_to(body)
    if len(body) > _BODY_CHARACTERS:
        return None
    return ReviewPosts(body, pages, summary_id=summary.post.id)


def _decisions_stored_in(summary: Summary, state: PullState) -> list[StoredDecision]:
    decisions = []
    for posted in state.posted.values():
        decisions += [decision.stored for decision in posted.decisions if decision.post_id == summary.post.id]
    return decisions


def _with_fuller_description(plan: PostingPlan) -> PostingPlan:
    """Keeps the posted description of the change if this run's model saw only a push, and so describes less."""
    report = plan.report
    if report.summary and not report.coverage.unchanged:
        return plan
    description = clip(plan.current.report.summary, 2000) or report.summary
    return replace(plan, report=replace(report, summary=description))


def _lay_out_new_review(
    unposted: Sequence[TrackedFinding], decisions: Sequence[StoredDecision], plan: PostingPlan
) -> ReviewPosts:
    on_lines = [record for record in unposted if _can_go_on_its_line(record, plan.hosted)][: plan.max_comments]
    on_lines_ids = {record.id for record in on_lines}
    others = [record for record in unposted if record.id not in on_lines_ids]
    in_summary, pages = _paginate(others, _SUMMARY_FINDINGS_CHARACTERS, plan)
    comments = [
        InlineComment(
            record.finding.origin, f"{entries.line_comment(record)}\n\n{FindingsMarker.from_records([record])}"
        )
        for record in on_lines
    ]
    return ReviewPosts(_summary_body(in_summary, decisions, plan), pages, comments)


def _can_go_on_its_line(record: TrackedFinding, hosted: GitHubDiff) -> bool:
    finding = record.finding
    if finding.is_minor or finding.cell or not finding.is_on_changed_lines:
        return False
    return hosted.accepts_comment(finding.origin, finding.code)


def _paginate(
    records: Sequence[TrackedFinding], room: int, plan: PostingPlan
) -> tuple[list[TrackedFinding], list[str]]:
    """Returns the first findings, which fit in `room`, and the text of the pages that hold the others."""
    groups: list[list[TrackedFinding]] = [[]]
    for record in records:
        size = _size(record, plan)
        if size > room:
            groups.append([])
            room = _PAGE_CHARACTERS
        groups[-1].append(record)
        room -= size
    pages = []
    for group in groups[1:]:
        text = markdown.further_findings(group, plan.report, plan.repository_url)
        pages.append(f"{text}\n\n{FindingsMarker.from_records(group)}")
    return groups[0], pages


def _size(record: TrackedFinding, plan: PostingPlan) -> int:
    """Returns the most characters that a finding's text and marker take in a post."""
    text = entries.full_entry(record, plan.report, plan.repository_url)
    return len(text) + len(str(FindingsMarker.from_records([record])))


def _summary_body(
    in_full: Sequence[TrackedFinding],
    decisions: Sequence[StoredDecision],
    plan: PostingPlan,
    earlier_usage: Usage | None = None,
) -> str:
    markers = []
    if in_full:
        markers.append(str(FindingsMarker.from_records(in_full)))
    if decisions:
        markers.append(str(_decisions_marker(decisions)))
    review_marker = build_review_marker(plan.report, plan.checkpoint, plan.current, earlier_usage)
    markers.append(str(review_marker))
    hidden = "\n\n".join(markers)
    text = markdown.summary(
        plan.report,
        status=plan.report.coverage.status,
        repository_url=plan.repository_url,
        is_fork=plan.current.pull.is_fork,
        in_full={record.id for record in in_full},
        room=_BODY_CHARACTERS - len(hidden) - 2,
    )
    return f"{text}\n\n{hidden}"


def _decisions_marker(decisions: Sequence[StoredDecision]) -> DecisionsMarker:
    """If the marker is too large, it shortens the reasons. It never leaves out a decision."""
    marker = DecisionsMarker(decisions=list(decisions))
    for limit in _SHORTENED_REASON_CHARACTERS:
        if len(str(marker)) > MARKER_CHARACTERS:
            shorter = [one.model_copy(update={"reason": clip(one.reason, limit), "files": ()}) for one in decisions]
            marker = DecisionsMarker(decisions=shorter)
    return marker

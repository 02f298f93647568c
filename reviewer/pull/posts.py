"""Plans the writes that put a review on its pull request, saying nothing twice and losing nothing. Pure.

Each finding's text stands whole in one post: a comment on its line, the summary, or a review of further findings.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from reviewer.core.coverage import Outcome
from reviewer.core.finding import Record, by_worth
from reviewer.core.history import Checkpoint
from reviewer.core.phrasing import clip
from reviewer.core.review import Review
from reviewer.core.usage import Usage
from reviewer.github.files import HostedDiff, LineComment
from reviewer.pull.last_word import unsettled_remark
from reviewer.pull.markers import DecisionsMarker, FindingsMarker, Marker, ReviewMarker, StoredAnchor, StoredDecision
from reviewer.pull.snapshot import Snapshot
from reviewer.pull.summaries import Summary
from reviewer.pull.writes import BestEffort, EditReview, PostReview, Reply, Resolve, Write
from reviewer.report import entries, markdown, words

_BODY_CHARACTERS = 60_000  # GitHub takes 65,536
_SPARE_CHARACTERS = 4_000  # of those, for an edit that cannot move a finding elsewhere
_PAGE_CHARACTERS = 55_000  # for the findings in a review of further findings
_HELD_CHARACTERS = 25_000  # for those in the summary
_MARKER_CHARACTERS = 9_000  # for each of the summary's two other markers


@dataclass(frozen=True)
class Draft:
    """A review, merged with the snapshot `now`, and all else that decides how it is posted."""

    review: Review
    decisions: Sequence[StoredDecision]  # this run's
    start: Snapshot
    now: Snapshot
    label: str
    repository_url: str
    hosted: HostedDiff
    max_comments: int
    spent_before: Usage | None = None  # by the earlier runs that wrote the summary which this one edits


def plan_posts(draft: Draft) -> list[Write]:
    """The summary goes last: once its marker stands, a re-run has nothing left to say."""
    unstored = [stored for stored in draft.decisions if not draft.now.memory.holds(stored)]
    told = [stored for stored in unstored if _is_news_in_a_thread(stored, draft)]
    silent = [stored for stored in unstored if stored not in told]
    return [*_replies(told, draft), *_resolutions(draft), *_reviews(silent, draft)]


def plan_refresh(now: Snapshot, repository_url: str) -> list[Write]:
    """Has the summary show what people have decided since it was written. What was read stays as it is."""
    summary = now.memory.summary
    if not (summary and summary.post.is_mine and summary.marker.head == now.pull.head):
        return []  # the run of the new head writes it, and this edit could undo that run's
    review = replace(now.review, given_outcome=Outcome(summary.marker.status))
    shown = _decisions_digest(review)
    if summary.marker.shown == shown:
        return []
    body = summary.post.body
    markers: list[Marker | None] = [FindingsMarker.found_in(body), DecisionsMarker.found_in(body)]
    markers.append(summary.marker.model_copy(update={"shown": shown, "written_at": summary.written_at}))
    hidden = "\n\n".join(map(str, filter(None, markers)))
    room = _BODY_CHARACTERS - len(hidden)
    text = markdown.summary(review, repository_url, _held_ids(summary), room, previous_body=body)
    if len(text) > room + _SPARE_CHARACTERS:
        return []
    return [BestEffort(EditReview(summary.post.id, f"{text}\n\n{hidden}"), "The summary could not be updated.")]


def _decisions_digest(review: Review) -> str:
    fates = [f"{record.id} {record.kind} {words.fate(record)}" for record in review.records if record.decision]
    if not fates:
        return ""
    return hashlib.sha256("\n".join(sorted(fates)).encode(errors="replace")).hexdigest()[:12]


def _held_ids(summary: Summary) -> set[str]:
    if marker := FindingsMarker.found_in(summary.post.body):
        return {stored.id for stored in marker.findings}
    return set()


def _is_news_in_a_thread(stored: StoredDecision, draft: Draft) -> bool:
    """A fix that is confirmed once more is stored, and not told again."""
    if stored.finding not in draft.now.memory.threads:
        return False
    return stored in draft.start.memory.untold or draft.now.memory.records[stored.finding].kind is not stored.decision


def _replies(decisions: Sequence[StoredDecision], draft: Draft) -> Iterator[Write]:
    for stored in decisions:
        body = f"{entries.decision_reply(stored.as_decision())}\n\n{DecisionsMarker(decisions=[stored])}"
        yield Reply(draft.now.memory.threads[stored.finding], body)


def _resolutions(draft: Draft) -> Iterator[Write]:
    """Only with the closing. A thread that is open at a later run was opened by a person."""
    summary = draft.start.memory.summary
    is_head_told_of = summary is not None and summary.marker.head == draft.review.head
    decided_now = {stored.finding for stored in draft.decisions}
    for record in draft.review.earlier:
        thread = draft.now.memory.threads.get(record.id)
        if not (thread and thread.can_resolve) or thread.resolved_by or not record.was_closed_at(draft.review.head):
            continue
        if unsettled_remark(draft.now, record.id):  # under a maintainer's token, resolving would pass for their answer
            continue
        if record.id in decided_now or not is_head_told_of:  # a run may have broken off after its reply
            yield BestEffort(Resolve(thread))


def _reviews(decisions: Sequence[StoredDecision], draft: Draft) -> list[Write]:
    review, summary = draft.review, draft.now.memory.summary
    unposted = by_worth(record for record in review.new if not record.url)
    if summary and not (unposted or decisions) and _says_the_same(summary, draft):
        return []
    if summary and _may_edit(summary, unposted, draft) and (writes := _edit(summary, unposted, decisions, draft)):
        return writes
    if review.status == "skipped" and not review.records:
        return []  # the notice says all
    return _post(unposted, decisions, draft)


def _says_the_same(summary: Summary, draft: Draft) -> bool:
    review = draft.review
    if summary.marker.findings != len(review.records) or not draft.now.memory.checkpoint:
        return False
    if summary.marker.shown != _decisions_digest(review):
        return False
    is_same_reading = draft.now.memory.checkpoint == review.checkpoint and not review.usage.total
    return is_same_reading and (summary.marker.head, summary.marker.status) == (review.head, review.status)


def _may_edit(summary: Summary, unposted: Sequence[Record], draft: Draft) -> bool:
    """A new finding takes a new post, so that people hear of it, unless GitHub has just stored one without it."""
    if not summary.post.is_mine:
        return False
    is_this_runs = summary.post.id not in draft.start.pull.post_ids and summary.marker.head == draft.review.head
    return not unposted or (is_this_runs and not draft.max_comments)


def _edit(
    summary: Summary, unposted: Sequence[Record], decisions: Sequence[StoredDecision], draft: Draft
) -> list[Write]:
    """Returns nothing if the summary has no room for what it must keep, so that a new one must be posted."""
    review = draft.review
    if review.coverage.unchanged or not review.summary:  # a model that saw only the push has the narrower view
        review = replace(review, summary=clip(draft.now.review.summary, 2000) or review.summary)
    kept_ids = _held_ids(summary)
    kept = [record for record in review.records if record.id in kept_ids]
    kept_decisions = []
    for held in draft.now.memory.held.values():
        kept_decisions += [one.stored for one in held if one.post_id == summary.post.id]
    if len(str(DecisionsMarker(decisions=[*kept_decisions, *decisions]))) > _MARKER_CHARACTERS and kept_decisions:
        return []

    room = _HELD_CHARACTERS - sum(_size(record, draft) for record in kept)
    added, pages = _paginate(unposted, room, draft)
    draft = replace(draft, review=review)
    if summary.post.id in draft.start.pull.post_ids and draft.start.memory.summary:
        draft = replace(draft, spent_before=draft.start.memory.summary.spent)
    body = _summary_body([*kept, *added], [*kept_decisions, *decisions], draft)
    if len(body) > _BODY_CHARACTERS:
        return []
    return [*pages, EditReview(summary.post.id, body)]


def _post(unposted: Sequence[Record], decisions: Sequence[StoredDecision], draft: Draft) -> list[Write]:
    on_lines = [record for record in unposted if _takes_comment(record, draft.hosted)][: draft.max_comments]
    on_lines_ids = {record.id for record in on_lines}
    held, pages = _paginate([record for record in unposted if record.id not in on_lines_ids], _HELD_CHARACTERS, draft)
    comments = []
    for record in on_lines:
        comments.append(
            LineComment(record.finding.origin, f"{entries.comment(record)}\n\n{FindingsMarker.of([record])}")
        )
    return [*pages, PostReview(draft.review.head, _summary_body(held, decisions, draft), tuple(comments))]


def _takes_comment(record: Record, hosted: HostedDiff) -> bool:
    finding = record.finding
    if finding.is_minor or finding.cell or not finding.is_on_changed_lines:
        return False
    return hosted.takes_comment(finding.origin, finding.code)


def _paginate(records: Sequence[Record], room: int, draft: Draft) -> tuple[list[Record], list[Write]]:
    """The first findings, which fit in `room`, and the reviews that hold the others."""
    pages: list[list[Record]] = [[]]
    for record in records:
        size = _size(record, draft)
        if size > room:
            pages.append([])
            room = _PAGE_CHARACTERS
        pages[-1].append(record)
        room -= size
    writes: list[Write] = []
    for page in pages[1:]:
        text = markdown.further_findings(page, draft.review, draft.repository_url)
        writes.append(PostReview(draft.review.head, f"{text}\n\n{FindingsMarker.of(page)}"))
    return pages[0], writes


def _size(record: Record, draft: Draft) -> int:
    """At most this much of a body goes to a finding that it holds."""
    return len(entries.whole(record, draft.review, draft.repository_url)) + len(str(FindingsMarker.of([record])))


def _summary_body(held: Sequence[Record], decisions: Sequence[StoredDecision], draft: Draft) -> str:
    markers = []
    if held:
        markers.append(str(FindingsMarker.of(held)))
    if decisions:
        markers.append(str(_decisions_marker(decisions)))
    markers.append(str(_review_marker(draft)))
    hidden = "\n\n".join(markers)
    room = _BODY_CHARACTERS - len(hidden) - 2
    text = markdown.summary(draft.review, draft.repository_url, {record.id for record in held}, room)
    return f"{text}\n\n{hidden}"


def _decisions_marker(decisions: Sequence[StoredDecision]) -> DecisionsMarker:
    """Where there is no room for all, the reasons are cut. No decision is."""
    marker = DecisionsMarker(decisions=list(decisions))
    for limit in (100, 1):
        if len(str(marker)) > _MARKER_CHARACTERS:
            briefer = [one.model_copy(update={"reason": clip(one.reason, limit), "files": ()}) for one in decisions]
            marker = DecisionsMarker(decisions=briefer)
    return marker


def _review_marker(draft: Draft) -> ReviewMarker:
    review = draft.review
    located = {}
    for record in review.earlier:
        origin = record.finding.origin
        if replace(record.location, commit=origin.commit) != origin:
            located[record.id] = StoredAnchor.moved_from(origin, record.location)
    assert review.checkpoint, "only a review that has failed has none, and that is not posted"
    marker = _marker_of(review, review.checkpoint, draft.label)
    marker = marker.model_copy(update={"turn": draft.now.memory.last_turn + 1})
    if draft.spent_before:
        marker = marker.model_copy(update={"spent": draft.spent_before + review.usage})
    with_locations = marker.model_copy(update={"located": located})
    if len(str(with_locations)) > _MARKER_CHARACTERS:
        return marker  # the findings are then followed from where they were raised
    return with_locations


def _marker_of(review: Review, checkpoint: Checkpoint, label: str) -> ReviewMarker:
    behind = None
    if checkpoint.version != (review.head, review.merge_base):
        behind = (checkpoint.version.head, checkpoint.version.base)
    return ReviewMarker(
        label=label,
        head=review.head,
        merge_base=review.merge_base,
        status=review.status,
        model=review.model,
        usage=review.usage,
        shown=_decisions_digest(review),
        findings=len(review.records),
        behind=behind,
        files=checkpoint.read.packed,
        settings=checkpoint.settings,
        brief=checkpoint.brief,
        description=checkpoint.description,
        had_git=checkpoint.had_git,
        upheld=checkpoint.upheld,
        unjudged=checkpoint.unjudged,
    )

"""Reads the findings from a pull request's comments, and works out what became of each. It does no I/O."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from reviewer.domain.decision import Decision, DecisionKind, Role
from reviewer.domain.finding import Finding, JudgeStatus, TrackedFinding, at_least
from reviewer.domain.identity import finding_id, normalize_title
from reviewer.github.models import Post, PostTime, PullRequest, Thread
from reviewer.pull.state import legacy
from reviewer.pull.state.decision_order import order_decisions
from reviewer.pull.state.keywords import KeywordAnswer, find_mentions, parse_answers
from reviewer.pull.state.markers import DecisionsMarker, FindingsMarker, StoredDecision
from reviewer.pull.state.summaries import Summary, find_summaries
from reviewer.pull.state.trust import Trust
from reviewer.report import entries

_REJECTED_CLAIM = "It was answered as fixed, but the bug is still there."


class PostedDecision(NamedTuple):
    """A stored decision, and the id of the post whose marker holds it."""

    stored: StoredDecision
    post_id: int


@dataclass(frozen=True)
class PostedFinding:
    """A finding on a pull request, with the comments that are about it."""

    record: TrackedFinding
    post: Post  # the comment or review that holds its text
    threads: Sequence[Thread]  # none if its text is in a summary, and several if overlapping runs posted it
    mentions: Sequence[Post]  # the comments on the pull request that discuss it by its id, and the answers to them
    answers: Sequence[KeywordAnswer]  # by maintainers, oldest first
    decisions: Sequence[PostedDecision]
    last_read_reply: PostTime  # the last reply that a model has read
    unposted_decision: StoredDecision | None = None  # the rejection of a claimed fix, until a reply announces it

    @property
    def thread(self) -> Thread | None:
        """The thread in which the reviewer announces its decisions."""
        return self.threads[0] if self.threads else None

    @property
    def replies(self) -> list[Post]:
        """The replies in the finding's threads and the comments that name it, oldest first."""
        posts = {answer.post for answer in self.answers}
        posts.update(self.mentions)
        for thread in self.threads:
            posts.update(thread.posts[1:])
        return sorted(posts, key=lambda post: post.moment)

    @property
    def is_thread_resolved(self) -> bool:
        """True if the finding has a thread and somebody resolved it."""
        return any(thread.resolved_by for thread in self.threads)

    def has_stored(self, decision: StoredDecision) -> bool:
        """True if a marker already holds this decision."""
        return any(posted.stored.identity == decision.identity for posted in self.decisions)

    def to_stored(self, decision: Decision, *, was_resolved: bool) -> StoredDecision:
        """Returns the stored form of a new decision, ordered after all the answers and decisions known here."""
        moments = [answer.post.moment for answer in self.answers]
        moments += [posted.stored.after for posted in self.decisions]
        return StoredDecision(
            finding=self.record.id,
            raised_at=self.record.finding.origin.commit,
            decision=decision.kind,
            role=decision.role,
            login=decision.login,
            reason=decision.reason,
            commit=decision.commit,
            files=decision.files,
            by_base_change=decision.by_base_change,
            after=max(moments, default=PostTime()),
            number=max((posted.stored.number for posted in self.decisions), default=0) + 1,
            was_resolved=was_resolved,
        )


class _Original(NamedTuple):
    """A finding as it was posted, before any decision, with the post that holds its text and its threads."""

    record: TrackedFinding
    post: Post
    threads: list[Thread]


def parse_findings(
    pull: PullRequest, trust: Trust, latest: Summary | None = None, assumed: Sequence[StoredDecision] = ()
) -> dict[str, PostedFinding]:
    """Returns every finding on the pull request, by id.

    `latest` is the summary that says where the findings are now. The `assumed` decisions are this run's, and count as
    if they were already posted.
    """
    originals = _find_originals(pull, trust)
    answers = _find_answers(pull, originals, trust)
    mentions = _find_mentions(pull, trust)
    decisions, last_read = _read_decision_markers(pull, trust)
    old_summaries = [summary.post for summary in find_summaries(pull, trust) if legacy.is_old_summary(summary.marker)]
    findings = {}
    for id_, (record, post, threads) in originals.items():
        stored = [*_old_decisions(record, threads, answers[id_], old_summaries, trust), *decisions[id_]]
        posted = PostedFinding(
            record=record,
            post=post,
            threads=threads,
            mentions=mentions[id_],
            answers=answers[id_],
            decisions=[one for one in stored if one.stored.raised_at == record.finding.origin.commit],
            last_read_reply=last_read[id_],
        )
        findings[id_] = _apply_decisions(posted, [one for one in assumed if one.finding == id_], latest, trust)
    return findings


def _find_originals(pull: PullRequest, trust: Trust) -> dict[str, _Original]:
    """Returns the findings as they were posted, by id. Those with a thread come first."""
    thread_by_post = {thread.posts[0]: thread for thread in pull.threads if thread.posts}
    posts = [post for post in (*thread_by_post, *pull.reviews) if trust.trusts_markers(post)]
    originals: dict[str, _Original] = {}
    for post in sorted(posts, key=lambda post: post.moment):
        thread = thread_by_post.get(post)
        for as_posted in _records_in(post):
            finding = _give_own_id(as_posted.finding, originals)
            first = originals.get(finding.id)
            if first is None or (thread and not first.threads):  # a thread is preferred to an entry in a summary
                record = replace(as_posted, finding=finding, has_thread=thread is not None)
                originals[finding.id] = _Original(record, post, threads=[])
            if thread:
                originals[finding.id].threads.append(thread)
    return dict(sorted(originals.items(), key=lambda item: not item[1].threads))


def _give_own_id(finding: Finding, earlier: Mapping[str, _Original]) -> Finding:
    """Gives a finding a new id if another bug has its id. That happens when two runs post at the same time."""
    taken = []
    while finding.id in earlier:
        other = earlier[finding.id].record.finding
        has_same_title = normalize_title(finding.title) == normalize_title(other.title)
        if has_same_title and at_least(other.severity, finding.severity):  # a milder finding must not hide this one
            break
        taken.append(finding.id)
        finding = replace(finding, id=finding_id(replace(finding.origin, quote=()), finding.title, taken))
    return finding


def _records_in(post: Post) -> Iterator[TrackedFinding]:
    if not (marker := FindingsMarker.parse(post.body)):
        return
    for stored in marker.findings:
        finding = Finding(
            id=stored.id,
            origin=stored.to_origin(marker.head),
            title=stored.title,
            body=entries.read_text(post.body, stored.id),
            severity=stored.severity,
            category=stored.category,
            suggestion=entries.read_suggestion(post.body, stored.id),
            worth=stored.worth,
            is_minor=stored.minor,
            other_places=tuple(place.to_origin(marker.head) for place in stored.other_places),
            cell=stored.cell,
            is_on_changed_lines=stored.on_changed_lines,
        )
        yield TrackedFinding(finding, finding.origin, check=stored.check, url=post.url)


def _find_answers(
    pull: PullRequest, originals: Mapping[str, _Original], trust: Trust
) -> Mapping[str, list[KeywordAnswer]]:
    """Returns the maintainers' keyword answers by finding id, oldest first."""
    answers: list[KeywordAnswer] = []
    for post in pull.comments:
        answers += parse_answers(post)
    for id_, original in originals.items():
        for thread in original.threads:
            for post in thread.posts[1:]:
                answers += parse_answers(post, id_)
    by_id = defaultdict(list)
    for answer in sorted(answers, key=lambda answer: answer.post.moment):
        if trust.is_maintainer(answer.post.author):
            by_id[answer.finding].append(answer)
    return by_id


def _find_mentions(pull: PullRequest, trust: Trust) -> Mapping[str, list[Post]]:
    """Returns the maintainers' comments that discuss a finding, and the reviewer's answers to them, by finding id."""
    by_id = defaultdict(list)
    for post in pull.comments:
        ids: Iterable[str] = ()
        if trust.trusts_markers(post) and (marker := DecisionsMarker.parse(post.body)):
            ids = marker.last_read
        elif trust.is_maintainer(post.author):
            ids = find_mentions(post)
        for id_ in ids:
            by_id[id_].append(post)
    return by_id


def _read_decision_markers(
    pull: PullRequest, trust: Trust
) -> tuple[Mapping[str, list[PostedDecision]], Mapping[str, PostTime]]:
    """Returns the stored decisions, and the last reply that a model has read, both by finding id."""
    decisions = defaultdict(list)
    last_read: dict[str, PostTime] = defaultdict(PostTime)
    published = legacy.map_drafted_to_published(pull.posts)
    for post in pull.posts:
        if trust.trusts_markers(post) and (marker := DecisionsMarker.parse(post.body)):
            for stored in marker.decisions:
                converted = stored.model_copy(update={"after": published.get(stored.after, stored.after)})
                decisions[stored.finding].append(PostedDecision(converted, post.id))
            for id_, moment in marker.last_read.items():
                last_read[id_] = max(published.get(moment, moment), last_read[id_])
    return decisions, last_read


def _old_decisions(
    record: TrackedFinding,
    threads: Sequence[Thread],
    answers: Sequence[KeywordAnswer],
    summaries: Sequence[Post],
    trust: Trust,
) -> Iterator[PostedDecision]:
    for post in threads[0].posts if threads else ():
        if trust.trusts_markers(post):
            for stored in legacy.decisions_in_reply(post, record.finding):
                yield PostedDecision(stored, post.id)
    for post in summaries:
        for stored in legacy.decisions_in_summary(post, record.finding, answers, record.has_thread):
            yield PostedDecision(stored, post.id)


def _apply_decisions(
    posted: PostedFinding, assumed: Sequence[StoredDecision], latest: Summary | None, trust: Trust
) -> PostedFinding:
    """Gives the finding its decisions, and the location and last verdict that the latest summary records."""
    record = posted.record
    stored = [*(one.stored for one in posted.decisions), *assumed]
    rejection = _reject_late_claim(posted, stored, latest)
    if rejection:
        stored.append(rejection)
    resolvers = [thread.resolved_by for thread in posted.threads if trust.is_maintainer(thread.resolved_by)]
    decisions = order_decisions(posted.answers, stored, resolved_by=resolvers[0] if resolvers else None)

    check = record.check
    if latest and record.id in latest.marker.unjudged:
        check = JudgeStatus.NO_VERDICT
    elif any(decision.role is Role.JUDGE for decision in decisions) or (latest and record.id in latest.marker.upheld):
        check = JudgeStatus.ANSWERED
    location = latest.locate(record.finding) if latest else record.location
    other_locations = latest.locate_others(record.finding) if latest else ()
    record = replace(record, decisions=decisions, location=location, other_locations=other_locations, check=check)
    return replace(posted, record=record, unposted_decision=rejection)


def _reject_late_claim(
    posted: PostedFinding, stored: Sequence[StoredDecision], latest: Summary | None
) -> StoredDecision | None:
    """Rejects the answer "Fixed in COMMIT" if the judge has already found the bug still present in that commit."""
    if not (posted.answers and latest and posted.record.id in latest.marker.upheld):
        return None
    claim = posted.answers[-1]
    head = latest.checkpoint.version.head
    names_head = claim.decision.kind is DecisionKind.CLAIMED and head[:7] in claim.decision.reason
    if not names_head or any(one.after >= claim.post.moment for one in stored):
        return None
    rejection = Decision(DecisionKind.REOPENED, Role.JUDGE, _REJECTED_CLAIM, commit=head)
    return posted.to_stored(rejection, was_resolved=posted.is_thread_resolved)

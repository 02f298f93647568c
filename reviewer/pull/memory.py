"""What a pull request remembers: every finding, and what became of each. Pure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from reviewer.core.decision import Decision, Kind, Role
from reviewer.core.finding import Anchor, Check, Finding, Record
from reviewer.core.history import Checkpoint, History
from reviewer.github.values import Moment, Post, Pull, Thread
from reviewer.pull import first_release
from reviewer.pull.answers import FAILED_CLAIM, Answer, answers_in
from reviewer.pull.markers import DecisionsMarker, FindingsMarker, StoredDecision
from reviewer.pull.summaries import Job, Summary, current_summary, most_recent, notices_in, summaries_in
from reviewer.pull.trust import Trust
from reviewer.report import entries


class Held(NamedTuple):
    """A stored decision, and the post that holds it."""

    stored: StoredDecision
    post_id: int


class _Turn(NamedTuple):
    """Orders decisions: a typed answer, and then the stored ones that were made with it in view."""

    answer: Moment
    number: int = -1


@dataclass(frozen=True)
class Memory:
    records: Mapping[str, Record] = field(default_factory=dict)  # this and the next four are by finding id
    threads: Mapping[str, Thread] = field(default_factory=dict)
    answers: Mapping[str, Sequence[Answer]] = field(default_factory=dict)  # oldest first
    held: Mapping[str, Sequence[Held]] = field(default_factory=dict)
    heard: Mapping[str, Moment] = field(default_factory=dict)  # the last reply that a model has read
    untold: tuple[StoredDecision, ...] = ()  # decisions that follow from the posts, and that no post tells of yet
    summary: Summary | None = None  # this job's
    last_turn: int = 0  # the highest of any summary
    checkpoint: Checkpoint | None = None
    notices: tuple[Post, ...] = ()  # this job's

    @property
    def history(self) -> History:
        return History(tuple(self.records.values()), self.checkpoint)

    def to_store(self, record: Record, decision: Decision, latest: "Memory") -> StoredDecision:
        """A new decision, placed after the answers that this memory knows, and after any resolving until `latest`."""
        held, thread = self.held.get(record.id, ()), latest.threads.get(record.id)
        moments = [answer.post.moment for answer in self.answers.get(record.id, ())]
        moments += [one.stored.after for one in held]
        return StoredDecision(
            finding=record.id,
            raised_at=record.finding.origin.commit,
            decision=decision.kind,
            role=decision.role,
            login=decision.login,
            reason=decision.reason,
            commit=decision.commit,
            files=decision.files,
            after=max(moments, default=Moment()),
            number=max((one.stored.number for one in held), default=0) + 1,
            was_resolved=bool(thread and thread.resolved_by),
        )

    def holds(self, stored: StoredDecision) -> bool:
        return any(one.stored.identity == stored.identity for one in self.held.get(stored.finding, ()))


def recall(pull: Pull, trust: Trust, job: Job, unposted: Sequence[StoredDecision] = ()) -> Memory:
    """`unposted` are decisions of this run, which count as if they stood on the pull request."""
    raised, threads = _raised(pull, trust)
    summaries = summaries_in(filter(trust.may_record, pull.reviews))
    answers = _answers(pull, threads, trust)
    held = _held(pull, raised, threads, answers, summaries, trust)
    summary = current_summary(pull, trust, job)
    latest = summary or most_recent(summaries, pull.head)
    memory = Memory(threads=threads, answers=answers, held=held, heard=_heard(pull, trust), summary=summary)

    records, untold = {}, []
    for id_, record in raised.items():
        stored = [one.stored for one in held[id_]] + [one for one in unposted if one.finding == id_]
        if failure := _claim_already_judged(answers.get(id_, ()), stored, id_, latest):
            untold.append(memory.to_store(record, failure, memory))
            stored.append(untold[-1])
        decisions = _decisions(answers.get(id_, ()), stored, threads.get(id_), trust)
        records[id_] = _as_last_seen(replace(record, decisions=decisions), latest)

    checkpoint = None
    if latest:
        checkpoint = latest.checkpoint
        # Another job's reading is not this one's. And where a finding's marker is gone, the code is read again.
        if latest is not summary or len(records) < latest.marker.findings:
            checkpoint = replace(checkpoint, settings="")
    notices = notices_in(pull.comments, trust, job)
    last_turn = max((one.marker.turn for one in summaries), default=0)
    return replace(
        memory, records=records, untold=tuple(untold), checkpoint=checkpoint, notices=notices, last_turn=last_turn
    )


def _raised(pull: Pull, trust: Trust) -> tuple[dict[str, Record], dict[str, Thread]]:
    records, threads = {}, {}
    for thread in pull.threads:
        if thread.posts and trust.may_record(thread.posts[0]):
            for record in _records_in(thread.posts[0]):
                if record.id not in records:
                    records[record.id], threads[record.id] = replace(record, has_thread=True), thread
    for post in filter(trust.may_record, pull.reviews):
        for record in _records_in(post):
            records.setdefault(record.id, record)
    return records, threads


def _records_in(post: Post) -> Iterator[Record]:
    if not (marker := FindingsMarker.found_in(post.body)):
        return
    for stored in marker.findings:
        finding = Finding(
            id=stored.id,
            origin=stored.origin(marker.head),
            title=stored.title,
            body=entries.read_back(post.body, stored.id),
            severity=stored.severity,
            category=stored.category,
            suggestion=entries.read_back_suggestion(post.body, stored.id),
            worth=stored.worth,
            is_minor=stored.minor,
            other_places=tuple(place.origin(marker.head) for place in stored.other_places),
            cell=stored.cell,
        )
        yield Record(finding, finding.origin, check=stored.check, url=post.url)


def _answers(pull: Pull, threads: Mapping[str, Thread], trust: Trust) -> dict[str, list[Answer]]:
    typed: list[Answer] = []
    for post in pull.comments:
        typed += answers_in(post)
    for id_, thread in threads.items():
        for post in thread.posts[1:]:
            typed += answers_in(post, id_)
    answers: dict[str, list[Answer]] = {}
    for answer in sorted(typed, key=lambda answer: answer.post.moment):
        if trust.may_answer(answer.post.author):
            answers.setdefault(answer.finding, []).append(answer)
    return answers


def _held(
    pull: Pull,
    raised: Mapping[str, Record],
    threads: Mapping[str, Thread],
    answers: Mapping[str, Sequence[Answer]],
    summaries: Sequence[Summary],
    trust: Trust,
) -> dict[str, list[Held]]:
    found: list[Held] = []
    for id_, thread in threads.items():
        for post in filter(trust.may_record, thread.posts):
            found += [Held(stored, post.id) for stored in first_release.decisions_in_reply(post, raised[id_].finding)]
    for post in filter(trust.may_record, pull.posts):
        if marker := DecisionsMarker.found_in(post.body):
            found += [Held(stored, post.id) for stored in marker.decisions]
    for post, review_marker in summaries:
        for id_, record in raised.items():
            old = first_release.decisions_in_summary(
                review_marker, record.finding, answers.get(id_, ()), record.has_thread
            )
            found += [Held(stored, post.id) for stored in old]

    held: dict[str, list[Held]] = {id_: [] for id_ in raised}
    for one in found:
        id_ = one.stored.finding
        if id_ in raised and raised[id_].finding.origin.commit == one.stored.raised_at:
            held[id_].append(one)
    return held


def _heard(pull: Pull, trust: Trust) -> dict[str, Moment]:
    heard: dict[str, Moment] = {}
    for post in filter(trust.may_record, pull.posts):
        if marker := DecisionsMarker.found_in(post.body):
            for id_, moment in marker.heard.items():
                heard[id_] = max(moment, heard.get(id_, moment))
    return heard


def _claim_already_judged(
    answers: Sequence[Answer], stored: Sequence[StoredDecision], id_: str, latest: Summary | None
) -> Decision | None:
    """A claim that names a commit can arrive after the judge has found the fault still there in that commit."""
    if not (answers and latest and id_ in latest.marker.upheld):
        return None
    claim, head = answers[-1], latest.checkpoint.version.head
    if claim.decision.kind is not Kind.CLAIMED or head[:7] not in claim.decision.reason:
        return None
    if any(one.after >= claim.post.moment for one in stored):
        return None
    return Decision(Kind.REOPENED, Role.JUDGE, FAILED_CLAIM, commit=head)


def _decisions(
    answers: Sequence[Answer], stored: Sequence[StoredDecision], thread: Thread | None, trust: Trust
) -> tuple[Decision, ...]:
    stored = list({one.identity: one for one in stored}.values())
    timeline = [(_Turn(answer.post.moment), answer.decision) for answer in answers]
    timeline += [(_Turn(one.after, one.number), one.as_decision()) for one in stored]
    decisions: list[Decision] = []
    for _, decision in sorted(timeline, key=lambda pair: pair[0]):
        # The writer pushes and then answers, so its claim often comes after the judge has closed the finding.
        is_closed = bool(decisions) and decisions[-1].kind in (Kind.FIXED, Kind.WITHDRAWN)
        if not (decision.kind is Kind.CLAIMED and is_closed):
            decisions.append(decision)
    if thread and trust.may_answer(thread.resolved_by) and _resolving_is_the_last_word(decisions, stored):
        reason = ""
        if decisions and decisions[-1].kind is Kind.DECLINED:
            reason = decisions[-1].reason
        decisions.append(Decision(Kind.DECLINED, Role.PERSON, reason, thread.resolved_by or "", by_resolving=True))
    return tuple(decisions)


def _resolving_is_the_last_word(decisions: Sequence[Decision], stored: Sequence[StoredDecision]) -> bool:
    """GitHub does not say when a thread was resolved. In doubt, what somebody said counts for more."""
    if not decisions:
        return True
    last = decisions[-1]
    if last.kind is Kind.REOPENED and last.role is Role.JUDGE:
        return not max(stored, key=lambda one: _Turn(one.after, one.number)).was_resolved
    return last.kind is Kind.DECLINED and last.role is Role.WRITER


def _as_last_seen(record: Record, latest: Summary | None) -> Record:
    """With the location and the last check that the latest summary gives it."""
    if any(decision.role is Role.JUDGE for decision in record.decisions):
        record = replace(record, check=Check.ANSWERED)
    if latest is None:
        return record
    marker, check = latest.marker, record.check
    if record.id in marker.upheld:
        check = Check.ANSWERED
    if record.id in marker.unjudged:
        check = Check.NO_VERDICT
    return replace(record, location=_location(record, latest), check=check)


def _location(record: Record, latest: Summary) -> Anchor:
    origin, marker = record.finding.origin, latest.marker
    if record.id in marker.located:
        return marker.located[record.id].anchor(origin.side, marker.head, origin.quote)
    if record.id in marker.moved:
        path, line = marker.moved[record.id]
        return replace(origin, path=path, line=line, commit=marker.head)
    return origin

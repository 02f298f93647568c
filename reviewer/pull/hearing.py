"""Which replies a model has yet to read, and the writes that follow from what it understood. Pure."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from reviewer.core.decision import Decision, Kind, Role
from reviewer.core.finding import Record
from reviewer.core.phrasing import clip, short_line
from reviewer.core.severity import at_least
from reviewer.core.usage import Usage
from reviewer.github.values import Moment, Post, Thread
from reviewer.pull.answers import answers_in, is_the_writers
from reviewer.pull.last_word import own_words, posts_about, unsettled_remark, words_of
from reviewer.pull.markers import DecisionsMarker, StoredDecision, has_marker
from reviewer.pull.snapshot import Snapshot
from reviewer.pull.writes import BestEffort, EditThreadComment, PutComment, Reply, Resolve, Write
from reviewer.report import entries
from reviewer.report.text import prose
from reviewer.review.reply import Conversation, Message, Understood

_ANSWERS_PER_THREAD = 3
_REPLY_CHARACTERS = 1500
_REASON_CHARACTERS = 500
_RECORDED = {"declined": Kind.DECLINED, "fixed": Kind.CLAIMED}


class Unheard(NamedTuple):
    conversation: Conversation
    posts: Sequence[Post]  # the new ones, oldest first
    has_new_code: bool  # the finding's file has changed since the judge last looked

    @property
    def record(self) -> Record:
        return self.conversation.record


def unheard_in(now: Snapshot, pushed: Collection[str] = ()) -> list[Unheard]:
    """`pushed` names the files that have changed since the last review."""
    found = []
    for record in now.memory.records.values():
        said = _said_about(record, now)
        heard = now.memory.heard.get(record.id, Moment())
        new = [post for post in said if post.moment > heard and _needs_a_model(post, record, now)]
        # The writer's skip is weighed by itself. Once a person has joined in, it is only the context.
        new = [post for post in new if not is_the_writers(post)] or new
        if new:
            messages = [Message(_speaker(post), words_of(post), is_new=post in new) for post in said]
            is_unjudged = now.memory.checkpoint is not None and record.id in now.memory.checkpoint.unjudged
            has_new_code = is_unjudged or any(path in pushed for path in record.paths)
            found.append(Unheard(Conversation(record, messages), new, has_new_code))
    return found


def _said_about(record: Record, now: Snapshot) -> list[Post]:
    """By people with write access, and by the reviewer. What others say reaches no model."""
    said = []
    for post in posts_about(now, record.id):
        if now.trust.may_answer(post.author) or (has_marker(post.body) and now.trust.is_reviewer(post)):
            said.append(post)
    return said


def _needs_a_model(post: Post, record: Record, now: Snapshot) -> bool:
    """Set words need none. But the writer's skip of a severe finding is weighed as an objection while it stands."""
    if has_marker(post.body) or not words_of(post):
        return False
    if not any(answers_in(post, record.id)):
        return True
    decision, answers = record.decision, now.memory.answers.get(record.id, ())
    if not (decision and answers and answers[-1].post == post):
        return False
    return (decision.kind, decision.role) == (Kind.DECLINED, Role.WRITER) and at_least(record.finding.severity, "high")


def _speaker(post: Post) -> str:
    if has_marker(post.body):
        return "you, the reviewer"
    if is_the_writers(post):
        return "the coding agent that wrote the change"
    return post.author


def plan_hearing(unheard: Unheard, understood: Understood, usage: Usage, start: Snapshot, now: Snapshot) -> list[Write]:
    """One write holds the decision and the mark that these replies were read, so neither can land without the other."""
    id_, last = unheard.record.id, unheard.posts[-1].moment
    if id_ not in now.memory.records or now.memory.heard.get(id_, Moment()) >= last:
        return []  # another run has read them meanwhile
    understood = _as_meant(unheard, understood)
    decision = _decision(unheard, understood, now)
    stored: list[StoredDecision] = []
    if decision:
        stored.append(start.memory.to_store(unheard.record, decision, now.memory).model_copy(update={"after": last}))
    marker = DecisionsMarker(decisions=stored, heard={id_: last}, usage=usage)
    text, thread = _answer(understood, decision), now.memory.threads.get(id_)
    if thread is None:
        return [PutComment(f"**{id_}:** {text or 'The finding stands.'}\n\n{marker}")]
    write: Write = EditThreadComment(thread.posts[0].id, marker.added_to(thread.posts[0].body))
    if text and _answers_given(thread, now) < _ANSWERS_PER_THREAD:
        write = Reply(thread, f"{text}\n\n{marker}")
    if unsettled_remark(now, id_) not in (None, *unheard.posts):  # an earlier remark still waits
        return [write]
    return [write, *_resolution(thread, decision)]


def _as_meant(unheard: Unheard, understood: Understood) -> Understood:
    """The writer's words are never a person's decision, however the model takes them."""
    if any(map(is_the_writers, unheard.posts)):
        return understood.model_copy(update={"intent": "objection"})
    return understood


def _decision(unheard: Unheard, understood: Understood, now: Snapshot) -> Decision | None:
    if now.memory.records[unheard.record.id].kind in (Kind.FIXED, Kind.WITHDRAWN):
        return None
    if (understood.intent, understood.verdict) == ("objection", "refuted"):
        reason = short_line(understood.reply or "The objection holds.", _REASON_CHARACTERS)
        if unheard.has_new_code:  # it may have been true until that push, and must come back if that is undone
            return Decision(Kind.FIXED, Role.JUDGE, reason, commit=now.pull.head, files=tuple(unheard.record.paths))
        return Decision(Kind.WITHDRAWN, Role.JUDGE, reason, commit=now.pull.head)
    if understood.intent not in _RECORDED:
        return None
    post = max(unheard.posts, key=lambda post: len(own_words(post)))  # the one that gives reasons, not the "thanks"
    reason = short_line(own_words(post), _REASON_CHARACTERS)
    return Decision(_RECORDED[understood.intent], Role.PERSON, reason, post.author)


def _answer(understood: Understood, decision: Decision | None) -> str:
    if understood.intent not in ("question", "objection"):
        return ""
    text = prose(clip((understood.reply or "").strip(), _REPLY_CHARACTERS))
    if decision and decision.kind is Kind.FIXED:
        return entries.decision_reply(decision)
    if decision:
        return f"**Withdrawn.**\n\n{text}".rstrip()
    return text


def _answers_given(thread: Thread, now: Snapshot) -> int:
    markers = (DecisionsMarker.found_in(post.body) for post in thread.posts[1:] if now.trust.may_record(post))
    return sum(bool(marker and marker.heard) for marker in markers)


def _resolution(thread: Thread, decision: Decision | None) -> Iterator[Write]:
    if decision and decision.role is Role.JUDGE and thread.can_resolve and not thread.resolved_by:
        yield BestEffort(Resolve(thread))

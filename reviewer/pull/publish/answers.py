"""Posts Codex's answer to a reply, together with the decision that follows from the reply."""

from reviewer.domain.decision import Decision, DecisionKind, Role
from reviewer.domain.finding import TrackedFinding
from reviewer.domain.usage import Usage
from reviewer.github.models import Thread
from reviewer.pull.publish.publisher import Publisher
from reviewer.pull.state.keywords import is_by_writer, unquoted_text
from reviewer.pull.state.markers import DecisionsMarker
from reviewer.pull.state.pending_replies import PendingReply
from reviewer.pull.state.pull_state import PullState
from reviewer.pull.state.trust import Trust
from reviewer.pull.state.waiting_comments import may_resolve_thread
from reviewer.report import entries
from reviewer.report.escape import escape_markdown
from reviewer.review.replies import ReplyAssessment
from reviewer.support.text import clip, clip_line

_ANSWERS_PER_THREAD = 3
_REPLY_CHARACTERS = 1500
_REASON_CHARACTERS = 500
_DECISIONS_BY_INTENT = {"declined": DecisionKind.DECLINED, "fixed": DecisionKind.CLAIMED}


def publish_answer(
    publisher: Publisher,
    pending: PendingReply,
    assessment: ReplyAssessment,
    *,
    usage: Usage,
    initial: PullState,
    current: PullState,
) -> None:
    """Answers the replies to one finding.

    One write holds both the decision and the mark that the replies were read, so neither is stored without the other.
    """
    id_ = pending.discussion.record.id
    last_reply = pending.posts[-1].moment
    posted = current.posted.get(id_)
    if posted is None or posted.last_read_reply >= last_reply:
        return  # another run has read them meanwhile
    if any(is_by_writer(post) for post in pending.posts):  # the writer's words are never a person's decision
        assessment = assessment.model_copy(update={"intent": "objection"})

    decision = _decide(pending, assessment, posted.record, current.pull.head)
    decisions = []
    if decision:
        stored = initial.posted[id_].store(decision, was_resolved=posted.is_thread_resolved)
        decisions.append(stored.model_copy(update={"after": last_reply}))
    marker = DecisionsMarker(decisions=decisions, last_read={id_: last_reply}, usage=usage)
    text = _answer_text(assessment, decision)

    api = publisher.api
    thread = posted.thread
    if thread is None:
        api.post_comment(f"**{id_}:** {text or 'This finding still applies.'}\n\n{marker}", current.pull.post_ids)
        return
    if text and _count_answers(thread, current.trust) < _ANSWERS_PER_THREAD:
        api.reply(thread, f"{text}\n\n{marker}", current.pull.post_ids)
    else:
        api.edit_thread_comment(thread.posts[0].id, marker.add_to(thread.posts[0].body))
    if decision and decision.role is Role.JUDGE and may_resolve_thread(posted, current.trust, answered=pending.posts):
        with publisher.optional():
            api.resolve(thread)


def _decide(pending: PendingReply, assessment: ReplyAssessment, record: TrackedFinding, head: str) -> Decision | None:
    if record.kind in (DecisionKind.FIXED, DecisionKind.WITHDRAWN):
        return None
    if (assessment.intent, assessment.verdict) == ("objection", "refuted"):
        reason = clip_line(assessment.reply or "The objection is right.", _REASON_CHARACTERS)
        if pending.has_new_code:  # the finding may have been true until that push, and must reopen if that is reverted
            return Decision(DecisionKind.FIXED, Role.JUDGE, reason, commit=head, files=tuple(record.paths))
        return Decision(DecisionKind.WITHDRAWN, Role.JUDGE, reason, commit=head)
    if assessment.intent not in _DECISIONS_BY_INTENT:
        return None
    longest = max(pending.posts, key=lambda post: len(unquoted_text(post)))  # the one with reasons, not the "thanks"
    reason = clip_line(unquoted_text(longest), _REASON_CHARACTERS)
    return Decision(_DECISIONS_BY_INTENT[assessment.intent], Role.PERSON, reason, login=longest.author)


def _answer_text(assessment: ReplyAssessment, decision: Decision | None) -> str:
    """Returns "" if the reply needs no answer."""
    if assessment.intent not in ("question", "objection"):
        return ""
    if decision and decision.kind is DecisionKind.FIXED:
        return entries.decision_reply(decision)
    text = escape_markdown(clip((assessment.reply or "").strip(), _REPLY_CHARACTERS))
    if decision:
        return f"**Withdrawn.**\n\n{text}".rstrip()
    return text


def _count_answers(thread: Thread, trust: Trust) -> int:
    markers = [DecisionsMarker.parse(post.body) for post in thread.posts[1:] if trust.trusts_markers(post)]
    return sum(bool(marker and marker.last_read) for marker in markers)

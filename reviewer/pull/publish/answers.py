"""Posts Codex's answers to replies, together with the decisions that follow from the replies.

One write holds both a decision and the mark that its replies were read, so neither is stored without the other.
"""

from collections.abc import Sequence
from typing import NamedTuple

from reviewer.domain.decision import Decision, DecisionKind, Role
from reviewer.domain.finding import TrackedFinding
from reviewer.domain.usage import Usage
from reviewer.github.models import Post, PostTime, Thread
from reviewer.pull.publish.publisher import Publisher
from reviewer.pull.state.findings import PostedFinding
from reviewer.pull.state.keywords import is_by_writer, unquoted_text
from reviewer.pull.state.markers import DecisionsMarker
from reviewer.pull.state.pending_replies import PendingReply
from reviewer.pull.state.pull_state import PullState
from reviewer.report import entries
from reviewer.report.escape import escape_inline, escape_markdown
from reviewer.review.replies import ReplyAssessment
from reviewer.support.errors import ReviewError
from reviewer.support.text import clip, clip_line

_ANSWERS_PER_FINDING = 3
_REPLY_CHARACTERS = 1500
_REASON_CHARACTERS = 500
_COMMENT_CHARACTERS = 40_000  # for the answers in one comment; the rest of GitHub's limit is for their marker
_DECISIONS_BY_INTENT = {"declined": DecisionKind.DECLINED, "fixed": DecisionKind.CLAIMED}


class Answer(NamedTuple):
    """What to post about the replies to one finding."""

    posted: PostedFinding
    replies: Sequence[Post]
    text: str  # empty if the replies need no answer, or the finding has had all its answers
    decision: Decision | None
    marker: DecisionsMarker

    @property
    def thread(self) -> Thread | None:
        """The thread in which the last reply was posted, or None if that was a comment on the pull request."""
        return next((thread for thread in self.posted.threads if self.replies[-1] in thread.posts), None)


def prepare_answer(
    pending: PendingReply, assessment: ReplyAssessment, *, initial: PullState, current: PullState
) -> Answer | None:
    """Returns the answer to one finding's replies, or None if another run has read them meanwhile."""
    id_ = pending.discussion.record.id
    last_reply = pending.posts[-1].moment
    posted = current.posted.get(id_)
    if posted is None or posted.last_read_reply >= last_reply:
        return None
    if any(is_by_writer(post) for post in pending.posts):  # the writer's words are never a person's decision
        assessment = assessment.model_copy(update={"intent": "objection"})

    decision = _decide(pending, assessment, posted.record, current.pull.head)
    decisions = []
    if decision:
        stored = initial.posted[id_].to_stored(decision, was_resolved=posted.is_thread_resolved)
        decisions.append(stored.model_copy(update={"after": last_reply}))
    text = ""
    if _count_answers(posted, current) < _ANSWERS_PER_FINDING:
        text = _answer_text(assessment, decision)
    marker = DecisionsMarker(decisions=decisions, last_read={id_: last_reply})
    return Answer(posted, pending.posts, text, decision, marker)


def publish_answers(
    publisher: Publisher, answers: Sequence[Answer], current: PullState, *, usage: Usage, postscript: str = ""
) -> ReviewError | None:
    """Posts the answers, and returns an error if any could not be posted.

    A reply in a thread is answered there. All other answers share one comment, which ends with `postscript`.
    """
    in_comment = [answer for answer in answers if _goes_in_comment(answer)]
    batches = [[answer] for answer in answers if not _goes_in_comment(answer)]
    if in_comment or postscript:
        batches.append(in_comment)

    error = None
    edited_bodies: dict[Post, str] = {}  # several findings can have their text in one summary
    for batch in batches:
        marker = _merge_markers(batch, usage)
        try:
            if batch is in_comment:
                body = "\n\n".join(block for block in (_list_answers(batch), postscript, str(marker)) if block)
                publisher.api.post_comment(body, current.pull.post_ids)
            else:
                _post_alone(publisher, batch[0], marker, current, edited_bodies)
        except ReviewError as failure:
            error = failure
            continue
        usage = Usage()  # the first marker that is posted records the cost of all
        for answer in batch:
            if answer.decision and answer.decision.role is Role.JUDGE:
                publisher.resolve_threads(current, answer.posted, answered=answer.replies)
    return error


def _goes_in_comment(answer: Answer) -> bool:
    """An answer without text is stored in the finding's own post, but only its author can edit a summary."""
    if answer.text:
        return answer.thread is None
    return not (answer.posted.thread or answer.posted.post.is_mine)


def _merge_markers(answers: Sequence[Answer], usage: Usage) -> DecisionsMarker:
    decisions = []
    last_read: dict[str, PostTime] = {}
    for answer in answers:
        decisions += answer.marker.decisions
        last_read |= answer.marker.last_read
    return DecisionsMarker(decisions=decisions, last_read=last_read, usage=usage)


def _list_answers(answers: Sequence[Answer]) -> str:
    blocks = []
    for answer in answers:
        finding = answer.posted.record.finding
        text = answer.text or "Your comment has been read."
        block = f"> **{finding.id}:** {escape_inline(finding.title)}\n\n{text}"
        if len(block) > _COMMENT_CHARACTERS // len(answers):  # cutting escaped Markdown could undo its escapes
            shorter = clip_line(text, _COMMENT_CHARACTERS // len(answers) // 2)
            block = f"**{finding.id}:** {escape_inline(shorter)}"
        blocks.append(block)
    return "\n\n".join(blocks)


def _post_alone(
    publisher: Publisher, answer: Answer, marker: DecisionsMarker, current: PullState, edited_bodies: dict[Post, str]
) -> None:
    api = publisher.api
    if answer.text and answer.thread:
        api.reply(answer.thread, f"{answer.text}\n\n{marker}", current.pull.post_ids)
        return
    post = answer.posted.post
    body = marker.add_to(edited_bodies.get(post, post.body))
    if answer.posted.thread:
        api.edit_thread_comment(post.id, body)
    else:
        api.edit_review(post.id, body)
    edited_bodies[post] = body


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


def _count_answers(posted: PostedFinding, state: PullState) -> int:
    markers = [DecisionsMarker.parse(post.body) for post in posted.replies if state.trust.trusts_markers(post)]
    return sum(bool(marker and marker.last_read) for marker in markers)

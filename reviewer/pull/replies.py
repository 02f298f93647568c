"""Answers the replies to findings, as a step of a review or as a run of its own."""

from dataclasses import replace
from typing import NamedTuple

from reviewer.changes.pull_request import PullChange
from reviewer.domain.change import pushed_paths
from reviewer.domain.result import Failed, RunResult, Skipped
from reviewer.domain.usage import Usage
from reviewer.github.models import Post
from reviewer.pull.context import PullContext
from reviewer.pull.publish.answers import prepare_answer, publish_answers
from reviewer.pull.publish.publisher import PullRequestChanged
from reviewer.pull.publish.review import refresh_summary
from reviewer.pull.state.keywords import find_mentions, parse_answers
from reviewer.pull.state.markers import CommandMarker
from reviewer.pull.state.pending_replies import find_pending_replies
from reviewer.pull.state.pull_state import PullState
from reviewer.pull.trigger import reason_for_missing_key
from reviewer.review.replies import ReplyAssessment, classify_replies
from reviewer.support.errors import ReviewError, as_review_error

_MAX_UNKNOWN_IDS = 10


class AnsweredReplies(NamedTuple):
    """The outcome of answering a pull request's replies."""

    state: PullState  # with the decisions that followed from them
    usage: Usage = Usage()
    error: ReviewError | None = None  # why some replies are left for the next run


def answer_replies(context: PullContext, initial: PullState, loaded: PullChange) -> AnsweredReplies:
    """Has the judge read each unread reply, and posts its answers. This is a step of a review."""
    return _answer(context, initial, loaded, despite_push=True)


def _answer(
    context: PullContext, initial: PullState, loaded: PullChange | None, *, despite_push: bool, postscript: str = ""
) -> AnsweredReplies:
    pending = find_pending_replies(initial, pushed_paths(loaded.change)) if loaded else []
    if not (pending or postscript):
        return AnsweredReplies(initial)
    assessments: list[ReplyAssessment | ReviewError] = []
    usage = Usage()
    if loaded and pending:
        discussions = [reply.discussion for reply in pending]
        assessments, usage = classify_replies(context.reviewer, loaded.change, loaded.tree, discussions)

    publisher = context.publisher
    current = publisher.read_again(initial, despite_push=despite_push)
    error = None
    answers = []
    for reply, assessment in zip(pending, assessments, strict=True):
        if isinstance(assessment, ReviewError):
            error = assessment
        elif answer := prepare_answer(reply, assessment, initial=initial, current=current):
            answers.append(answer)
    error = publish_answers(publisher, answers, current, usage=usage, postscript=postscript) or error
    return AnsweredReplies(publisher.read_again(initial, despite_push=despite_push), usage, error)


def _explain_unknown_ids(context: PullContext, state: PullState, comment: Post) -> str:
    """Returns the answer to the ids in a comment that belong to no finding, or "" if none is due."""
    is_top_level = any(post.id == comment.id for post in state.pull.comments)
    named = [*(answer.finding for answer in parse_answers(comment)), *find_mentions(comment)]
    unknown = list(dict.fromkeys(id_ for id_ in named if id_ not in state.posted))
    if not (unknown and is_top_level) or comment.id in state.answered_commands:
        return ""
    ids = " or ".join(f"`{id_}`" for id_ in unknown[:_MAX_UNKNOWN_IDS])
    marker = CommandMarker(label=context.settings.label, comment=comment.id)
    return f"This pull request has no finding {ids}. The summary shows each finding's id.\n\n{marker}"


def run_for_reply(context: PullContext, initial: PullState, comment: Post) -> RunResult:
    """The run that a reply starts: it answers, and updates the summary and the status. It reviews no code."""
    if not initial.pull.is_open:
        return Skipped("The pull request is closed.", report=initial.report)
    if reason := reason_for_missing_key(context.trigger, initial, context.settings):
        return Skipped(reason, report=initial.report)
    answered = AnsweredReplies(initial, error=context.setup_error)
    try:
        if not context.setup_error:
            loaded = context.load_change(initial, will_comment=False) if find_pending_replies(initial) else None
            postscript = _explain_unknown_ids(context, initial, comment)
            answered = _answer(context, initial, loaded, despite_push=False, postscript=postscript)
    except PullRequestChanged:
        return Skipped(
            "A newer commit was pushed during this run. Its review reads the replies.", report=initial.report
        )
    except Exception as error:  # noqa: BLE001 - the person who replied must be told
        answered = AnsweredReplies(initial, error=as_review_error(error))

    current = answered.state
    report = current.result.report.adding(usage=answered.usage)
    result: RunResult
    if answered.error:
        result = Failed(answered.error, report=report)
    elif current.result.is_complete:
        result = replace(current.result, report=report)
    else:
        result = Skipped("This commit has no complete review, and a reply does not start one.", report=report)

    # A head without a complete review keeps the status and the error comment that its own run left.
    publisher = context.publisher
    refresh_summary(publisher, current)
    if current.result.is_complete and not context.setup_error:
        publisher.show_status(current, current.result)
    if current.is_reviewed and answered.error:
        publisher.put_error_comment(result, current.error_comments, current.pull.post_ids, review_stands=True)
    elif publisher.shows_as_reviewed(current):
        publisher.delete_error_comments(current)
    return result.with_notes(*publisher.warnings)
